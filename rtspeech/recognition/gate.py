"""A speech gate, which lets the acoustic model rest while nobody talks.

Every 30 ms a small gated recurrent unit sees three log mel frames less their running mean, so that neither level nor
channel matters:

    x = relu(A·frames);  r, z = σ(W·x + U·h);  h ← z·h + (1 − z)·tanh(Wₙ·x + r·(Uₙ·h));  log odds = v·h

The gate opens a little before speech is detected, which is its look-ahead, and stays open a while after it.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtspeech.compensation.network import Layer, linear, sigmoid
from rtspeech.dsp.fastmath import dot, exp, log
from rtspeech.dsp.mel import FLOOR_RMS, LogMel, mel_bank
from rtspeech.dsp.spectrum import FRAME_TICKS
from rtspeech.engine import Bus, Port, Processor, Reads, Struct, Writes, f32, kernel, store
from rtspeech.engine.structs import F32, F32x2
from rtspeech.errors import require

BUNDLED = Path(__file__).parent.parent / "models" / "gate" / "gate.rtm"
N_MELS = 32
N_STACKED = 3
STEP_TICKS = N_STACKED * FRAME_TICKS
MEAN_RATE = 0.02  # a step: the mean follows within about 1.5 s
INPUT_SCALE = 0.4  # brings the frames' spread near 1
PRE_ROLL_TICKS = 12
HOLD_TICKS = 160  # longer than a word that noise has masked
OPEN_LOG_ODDS = -3.0  # a lost word costs more than a wasted frame
FLOOR_DB = f32(20 * np.log10(FLOOR_RMS))
DB_PER_NAT = f32(10 / np.log(10))
NOISE_RISE_DB = f32(0.09)  # a step: 3 dB/s
FRAME_DB, NOISE_DB, LOG_ODDS, LEVEL_WIDTH = range(4)  # the signal "level"


class GateNetwork(Struct):
    embed: Layer
    from_input: Layer  # rows for r, z and the candidate, in that order
    from_hidden: Layer
    output: Layer

    def check(self) -> None:
        n = len(self.embed.bias)
        shapes = [layer.weights.shape for layer in (self.embed, self.from_input, self.from_hidden, self.output)]
        require(shapes == [(n, N_STACKED * N_MELS), (3 * n, n), (3 * n, n), (1, n)], "the gate's layers do not fit")


class GateModel(Struct):
    network: GateNetwork
    log_floor: F32
    period: int
    hold: int  # ticks from the last detection to closing, as the output counts them


class GateState(Struct):
    mean: F32
    frames: F32
    embedded: F32
    from_input: F32
    from_hidden: F32
    hidden: F32
    n_steps: int = 0
    open_until: int = 0
    log_odds: float = 0.0
    level_db: float = 0.0
    noise_db: float = 0.0


class GateBus(Bus):
    log_mel: F32x2
    speech: F32
    level: F32


@kernel
def _centre(state: GateState, log_mel: F32x2) -> None:
    rate = max(f32(MEAN_RATE), f32(1) / f32(state.n_steps))
    for band in range(N_MELS):
        total = f32(0)
        for frame in range(N_STACKED):
            total += log_mel[frame, band]
        state.mean[band] += rate * (total / f32(N_STACKED) - state.mean[band])
        for frame in range(N_STACKED):
            state.frames[frame * N_MELS + band] = f32(INPUT_SCALE) * (log_mel[frame, band] - state.mean[band])


@kernel
def _detect(state: GateState, network: GateNetwork) -> float:
    hidden, n = state.hidden, len(state.hidden)
    linear(network.embed, state.frames, state.embedded)
    for i in range(n):
        state.embedded[i] = max(state.embedded[i], f32(0))
    linear(network.from_input, state.embedded, state.from_input)
    linear(network.from_hidden, hidden, state.from_hidden)
    gates, candidate, recurrent = state.from_input, state.from_input[2 * n :], state.from_hidden[2 * n :]
    for i in range(2 * n):
        gates[i] = sigmoid(gates[i] + state.from_hidden[i])
    keep = gates[n:]
    for i in range(n):
        new = f32(2) * sigmoid(f32(2) * (candidate[i] + gates[i] * recurrent[i])) - f32(1)
        hidden[i] = new + keep[i] * (hidden[i] - new)
    return network.output.bias[0] + dot(network.output.weights[0], hidden)


@kernel
def _measure(state: GateState, log_floor: F32, log_mel: F32) -> None:
    """The level in dB of full scale, counting every band alike, and a floor that follows its dips."""
    power = f32(0)
    for band in range(N_MELS):
        power += exp(log_mel[band] - log_floor[band])
    state.level_db = FLOOR_DB + DB_PER_NAT * log(power / f32(N_MELS))
    state.noise_db = state.level_db if state.n_steps == 1 else min(state.level_db, state.noise_db + NOISE_RISE_DB)


@functools.cache
def bundled_gate() -> GateNetwork:
    return store.load(BUNDLED, GateNetwork)


@dataclass(frozen=True)
class SpeechGate(Processor):
    """Writes "speech", 1 while the gate is open and else 0, and "level", with the log odds of speech as well."""

    period: int = STEP_TICKS
    pre_roll: int = PRE_ROLL_TICKS
    network: GateNetwork | None = None

    @property
    def lookahead(self) -> int:
        return -(-self.pre_roll // self.period) * self.period

    def with_features(self) -> list[Processor]:
        """The gate, after the stage that makes its input from "power"."""
        return [LogMel(target="gate_log_mel", n_mels=N_MELS), self]

    def ports(self) -> dict[str, Port]:
        log_mel = Reads("gate_log_mel", N_MELS, N_STACKED, FRAME_TICKS)
        return {"log_mel": log_mel, "speech": Writes("speech", 1), "level": Writes("level", LEVEL_WIDTH)}

    def model(self) -> GateModel:
        log_floor = np.log(mel_bank(N_MELS).floor)
        return GateModel(self.network or bundled_gate(), log_floor, self.period, HOLD_TICKS + self.lookahead)

    def state(self) -> GateState:
        n = len((self.network or bundled_gate()).embed.bias)
        mean, frames, embedded, hidden = map(_zeros, (N_MELS, N_STACKED * N_MELS, n, n))
        return GateState(mean, frames, embedded, _zeros(3 * n), _zeros(3 * n), hidden)

    @staticmethod
    @kernel
    def step(state: GateState, model: GateModel, bus: GateBus) -> None:
        if (bus.tick + model.period) % STEP_TICKS < model.period:
            state.n_steps += 1
            _centre(state, bus.log_mel)
            _measure(state, model.log_floor, bus.log_mel[N_STACKED - 1])
            state.log_odds = _detect(state, model.network)
            if state.log_odds > OPEN_LOG_ODDS or state.n_steps == 1:  # a stream may begin in mid-word
                state.open_until = bus.tick + model.hold
        bus.speech[0] = bus.tick < state.open_until or state.n_steps == 0
        bus.level[FRAME_DB], bus.level[NOISE_DB], bus.level[LOG_ODDS] = state.level_db, state.noise_db, state.log_odds


def _zeros(n: int) -> F32:
    return np.zeros(n, np.float32)

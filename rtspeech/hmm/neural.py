"""Scoring HMM states with a residual network: the scores are its outputs, less their largest."""

from dataclasses import dataclass

from rtspeech.dsp.fastmath import largest
from rtspeech.dsp.residual_network import (
    N_MELS,
    STEP_FRAMES,
    STEP_TICKS,
    WINDOW_FRAMES,
    Activations,
    Network,
    advance,
    read_out,
)
from rtspeech.dsp.spectrum import FRAME_TICKS
from rtspeech.engine import Bus, Port, Processor, Reads, Struct, Writes, kernel
from rtspeech.engine.structs import F32, I32
from rtspeech.hmm.gmm import is_shut, score_silence

CATCH_UP_STEPS = 5  # when the gate opens, so many steps that were missed are made up, as the first scores' context


class Weights(Network):
    silence_columns: I32


class NeuralState(Struct):
    activations: Activations
    n_missed: int = 0  # steps, while the gate was shut


class NeuralBus(Bus):
    frames: F32
    gate: F32
    scores: F32


@dataclass(frozen=True)
class NeuralScorer(Processor):
    weights: Weights
    n_columns: int
    gate: str | None = None  # a signal that is 0 while nobody talks; the scorer then rests
    period = STEP_TICKS

    @property
    def lookahead(self) -> int:
        return STEP_TICKS * self.weights.lookahead_steps

    def ports(self) -> dict[str, Port]:
        frames = Reads("normalised", N_MELS, WINDOW_FRAMES + CATCH_UP_STEPS * STEP_FRAMES, FRAME_TICKS)
        gate = Reads(self.gate, 1) if self.gate else frames
        return {"frames": frames, "gate": gate, "scores": Writes("scores", self.n_columns)}

    def model(self) -> Weights:
        return self.weights

    def state(self) -> NeuralState:
        return NeuralState(Activations.start(self.weights))

    @staticmethod
    @kernel
    def step(state: NeuralState, model: Weights, bus: NeuralBus) -> None:
        if is_shut(bus.gate):
            score_silence(model.silence_columns, bus.scores)
            state.n_missed = min(state.n_missed + 1, CATCH_UP_STEPS)
            return
        for step in range(CATCH_UP_STEPS - state.n_missed, CATCH_UP_STEPS + 1):
            advance(model, state.activations, bus.frames[step * STEP_FRAMES * N_MELS :][: WINDOW_FRAMES * N_MELS])
        state.n_missed = 0
        read_out(model, state.activations)
        outputs = state.activations.hidden[: len(bus.scores)]
        peak = largest(outputs)
        for column in range(len(bus.scores)):
            bus.scores[column] = outputs[column] - peak

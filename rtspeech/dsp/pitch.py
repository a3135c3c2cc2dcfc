"""A pitch tracker of RAPT's kind: NCCF candidates, then dynamic programming at a fixed lag.

    D_t(j) = −score_t(j) + min_i [D_{t−1}(i) + transition(i, j)]

State 0 is "unvoiced" and scores 0. A candidate's score is its log odds against that, from a network of one hidden
layer, in place of RAPT's fixed formula. A transition costs the jump in log F0, or a constant if the voicing changes.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtspeech.dsp.fastmath import log
from rtspeech.dsp.pitch_candidates import (
    CANDIDATE_DELAY_TICKS,
    N_CANDIDATE_FEATURES,
    N_CANDIDATES,
    N_FRAME_FEATURES,
    Candidates,
    find_candidates,
)
from rtspeech.dsp.pitch_correlation import band_filters
from rtspeech.engine import Bus, Port, Processor, Struct, Writes, copy, f32, kernel, reads_audio, store
from rtspeech.engine.structs import F32, F32x2, I32x2
from rtspeech.errors import require

BUNDLED_SCORER = Path(__file__).parents[1] / "models" / "pitch" / "scorer.rtm"
N_HIDDEN = 64
SWITCH_COST = f32(4)  # of a change of voicing
JUMP_COST = f32(8)  # for each unit of log F0
N_STATES = N_CANDIDATES + 1
DECISION_LAG_TICKS = 4
N_KEPT = DECISION_LAG_TICKS + 1
IMPOSSIBLE = f32(1e6)


class CandidateScorer(Struct):
    """score = output · max(0, bias + frame features · frame_weights + candidate's features · weights) + offset"""

    frame_weights: F32x2
    weights: F32x2
    bias: F32
    output: F32
    offset: float

    def check(self) -> None:
        arrays = self.frame_weights, self.weights, self.bias, self.output
        shapes = [(N_FRAME_FEATURES, N_HIDDEN), (N_CANDIDATE_FEATURES, N_HIDDEN), (N_HIDDEN,), (N_HIDDEN,)]
        require([array.shape for array in arrays] == shapes, "the pitch scorer's weights have the wrong shapes")
        require(all(np.isfinite(array).all() for array in arrays), "a weight of the pitch scorer is not finite")


class PitchModel(Struct):
    filters: F32x2
    scorer: CandidateScorer
    voicing_bias: float


class PitchState(Struct):
    candidates: Candidates
    hidden: F32x2  # the hidden layer: the frame's share, and one candidate's whole
    costs: F32x2  # D by state, for even and odd ticks
    log_f0: F32x2  # likewise
    f0_hz: F32x2  # (ring of ticks, state)
    came_from: I32x2  # likewise


class PitchBus(Bus):
    audio: F32
    f0: F32


@kernel
def _add_layer(x: F32, weights: F32x2, hidden: F32) -> None:
    """hidden += x · weights, four inputs a pass."""
    for i in range(0, len(x), 4):
        a, b, c, d, rows = x[i], x[i + 1], x[i + 2], x[i + 3], weights[i:]
        for j in range(N_HIDDEN):
            hidden[j] += a * rows[0, j] + b * rows[1, j] + c * rows[2, j] + d * rows[3, j]


@kernel
def _score(scorer: CandidateScorer, features: F32, hidden: F32x2) -> float:
    copy(hidden[0], hidden[1])
    _add_layer(features, scorer.weights, hidden[1])
    total, output = scorer.offset, scorer.output
    for j in range(N_HIDDEN):
        total += output[j] * max(hidden[1, j], f32(0))
    return total


@kernel
def _extend_paths(state: PitchState, model: PitchModel, tick: int) -> int:
    """One step of the recursion. Returns the best state."""
    before, costs = state.costs[1 - (tick & 1)], state.costs[tick & 1]
    log_before, log_f0 = state.log_f0[1 - (tick & 1)], state.log_f0[tick & 1]
    f0_hz, came_from, best = state.f0_hz[tick % N_KEPT], state.came_from[tick % N_KEPT], 0
    copy(state.candidates.f0_hz, f0_hz[1:])
    for j in range(N_STATES):
        costs[j], came_from[j] = IMPOSSIBLE, 0
        if j and not f0_hz[j]:
            continue
        log_f0[j] = log(f0_hz[j])
        for i in range(N_STATES):
            jump = min(JUMP_COST * abs(log_f0[j] - log_before[i]), f32(2) * SWITCH_COST)
            cost = before[i] + (jump if (i > 0) == (j > 0) else SWITCH_COST)
            if cost < costs[j]:
                costs[j], came_from[j] = cost, i
        if j:
            costs[j] -= _score(model.scorer, state.candidates.features[j - 1], state.hidden) + model.voicing_bias
        if costs[j] < costs[best]:
            best = j
    least = costs[best]
    for j in range(N_STATES):
        costs[j] -= least
    return best


_load_scorer = functools.cache(lambda path: store.load(path, CandidateScorer))


@dataclass(frozen=True)
class PitchTracker(Processor):
    """F0 in Hz at the first sample of each tick, from 50 to 500; 0 where unvoiced."""

    source: str = "audio"
    output: str = "f0"
    voicing_bias: float = 1.5  # added to the log odds of voicing: more finds more voiced frames, true and false
    scorer: Path = BUNDLED_SCORER
    lookahead = CANDIDATE_DELAY_TICKS + DECISION_LAG_TICKS

    def ports(self) -> dict[str, Port]:
        return {"audio": reads_audio(2, self.source), "f0": Writes(self.output, 1)}

    def model(self) -> PitchModel:
        return PitchModel(band_filters(), _load_scorer(self.scorer), self.voicing_bias)

    def state(self) -> PitchState:
        shapes = (2, N_HIDDEN), (2, N_STATES), (2, N_STATES), (N_KEPT, N_STATES)
        hidden, costs, log_f0, f0_hz = (np.zeros(shape, np.float32) for shape in shapes)
        return PitchState(Candidates.allocate(), hidden, costs, log_f0, f0_hz, np.zeros(f0_hz.shape, np.int32))

    @staticmethod
    @kernel
    def step(state: PitchState, model: PitchModel, bus: PitchBus) -> None:
        find_candidates(state.candidates, model.filters, bus.audio)
        copy(model.scorer.bias, state.hidden[0])
        _add_layer(state.candidates.frame_features, model.scorer.frame_weights, state.hidden[0])
        best = _extend_paths(state, model, bus.tick)
        for age in range(DECISION_LAG_TICKS):
            best = state.came_from[(bus.tick - age) % N_KEPT, best]
        bus.f0[0] = state.f0_hz[(bus.tick - DECISION_LAG_TICKS) % N_KEPT, best]

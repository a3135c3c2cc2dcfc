"""The hybrid's target costs, in nats for each feature and tick.

For multi-space distributions with voiced weights w, precisions p and means μ, and r = p_target / p_unit:

    KL(unit ‖ target) = w_u ln(w_u / w_t) + (1 − w_u) ln((1 − w_u) / (1 − w_t)) + w_u Σ (r − 1 − ln r + p_t Δμ²) / 2

That is how much worse the target's model is expected to fit the unit's frames than their own does, and it needs no
frame, so it makes the shortlist. The shortlisted units' frames are then scored: −ln w + Σ p_t (x − μ_t)² / 2.
Both use the static value and the velocity of F0 and of the lower cepstra, which are those that tell phones apart.
"""

from dataclasses import dataclass

import numpy as np

from rtspeech.dsp.fastmath import log
from rtspeech.engine import Struct, f32, kernel
from rtspeech.engine.structs import F32, F32x2, I64x2
from rtspeech.synthesis.articulator import Articulator, enter_state
from rtspeech.synthesis.inventory import FRAME_STEP, Inventory, members_of
from rtspeech.synthesis.text_labels import COLUMNS
from rtspeech.synthesis.unit_lattice import MODEL, add_successors, shortlist
from rtspeech.synthesis.unit_targets import MIDDLE_STATE, Selection, Weights, wanted_log_ticks
from rtspeech.synthesis.voice import Stream, Voice

N_SCORED_CEPSTRA = 16
N_SCORED_WINDOWS = 2
LEAST_WEIGHT = f32(1e-3)
PREVIOUS_PHONE, NEXT_PHONE = COLUMNS.index("previous_phone"), COLUMNS.index("next_phone")
FAR_SHARE = f32(0.4)


@dataclass(frozen=True)
class HybridWeights(Weights):
    likelihood: float = 4.0
    divergence: float = 1.0
    pitch: float = 0.2  # beside the spectrum's 1, within both of those
    duration: float = 0.6  # for each unit of |ln ratio of lengths|
    context: float = 0.5  # times how unlike the neighbouring phones are: small trees hardly ask about them
    fallback: float = 3.4  # the target cost of the HMM's own trajectory: lower uses it more


class HybridModel(Struct):
    inventory: Inventory
    likelihood: float
    divergence: float
    pitch: float
    duration: float
    context: float
    fallback: float


class Divergences(Struct):
    """A memo, by (spectrum or pitch, leaf), since thousands of units share a few leaves."""

    values: F32x2
    targets: I64x2  # one more than the leaf that each value is the divergence from

    @staticmethod
    def allocate(voice: Voice) -> Divergences:
        shape = 2, max(len(voice.spectrum.mean), len(voice.pitch.mean))
        return Divergences(np.zeros(shape, np.float32), np.zeros(shape, np.int64))


@kernel
def _voiced_weight(stream: Stream, leaf: int) -> float:
    return min(max(stream.weight[leaf], LEAST_WEIGHT), f32(1) - LEAST_WEIGHT)


@kernel
def leaf_divergence(stream: Stream, unit: int, target: int) -> float:
    """KL(unit ‖ target) between two leaves, for each scored feature."""
    total, width, one = f32(0), min(stream.mean.shape[2], N_SCORED_CEPSTRA), f32(1)
    for window in range(N_SCORED_WINDOWS):
        mean, precision = stream.mean[unit, window], stream.precision[unit, window]
        wanted, wanted_precision = stream.mean[target, window], stream.precision[target, window]
        for d in range(width):
            ratio, gap = wanted_precision[d] / precision[d], mean[d] - wanted[d]
            total += ratio - one - log(ratio) + wanted_precision[d] * gap * gap
    w_u, w_t = _voiced_weight(stream, unit), _voiced_weight(stream, target)
    total = w_u * (f32(0.5) * total + log(w_u / w_t)) + (one - w_u) * log((one - w_u) / (one - w_t))
    return total / f32(N_SCORED_WINDOWS * width)


@kernel
def _unit_divergence(model: HybridModel, memo: Divergences, mouth: Articulator, half: int, unit: int) -> float:
    """The mean over the half-phone's three states."""
    total, voice, leaves = f32(0), model.inventory.voice, model.inventory.leaves[unit >> 1]
    for state in range(half * MIDDLE_STATE, (half + 1) * MIDDLE_STATE + 1):
        for stream in range(2):
            leaf, target = leaves[stream, state], mouth.leaves[state, stream]
            if memo.targets[stream, leaf] != target + 1:
                memo.targets[stream, leaf] = target + 1
                memo.values[stream, leaf] = leaf_divergence(voice.pitch if stream else voice.spectrum, leaf, target)
            total += memo.values[stream, leaf] * (model.pitch if stream else f32(1))
    return total / f32(MIDDLE_STATE + 1)


@kernel
def _label_cost(selection: Selection, model: HybridModel, log_ticks: float, unit: int) -> float:
    """For the unit's length and neighbours. The one that this half touches counts in full, and the other less."""
    wanted, context = selection.target.context, model.inventory.contexts[unit >> 1]
    near, far = (NEXT_PHONE, PREVIOUS_PHONE) if unit & 1 else (PREVIOUS_PHONE, NEXT_PHONE)
    distance = model.inventory.phone_distance
    unlikeness = distance[wanted[near], context[near]] + FAR_SHARE * distance[wanted[far], context[far]]
    return model.context * unlikeness + model.duration * abs(log_ticks - model.inventory.log_ticks[unit])


@kernel
def _misfit(inventory: Inventory, tick: int, mouth: Articulator, first: int, width: int) -> float:
    """Σ p (x − μ)² / 2 of some columns of a recorded frame, under the state that `mouth` is in."""
    frames, mean, precision = inventory.frames[tick - 1 :], mouth.mean, mouth.precision
    total = f32(0)
    for i in range(width):
        d = np.uint32(first + i)
        static = f32(FRAME_STEP) * f32(frames[1, d]) - mean[0, d]
        velocity = f32(FRAME_STEP / 2) * (f32(frames[2, d]) - f32(frames[0, d])) - mean[1, d]
        total += precision[0, d] * static * static + precision[1, d] * velocity * velocity
    return f32(0.5) * total


@kernel
def _frame_cost(model: HybridModel, tick: int, mouth: Articulator) -> float:
    inventory, voice = model.inventory, model.inventory.voice
    n_cepstra, weight = voice.spectrum.mean.shape[2], _voiced_weight(voice.pitch, mouth.leaves[mouth.state, 1])
    width = min(n_cepstra, N_SCORED_CEPSTRA)
    if inventory.frames[tick, -1]:
        pitch = _misfit(inventory, tick, mouth, n_cepstra, 1) - log(weight)
    else:
        pitch = -log(f32(1) - weight)
    return (_misfit(inventory, tick, mouth, 0, width) / f32(width) + model.pitch * pitch) / f32(N_SCORED_WINDOWS)


@kernel
def _mean_frame(mouth: Articulator, voice: Voice, frame: F32) -> None:
    """The mean of the state that the next tick is in, as a frame of the inventory."""
    enter_state(mouth, voice)
    for d in range(len(frame) - 1):
        frame[d] = mouth.mean[0, d]
    frame[len(frame) - 1] = voice.pitch.weight[mouth.leaves[mouth.state, 1]]


@kernel
def propose(selection: Selection, model: HybridModel, memo: Divergences) -> None:
    """List the open target's candidates with their costs. MODEL is always one, and for a pause the only one."""
    lattice, mouth, inventory = selection.lattice, selection.target.mouth, model.inventory
    half, log_ticks = lattice.n_steps & 1, wanted_log_ticks(selection)
    if selection.kind:
        for unit in members_of(inventory, selection.kind):
            cost = _label_cost(selection, model, log_ticks, unit)
            shortlist(lattice, unit, cost + model.likelihood * _unit_divergence(model, memo, mouth, half, unit))
        add_successors(lattice, inventory.kinds, selection.kind)
    units, first, length = lattice.units[: lattice.n_candidates], mouth.tick, mouth.stop - mouth.tick
    for i in range(len(units)):
        lattice.costs[i] = _label_cost(selection, model, log_ticks, units[i])
        lattice.costs[i] += model.divergence * _unit_divergence(model, memo, mouth, half, units[i])
    _mean_frame(mouth, inventory.voice, lattice.heads[len(units)])
    for tick in range(length):
        mouth.tick = first + tick
        enter_state(mouth, inventory.voice)
        for i in range(len(units)):
            start, stop = inventory.edges[units[i]], inventory.edges[units[i] + 1]
            source = start + (2 * tick + 1) * (stop - start) // (2 * length)
            lattice.costs[i] += model.likelihood / f32(length) * _frame_cost(model, source, mouth)
    _mean_frame(mouth, inventory.voice, lattice.tails[len(units)])
    lattice.units[len(units)], lattice.costs[len(units)] = MODEL, model.fallback
    lattice.n_candidates += 1

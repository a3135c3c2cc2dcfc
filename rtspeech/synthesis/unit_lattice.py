"""The pruned Viterbi search over units, one half-phone a step.

    cost_t(u) = target_t(u) + min_v [cost_{t−1}(v) + join(v, u)]
    join(v, u) = 0 if u followed v in the recordings, else a constant + |what followed v − the start of u|

The states of a step are a shortlist of units, and the price of a transition depends on both its ends, so the
recursion cannot be the recogniser's walk over a fixed network. The traceback is the recogniser's, and so is the rule:
a unit is committed when all paths in the beam agree on it, and at a fixed lag at the latest.
"""

import numpy as np

from rtspeech.engine import Struct, copy, f32, kernel
from rtspeech.engine.structs import F32, I32, F32x2
from rtspeech.hmm.viterbi_trace import Trace, compact, previous

MODEL = -2  # in place of a unit: the HMM's own trajectory, which joins itself at no cost


class Lattice(Struct):
    units: I32  # this and the next three: the candidates of the step being built
    costs: F32
    heads: F32x2  # the weighted frame with which each starts
    tails: F32x2  # and the one that followed it
    live_tails: F32x2
    trace: Trace  # `key` is the unit, `score` the path's cost, and `end` counts steps. The last records are live.
    n_shortlisted: int
    beam: float
    lag: int  # in steps
    n_candidates: int = 0
    n_live: int = 1
    n_steps: int = 0
    n_taken: int = 0  # of the committed records

    @staticmethod
    def allocate(n_shortlisted: int, width: int, beam: float, lag: int) -> Lattice:
        room = 2 * n_shortlisted + 1  # the shortlist, as many successors, and MODEL
        heads, tails, live_tails = (np.zeros((room, width), np.float32) for _ in range(3))
        units, costs, trace = np.zeros(room, np.int32), np.zeros(room, np.float32), Trace.allocate((lag + 2) * room)
        return Lattice(units, costs, heads, tails, live_tails, trace, n_shortlisted, beam, lag)


@kernel
def shortlist(lattice: Lattice, unit: int, cost: float) -> None:
    """Keep the unit if it is among the cheapest so far."""
    units, costs, place = lattice.units, lattice.costs, lattice.n_candidates
    if place < lattice.n_shortlisted:
        lattice.n_candidates += 1
    elif cost < costs[place - 1]:
        place -= 1
    else:
        return
    while place > 0 and cost < costs[place - 1]:
        units[place], costs[place] = units[place - 1], costs[place - 1]
        place -= 1
    units[place], costs[place] = unit, cost


@kernel
def add_successors(lattice: Lattice, kinds: I32, kind: int) -> None:
    """Add, without a cost yet, the units of this kind that continue a live path: they need no join."""
    trace = lattice.trace
    for record in range(trace.count - lattice.n_live, trace.count):
        unit = trace.key[record] + 1
        is_new = 0 <= unit < len(kinds) and kinds[unit] == kind and lattice.n_candidates < len(lattice.units) - 1
        for other in lattice.units[: lattice.n_candidates]:
            is_new = is_new and other != unit
        if is_new:
            lattice.units[lattice.n_candidates] = unit
            lattice.n_candidates += 1


@kernel
def _distance(a: F32, b: F32) -> float:
    total = f32(0)
    for d in range(len(a)):
        total += (a[d] - b[d]) * (a[d] - b[d])
    return np.sqrt(total)


@kernel
def extend(lattice: Lattice, join_cost: float) -> None:
    """One step of the recursion, which uses up the candidates. `commit` must follow."""
    trace, first_live = lattice.trace, lattice.trace.count - lattice.n_live
    for candidate in range(lattice.n_candidates):
        unit, record = lattice.units[candidate], trace.count + candidate
        for live in range(lattice.n_live):
            before, cost = trace.key[first_live + live], trace.score[first_live + live] + lattice.costs[candidate]
            if lattice.n_steps > 0 and unit != (MODEL if before == MODEL else before + 1):
                cost += join_cost + _distance(lattice.live_tails[live], lattice.heads[candidate])
            if live == 0 or cost < trace.score[record]:
                trace.score[record], trace.history[record] = cost, first_live + live
        trace.key[record], trace.end[record] = unit, lattice.n_steps + 1
    for candidate in range(lattice.n_candidates):
        copy(lattice.tails[candidate], lattice.live_tails[candidate])
    trace.count += lattice.n_candidates
    lattice.n_live, lattice.n_candidates = lattice.n_candidates, 0
    lattice.n_steps += 1


@kernel
def _ancestor(trace: Trace, record: int, horizon: int) -> int:
    while record > trace.n_committed and trace.end[record] > horizon:
        record = previous(trace, record)
    return record


@kernel
def commit(lattice: Lattice, lag: int) -> None:
    """Drop the paths outside the beam, and those that differ from the best before the last `lag` steps."""
    trace, first_live, horizon = lattice.trace, lattice.trace.count - lattice.n_live, lattice.n_steps - lag
    best = first_live
    for record in range(first_live, trace.count):
        best = record if trace.score[record] < trace.score[best] else best
    anchor, ceiling = _ancestor(trace, best, horizon), trace.score[best] + lattice.beam
    trace.uses[: trace.count].fill(0)
    lattice.n_live = lattice.n_taken = 0
    for record in range(first_live, trace.count):
        if record == best or (trace.score[record] <= ceiling and _ancestor(trace, record, horizon) == anchor):
            trace.uses[record] = 1
            copy(lattice.live_tails[record - first_live], lattice.live_tails[lattice.n_live])
            lattice.n_live += 1
    compact(trace, trace.n_committed)


@kernel
def has_choice(lattice: Lattice) -> bool:
    """Whether a committed unit waits. All must be taken before the next `commit`."""
    return lattice.n_taken < lattice.trace.n_committed


@kernel
def take_choice(lattice: Lattice) -> tuple[int, int]:
    """The oldest committed unit, and the step that it is for."""
    lattice.n_taken += 1
    return lattice.trace.key[lattice.n_taken], lattice.trace.end[lattice.n_taken] - 1

"""Paths leave phones, along the edges of the network.

Many words end in the same state, or back off to it. Its tree is walked only after all of them are known, once, for the
best. Backing off is a choice, as in a static decoding graph: a word may be reached by its own arc or by backing off.
"""

import numpy as np

from rtspeech.engine import f32, kernel
from rtspeech.engine.ops import prefetch
from rtspeech.engine.structs import F32
from rtspeech.hmm.allophones import Allophones
from rtspeech.hmm.network import (
    BACKOFF,
    BACKOFF_COST,
    COST_STEP,
    NONE,
    PHONE_SHIFT,
    ROOT,
    TAIL_SHIFT,
    Network,
    cost_of,
    pause_in,
    phone_of,
    place_of,
    tail_of,
    target_of,
)
from rtspeech.hmm.topology import SILENCE
from rtspeech.hmm.viterbi_arrivals import enter_arrivals, pause_weight
from rtspeech.hmm.viterbi_state import N_ARRIVALS, N_DEPARTURES, Search, allophone_of, hashed

READ_AHEAD = 8  # exits


@kernel
def _arrive(
    search: Search, network: Network, allophones: Allophones, allophone: int, edge: int, score: float, record: int
) -> bool:
    """Add a path to the batch, if its allophone may take the edge and it would be in the beam. True if that fills it.

    Which paths pass is too irregular for a branch, so each is written and only some are counted.
    """
    arrivals, n = search.arrivals, np.uint64(search.arrivals.count)
    pair = allophones.phone[np.uint64(allophone)] * network.n_phones + phone_of(edge)
    may_follow = allophones.followers[np.uint64(allophone)] >> phone_of(edge) & 1
    count = arrivals.count + (may_follow & (score + search.opening[np.uint64(pair)] >= search.best - search.width))
    arrivals.key[n], arrivals.score[n], arrivals.record[n] = pair << PHONE_SHIFT | place_of(edge), score, record
    arrivals.count = count
    return count == N_ARRIVALS


@kernel
def _walk(
    search: Search, network: Network, allophones: Allophones, scores: F32, index: int, score: float, record: int
) -> None:
    """Take a path along the edges of a node, from edge `index` on."""
    allophone, step = allophone_of(search.trace.key[np.uint64(record)]), search.weights.language * f32(COST_STEP)
    first, floor = index, search.floor
    while search.visits_left > 0:
        edge = network.edges[np.uint32(index)]
        onward = score - step * f32(cost_of(edge))
        if onward < floor:
            break
        if _arrive(search, network, allophones, allophone, edge, onward, record):
            enter_arrivals(search, network, allophones, scores)
        index += 1
        if edge < 0:
            break
    search.visits_left -= index - first


@kernel
def _walk_departures(search: Search, network: Network, allophones: Allophones, scores: F32) -> None:
    departures = search.departures
    for n in range(departures.count):
        root = network.states[target_of(departures.key[n]), ROOT]
        if root != NONE:
            _walk(search, network, allophones, scores, root, departures.score[n], departures.record[n])
    departures.count = 0


@kernel
def _depart(
    search: Search, network: Network, allophones: Allophones, scores: F32, key: int, score: float, record: int
) -> None:
    """Claim the state after a word, and those that it backs off to, as far as no better path has."""
    departures, step = search.departures, search.weights.language * f32(COST_STEP)
    state, junction = target_of(key), allophones.junction[allophone_of(key)]
    while state != NONE:
        if departures.count == N_DEPARTURES:
            _walk_departures(search, network, allophones, scores)
        claim = junction << PHONE_SHIFT | state
        slot = np.uint64(hashed(claim) & (len(search.departure_of) - 1))
        n = search.departure_of[slot]
        if n >= departures.count or departures.key[n] != claim:
            n = search.departure_of[slot] = np.uint32(departures.count)
            departures.count += 1
            prefetch(network.edges, np.int64(network.states[state, ROOT]))
        elif departures.score[n] >= score:
            return
        departures.key[n], departures.score[n], departures.record[n] = claim, score, record
        score -= step * f32(network.states[state, BACKOFF_COST])
        state = network.states[state, BACKOFF]


@kernel
def _leave(search: Search, network: Network, allophones: Allophones, scores: F32, record: int) -> None:
    key, score = search.trace.key[np.uint64(record)], f32(search.trace.score[np.uint64(record)])
    if tail_of(key) == 0:
        _walk(search, network, allophones, scores, target_of(key), score, record)
        return
    following = network.spelling[tail_of(key)]
    place = pause_in(target_of(key)) if following < 0 else place_of(key) + (1 << TAIL_SHIFT)
    onward = score + pause_weight(search, network, key) if following < 0 else score
    edge = max(following, SILENCE) << PHONE_SHIFT | place
    if _arrive(search, network, allophones, allophone_of(key), edge, onward, record):
        enter_arrivals(search, network, allophones, scores)
    if following < 0 and score >= search.weights.word_end_beam * search.floor:
        _depart(search, network, allophones, scores, key, score + search.weights.word, record)


@kernel
def cross_phones(search: Search, network: Network, allophones: Allophones, scores: F32, first: int) -> None:
    """Take the paths of the records from `first` on, whose scores are still relative, into their next phones."""
    keys = search.trace.key[: search.trace.count]
    for record in range(first, len(keys)):
        ahead = keys[np.uint64(min(record + READ_AHEAD, len(keys) - 1))]
        is_word = tail_of(ahead) != 0
        prefetch(network.edges, (not is_word) * target_of(ahead))
        prefetch(network.spelling, tail_of(ahead))
        prefetch(network.states, is_word * target_of(ahead) * network.states.shape[1])
        _leave(search, network, allophones, scores, record)
    _walk_departures(search, network, allophones, scores)
    enter_arrivals(search, network, allophones, scores)

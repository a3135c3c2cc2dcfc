"""Paths enter phones, and become tokens.

They do so in batches. The network is far larger than the cache, and a batch can ask for all that it will read before
it needs any of it.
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
    PAUSE_TAIL,
    PHONE_SHIFT,
    ROOT,
    Network,
    can_end,
    cost_of,
    phone_of,
    place_of,
    tail_of,
    target_of,
)
from rtspeech.hmm.topology import SILENCE
from rtspeech.hmm.viterbi_state import DEAD, Search, slot_of

ZERO = f32(0.0)


@kernel
def pause_weight(search: Search, network: Network, place: int) -> float:
    weights = search.weights
    if weights.hesitation == 0 or can_end(network, place):
        return weights.pause
    return weights.pause + weights.hesitation


@kernel
def _offer(search: Search, key: int, score: float, lookahead: float, record: int) -> None:
    """Put a path into the first state of the token `key`, unless a better one is there or there is no room."""
    tokens = search.tokens
    slot = np.uint64(slot_of(search.table[: search.n_slots], tokens.key, key))
    token = np.uint32(search.table[slot])
    if search.table[slot] == NONE:
        if tokens.count == search.room:
            return
        token = np.uint32(tokens.count)
        tokens.count += 1
        search.table[slot] = token
        tokens.key[token], tokens.peak[token], tokens.lookahead[token] = key, DEAD, lookahead
        for state in range(tokens.score.shape[1]):
            tokens.score[token, state] = DEAD
    elif lookahead > tokens.lookahead[token]:  # backing off has found a better edge ahead
        rise = lookahead - tokens.lookahead[token]
        tokens.lookahead[token] = lookahead
        tokens.peak[token] += rise
        for state in range(tokens.score.shape[1]):
            tokens.score[token, state] += rise
    score += tokens.lookahead[token]
    is_better = score > tokens.score[token, 0]
    tokens.history[token, 0] = record if is_better else tokens.history[token, 0]
    tokens.score[token, 0] = max(tokens.score[token, 0], score)
    tokens.peak[token] = max(tokens.peak[token], score)
    search.best = max(search.best, tokens.peak[token])


@kernel
def _try(
    search: Search, allophones: Allophones, scores: F32, key: int, score: float, lookahead: float, record: int
) -> None:
    heard = score + scores[allophones.columns[np.uint64(key >> PHONE_SHIFT), 0]]
    if heard + lookahead >= search.best - search.width:
        _offer(search, key, heard, lookahead, record)


@kernel
def _enter(
    search: Search, network: Network, allophones: Allophones, scores: F32, key: int, score: float, record: int
) -> None:
    """Enter a phone, in each allophone that the edges beyond it call for. Edges in a row that agree are tried once."""
    pair, place = np.uint64(key >> PHONE_SHIFT), place_of(key)
    choices, step = allophones.of_pair[pair], search.weights.language * f32(COST_STEP)
    everyone = allophones.followers[allophones.of_pair[SILENCE, SILENCE]]
    index, state, base = target_of(place), NONE, ZERO
    chosen, anticipated = choices[SILENCE], DEAD
    if tail_of(place) != 0:
        following = network.spelling[tail_of(place)]
        chosen, anticipated, index = choices[np.uint64(max(following, SILENCE))], ZERO, NONE
        # After a word a pause may follow. A pause itself anticipates nothing: the sentence may end in it.
        if following < 0 and tail_of(place) != PAUSE_TAIL:
            anticipated, state = pause_weight(search, network, place), target_of(place)
            index, base = network.states[state, ROOT], search.weights.word
    elif allophones.followers[chosen] == everyone:  # within a tree, the best edge ahead costs nothing
        anticipated, index = ZERO, NONE
    least = max(search.floor, search.best - search.width - search.opening[pair]) - score
    while True:
        unseen = everyone
        while index != NONE and unseen != 0:
            edge = network.edges[np.uint32(index)]
            lookahead = base - step * f32(cost_of(edge))
            if lookahead < least:
                break
            if unseen >> phone_of(edge) & 1:
                allophone = choices[phone_of(edge)]
                unseen &= ~allophones.followers[allophone]
                if allophone != chosen:
                    _try(search, allophones, scores, chosen << PHONE_SHIFT | place, score, anticipated, record)
                    chosen, anticipated = allophone, DEAD
                anticipated = max(anticipated, lookahead)
            index = NONE if edge < 0 else index + 1
        if state == NONE or network.states[state, BACKOFF] == NONE:
            break
        base -= step * f32(network.states[state, BACKOFF_COST])
        state = network.states[state, BACKOFF]
        index = network.states[state, ROOT]
    _try(search, allophones, scores, chosen << PHONE_SHIFT | place, score, anticipated, record)


@kernel
def enter_arrivals(search: Search, network: Network, allophones: Allophones, scores: F32) -> None:
    """Empty the batch."""
    arrivals = search.arrivals
    keys = arrivals.key[: arrivals.count]
    for key in keys:
        is_word = tail_of(key) != 0
        prefetch(network.spelling, tail_of(key))
        prefetch(network.states, is_word * target_of(key) * network.states.shape[1])
        prefetch(allophones.of_pair, (key >> PHONE_SHIFT) * network.n_phones)
    for key in keys:
        ends_word = network.spelling[tail_of(key)] < 0
        root = network.states[np.uint64(ends_word * target_of(key)), ROOT]
        prefetch(network.edges, root if tail_of(key) else target_of(key))
    for n in range(len(keys)):
        _enter(search, network, allophones, scores, keys[n], arrivals.score[n], arrivals.record[n])
    arrivals.count = 0

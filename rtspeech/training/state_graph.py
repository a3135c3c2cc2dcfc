"""A transcript as a graph of triphone states, with every pronunciation and an optional pause between words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtspeech.engine import Struct
from rtspeech.engine.structs import I32, I64, U8
from rtspeech.hmm.topology import SILENCE

Pronunciations = Sequence[Sequence[int]]
PAUSE = -1  # in place of a word's position


class StateGraph(Struct):
    """Every state loops on itself, and every other arc leads to a later state."""

    first_arc: I32
    arc_target: I32
    is_initial: U8
    is_final: U8

    @staticmethod
    def chain(n_states: int) -> StateGraph:
        states = np.arange(n_states + 1, dtype=np.int32)
        ends = [(states[:-1] == end).astype(np.uint8) for end in (0, n_states - 1)]
        return StateGraph(np.minimum(states, n_states - 1), states[1:-1], *ends)


class Transcript(NamedTuple):
    graph: StateGraph
    triphone_state: I32  # of each state: its flat index into (left, phone, right, state)
    word: I32  # of each state: the position of its word, or PAUSE


def _following(targets: I64, sorted_sources: I64) -> tuple[I64, I64]:
    """All pairs (i, j) with targets[i] == sorted_sources[j], in order of i."""
    start, stop = (np.searchsorted(sorted_sources, targets, side) for side in ("left", "right"))
    i = np.repeat(np.arange(len(targets)), stop - start)
    return i, np.arange(len(i)) + np.repeat(stop - np.cumsum(stop - start), stop - start)


def _phone_graph(words: Sequence[Pronunciations]) -> tuple[I64, I64, I64]:
    """Each node's phone and word, and the arcs as (source, target). The first and last nodes only lend context."""
    nodes = [(SILENCE, PAUSE)]
    arcs: list[tuple[int, int]] = []

    def add(phone: int, word: int, sources: list[int]) -> list[int]:
        arcs.extend((source, len(nodes)) for source in sources)
        nodes.append((phone, word))
        return [len(nodes) - 1]

    ends = [0]
    for position, pronunciations in enumerate(words):
        starts, ends = ends + add(SILENCE, PAUSE, ends), []
        for phones in pronunciations:
            last = starts
            for phone in phones:
                last = add(phone, position, last)
            ends += last
    add(SILENCE, PAUSE, (ends if words else []) + add(SILENCE, PAUSE, ends))
    node_phones, node_words = np.array(nodes).T
    return node_phones, node_words, np.array(sorted(arcs)).T


def expand(words: Sequence[Pronunciations], n_phones: int, n_states: int) -> Transcript:
    """A triphone is a pair of arcs that meet at a phone; it is followed by those that start with its second arc."""
    phones, positions, (source, target) = _phone_graph(words)
    arc_in, arc_out = _following(target, source)
    order = np.argsort(target[arc_in], kind="stable")
    rank = np.argsort(order)
    before, after = (rank[each] for each in _following(arc_out, arc_in))
    left, centre, right = source[arc_in][order], target[arc_in][order], target[arc_out][order]

    states = np.arange(len(centre) * n_states).reshape(-1, n_states)
    sources = np.concatenate([states[:, :-1].ravel(), states[before, -1]])
    targets = np.concatenate([states[:, 1:].ravel(), states[after, 0]])
    by_source = np.argsort(sources, kind="stable")
    is_initial, is_final = np.zeros((2, states.size), np.uint8)
    is_initial[states[left == 0, 0]] = is_final[states[right == len(phones) - 1, -1]] = 1
    first_arc = np.searchsorted(sources[by_source], np.arange(states.size + 1))
    graph = StateGraph(first_arc.astype(np.int32), targets[by_source].astype(np.int32), is_initial, is_final)

    is_speech = phones[centre] != SILENCE
    triphone = (phones[left] * is_speech * n_phones + phones[centre]) * n_phones + phones[right] * is_speech
    triphone_state = (triphone[:, None] * n_states + np.arange(n_states)).ravel()
    return Transcript(graph, triphone_state.astype(np.int32), np.repeat(positions[centre], n_states).astype(np.int32))

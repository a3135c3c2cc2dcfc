"""Turning a grammar's graph into states with no empty links.

A state is a set of nodes, as in the subset construction, so phrases share their starts. Weights are then pushed
toward the start, where the search can prune on them.
"""

import heapq
import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rtspeech.recognition.grammar_graph import Accept, Fork, Node
from rtspeech.recognition.text_files import TextError

MAX_STEPS = 3_000_000  # nodes visited in all
# A node that leads to more words than this keeps a state of its own. Merging it would copy a long list into every
# state where a name is complete but might also go on.
MAX_MERGED_WORDS = 32


class Arc(NamedTuple):
    word: str
    tags: frozenset[str]
    log_weight: float
    target: int


@dataclass(slots=True)
class State:
    arcs: list[Arc] = field(default_factory=list)
    rule: int = -1  # the rule that a sentence ending here has matched
    log_weight: float = -math.inf  # of ending here


def build_states(nodes: list[Node], start: int, source: str | Path) -> list[State]:
    """The states from which a sentence can be finished, the start first. `source` is for messages."""
    states = _Subsets(nodes, source).explore(start)
    to_end = _best_weights_to_end(states)
    number = {old: new for new, old in enumerate(sorted(to_end))}
    for old, ahead in to_end.items():
        state = states[old]
        state.log_weight += to_end.get(0, 0.0) - ahead
        state.arcs = [
            Arc(word, tags, min(log_weight + to_end[target] - ahead, 0.0), number[target])
            for word, tags, log_weight, target in state.arcs
            if target in number
        ]
    if not states[0].arcs or 0 not in number:
        raise TextError(source, None, "the grammar allows no sentence of one word or more")
    return [states[old] for old in number]


class _Subsets:
    def __init__(self, nodes: list[Node], source: str | Path) -> None:
        self._nodes = nodes
        self._source = source
        self._closures: dict[int, list[tuple[int, float]]] = {}
        self._n_steps = 0

    def explore(self, start: int) -> list[State]:
        subsets = [frozenset([start])]
        numbers = {subsets[0]: 0}
        states = []
        for subset in subsets:  # it grows on the way
            state = State()
            for (word, tags, log_weight, _), targets in self._read(subset, state).items():
                target = frozenset(targets)
                if numbers.setdefault(target, len(subsets)) == len(subsets):
                    subsets.append(target)
                state.arcs.append(Arc(word, tags, log_weight, numbers[target]))
            states.append(state)
        return states

    def _read(self, subset: frozenset[int], state: State) -> dict[tuple[str, frozenset[str], float, int], list[int]]:
        """Group the nodes that follow each word. If a sentence may end here, note that in `state`."""
        groups = defaultdict(list)
        for member in sorted(subset):
            closure = self._closure(member)
            self._spend(len(closure))
            for number, log_weight in closure:
                node = self._nodes[number]
                if isinstance(node, Accept):
                    if (log_weight, -node.rule) > (state.log_weight, -state.rule):
                        state.rule, state.log_weight = node.rule, log_weight
                elif not isinstance(node, Fork):
                    target, following = node.next, self._closure(node.next)
                    fork = self._nodes[target]
                    if following and isinstance(fork, Fork) and len(fork.links) == 1:
                        log_weight, target = log_weight + fork.links[0][0], fork.links[0][1]
                    apart = target if len(following) > MAX_MERGED_WORDS else -1
                    groups[node.word, node.tags, log_weight, apart].append(target)
        return groups

    def _closure(self, start: int) -> list[tuple[int, float]]:
        """The words and sentence ends that empty links reach from a node, each with its best log weight."""
        if not isinstance(self._nodes[start], Fork):
            return [(start, 0.0)]
        if start not in self._closures:
            leaves = self._closures[start] = []
            seen = set()
            queue = [(0.0, start)]
            while queue:
                cost, number = heapq.heappop(queue)
                if number in seen:
                    continue
                seen.add(number)
                node = self._nodes[number]
                if isinstance(node, Fork):
                    self._spend(len(node.links))
                    for log_weight, target in node.links:
                        heapq.heappush(queue, (cost - log_weight, target))
                else:
                    leaves.append((number, -cost))
        return self._closures[start]

    def _spend(self, n_steps: int) -> None:
        self._n_steps += n_steps
        if self._n_steps > MAX_STEPS:
            cause = f"the grammar takes more than {MAX_STEPS:,} steps to compile; use fewer optional parts in a row"
            raise TextError(self._source, None, cause)


def _best_weights_to_end(states: list[State]) -> dict[int, float]:
    """Dijkstra's search, backward from the ends. A state that leads to no end is left out."""
    incoming: list[list[tuple[float, int]]] = [[] for _ in states]
    for number, state in enumerate(states):
        for arc in state.arcs:
            incoming[arc.target].append((arc.log_weight, number))
    queue = sorted((-state.log_weight, number) for number, state in enumerate(states) if state.rule >= 0)
    best: dict[int, float] = {}
    while queue:
        cost, number = heapq.heappop(queue)
        if number not in best:
            best[number] = -cost
            for log_weight, source in incoming[number]:
                if source not in best:
                    heapq.heappush(queue, (cost - log_weight, source))
    return best

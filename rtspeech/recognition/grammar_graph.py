"""Expanding a grammar's rules into a graph of words and empty links.

The graph is built from the end of each sentence to its start, and equal nodes are made once. So phrases share their
endings, and a rule that calls itself last meets a node that exists already, which closes the loop.
"""

from typing import NamedTuple

from rtspeech.recognition.jsgf import Choice, Expansion, OneOrMore, Reference, Rule, Sequence, Tagged
from rtspeech.recognition.text_files import TextError

MAX_ITEMS = 1_000_000  # words, brackets and references, counted with every rule written out where it is used
MAX_DEPTH = 300  # of brackets, operators and rules within one another; Python's own stack holds twice that


class Word(NamedTuple):
    word: str
    tags: frozenset[str]
    next: int


class Fork(NamedTuple):
    """Empty links, each a log weight and a node."""

    links: tuple[tuple[float, int], ...]


class Accept(NamedTuple):
    rule: int


Node = Word | Fork | Accept


def expand_rules(rules: list[Rule]) -> tuple[list[Node], int]:
    """The graph of all the rules' sentences, and the node at which they start."""
    builder = _Builder()
    starts = [builder.rule(rule, builder.add(Accept(number))) for number, rule in enumerate(rules)]
    return builder.nodes, builder.add(Fork(tuple((0.0, start) for start in starts)))


class _Place(NamedTuple):
    """Where in a rule an expansion stands."""

    rule: Rule
    tags: frozenset[str]  # those that cover it
    depth: int
    leading: tuple[Rule, ...]  # the rules that it is the first item of


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._numbers: dict[Node, int] = {}
        self._entries: dict[tuple[Rule, int, frozenset[str]], int] = {}
        self._open_rules: dict[Rule, int] = {}  # those being expanded, and the node that follows each
        self._n_items = 0

    def add(self, node: Node) -> int:
        number = self._numbers.setdefault(node, len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(node)
        return number

    def rule(self, rule: Rule, after: int) -> int:
        return self._call(Reference(rule.name, 0, rule), after, _Place(rule, frozenset(), 0, ()))

    def _expand(self, item: Expansion, after: int, place: _Place) -> int:
        """Add the nodes that read `item` and go on to `after`; return the first."""
        rule, tags, depth, leading = place
        self._n_items += 1
        if self._n_items > MAX_ITEMS:
            raise TextError(rule.source, rule.line, f"written out in full, the grammar passes {MAX_ITEMS:,} items")
        if isinstance(item, str):
            return self.add(Word(item, tags, after))
        if depth > MAX_DEPTH:
            raise TextError(rule.source, rule.line, f"rules and brackets are nested more than {MAX_DEPTH} deep")
        inner = _Place(rule, tags, depth + 1, leading)
        match item:
            case Sequence(items):
                later = _Place(rule, tags, depth + 1, ())
                for part in items[:0:-1]:
                    after = self._expand(part, after, later)
                return self._expand(items[0], after, inner) if items else after
            case Choice():
                return self._choice(item, after, inner)
            case OneOrMore(repeated):
                loop = self._reserve()
                first = self._expand(repeated, loop, inner)
                self.nodes[loop] = Fork(((0.0, first), (0.0, after)))
                return first
            case Tagged(covered, tag):
                return self._expand(covered, after, inner._replace(tags=tags | {tag}))
            case Reference():
                return self._call(item, after, inner)

    def _choice(self, choice: Choice, after: int, place: _Place) -> int:
        links = []
        for item, log_weight in zip(choice.items, choice.log_weights, strict=True):
            if log_weight and isinstance(item, Sequence) and all(isinstance(part, str) for part in item.items):
                # A phrase pays at its end, so that it can share its start with phrases of other weights.
                links.append((0.0, self._expand(item, self.add(Fork(((log_weight, after),))), place)))
            else:
                links.append((log_weight, self._expand(item, after, place)))
        return self.add(Fork(tuple(links)))

    def _call(self, reference: Reference, after: int, place: _Place) -> int:
        rule = reference.rule
        assert rule is not None
        if rule in place.leading and self._open_rules[rule] != after:
            cause = f"<{rule.name}> starts with itself (left recursion); repeat with * or +, or put the reference last"
            raise TextError(place.rule.source, reference.line, cause)
        if self._open_rules.get(rule, after) != after:
            cause = f"<{rule.name}> holds itself with more to follow; a rule may refer to itself only as its last item"
            raise TextError(place.rule.source, reference.line, cause)
        key = (rule, after, place.tags)
        if key not in self._entries:
            entry = self._entries[key] = self._reserve()
            outermost = rule not in self._open_rules
            self._open_rules[rule] = after
            first = self._expand(rule.expansion, after, _Place(rule, place.tags, place.depth, (*place.leading, rule)))
            self.nodes[entry] = Fork(((0.0, first),))
            if outermost:
                del self._open_rules[rule]
        return self._entries[key]

    def _reserve(self) -> int:
        """A node of a loop, to be filled in once the loop is built."""
        self.nodes.append(Fork(()))
        return len(self.nodes) - 1

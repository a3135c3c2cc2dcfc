"""Grammars: JSGF files and lists of phrases, compiled to one kind of word automaton."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rtspeech.engine.structs import F32, I32, Struct
from rtspeech.errors import require
from rtspeech.recognition.grammar_graph import expand_rules
from rtspeech.recognition.grammar_states import State, build_states
from rtspeech.recognition.index_checks import check_indices, check_offsets
from rtspeech.recognition.jsgf import Choice, Rule, Sequence
from rtspeech.recognition.jsgf_imports import SUFFIXES, public_rules, read_grammar_text
from rtspeech.recognition.spelling import split_words
from rtspeech.recognition.text_files import TextError

PHRASE_RULE = "phrase"  # the name of the one rule that a list of phrases makes

_JSGF_HEADER = re.compile(r"^[ \t]*#JSGF\b", re.IGNORECASE | re.MULTILINE)
_JSGF_SYNTAX = re.compile(r"[<>|{}\[\]]")


class Grammar(Struct):
    """A word automaton with no empty arcs. State 0 is the start, and every state leads to an end.

    The arcs of state s are `first_arc[s]` up to `first_arc[s + 1]`. The word on an arc with mark m belongs to the
    slots `mark_slots[mark_first[m]:mark_first[m + 1]]`; mark 0 has none. Log weights are natural and at most 0.
    """

    words: tuple[str, ...]
    slots: tuple[str, ...]
    rules: tuple[str, ...]
    first_arc: I32
    arc_word: I32
    arc_target: I32
    arc_mark: I32
    arc_log_weight: F32
    final_rule: I32  # the rule that a sentence ending in the state has matched; -1 where none may end
    final_log_weight: F32
    mark_first: I32
    mark_slots: I32

    def check(self) -> None:
        n_states, n_arcs = len(self.final_rule), len(self.arc_word)
        require(
            n_states > 0
            and len(self.first_arc) - 1 == len(self.final_log_weight) == n_states
            and len(self.arc_target) == len(self.arc_mark) == len(self.arc_log_weight) == n_arcs,
            "the grammar's arrays differ in length",
        )
        check_offsets(self.first_arc, n_arcs, "the grammar's arcs")
        check_offsets(self.mark_first, len(self.mark_slots), "the grammar's marks")
        check_indices(self.arc_word, len(self.words), "the grammar's words")
        check_indices(self.arc_target, n_states, "the grammar's states")
        check_indices(self.arc_mark, len(self.mark_first) - 1, "the grammar's marks")
        check_indices(self.mark_slots, len(self.slots), "the grammar's slots")
        check_indices(self.final_rule + 1, len(self.rules) + 1, "the grammar's rules")
        require(
            np.isfinite(self.arc_log_weight).all() and np.isfinite(self.final_log_weight).all(),
            "a weight of the grammar is not finite",
        )


def load_grammar(source: str | os.PathLike[str] | Iterable[str]) -> Grammar:
    """Compile a JSGF file, a file of one phrase a line, or a list of phrases.

    A file is JSGF if it has the #JSGF header or is named *.gram or *.jsgf.
    """
    if not isinstance(source, str | os.PathLike):
        return _compile([_phrase_rule(source, "the list of phrases")])
    path = Path(source)
    text = read_grammar_text(path)
    if path.suffix.lower() in SUFFIXES or _JSGF_HEADER.search(text):
        return compile_jsgf(text, path)
    return _compile([_phrase_rule(("" if line.lstrip().startswith("#") else line for line in text.split("\n")), path)])


def compile_jsgf(text: str, path: Path | None = None) -> Grammar:
    """Compile JSGF text. Imports are sought beside `path`; without one, no file is read and imports are refused."""
    return _compile(public_rules(text, path))


def _compile(rules: list[Rule]) -> Grammar:
    states = build_states(*expand_rules(rules), rules[0].source)
    return _pack(states, tuple(rule.name for rule in rules))


def _phrase_rule(lines: Iterable[str], source: str | Path) -> Rule:
    phrases = []
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise TextError(source, number, f"a phrase must be a string, not {type(line).__name__}")
        if symbol := _JSGF_SYNTAX.search(line):
            raise TextError(source, number, f"a plain phrase cannot hold {symbol[0]!r}; JSGF starts with #JSGF V1.0;")
        if words := split_words(line):
            phrases.append(Sequence(tuple(words)))
    if not phrases:
        raise TextError(source, None, "there are no phrases")
    return Rule(PHRASE_RULE, True, Choice(tuple(phrases), (0.0,) * len(phrases)), source, None)


def _pack(states: list[State], rules: tuple[str, ...]) -> Grammar:
    arcs = [arc for state in states for arc in state.arcs]
    words = {word: number for number, word in enumerate(sorted({arc.word for arc in arcs}))}
    marks = {tags: number for number, tags in enumerate(dict.fromkeys([frozenset(), *(arc.tags for arc in arcs)]))}
    slots = {tag: number for number, tag in enumerate(sorted({tag for tags in marks for tag in tags}))}
    return Grammar(
        words=tuple(words),
        slots=tuple(slots),
        rules=rules,
        first_arc=np.cumsum([0, *(len(state.arcs) for state in states)], dtype=np.int32),
        arc_word=np.array([words[arc.word] for arc in arcs], np.int32),
        arc_target=np.array([arc.target for arc in arcs], np.int32),
        arc_mark=np.array([marks[arc.tags] for arc in arcs], np.int32),
        arc_log_weight=np.array([arc.log_weight for arc in arcs], np.float32),
        final_rule=np.array([state.rule for state in states], np.int32),
        final_log_weight=np.array([state.log_weight if state.rule >= 0 else 0.0 for state in states], np.float32),
        mark_first=np.cumsum([0, *map(len, marks)], dtype=np.int32),
        mark_slots=np.array([slots[tag] for tags in marks for tag in sorted(tags)], np.int32),
    )

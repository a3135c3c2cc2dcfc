"""Parsing one file in the JSpeech Grammar Format (W3C Note of 5 June 2000)."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rtspeech.recognition.spelling import split_words
from rtspeech.recognition.text_files import TextError

MAX_BRACKET_DEPTH = 100


@dataclass(frozen=True, slots=True, eq=False)
class Sequence:
    items: tuple[Expansion, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Choice:
    items: tuple[Expansion, ...]
    log_weights: tuple[float, ...]  # against the likeliest item, which has 0


@dataclass(frozen=True, slots=True, eq=False)
class OneOrMore:
    item: Expansion


@dataclass(frozen=True, slots=True, eq=False)
class Tagged:
    item: Expansion
    tag: str


@dataclass(slots=True, eq=False)
class Reference:
    name: str
    line: int
    rule: Rule | None = None  # set once all files are read


type Expansion = str | Sequence | Choice | OneOrMore | Tagged | Reference

NULL = Sequence(())
VOID = Choice((), ())
_PUNCTUATION_ALONE = Sequence(())
_SPECIAL_RULES: dict[str, Expansion] = {"NULL": NULL, "VOID": VOID}


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    public: bool
    expansion: Expansion
    source: str | Path
    line: int | None


@dataclass
class GrammarFile:
    path: Path
    name: str = ""
    imports: list[Reference] = field(default_factory=list)
    rules: dict[str, Rule] = field(default_factory=dict)
    references: list[Reference] = field(default_factory=list)


def optional(item: Expansion) -> Choice:
    return Choice((item, NULL), (0.0, 0.0))


def parse_jsgf(text: str, path: Path) -> GrammarFile:
    """Parse a grammar's text. References to rules are collected, but not yet resolved."""
    return _Parser(text, path).parse_file()


class _Token(NamedTuple):
    kind: str  # a group of _TOKEN, the symbol itself, or "end"
    text: str
    line: int


_TOKEN = re.compile(
    r"""(?P<blank>\s+|//[^\n]*|/\*.*?\*/)
    |(?P<word>[^\s;=|*+<>()\[\]{}/"“”]++(?:/\w[^\s;=|*+<>()\[\]{}/"“”]*+)*+)
    |(?P<symbol>[;=|*+()\[\]])
    |<(?P<rule>[^<>\n]*)>
    |\{(?P<tag>(?:[^\\}]|\\.)*+)\}
    |["“](?P<quoted>(?:[^\\"”\n]|\\.)*+)["”]
    |/(?!\*)(?P<weight>[^/\n]*)/
    |(?P<stray>/\*|.)""",
    re.VERBOSE | re.DOTALL,
)
_UNCLOSED = {"/*": "comment", "/": "weight", "<": "rule name", "{": "tag", '"': "quotation", "“": "quotation"}
_ESCAPE = re.compile(r"""\\([\\"}])""")
_CLOSERS = {"(": ")", "[": "]"}
_ITEM_STARTS = frozenset(("word", "quoted", "rule", "(", "["))


def _tokenise(text: str, path: Path) -> Iterator[_Token]:
    line = last_line = 1
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        found = match[kind]
        if kind == "stray":
            cause = f"this {_UNCLOSED[found]} is not closed" if found in _UNCLOSED else f"{found!r} closes nothing"
            raise TextError(path, line, cause)
        if kind != "blank":
            yield _Token(found if kind == "symbol" else kind, found, line)
            last_line = line
        line += found.count("\n")
    yield _Token("end", "", last_line)


class _Parser:
    def __init__(self, text: str, path: Path) -> None:
        self._file = GrammarFile(path, path.stem)
        self._tokens = _tokenise(text, path)
        self._next = next(self._tokens)

    def parse_file(self) -> GrammarFile:
        if self._keyword("#jsgf"):
            line = self._next.line
            while self._next.kind == "word" and self._next.line == line:  # version, encoding and locale
                self._take()
            self._expect(";", "';' after the header")
        if self._keyword("grammar"):
            self._file.name = self._expect("word", "the grammar's name").text
            self._expect(";", "';' after the grammar's name")
        while self._next.kind != "end":
            if self._keyword("import"):
                self._file.imports.append(self._rule_name("<grammar.rule> or <grammar.*>"))
                self._expect(";", "';' after the import")
            else:
                self._definition()
        return self._file

    def _definition(self) -> None:
        public = self._keyword("public")
        head = self._rule_name("a rule, such as public <name> = words;")
        if head.name in _SPECIAL_RULES or "." in head.name:
            raise self._error(f"a rule cannot be named <{head.name}>", head.line)
        if head.name in self._file.rules:
            raise self._error(f"<{head.name}> is already defined on line {self._file.rules[head.name].line}", head.line)
        self._expect("=", f"'=' after <{head.name}>")
        expansion = self._choice(0)
        self._expect(";", f"';' to end <{head.name}>, which starts on line {head.line},")
        self._file.rules[head.name] = Rule(head.name, public, expansion, self._file.path, head.line)

    def _choice(self, depth: int) -> Expansion:
        line = self._next.line
        if depth > MAX_BRACKET_DEPTH:
            raise self._error(f"brackets are nested more than {MAX_BRACKET_DEPTH} deep", line)
        items, weights = [], []
        while True:
            if self._next.kind == "weight":
                weights.append(self._weight())
            items.append(self._sequence(depth))
            if self._next.kind != "|":
                break
            self._take()
        if not weights:
            return items[0] if len(items) == 1 else Choice(tuple(items), (0.0,) * len(items))
        if len(weights) != len(items):
            raise self._error("if one alternative has a weight, all must have one", line)
        if not any(weights):
            raise self._error("at least one weight must be above zero", line)
        best = math.log(max(weights))
        possible = tuple(item for item, weight in zip(items, weights, strict=True) if weight)
        return Choice(possible, tuple(math.log(weight) - best for weight in weights if weight))

    def _weight(self) -> float:
        token = self._take()
        try:
            weight = float(token.text.strip().rstrip("fFdD"))  # Java's suffixes are allowed
        except ValueError:
            weight = math.nan
        if not 0 <= weight < math.inf:
            raise self._error(f"a weight must be a number of at least zero, not {token.text[:40]!r}", token.line)
        return weight

    def _sequence(self, depth: int) -> Expansion:
        if self._next.kind not in _ITEM_STARTS:
            raise self._unexpected("a word, a <rule>, '(' or '['")
        items, first = [], self._next
        while self._next.kind in _ITEM_STARTS:
            item = self._item(depth)
            while self._next.kind in ("*", "+", "tag"):
                operator = self._take()
                if operator.kind != "tag":
                    item = OneOrMore(item) if operator.kind == "+" else optional(OneOrMore(item))
                elif tag := " ".join(_ESCAPE.sub(r"\1", operator.text).split()):
                    item = Tagged(item, tag)
            items.append(item)
        if all(item is _PUNCTUATION_ALONE for item in items):
            raise self._error(f"{first.text[:40]!r} is no word; write what is said, or <NULL> for nothing", first.line)
        return items[0] if len(items) == 1 else Sequence(tuple(items))

    def _item(self, depth: int) -> Expansion:
        if self._next.kind == "rule":
            reference = self._rule_name("a rule's name")
            if reference.name in _SPECIAL_RULES:
                return _SPECIAL_RULES[reference.name]
            self._file.references.append(reference)
            return reference
        token = self._take()
        if token.kind in _CLOSERS:
            inner = self._choice(depth + 1)
            closer = _CLOSERS[token.kind]
            self._expect(closer, f"'{closer}' to close the '{token.kind}' on line {token.line}")
            return optional(inner) if token.kind == "[" else inner
        words = split_words(_ESCAPE.sub(r"\1", token.text) if token.kind == "quoted" else token.text)
        return words[0] if len(words) == 1 else Sequence(tuple(words)) if words else _PUNCTUATION_ALONE

    def _rule_name(self, wanted: str) -> Reference:
        token = self._expect("rule", wanted)
        if len(token.text.split()) != 1:
            raise self._error(f"a rule's name must be one word, not <{token.text[:40]}>", token.line)
        return Reference(token.text.strip(), token.line)

    def _keyword(self, word: str) -> bool:
        found = self._next.kind == "word" and self._next.text.lower() == word
        if found:
            self._take()
        return found

    def _expect(self, kind: str, wanted: str) -> _Token:
        if self._next.kind != kind:
            raise self._unexpected(wanted)
        return self._take()

    def _take(self) -> _Token:
        token, self._next = self._next, next(self._tokens)
        return token

    def _unexpected(self, wanted: str) -> TextError:
        kind, text, line = self._next
        names = {"end": "the end of the file", "tag": "a tag", "weight": "a weight", "rule": f"<{text[:40]}>"}
        return self._error(f"expected {wanted} but found {names.get(kind, repr(text[:40]))}", line)

    def _error(self, cause: str, line: int) -> TextError:
        return TextError(self._file.path, line, cause)

"""N-grams in ARPA's text format, and the choice between that, a compiled file and the bundled model."""

import math
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rtspeech.engine import store
from rtspeech.files import atomic_write
from rtspeech.hmm.network import MAX_EDGES
from rtspeech.recognition.lexicon import ENGLISH
from rtspeech.recognition.ngram import NGram, compile_ngram
from rtspeech.recognition.ngram_tables import END, MARKERS, MAX_ORDER, MAX_WORDS, NGramTables, index_ngrams
from rtspeech.recognition.spelling import canonical
from rtspeech.recognition.text_files import TextError, numbered_lines

MAX_NGRAMS = MAX_EDGES  # each takes at least one edge of the search's network
LOG10_ZERO = -99.0  # the format's stand-in for a probability of zero
LN_10 = math.log(10)

_COUNT = re.compile(r"ngram\s+(\d{1,18})\s*=\s*(\d{1,18})", re.IGNORECASE)
_UNKNOWN = -1  # <unk> cannot be spoken, so n-grams that hold it are left out


def load_ngram(path: str | Path | None = None) -> NGram:
    """Load an ARPA file (plain, .gz or .xz), a compiled .rtm file, or by default the bundled English model."""
    path = ENGLISH / "ngram.rtm" if path is None else Path(path)
    return store.load(path, NGram) if path.suffix.lower() == ".rtm" else compile_ngram(read_arpa(path))


def save_ngram(tables: NGramTables, path: str | Path) -> None:
    """Write a compiled file if the name ends in .rtm, and otherwise an ARPA file, packed if it ends in .gz or .xz."""
    import gzip
    import lzma

    suffix = Path(path).suffix.lower()
    if suffix == ".rtm":
        store.save(path, compile_ngram(tables))
        return
    with atomic_write(path) as file:
        text = "".join(_arpa_lines(tables)).encode()
        file.write(
            gzip.compress(text, 6, mtime=0) if suffix == ".gz" else lzma.compress(text) if suffix == ".xz" else text
        )


def _arpa_lines(tables: NGramTables) -> Iterator[str]:
    yield "\\data\\\n"
    for n, level in enumerate(tables.levels, 1):
        yield f"ngram {n}={len(level.word)}\n"
    names = [""]
    for n, level in enumerate(tables.levels):
        yield f"\n\\{n + 1}-grams:\n"
        pairs = zip(level.context.tolist(), level.word.tolist(), strict=True)
        names = [f"{names[context]} {tables.words[word]}" for context, word in pairs]
        log_ps, log_backoffs = (tables.log_p[n] / LN_10).tolist(), (tables.log_backoff[n] / LN_10).tolist()
        for name, log_p, log_backoff in zip(names, log_ps, log_backoffs, strict=True):
            yield f"{log_p:.5f}\t{name[1:]}\t{log_backoff:.5f}\n" if log_backoff else f"{log_p:.5f}\t{name[1:]}\n"
    yield "\n\\end\\\n"


@dataclass
class _Section:
    """The rows of one order, as they stand in the file."""

    declared: int
    words: array[int] = field(default_factory=lambda: array("i"))
    log10_p: array[float] = field(default_factory=lambda: array("d"))
    log10_backoff: array[float] = field(default_factory=lambda: array("d"))


def read_arpa(path: str | Path) -> NGramTables:
    """Read an ARPA file. Words are put in lower case; of two n-grams that become one, the likelier stays."""
    lines = ((number, fields) for number, line in numbered_lines(path) if (fields := _fields(line)))
    sections, number, heading = _read_header(path, lines)
    vocabulary = {marker: word for word, marker in enumerate(MARKERS)}
    as_written: dict[str, int] = {}
    for order, section in enumerate(sections, 1):
        if heading != f"\\{order}-grams:":
            raise TextError(path, number, f"expected \\{order}-grams: but found {heading[:40]!r}")
        for number, fields in lines:
            if fields[0][0] == "\\":
                break
            try:
                if order == 1 and len(fields) > 1:
                    word = canonical(fields[1])
                    as_written[fields[1]] = (
                        _UNKNOWN if word == "<unk>" else vocabulary.setdefault(word, len(vocabulary))
                    )
                _add_row(section, order, fields, as_written)
            except ValueError as error:
                raise TextError(path, number, str(error)) from None
        else:
            raise TextError(path, number, "the file is cut off: it has no \\end\\")
        if len(section.log10_p) < section.declared:
            cause = f"the header declares {section.declared} {order}-grams, but there are {len(section.log10_p)}"
            raise TextError(path, number, cause)
        heading = " ".join(fields).lower()
    if heading != "\\end\\":
        raise TextError(path, number, f"expected \\end\\ but found {heading[:40]!r}")
    if END not in as_written.values() or len(vocabulary) == len(MARKERS):
        raise TextError(path, None, "the 1-grams must hold </s> and at least one word")
    return _tabulate(sections, tuple(vocabulary))


def _fields(line: str) -> list[str]:
    """Only ASCII's white space parts them: a model made from the web has words with no-break spaces."""
    return line.split() if line.isascii() else [field.decode() for field in line.encode().split()]


def _read_header(path: str | Path, lines: Iterator[tuple[int, list[str]]]) -> tuple[list[_Section], int, str]:
    """The declared sections, and the number and text of the line after them."""
    if not any(fields[0].lower() == "\\data\\" for _, fields in lines):
        raise TextError(path, None, "this is not an ARPA file: it has no \\data\\ line")
    sections: list[_Section] = []
    for number, fields in lines:
        line = " ".join(fields).lower()
        if sections and line.startswith("\\"):
            return sections, number, line
        count = _COUNT.fullmatch(line)
        if not count or int(count[1]) != len(sections) + 1:
            raise TextError(path, number, f"expected 'ngram {len(sections) + 1}=COUNT' but found {line[:40]!r}")
        sections.append(_Section(int(count[2])))
        for what, size, limit in (
            ("orders", len(sections), MAX_ORDER),
            ("words", sections[0].declared, MAX_WORDS - len(MARKERS)),
            ("n-grams", sum(section.declared for section in sections), MAX_NGRAMS),
        ):
            if size > limit:
                raise TextError(path, number, f"the model has more than {limit:,} {what}; prune it")
    raise TextError(path, None, "the file is cut off in its header")


def _add_row(section: _Section, order: int, fields: list[str], words: dict[str, int]) -> None:
    if not order < len(fields) <= order + 2:
        raise ValueError(f"expected a log probability, {order} word(s) and at most a back-off weight")
    if len(section.log10_p) == section.declared:
        raise ValueError(f"there are more {order}-grams than the {section.declared} that the header declares")
    try:
        log10_p, log10_backoff = float(fields[0]), float(fields[-1]) if len(fields) > order + 1 else 0.0
        section.words.extend([words[word] for word in fields[1 : order + 1]])
    except ValueError:
        raise ValueError(f"expected a number before and at most a number after the {order} word(s)") from None
    except KeyError as error:
        raise ValueError(f"the word {error.args[0][:40]!r} is not among the 1-grams") from None
    if not (log10_p <= 1e-4 and log10_backoff < -LOG10_ZERO):  # some tools round a certainty to just above zero
        raise ValueError("a log probability must be at most 0, and a back-off weight below 99")
    section.log10_p.append(log10_p)
    section.log10_backoff.append(log10_backoff)


def _tabulate(sections: list[_Section], words: tuple[str, ...]) -> NGramTables:
    """Sort the rows into levels. A context or suffix that the file lacks gets its backed-off probability."""
    rows = [np.frombuffer(section.words, np.int32).reshape(-1, n) for n, section in enumerate(sections, 1)]
    usable = [(ngrams != _UNKNOWN).all(axis=1) for ngrams in rows]
    rows = [ngrams[mask] for ngrams, mask in zip(rows, usable, strict=True)]
    tokens = np.concatenate([ngrams.ravel() for ngrams in rows])
    depth = np.concatenate([np.tile(np.arange(ngrams.shape[1], dtype=np.int32), len(ngrams)) for ngrams in rows])

    tables = NGramTables(words, [], [], [])
    first = 0
    for n, (level, row_ending_at) in enumerate(index_ngrams(tokens, depth, len(words), len(sections))):
        log10_p = np.frombuffer(sections[n].log10_p)[usable[n]]
        log10_backoff = np.frombuffer(sections[n].log10_backoff)[usable[n]]
        likeliest_first = np.argsort(-log10_p, kind="stable")
        listed = row_ending_at[first + n : first + rows[n].size : n + 1]
        listed, chosen = np.unique(listed[likeliest_first], return_index=True)
        first += rows[n].size

        log_backoff = np.zeros(len(level.word))
        if n == 0:
            log_p = np.full(len(words), LOG10_ZERO * LN_10)
        else:
            log_p = tables.log_backoff[-1][level.context] + tables.log_p[-1][level.suffix]
        log_p[listed] = np.maximum(log10_p[likeliest_first[chosen]], LOG10_ZERO) * LN_10
        log_backoff[listed] = np.maximum(log10_backoff[likeliest_first[chosen]], LOG10_ZERO) * LN_10
        tables.levels.append(level)
        tables.log_p.append(log_p)
        tables.log_backoff.append(log_backoff)
    return tables

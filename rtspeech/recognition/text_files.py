"""Reading text files by the line, and naming the line that is wrong."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from rtspeech.errors import RtspeechError

MAX_LINE_CHARACTERS = 1 << 24  # a grammar of a million words fits on one line

_UNDECODED = re.compile("[\udc80-\udcff]")


class TextError(RtspeechError):
    """A grammar, lexicon or n-gram file is broken. The message gives the file, the line and the cause."""

    def __init__(self, source: str | Path, line: int | None, cause: str) -> None:
        super().__init__(f"{source}: {cause}" if line is None else f"{source}, line {line}: {cause}")


def numbered_lines(path: str | Path) -> Iterator[tuple[int, str]]:
    """The lines of a UTF-8 file, counted from 1. A file named *.gz or *.xz is unpacked on the way."""
    import gzip
    import lzma
    import zlib

    suffix = Path(path).suffix.lower()
    opener = gzip.open if suffix == ".gz" else lzma.open if suffix == ".xz" else open
    try:
        with opener(path, "rt", encoding="utf-8", errors="surrogateescape") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 1):
                if "\0" in line or (not line.isascii() and _UNDECODED.search(line)):
                    raise TextError(path, number, "this is not UTF-8 text; save the file as UTF-8")
                if len(line) == MAX_LINE_CHARACTERS:
                    raise TextError(path, number, f"a line must be shorter than {MAX_LINE_CHARACTERS:,} characters")
                yield number, line.removeprefix("\ufeff")  # each of several joined files has the mark
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise TextError(path, None, getattr(error, "strerror", None) or str(error)) from error

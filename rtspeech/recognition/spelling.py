"""Text as users save it, brought to the one spelling that lexicons, grammars and n-grams share."""

import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from rtspeech.errors import RtspeechError

MAX_LINE_CHARACTERS = 1 << 24  # a grammar of a million words fits on one line

_APOSTROPHE = re.compile("[’‘ʼ´`]")
_PUNCTUATION = re.compile(r"""[!"();?\[\]{}“”„«»¡¿…—–。，、！？।]|--+|[,:](?!\d)|(?<!\d)[,:]|\.\.+""")
# Latin letters that Unicode does not take apart into a plain letter and an accent.
_LIGATURES = str.maketrans(
    {"æ": "ae", "œ": "oe", "ß": "ss", "ø": "o", "ł": "l", "đ": "d", "ð": "th", "þ": "th", "ı": "i"}
    | {"Æ": "Ae", "Œ": "Oe", "Ø": "O", "Ł": "L", "Đ": "D", "Ð": "Th", "Þ": "Th", "‐": "-"}
)
_UNDECODED = re.compile("[\udc80-\udcff]")
# What pasting and joining files leave: soft hyphens, empty spaces, marks of direction and of byte order.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_PLAIN_WORDS = re.compile(r"[a-z\s]*")


class TextError(RtspeechError):
    """A grammar, lexicon or n-gram file is broken. The message gives the file, the line and the cause."""

    def __init__(self, source: str | Path, line: int | None, cause: str) -> None:
        super().__init__(f"{source}: {cause}" if line is None else f"{source}, line {line}: {cause}")


def canonical(text: str) -> str:
    """Lower case, composed accents, straight apostrophes and no invisible marks."""
    return unicodedata.normalize("NFC", straight_apostrophes(_INVISIBLE.sub("", text).lower()))


def straight_apostrophes(text: str) -> str:
    return _APOSTROPHE.sub("'", text)


def without_accents(text: str) -> str:
    """ "Crème brûlée" becomes "Creme brulee". Invisible marks, such as soft hyphens, go too."""
    if text.isascii():
        return text
    letters = unicodedata.normalize("NFKD", text).translate(_LIGATURES)
    return "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))


def split_words(text: str) -> list[str]:
    """The canonical words of a phrase, without the punctuation around them. "3.5", "7:30" and "don't" stay whole."""
    if _PLAIN_WORDS.fullmatch(text):
        return text.split()
    words = (word.rstrip(".") for word in _PUNCTUATION.sub(" ", canonical(text)).split())
    return [word for word in words if word.strip("'-")]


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

"""Pronunciation lexicons: text files in CMUdict's form."""

import re
from collections.abc import Container
from pathlib import Path

from rtspeech.recognition.spelling import canonical
from rtspeech.recognition.text_files import TextError, numbered_lines

Pronunciation = tuple[str, ...]

ENGLISH = Path(__file__).parents[1] / "models" / "english"
ENGLISH_PHONES = (
    "AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER", "EY", "F", "G", "HH", "IH", "IY", "JH", "K",
    "L", "M", "N", "NG", "OW", "OY", "P", "R", "S", "SH", "T", "TH", "UH", "UW", "V", "W", "Y", "Z", "ZH",
)  # fmt: skip
MAX_LISTED_VARIANTS = 100

_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
# Kaldi and the Montreal Forced Aligner put up to four between a word and its phones.
_PROBABILITIES = re.compile(r"^(\s*+\S++)(?:\s++[\d.]++){0,3}\s++\d*+\.\d++(?!\S)")
_COMMENT = re.compile(r"^\s*;;|(?:^|\s)#")


def read_pronunciations(path: str | Path, *, phones: Container[str] | None = None) -> dict[str, list[Pronunciation]]:
    """Read a lexicon file: a word and its phones on each line, in any phone set.

    A word may stand several times, or as `word(2)`. `#` and `;;` start comments. Words come back in lower case,
    and phones with their stress digits. If `phones` is given, every phone must be one of them, stress and case apart.
    """
    entries: dict[str, list[Pronunciation]] = {}
    for number, line in numbered_lines(path):
        fields = _PROBABILITIES.sub(r"\1", _COMMENT.split(line, maxsplit=1)[0]).split()
        if not fields:
            continue
        if len(fields) == 1:
            raise TextError(path, number, f"{fields[0][:40]!r} has no phones; write a word, a space, and its phones")
        sounds = tuple(fields[1:] if phones is None else (_known(phone, phones, path, number) for phone in fields[1:]))
        variants = entries.setdefault(canonical(_VARIANT.sub("", fields[0])), [])
        if sounds not in variants:
            variants.append(sounds)
        if len(variants) > MAX_LISTED_VARIANTS:
            raise TextError(path, number, f"a word may have at most {MAX_LISTED_VARIANTS} pronunciations")
    if not entries:
        raise TextError(path, None, "the lexicon has no words")
    return entries


def _known(phone: str, phones: Container[str], path: str | Path, line: int) -> str:
    for form in (phone, phone.upper()):
        if form in phones or without_stress((form,))[0] in phones:
            return form
    raise TextError(path, line, f"{phone[:40]!r} is not one of the model's phones")


def without_stress(phones: Pronunciation) -> Pronunciation:
    """Take CMUdict's stress digits off the vowels."""
    return tuple(phone[:-1] if len(phone) > 1 and phone[-1] in "012" else phone for phone in phones)

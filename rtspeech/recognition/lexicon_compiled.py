"""A lexicon that is searched where it lies in a mapped file, so that opening it costs almost nothing."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from rtspeech.engine import store
from rtspeech.engine.structs import I32, U8, Struct
from rtspeech.errors import require
from rtspeech.recognition.index_checks import check_indices, check_offsets
from rtspeech.recognition.lexicon import Pronunciation

_BETWEEN_VARIANTS = b"\0"


class PackedLexicon(Struct):
    """Words in byte order. A word's sounds are indices into `phones`; phone 0 is "", and parts its variants."""

    phones: tuple[str, ...]
    spellings: U8  # UTF-8
    first_letter: I32
    sounds: U8
    first_sound: I32

    def check(self) -> None:
        require(len(self.first_letter) == len(self.first_sound), "the lexicon's arrays differ in length")
        check_offsets(self.first_letter, len(self.spellings), "the lexicon's spellings")
        check_offsets(self.first_sound, len(self.sounds), "the lexicon's pronunciations")
        check_indices(self.sounds, len(self.phones), "the lexicon's phones")


def pack_lexicon(entries: Mapping[str, Sequence[Pronunciation]]) -> PackedLexicon:
    """Pack a lexicon of at most 255 different phones."""
    words = sorted(entries)  # UTF-8 keeps the order of code points
    phones = ("", *sorted({phone for variants in entries.values() for variant in variants for phone in variant}))
    numbers = {phone: number for number, phone in enumerate(phones)}
    spellings = [word.encode() for word in words]
    sounds = [_BETWEEN_VARIANTS.join(bytes(map(numbers.__getitem__, v)) for v in entries[word]) for word in words]
    return PackedLexicon(
        phones=phones,
        spellings=np.frombuffer(b"".join(spellings), np.uint8),
        first_letter=np.cumsum([0, *map(len, spellings)], dtype=np.int32),
        sounds=np.frombuffer(b"".join(sounds), np.uint8),
        first_sound=np.cumsum([0, *map(len, sounds)], dtype=np.int32),
    )


class CompiledLexicon(Mapping[str, list[Pronunciation]]):
    """A stored `PackedLexicon` as a read-only mapping from word to pronunciations."""

    def __init__(self, path: str | Path) -> None:
        packed = store.load(path, PackedLexicon)
        self.phones = packed.phones
        self._spellings, self._first_letter = packed.spellings.tobytes(), packed.first_letter.data
        self._sounds, self._first_sound = packed.sounds.data, packed.first_sound.data

    def __getitem__(self, word: str) -> list[Pronunciation]:
        spelling = word.encode(errors="replace")
        index = bisect_left(range(len(self)), spelling, key=self._spelling)
        if index == len(self) or self._spelling(index) != spelling:
            raise KeyError(word)
        sounds = bytes(self._sounds[self._first_sound[index] : self._first_sound[index + 1]])
        return [tuple(map(self.phones.__getitem__, variant)) for variant in sounds.split(_BETWEEN_VARIANTS)]

    def __iter__(self) -> Iterator[str]:
        return (self._spelling(index).decode(errors="replace") for index in range(len(self)))

    def __len__(self) -> int:
        return len(self._first_letter) - 1

    def _spelling(self, index: int) -> bytes:
        return self._spellings[self._first_letter[index] : self._first_letter[index + 1]]

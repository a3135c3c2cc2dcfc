"""Words as packets that travel beside the speech.

    11, and a checksum flag                 3 bits; no version of a speech packet begins with 11
    each word: its group, then its place    group g holds the 2^g words of ranks 2^g to 2^(g+1) − 1
    or SPELT, then its UTF-8 and a zero     each byte by the one before it
    END, and the checksum if flagged

The ranks are those of a frozen list, from which the letters' counts follow too. Nothing depends on the recogniser.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rtspeech.engine.structs import I32, I32x2
from rtspeech.errors import RtspeechError
from rtspeech.vocoder import range_coder
from rtspeech.vocoder.packet import MAX_PACKET_BYTES, TEXT, seal, unseal, version_of
from rtspeech.vocoder.range_coder import RangeCoder, code, code_uniform, cumulative_counts

WORD_LIST = Path(__file__).parent.parent / "models" / "text" / "words.txt"
N_KINDS = 8  # the version's two bits, and the checksum flag
END, SPELT, FIRST_GROUP = 0, 1, 2
N_GROUPS = 13
# By Zipf's law the groups are about equally likely.
GROUP_WEIGHTS = (4, 7, 5, 6, 8, 8, 9, 10, 9, 8, 7, 6, 6, 5, 4)
LETTER_WEIGHT = 100  # of a pair that the list has once, against one that it lacks
# No packet expands past these.
MAX_WORDS = 200
MAX_WORD_BYTES = 64


class _Model(NamedTuple):
    words: list[str]  # by rank, from 1
    ranks: dict[str, int]
    group_counts: I32
    letter_counts: I32x2


@functools.cache
def _model() -> _Model:
    words = ["", *WORD_LIST.read_text("ascii").split()]
    letters = np.frombuffer("\0".join([*words, ""]).encode(), np.uint8)
    pairs = np.ones((256, 256))
    np.add.at(pairs, (letters[:-1], letters[1:]), LETTER_WEIGHT)
    ranks = {word: rank for rank, word in enumerate(words)}
    return _Model(words, ranks, cumulative_counts(GROUP_WEIGHTS), cumulative_counts(pairs))


def is_text(packet: bytes) -> bool:
    return len(packet) > 0 and version_of.function(packet[0]) == TEXT


def write_text(text: str, max_bytes: int = MAX_PACKET_BYTES, *, checksum: bool = False) -> list[bytes]:
    """The words of `text` in packets of at most `max_bytes`, each of which reads alone. Lower case is the cheapest."""
    words, packets = text.split(), []
    for word in words:
        if not word.isprintable() or len(word.encode()) > MAX_WORD_BYTES:
            raise RtspeechError(f"a word must be printable and at most {MAX_WORD_BYTES} bytes, unlike {word[:40]!r}")
    first = 0
    while first < len(words):
        n_words = min(len(words) - first, MAX_WORDS, max(max_bytes, 1))  # few words take less than a byte
        while not (packet := _write(words[first : first + n_words], min(max_bytes, MAX_PACKET_BYTES), checksum)):
            if n_words == 1:
                raise RtspeechError(f"the word {words[first]!r} does not fit a packet of {max_bytes} bytes")
            n_words = n_words * 3 // 4
        packets.append(packet)
        first += n_words
    return packets


def read_text(packet: bytes) -> str | None:
    """The words, or None if the bytes, which may be anything, are not a packet of printable text."""
    if not is_text(packet) or len(packet) > MAX_PACKET_BYTES:
        return None
    coder = RangeCoder(np.frombuffer(packet, np.uint8).copy())
    if not unseal(coder, len(packet), TEXT):
        return None
    words: list[str] = []
    code_uniform(coder, N_KINDS, 0)
    try:
        while len(words) <= MAX_WORDS and (word := _code_word(coder, "")):
            words.append(word)
    except ValueError:
        return None
    text = " ".join(words)
    return text if 0 < len(words) <= MAX_WORDS and text.isprintable() and range_coder.finish_reading(coder) else None


def _write(words: list[str], max_bytes: int, checksum: bool) -> bytes:
    """Empty if they do not fit."""
    coder = RangeCoder(np.zeros(max(max_bytes, 1), np.uint8))
    range_coder.start_writing(coder)
    code_uniform(coder, N_KINDS, 2 * TEXT + checksum)
    for word in [*words, ""]:
        _code_word(coder, word)
    size = seal(coder)
    return coder.data[:size].tobytes() if size <= max_bytes else b""


def _code_word(coder: RangeCoder, word: str) -> str:
    """Write a word or read one. The empty word is the end."""
    model = _model()
    rank = model.ranks.get(word, 0)
    group = code(coder, model.group_counts, FIRST_GROUP + rank.bit_length() - 1 if word else END)  # SPELT for rank 0
    if group == END:
        return ""
    if group != SPELT:
        first = 1 << group - FIRST_GROUP
        return model.words[first + code_uniform(coder, first, rank - first)]
    spelt, letter = bytearray(), 0
    for wanted in word.encode().ljust(MAX_WORD_BYTES + 1, b"\0"):
        if not (letter := code(coder, model.letter_counts[letter], wanted)):
            return spelt.decode()
        spelt.append(letter)
    raise ValueError("the word does not end")

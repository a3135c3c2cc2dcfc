"""The matrix's inputs, and its tables."""

import functools

import numpy as np

from bench import sets
from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import Samples

SECONDS = 60
CHUNKS = (80, 10 * SAMPLE_RATE)
KEYWORDS = "espresso,cappuccino,iced mocha"


def coffee_grammar() -> str:
    return str(sets.data_folder() / "commands" / "coffee.gram")


@functools.cache
def minute(set_name: str, in_babble: bool = False) -> Samples:
    """A minute of a set, clean or in babble at 0 dB."""
    speech = np.concatenate([clip.audio for clip in sets.load(set_name, limit=20)])[: SECONDS * SAMPLE_RATE]
    return sets.mix(speech, np.resize(sets.noise_recording("babble"), len(speech)), 0) if in_babble else speech


def sentences() -> list[str]:
    """About a minute of text."""
    return [clip.text for clip in sets.load("read", limit=10)]


def pieces(whole, size: int) -> list:
    return [whole[first : first + size] for first in range(0, len(whole), size)]


def row(*cells: object) -> None:
    shown = ("" if cell is None else f"{cell:.2g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(shown), "|", flush=True)


def heading(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")

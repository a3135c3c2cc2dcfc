"""Lists of 10 to 10,000 phrases: the time to compile, and the share of a core, beside PocketSphinx."""

from pathlib import Path

import numpy as np

from bench import peers, sets
from bench.engine import least_seconds
from bench.matrix.common import CHUNKS, SECONDS, heading, minute, pieces, row
from bench.matrix.streams import pocketsphinx, push_seconds
from rtspeech import Recognizer

SIZES = (10, 1000, 10_000)


def phrases(n: int) -> list[str]:
    """Of two to six words of the read set that PocketSphinx's lexicon has too."""
    from pocketsphinx import Decoder

    lexicon, rng = Decoder(loglevel="FATAL", lm=None), np.random.default_rng(0)
    words = sorted({word for clip in sets.load("read") for word in clip.text.split() if lexicon.lookup_word(word)})
    return [" ".join(rng.choice(words, rng.integers(2, 7))) for _ in range(n)]


def measure(folder: Path) -> None:
    heading("Phrases", "Ready in, s", "Clean", "Babble", "PocketSphinx: ready in, s", "Clean", "Babble")
    listed, path = phrases(max(SIZES)), folder / "phrases.gram"
    Recognizer(grammar=["warming up"])
    for size in SIZES:
        path.write_text(f"#JSGF V1.0;\ngrammar phrases;\npublic <phrase> = {' | '.join(listed[:size])};\n")
        ready, recognizer = least_seconds(lambda: Recognizer(grammar=path), 2), Recognizer(grammar=path)
        recordings = minute("read"), minute("read", True)
        ours = [push_seconds(recognizer, pieces(audio, CHUNKS[-1])) / SECONDS for audio in recordings]
        theirs = [pocketsphinx(audio, jsgf=str(path), bestpath=False) / SECONDS for audio in recordings]
        row(f"{size:,}", ready, *ours, least_seconds(lambda: peers.pocketsphinx([], jsgf=str(path)), 1), *theirs)

"""Model-label short English clips for `rtspeech train`: `python scripts/label_speech.py CLIP... -o index.tsv`.

Whisper always pays for 30 s, so clips are packed into windows, and its time stamps share the text out again. A clip
gets no label if a sentence runs over its edge, or if the text is too short or long for it. Needs torch, transformers
and ctranslate2. The teacher is not one of the vocoder's judges, so those never shape the recogniser.
"""

import argparse
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import ctranslate2
import numpy as np
from tqdm import tqdm
from transformers import WhisperProcessor

from rtspeech.audio.files import read_audio
from rtspeech.engine import SAMPLE_RATE

TEACHER = "openai/whisper-tiny"
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>"]
WINDOW_SECONDS, MARGIN_SECONDS, BATCH = 29.5, 0.25, 8
BLOCK, SPEECH_RANGE_DB = SAMPLE_RATE // 10, 22  # speech is what lies this near the loudest block
OWN_SHARE = 0.7  # of a sentence's time, for it to be one clip's
LETTERS_A_SECOND = (6, 22)
SENTENCE = re.compile(r"<\|([\d.]+)\|>([^<]+)<\|([\d.]+)\|>")


class Clip(NamedTuple):
    path: Path
    audio: np.ndarray


def trimmed(audio: np.ndarray) -> np.ndarray:
    """At a set level, with a short margin around the speech."""
    power = np.add.reduceat(audio**2, np.arange(0, len(audio), BLOCK)) / BLOCK + 1e-12
    loud, margin = np.flatnonzero(power > power.max() / 10 ** (SPEECH_RANGE_DB / 10)), int(MARGIN_SECONDS * SAMPLE_RATE)
    return audio[max(loud[0] * BLOCK - margin, 0) : (loud[-1] + 1) * BLOCK + margin] * 0.2 / np.sqrt(power.max())


def windows(paths: Iterable[Path]) -> Iterator[list[Clip]]:
    window: list[Clip] = []
    for clip in (Clip(path, trimmed(read_audio(path))) for path in paths):
        if window and sum(len(each.audio) for each in [*window, clip]) > WINDOW_SECONDS * SAMPLE_RATE:
            yield window
            window = []
        window.append(clip)
    yield window


def share_out(window: Sequence[Clip], stamped: str) -> Iterator[tuple[Path, str]]:
    edges = np.cumsum([0, *(len(clip.audio) for clip in window)]) / SAMPLE_RATE
    texts, spoilt = [""] * len(window), np.zeros(len(window), bool)
    for start, text, end in SENTENCE.findall(stamped):
        overlap = np.diff(np.clip(edges, float(start), float(end)))
        texts[overlap.argmax()] += text
        if overlap.max() < OWN_SHARE * overlap.sum():
            spoilt |= overlap > (1 - OWN_SHARE) * np.diff(edges)
    for clip, text, seconds, is_spoilt in zip(window, texts, np.diff(edges), spoilt, strict=True):
        if not is_spoilt and LETTERS_A_SECOND[0] < len(text) / seconds < LETTERS_A_SECOND[1]:
            yield clip.path, " ".join(text.split())


def label(paths: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    processor, packed = WhisperProcessor.from_pretrained(TEACHER), windows(paths)
    with tempfile.TemporaryDirectory() as folder:
        ctranslate2.converters.TransformersConverter(TEACHER).convert(folder, quantization="int8", force=True)
        teacher = ctranslate2.models.Whisper(folder)
    while batch := list(islice(packed, BATCH)):
        audio = [np.concatenate([clip.audio for clip in window]) for window in batch]
        features = np.ascontiguousarray(processor(audio, sampling_rate=SAMPLE_RATE).input_features)
        results = teacher.generate(ctranslate2.StorageView.from_array(features), [PROMPT] * len(batch), beam_size=1)
        for window, result in zip(batch, results, strict=True):
            yield from share_out(window, "".join(result.sequences[0]).replace("Ġ", " "))  # the tokens' own space


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    with options.output.open("x", encoding="utf-8", buffering=1) as index:
        print("audio\tspeaker\ttext", file=index)
        for path, text in label(tqdm(options.clips, unit="clip", disable=None)):
            if text.isascii() and not re.search(r"\d", text):  # figures do not say how they were read
                print(path.resolve(), path.stem, text, sep="\t", file=index)

"""Recordings made ready for voice training: analysed, aligned with their text, and rid of those that do not match."""

import functools
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from rtspeech.dsp.hnm import HnmFrames, analyse
from rtspeech.engine.structs import I32
from rtspeech.errors import RtspeechError
from rtspeech.hmm.acoustic import load_acoustic_model
from rtspeech.recognition.lexicon import without_stress
from rtspeech.synthesis.text import TextReader
from rtspeech.synthesis.text_labels import Word
from rtspeech.training.alignment import Aligner, Alignment
from rtspeech.training.corpus import Utterance
from rtspeech.training.shards import read_utterance
from rtspeech.training.state_graph import PAUSE
from rtspeech.training.workers import Mapper

TASK_RECORDINGS = 25
MISMATCH_NATS = 4.5  # a frame, under the median of the speaker; the text of another sentence costs 6 or more

log = logging.getLogger("rtspeech")


class Recording(NamedTuple):
    speaker: str
    frames: HnmFrames
    phones: I32  # pauses included
    edges: I32  # in ticks: where each phone starts, and where the last ends
    words: list[Word]  # as they were pronounced
    pause_after: list[bool]
    audio: Path = Path()


class Recordings(NamedTuple):
    phones: tuple[str, ...]
    recordings: list[Recording]


def prepare_recordings(
    utterances: Sequence[Utterance],
    n_cepstra: int,
    model: str | Path = "tiny",
    lexicon: str | Path | None = None,
    mapper: Mapper = map,
) -> Recordings:
    """Each recording that cannot be read, or is not what its text says, is named and left out."""
    acoustic = load_acoustic_model(model)
    located = [utterance._replace(audio=utterance.audio.absolute()) for utterance in utterances]
    groups = (located[i : i + TASK_RECORDINGS] for i in range(0, len(located), TASK_RECORDINGS))
    task = functools.partial(_prepare_group, acoustic.folder, lexicon and Path(lexicon).absolute(), n_cepstra)
    outcomes = zip(located, itertools.chain.from_iterable(mapper(task, groups)), strict=True)
    prepared: list[tuple[Utterance, Recording, float]] = []
    for utterance, outcome in tqdm(outcomes, "Analysing", len(located), unit=" files", disable=None, leave=False):
        if isinstance(outcome, str):
            log.warning("left out %s: %s", utterance.audio, outcome.removeprefix(f"{utterance.audio}: "))
        else:
            prepared.append((utterance, outcome[0], outcome[1]))
    fits: dict[str, list[float]] = {}
    for utterance, _, fit in prepared:
        fits.setdefault(utterance.speaker, []).append(fit)
    least = {speaker: np.median(values) - MISMATCH_NATS for speaker, values in fits.items()}
    kept = []
    for utterance, recording, fit in prepared:
        if fit >= least[utterance.speaker]:
            kept.append(recording._replace(audio=utterance.audio))
        else:
            log.warning("left out %s: it does not match its text", utterance.audio)
    if not kept:
        raise RtspeechError("no recording of the corpus can be used")
    return Recordings(tuple(acoustic.phones), kept)


def _prepare_group(
    model: Path, lexicon: str | Path | None, n_cepstra: int, utterances: Sequence[Utterance]
) -> list[tuple[Recording, float] | str]:
    """Each recording and how well it fits its text, or why it cannot be used."""
    acoustic = load_acoustic_model(model)
    preparer = _Preparer(Aligner(acoustic), acoustic.phones, TextReader(lexicon), n_cepstra)
    outcomes: list[tuple[Recording, float] | str] = []
    for utterance in utterances:
        try:
            outcomes.append(preparer.prepare(utterance))
        except RtspeechError as error:
            outcomes.append(str(error))
    return outcomes


class _Preparer(NamedTuple):
    aligner: Aligner
    phones: tuple[str, ...]
    reader: TextReader
    n_cepstra: int

    def prepare(self, utterance: Utterance) -> tuple[Recording, float]:
        samples = read_utterance(utterance.audio)
        text = utterance.text.lower() if utterance.text.isupper() else utterance.text
        words = [word for phrase in self.reader.read(text) for word in phrase]
        if not words:
            raise RtspeechError("its text has no words")
        variants = [self._variants(word) for word in words]
        alignment = self.aligner.align(self.aligner.features(samples), [list(each) for each in variants])
        if alignment is None:
            raise RtspeechError("it does not match its text")
        said = [each[tuple(alignment.phone[alignment.word == i].tolist())] for i, each in enumerate(variants)]
        frames = analyse(samples, self.n_cepstra)
        edges = np.append(alignment.start, len(frames.f0)).astype(np.int32)
        recording = Recording(utterance.speaker, frames, alignment.phone, edges, said, _pauses(alignment, len(words)))
        return recording, alignment.log_likelihood

    def _variants(self, word: Word) -> dict[tuple[int, ...], Word]:
        """By their phones. Of those that differ only in stress, the one that the reader chose is kept."""
        variants: dict[tuple[int, ...], Word] = {}
        for phones in (word.phones, *self.reader.pronouncer.pronounce(word.spelling)):
            if unknown := set(without_stress(phones)) - set(self.phones):
                raise RtspeechError(f"the acoustic model lacks the phones {' '.join(sorted(unknown))}")
            variants.setdefault(tuple(map(self.phones.index, without_stress(phones))), word._replace(phones=phones))
        return variants


def _pauses(alignment: Alignment, n_words: int) -> list[bool]:
    paused = set(alignment.word[:-1][alignment.word[1:] == PAUSE].tolist())
    return [word in paused for word in range(n_words)]

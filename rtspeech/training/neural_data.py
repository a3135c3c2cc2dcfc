"""What the network learns from: aligned recordings, made into fresh features and labels in every epoch."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rtspeech.audio.conditioning import to_int16
from rtspeech.dsp.mel import LogMel
from rtspeech.dsp.normalisation import MeanNormaliser, MeanPrior, fit_prior
from rtspeech.dsp.residual_network import N_MELS, STEP_TICKS
from rtspeech.dsp.spectrum import FRAME_TICKS, Spectrum
from rtspeech.engine import TICK_SAMPLES, Pipeline
from rtspeech.engine.structs import F32, F64, I16, I32, F32x2, F64x2, I16x4
from rtspeech.errors import RtspeechError
from rtspeech.hmm.acoustic import AcousticModel
from rtspeech.hmm.topology import SILENCE
from rtspeech.training.acoustic_tasks import N_STATS
from rtspeech.training.alignment import Aligner
from rtspeech.training.augment import Augmenter, at_speed
from rtspeech.training.mixtures import accumulate
from rtspeech.training.shards import Shard, read_utterance
from rtspeech.training.tying import tie_triphones

log = logging.getLogger(__name__)

STEP_SAMPLES = STEP_TICKS * TICK_SAMPLES
SPEEDS = (0.88, 0.92, 0.96, 1, 1, 1.04, 1.08, 1.12)
MOST_PADDING_STEPS, MOST_MASKED_MELS, MOST_MASKED_FRAMES, FRAMES_A_MASK = 20, 6, 10, 300
NOISE_STEPS = 80
# How often each thing is done.
PADDED, WARM_MEAN, MASKED, NOISE_ALONE = 0.3, 0.35, 0.4, 0.08


class Recording(NamedTuple):
    samples: I16
    phones: I32
    edges: I32  # in ticks: phone k lasts from edges[k] to edges[k + 1]

    @property
    def audio(self) -> F32:
        return self.samples.astype(np.float32) / np.float32(32768)


class Example(NamedTuple):
    frames: F32x2  # normalised log mel, which runs on past the last edge for the look-ahead
    phones: I32
    edges: I32  # in steps


def align_shard(shard: Shard, model: AcousticModel) -> list[str]:
    """Keep a shard's samples, phones and statistics of each pair of phones. Returns why any were left out."""
    if shard.stem.with_suffix(".aligned.npz").exists():
        return []
    aligner, n_phones = Aligner(model), len(model.phones)
    stats, problems = np.zeros((n_phones**2, N_STATS)), []
    kept = [Recording(np.zeros(0, np.int16), np.zeros(0, np.int32), np.zeros(0, np.int32))]
    for path, words in zip(shard.audio, shard.words, strict=True):
        try:
            samples = read_utterance(path)
        except RtspeechError as error:
            problems.append(str(error))
            continue
        features = aligner.features(samples)
        if (found := aligner.align(features, words)) is None:
            problems.append(f"{path} does not match its text")
            continue
        kept.append(Recording(to_int16(samples), found.phone, np.append(found.start, found.end[-1])))
        pairs = (found.triphone_state // model.topology.tied[0, 0].size).astype(np.int32)
        accumulate(features, np.arange(len(features)), pairs, np.ones(len(features), np.float32), stats)
    joined = {
        name: np.concatenate(parts) for name, parts in zip(Recording._fields, zip(*kept, strict=True), strict=True)
    }
    lengths = [(len(each.samples), len(each.phones), len(each.edges)) for each in kept]
    shard.save("aligned", stats=stats, ends=np.cumsum(lengths, axis=0), **joined)
    return problems


def load_aligned(shards: Sequence[Shard]) -> tuple[list[Recording], F64x2]:
    recordings, stats = [], []
    for shard in shards:
        stored = shard.load("aligned")
        fields = (np.split(stored[name], stored["ends"][:, i])[1:-1] for i, name in enumerate(Recording._fields))
        recordings += [Recording(*parts) for parts in zip(*fields, strict=True)]
        stats.append(stored["stats"])
    if not recordings:
        raise RtspeechError("no recording matches its text")
    return recordings, np.sum(stats, axis=0)


def tie_pairs(stats: F64x2, n_phones: int, variance_floor: F64, max_columns: int) -> I16x4:
    """One state a phone, which depends on the phone before it alone: the network sees what comes after."""
    tied = tie_triphones(stats, (n_phones, n_phones, 1, 1), variance_floor, max_columns)
    return np.repeat(tied, n_phones, axis=2)


def plain_log_mel() -> Callable[[F32], F32x2]:
    pipeline = Pipeline([Spectrum(), LogMel(n_mels=N_MELS)])
    return lambda samples: pipeline.process(samples)["log_mel"]


class ExampleMaker:
    """`log_mel_of` is the front end."""

    def __init__(
        self,
        augmenter: Augmenter,
        sample: Sequence[Recording],
        lookahead_steps: int,
        log_mel_of: Callable[[F32], F32x2],
    ) -> None:
        self._augmenter, self._tail = augmenter, lookahead_steps * STEP_SAMPLES
        self._log_mel_of = log_mel_of
        log_mels = [log_mel_of(recording.audio) for recording in sample]
        self.prior: MeanPrior = fit_prior(log_mels, np.full(N_MELS, 1 / N_MELS, np.float32))
        self._normaliser = Pipeline([MeanNormaliser(self.prior, "log_mel")], inputs=["log_mel"])

    def __call__(self, recording: Recording, rng: np.random.Generator) -> list[Example]:
        speed = rng.choice(SPEEDS)
        before, after = rng.integers(0, MOST_PADDING_STEPS, 2) * (rng.random() < PADDED)
        # Each phone keeps at least one step.
        index = np.arange(len(recording.edges))
        edges = np.maximum.accumulate(np.rint(recording.edges / speed / STEP_TICKS).astype(np.int32) - index) + index
        samples = at_speed(recording.audio, speed)[: edges[-1] * STEP_SAMPLES]
        padding = before * STEP_SAMPLES, (edges[-1] + after) * STEP_SAMPLES - len(samples)
        phones = np.concatenate([[SILENCE], recording.phones, [SILENCE]])
        edges = np.concatenate([[0], before + edges, [before + edges[-1] + after]])
        lasts = np.diff(edges) > 0
        phones, starts = phones[lasts], edges[:-1][lasts]
        is_new = (phones != SILENCE) | (np.diff(phones, prepend=-1) != 0)
        frames = self._frames(self._augmenter(samples, rng, padding=padding), rng)
        examples = [Example(frames, phones[is_new], np.append(starts[is_new], edges[-1]))]
        if rng.random() < NOISE_ALONE:
            noise = self._augmenter.noise(NOISE_STEPS * STEP_SAMPLES, rng) * np.float32(10 ** rng.uniform(-3.5, -1))
            examples.append(Example(self._frames(noise, rng), np.array([SILENCE]), np.array([0, NOISE_STEPS])))
        return examples

    def _frames(self, samples: F32, rng: np.random.Generator) -> F32x2:
        log_mel = self._log_mel_of(np.pad(samples, (0, self._tail)))
        if rng.random() < WARM_MEAN:  # as in a stream that has already heard this talker
            self._normaliser.push(log_mel[: len(samples) // (FRAME_TICKS * TICK_SAMPLES)])
        frames = self._normaliser.process(log_mel)["normalised"]
        if rng.random() < MASKED:
            frames[:, rng.integers(N_MELS) :][:, : rng.integers(MOST_MASKED_MELS + 1)] = 0
            for start in rng.integers(len(frames), size=len(frames) // FRAMES_A_MASK):
                frames[start : start + rng.integers(MOST_MASKED_FRAMES + 1)] = 0
        return frames

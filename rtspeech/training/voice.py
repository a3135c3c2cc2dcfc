"""Training an HMM voice.

1. Take the speakers' differences out of the recordings.
2. Share each phone evenly among its states, and refine the phones' own models by Baum-Welch.
3. Tie the states of all contexts by a tree for each stream and state, grown while the description gets shorter.
4. Align again with the tied models, and grow the trees afresh. Durations come from the states' occupancy.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from rtspeech.dsp.hnm import N_VOICING_BANDS
from rtspeech.engine.structs import F32, I32, F32x2, F32x3, F64x2, I32x2
from rtspeech.hmm.topology import SILENCE
from rtspeech.hmm.trees import Question, Trees, cluster_values, grow_trees, mdl_gain
from rtspeech.synthesis.trajectory import N_WINDOWS, with_dynamics
from rtspeech.synthesis.voice import N_STATES, Stream, Voice
from rtspeech.training.voice_contexts import Labelled, across_unvoiced, log_f0_range
from rtspeech.training.voice_speakers import find_speakers, group_sums
from rtspeech.training.voice_statistics import Leaves, even_statistics, expand, expected_statistics, msd_log_likelihood
from rtspeech.training.workers import Mapper

MONOPHONE_PASSES = 2
TYING_PASSES = 2
LEAST_LEAF_FRAMES = 40.0
LEAST_LEAF_PHONES = 8.0
LONGEST_STATE_TICKS = 40  # so that long pauses do not rule the duration tree
SCALING_TAKES = 100  # enough to find each feature's mean and spread
MOST_EMPHASIS = 1.3  # of a cepstrum, to restore its global variance


@dataclass(frozen=True)
class VoiceSettings:
    """The caps on leaves keep a voice under 3 MB however large its corpus is."""

    mdl_factor: float = 0.3  # at 1 the spectrum's trees stay too small to be clear
    spectrum_leaves: int = 2400
    pitch_leaves: int = 3000
    voicing_leaves: int = 600
    duration_leaves: int = 1500


class _Scaling(NamedTuple):
    """Features are trained at zero mean and unit spread, so that sums of their squares are safe in 32 bits."""

    mean: F32
    spread: F32

    @staticmethod
    def of(x: F32x2) -> _Scaling:
        return _Scaling(x.mean(axis=0), x.std(axis=0) + np.float32(1e-3))

    def stream(self, trees: Trees, leaves: Leaves, n_windows: int) -> Stream:
        mean, precision = self.mean + self.spread * leaves.mean, 1 / (self.spread**2 * leaves.variance)
        arrays = (x.reshape(len(x), n_windows, -1).astype(np.float32) for x in (mean, precision))
        return Stream(trees, leaves.weight.astype(np.float32), *arrays)


def train_voice(corpus: Labelled, settings: VoiceSettings | None = None, mapper: Mapper = map) -> Voice:
    return _Trainer(corpus, settings or VoiceSettings(), mapper).train()


class _Trainer:
    def __init__(self, corpus: Labelled, settings: VoiceSettings, mapper: Mapper) -> None:
        self.speakers = find_speakers(corpus.takes, len(corpus.phones))
        takes = self.speakers.takes
        self.corpus, self.settings, self.mapper = corpus._replace(takes=takes), settings, mapper
        self.phones = np.concatenate([take.phones for take in takes])
        self.contexts = np.concatenate([take.contexts for take in takes])
        self.first_phone = np.cumsum([0, *(len(take.phones) for take in takes)])
        sample = [self._observations(i) for i in range(0, len(takes), max(len(takes) // SCALING_TAKES, 1))]
        self.scalings = [_Scaling.of(np.concatenate(stream)) for stream in zip(*sample, strict=True)]
        ends = np.cumsum([2 + 2 * len(scaling.mean) for scaling in self.scalings])
        self.parts = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self.stats: F32x3 = np.zeros((len(self.phones), N_STATES, ends[-1]), np.float32)

    def train(self) -> Voice:
        settings = self.settings
        for index, take in enumerate(self.corpus.takes):
            self.stats[self._span(index)] = even_statistics(self._features(index), take.edges)
        tying = [(self.phones[:, None] * N_STATES + np.arange(N_STATES)).astype(np.int32)] * len(self.parts)
        for _ in range(MONOPHONE_PASSES - 1):
            self._align(tying)
        for _ in range(TYING_PASSES):
            self._align(tying)
            questions = self.corpus.questions(self._phone_sets())
            caps = settings.spectrum_leaves, settings.pitch_leaves, settings.voicing_leaves
            forests = [
                self._grow(self.stats[:, :, part], questions, cap, LEAST_LEAF_FRAMES)
                for part, cap in zip(self.parts, caps, strict=True)
            ]
            tying = [self._tie(trees) for trees in forests]
        leaves = [_estimate(self.stats[:, :, part], tied) for part, tied in zip(self.parts, tying, strict=True)]
        streams = [scaling.stream(forests[i], leaves[i], N_WINDOWS) for i, scaling in enumerate(self.scalings)]
        spectrum, pitch, voicing = streams
        spectrum.weight.fill(1)
        duration = self._durations(questions)
        sizes = (stream.trees.n_leaves for stream in (*streams, duration))
        logging.getLogger("rtspeech").info("leaves: %d spectrum, %d pitch, %d voicing, %d duration", *sizes)
        return Voice(
            self.corpus.phones,
            self.corpus.columns,
            spectrum,
            pitch,
            voicing,
            duration,
            *log_f0_range([take.frames for take in self.corpus.takes]),
            *self._global_variance(spectrum, tying[0]),
            self.speakers.directions,
            self.speakers.segment_precision,
        )

    def _span(self, index: int) -> slice:
        return slice(self.first_phone[index], self.first_phone[index + 1])

    def _observations(self, index: int) -> list[F32x2]:
        """Each stream's frames with their dynamics. The speaker is taken out of the static cepstra alone."""
        take = self.corpus.takes[index]
        spectrum = with_dynamics(take.frames.mel_cepstrum)
        spectrum[:, 0] -= np.repeat(self.speakers.offsets[index], np.diff(take.edges), axis=0)
        bands = [across_unvoiced(take.frames.voicing[:, band], take.frames.f0) for band in range(N_VOICING_BANDS)]
        streams = spectrum, with_dynamics(take.z[:, None]), with_dynamics(np.column_stack(bands))
        return [stream.reshape(len(stream), -1) for stream in streams]

    def _features(self, index: int) -> F32x2:
        take = self.corpus.takes[index]
        in_speech = np.repeat(take.phones != SILENCE, np.diff(take.edges))  # hum in a pause is not the speaker's voice
        voiced = ((take.frames.f0 > 0) & in_speech).astype(np.float32)
        streams = zip(self._observations(index), self.scalings, [np.ones_like(voiced), voiced, voiced], strict=True)
        return np.hstack([expand((x - scaling.mean) / scaling.spread, present) for x, scaling, present in streams])

    def _align(self, tying: list[I32x2]) -> None:
        natural = [_estimate(self.stats[:, :, p], tied).natural() for p, tied in zip(self.parts, tying, strict=True)]
        uses = np.maximum(np.bincount(tying[0].ravel()), 1)
        stay = 1 - 1 / np.maximum(np.bincount(tying[0].ravel(), self.stats[:, :, 0].ravel()) / uses, 1.2)

        def tasks() -> Iterator[tuple[Any, ...]]:
            for index, take in enumerate(self.corpus.takes):
                span = self._span(index)
                states = np.concatenate([theta[tied[span]] for theta, tied in zip(natural, tying, strict=True)], axis=2)
                yield self._features(index), take.edges, states, stay[tying[0][span]], self.corpus.slack_ticks

        results, n_takes = self.mapper(_expectation, tasks()), len(self.corpus.takes)
        for index, stats in enumerate(tqdm(results, "Baum-Welch", n_takes, unit=" files", disable=None, leave=False)):
            self.stats[self._span(index)] = stats

    def _phone_sets(self) -> list[list[int]]:
        """Classes of phones that sound alike at their start, middle or end, or in voicing."""
        sets: set[frozenset[int]] = set()
        for state, part in [(0, 0), (N_STATES // 2, 0), (N_STATES - 1, 0), (N_STATES // 2, 2)]:
            stats = group_sums(self.stats[:, state, self.parts[part]], self.phones, len(self.corpus.phones))
            sets.update(
                cluster_values(stats / np.maximum(stats[:, :1], 1), msd_log_likelihood(stats.shape[1] // 2 - 1))
            )
        return sorted(map(sorted, sets))

    def _grow(self, stats: F32x3, questions: list[Question], max_leaves: int, min_count: float) -> Trees:
        """One tree for each state of `stats` (phone, state, φ)."""
        n_states, width = stats.shape[1], stats.shape[2] // 2 - 1
        contexts, kind = np.unique(self.contexts, axis=0, return_inverse=True)
        sums = np.concatenate([group_sums(stats[:, state], kind, len(contexts)) for state in range(n_states)])
        return grow_trees(
            np.tile(contexts, (n_states, 1)),
            sums,
            np.repeat(np.arange(n_states, dtype=np.int32), len(contexts)),
            questions,
            msd_log_likelihood(width),
            n_roots=n_states,
            min_count=min_count,
            min_gain=mdl_gain(2 * width, sums[:, 0].sum() / n_states, self.settings.mdl_factor),
            max_leaves=max_leaves,
        )

    def _tie(self, trees: Trees) -> I32x2:
        roots: list[I32] = [np.full(len(self.contexts), root, np.int32) for root in range(len(trees.roots))]
        return np.column_stack([trees.leaves(root, self.contexts) for root in roots])

    def _durations(self, questions: list[Question]) -> Stream:
        ticks = np.minimum(self.stats[:, :, 0], LONGEST_STATE_TICKS)
        scaling = _Scaling.of(ticks)
        stats = expand((ticks - scaling.mean) / scaling.spread, np.ones(len(ticks), np.float32))[:, None]
        trees = self._grow(stats, questions, self.settings.duration_leaves, LEAST_LEAF_PHONES)
        return scaling.stream(trees, _estimate(stats, self._tie(trees)), 1)

    def _global_variance(self, spectrum: Stream, tied: I32x2) -> tuple[F32, F32]:
        """Generated cepstra vary about as much as the leaves' means do, and real ones by the leaves' variance more."""
        is_speech = self.phones != SILENCE
        share = np.bincount(tied[is_speech].ravel(), self.stats[is_speech, :, 0].ravel(), len(spectrum.mean))
        means: F64x2 = spectrum.mean[:, 0].astype(np.float64)
        centre = np.average(means, axis=0, weights=share)
        between = np.average((means - centre) ** 2, axis=0, weights=share) + 1e-9
        within = np.average(1 / spectrum.precision[:, 0], axis=0, weights=share)
        emphasis = np.minimum(np.sqrt(1 + within / between), MOST_EMPHASIS)
        emphasis[:2] = 1  # level and tilt: scaling them would only make the loudness uneven
        return centre.astype(np.float32), emphasis.astype(np.float32)


def _expectation(arguments: tuple[Any, ...]) -> F32x3:
    return expected_statistics(*arguments)


def _estimate(stats: F32x3, tied: I32x2) -> Leaves:
    n_leaves = int(tied.max()) + 1
    return Leaves.estimate(np.sum([group_sums(stats[:, k], tied[:, k], n_leaves) for k in range(tied.shape[1])], 0))

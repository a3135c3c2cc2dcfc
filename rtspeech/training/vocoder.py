"""Training the vocoder's tables: an average voice, the residual's transform, and the counts of every symbol."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtspeech.engine.structs import F64, I32, F32x2, F32x3, F64x2, F64x3, I32x2
from rtspeech.synthesis.voice import Voice
from rtspeech.training.corpus import Utterance
from rtspeech.training.vocoder_counts import count_symbols
from rtspeech.training.voice import VoiceSettings, train_voice
from rtspeech.training.voice_contexts import as_packets, from_phones
from rtspeech.training.voice_recordings import Recording, Recordings
from rtspeech.training.voice_speakers import group_sums
from rtspeech.vocoder import speaker
from rtspeech.vocoder.differences import Differences, measure_differences
from rtspeech.vocoder.packet import N_COEFFICIENTS, N_DURATION_CLASSES, PAUSE, UNIT_TICKS, UNITS_PER_SECOND, Packet
from rtspeech.vocoder.residual import ResidualTables, residual_class
from rtspeech.vocoder.tables import VocoderTables

N_CEPSTRA = 25
VOICE_SETTINGS = VoiceSettings(0.5, spectrum_leaves=2400, pitch_leaves=1200, voicing_leaves=400, duration_leaves=800)
PACKET_UNITS = 2 * UNITS_PER_SECOND
MISTAKE_RATE, N_RIVALS = 0.15, 8
N_AXES = 16
DISCRIMINATION = 0.35  # an axis counts by (its variance between phones / within them) to this power
EMPHASIS = 1.15  # of the decoded residual: quantising and smoothing both shrink it
CLASS_GAINS = (0.85, 1.0, 1.1)  # a long segment's error lasts longer, but a short one may be a word's only cue
PRIOR_SEGMENTS = 100  # of the covariance of all phones together, in that of each


class Measured(NamedTuple):
    packets: list[Packet]
    kinds: I32  # this and the next: of every segment that is not a pause
    shapes: F32x3
    speaker_weights: F32x2  # at the end of each recording


def spread_over_speakers[Spoken: (Utterance, Recording)](utterances: Sequence[Spoken], most: int) -> list[Spoken]:
    """At most so many of each speaker's utterances, evenly spaced among them."""
    by_speaker: dict[str, list[Spoken]] = {}
    for utterance in utterances:
        by_speaker.setdefault(utterance.speaker, []).append(utterance)
    return [u for each in by_speaker.values() for u in each[:: max(len(each) // most, 1)][:most]]


def train_vocoder(corpus: Recordings) -> VocoderTables:
    voice = train_voice(from_phones(corpus), VOICE_SETTINGS)
    return fit_tables(voice, measure(evenly(corpus), voice))


def evenly(corpus: Recordings) -> Recordings:
    """With no speaker heard much more than the others: the tables are for strangers."""
    most = 2 * int(np.median(list(Counter(each.speaker for each in corpus.recordings).values())))
    return corpus._replace(recordings=spread_over_speakers(corpus.recordings, most))


def measure(corpus: Recordings, voice: Voice) -> Measured:
    """Run the encoder's own analysis over the corpus. Mending mistakes is the residual's job, so some are made."""
    packets, kinds, shapes, weights = [], [], [], []
    rivals, rng = _rivals(corpus, voice), np.random.default_rng(0)
    for recording in corpus.recordings:
        differences, start = Differences.allocate(voice, PACKET_UNITS), 0
        for packet in as_packets(recording, PACKET_UNITS):
            end = start + packet.n_units * UNIT_TICKS
            mistaken = rivals[packet.phone, rng.integers(rivals.shape[1], size=len(packet.phone))]
            heard = replace(packet, phone=np.where(rng.random(len(mistaken)) < MISTAKE_RATE, mistaken, packet.phone))
            measure_differences(differences, voice, heard, recording.frames.mel_cepstrum[start:end])
            spoken = np.flatnonzero(packet.phone[: packet.n_segments] != PAUSE)
            kinds += [residual_class(heard, segment) for segment in spoken.tolist()]
            shapes.append(differences.shapes[spoken])
            packets.append(packet)
            start = end
        weights.append(differences.talker.weights)
    return Measured(packets, np.array(kinds, np.int32), np.concatenate(shapes), np.array(weights))


def fit_tables(voice: Voice, measured: Measured) -> VocoderTables:
    metric, inverse = _discriminant_axes(voice, measured.shapes)
    points = (measured.shapes @ metric.T).reshape(len(measured.shapes), -1)
    n_kinds = len(voice.phones) * N_DURATION_CLASSES
    basis, variance = _principal_axes(points, measured.kinds, n_kinds)
    gain = np.tile(CLASS_GAINS, len(voice.phones))
    gain /= np.sqrt((gain[:, None] ** 2 * variance)[measured.kinds].mean())  # which gives the steps their meaning
    coefficients = np.empty((len(points), N_COEFFICIENTS))
    for kind in range(n_kinds):
        coefficients[measured.kinds == kind] = gain[kind] * points[measured.kinds == kind] @ basis[kind].T
    counts, magnitudes = count_symbols(
        measured.packets,
        measured.speaker_weights[:, 1:] / speaker.LEVEL_STEP,
        gain[:, None] * np.sqrt(variance),
        measured.kinds,
        coefficients,
    )
    arrays = (np.ascontiguousarray(x, np.float32) for x in (metric, EMPHASIS * inverse, basis, gain, magnitudes))
    return VocoderTables(voice, counts, ResidualTables(*arrays))


def _rivals(corpus: Recordings, voice: Voice) -> I32x2:
    """For each phone, those whose middles sound most like it. A pause has only itself."""
    middles = np.concatenate([r.frames.mel_cepstrum[(r.edges[:-1] + r.edges[1:]) // 2] for r in corpus.recordings])
    phones, n_phones = np.concatenate([r.phones for r in corpus.recordings]).astype(np.int64), len(voice.phones)
    means = group_sums(middles, phones, n_phones) / np.maximum(np.bincount(phones, minlength=n_phones), 1)[:, None]
    distance = ((means[:, None] - means) ** 2 * voice.segment_precision).sum(axis=2)
    distance[:, PAUSE] = np.inf
    rivals = np.argsort(distance, axis=1)[:, 1 : min(N_RIVALS + 1, n_phones - 1)].astype(np.int32)
    rivals[PAUSE] = PAUSE
    return rivals


def _discriminant_axes(voice: Voice, shapes: F32x3) -> tuple[F64x2, F64x2]:
    """Linear discriminant analysis: the voice's leaves against what real speech adds to them."""
    from scipy.linalg import eigh

    terms = shapes.reshape(-1, voice.n_cepstra).astype(np.float64)
    within = terms.T @ terms / len(shapes) + 1e-6 * np.eye(voice.n_cepstra)
    ratios, axes = eigh(np.cov(voice.spectrum.mean[:, 0].T), within)
    weight: F64 = np.maximum(ratios[::-1][:N_AXES, None], 1e-3) ** DISCRIMINATION
    axes = axes.T[::-1][:N_AXES]
    return axes * weight, axes @ within / weight


def _principal_axes(points: NDArray[np.floating], kinds: I32, n_kinds: int) -> tuple[F64x3, F64x2]:
    """For each kind of segment, the leading axes of its points and the variance along them."""
    scatter = np.stack([points[kinds == kind].T @ points[kinds == kind] for kind in range(n_kinds)])
    counts = np.bincount(kinds, minlength=n_kinds)[:, None, None]
    length = np.arange(n_kinds) % N_DURATION_CLASSES
    pooled = [scatter[length == c].sum(axis=0) / max(counts[length == c].sum(), 1) for c in range(N_DURATION_CLASSES)]
    variance, axes = np.linalg.eigh((scatter + PRIOR_SEGMENTS * np.array(pooled)[length]) / (counts + PRIOR_SEGMENTS))
    leading = slice(-1, -N_COEFFICIENTS - 1, -1)
    return axes[:, :, leading].transpose(0, 2, 1), np.maximum(variance[:, leading], 1e-6)

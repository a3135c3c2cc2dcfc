"""The integer tables that the vocoder's symbols are coded by, counted over a corpus."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rtspeech.engine.structs import I32, I64, F32x2, F64x2, I32x2, I32x3
from rtspeech.vocoder.packet import (
    MAX_COEFFICIENT,
    MAX_SEGMENT_UNITS,
    MAX_SPEAKER_LEVEL,
    N_COEFFICIENTS,
    N_DURATION_CLASSES,
    N_SPEAKER_GROUPS,
    NO_RESIDUAL,
    PAUSE,
    SPEAKER_GROUP,
    Packet,
    PacketTables,
)
from rtspeech.vocoder.pitch_symbols import N_PITCH_LEVELS, UNVOICED
from rtspeech.vocoder.range_coder import cumulative_counts
from rtspeech.vocoder.residual import FINEST_STEP, ROUNDING, STEP_RATIO, step_size

LENGTH_WEIGHTS = (8, 3, 1, 2)  # 1 s, 2 s, 4 s, other: the shorter the packet, the more a bit matters
LEAST_SPREAD = 0.3  # in steps: a coefficient that is usually smaller is not sent
N_COEFFICIENT_TABLES = 18
STEADINESS = (0.0, 0.25, 0.25, 0.55)  # by detail: the share of the counts that moves to keeping the last level
TRIGRAM_PRIOR, BIGRAM_PRIOR, DURATION_PRIOR = 25.0, 20.0, 10.0  # in counts of the next simpler model


def count_symbols(
    packets: Sequence[Packet], speaker_levels: F32x2, spreads: F64x2, kinds: I32, coefficients: F64x2
) -> tuple[PacketTables, F64x2]:
    """The tables, and what each quantised magnitude stands for. `spreads` is by residual class and coefficient."""
    n_phones = len(spreads) // N_DURATION_CLASSES
    spread = np.rint(np.log(spreads / (LEAST_SPREAD * FINEST_STEP)) / np.log(STEP_RATIO)).astype(np.int32)
    coefficient_counts, magnitudes = _coefficient_counts(spread[kinds], coefficients)
    voiced, levels = _pitch_counts(packets, n_phones)
    sent = np.rint(speaker_levels[:, : N_SPEAKER_GROUPS * SPEAKER_GROUP]).clip(-MAX_SPEAKER_LEVEL, MAX_SPEAKER_LEVEL)
    speakers = _tally((2 * MAX_SPEAKER_LEVEL + 1,), sent.astype(np.int64).ravel() + MAX_SPEAKER_LEVEL)
    tables = PacketTables(
        length_counts=cumulative_counts(LENGTH_WEIGHTS),
        phone_counts=_phone_counts(packets, n_phones),
        duration_counts=_duration_counts(packets, n_phones),
        voiced_counts=cumulative_counts(voiced + 1),
        usually_voiced=voiced.sum(axis=1).argmax(axis=1).astype(np.int32),
        level_counts=_level_counts(levels + 1),
        speaker_counts=cumulative_counts(speakers + speakers[::-1] + 0.02 * speakers.sum()),
        spread=spread.reshape(n_phones, N_DURATION_CLASSES, N_COEFFICIENTS),
        coefficient_counts=coefficient_counts,
    )
    return tables, magnitudes


def _tally(shape: tuple[int, ...], *indices: NDArray[np.integer], weights: NDArray[np.floating] | None = None) -> F64x2:
    flat = np.ravel_multi_index(indices, shape)
    return np.bincount(flat, weights, int(np.prod(shape))).reshape(shape).astype(np.float64)


def _smoothed(counts: F64x2, simpler: F64x2, prior: float) -> F64x2:
    return counts + prior * simpler / simpler.sum(axis=-1, keepdims=True)


def _phone_counts(packets: Sequence[Packet], n_phones: int) -> I32x3:
    padded = [np.append([n_phones] * 2, packet.phone[: packet.n_segments]) for packet in packets]
    triples = np.concatenate([np.lib.stride_tricks.sliding_window_view(phones, 3) for phones in padded])
    trigram = _tally((n_phones + 1, n_phones + 1, n_phones), *triples.T)
    bigram = _smoothed(trigram.sum(axis=0), trigram.sum(axis=(0, 1)) + 1, BIGRAM_PRIOR)
    return cumulative_counts(_smoothed(trigram, bigram, TRIGRAM_PRIOR))


def _duration_counts(packets: Sequence[Packet], n_phones: int) -> I32x3:
    """A packet's last segment ends with it, and is not counted."""
    phones = np.concatenate([packet.phone[: packet.n_segments - 1] for packet in packets])
    units = np.concatenate([packet.units[: packet.n_segments - 1] for packet in packets])
    counts = _tally((n_phones, MAX_SEGMENT_UNITS), phones, units - 1)
    counts[PAUSE, -1] += 0.05 * counts[PAUSE].sum()  # a live link has longer pauses than a read corpus
    fine, lengths = _smoothed(counts, counts.sum(axis=0) + 1, DURATION_PRIOR), np.arange(1, MAX_SEGMENT_UNITS + 1)
    # An odd duration is rounded down somewhat more often than up, to pay for the single units that become two.
    coarse = np.maximum(1 - np.abs(np.maximum(lengths - 0.2, 2)[:, None] / 2 - lengths), 0)
    return cumulative_counts([fine, fine @ coarse])


def _pitch_counts(packets: Sequence[Packet], n_phones: int) -> tuple[F64x2, F64x2]:
    voicings, steps = [], []
    for packet in packets:
        symbols = packet.pitch[: packet.n_segments]
        voiced = np.append(0, symbols != UNVOICED)
        voicings.append(np.column_stack([packet.phone[: packet.n_segments], voiced[:-1], voiced[1:]]))
        levels = np.append(UNVOICED, symbols[symbols != UNVOICED])
        steps.append(np.column_stack([levels[:-1], levels[1:] - 1]))
    voiced_counts = _tally((n_phones, 2, 2), *np.concatenate(voicings).T)
    return voiced_counts, _tally((N_PITCH_LEVELS + 1, N_PITCH_LEVELS), *np.concatenate(steps).T)


def _level_counts(steps: F64x2) -> I32x3:
    kept = np.eye(N_PITCH_LEVELS + 1, N_PITCH_LEVELS, -1) * steps.sum(axis=1, keepdims=True)
    return cumulative_counts([(1 - share) * steps + share * kept for share in STEADINESS])


def _coefficient_counts(spread: I32x2, coefficients: F64x2) -> tuple[I32x2, F64x2]:
    shape = N_COEFFICIENT_TABLES, MAX_COEFFICIENT + 1
    counts: F64x2 = np.ones(shape) * 0.1 ** np.arange(shape[1])
    sums: F64x2 = counts * np.arange(shape[1])
    for step in range(NO_RESIDUAL):
        is_sent = spread >= step
        row: I64 = np.minimum(spread[is_sent] - step, N_COEFFICIENT_TABLES - 1)
        size = np.abs(coefficients[is_sent]) / step_size(step)
        level = np.minimum(size + ROUNDING, MAX_COEFFICIENT).astype(np.int64)
        counts += _tally(shape, row, level)
        sums += _tally(shape, row, level, weights=size)
    signed = np.column_stack([counts[:, :0:-1] / 2, counts[:, 0], counts[:, 1:] / 2])
    return cumulative_counts(signed), sums / counts

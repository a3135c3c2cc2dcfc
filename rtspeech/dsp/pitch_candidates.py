"""Pitch candidates, and the evidence for each.

Candidates are the highest peaks of the salience: the bands' NCCFs over three ticks, each band weighted by how far it
stands above its noise floor. No evidence depends on the recording's gain.
"""

import numpy as np

from rtspeech.dsp.fastmath import add_scaled, exp, log
from rtspeech.dsp.pitch_correlation import (
    ENERGY_FLOOR,
    FIRST_LAG,
    N_BANDS,
    N_FRAMES,
    N_LAGS,
    RATE,
    Correlator,
    correlate,
)
from rtspeech.engine import TICK_SAMPLES, Struct, f32, kernel
from rtspeech.engine.structs import F32, F32x2

MIN_F0_HZ, MAX_F0_HZ = 50, 500
N_CANDIDATES = 5
CANDIDATE_DELAY_TICKS = 3  # half of the 30 ms that three NCCFs span, half a typical period, and the filters' delay
N_LEVELS = N_BANDS + 1  # the bands, then the fricatives' range
N_FRAME_FEATURES = 4 * N_LEVELS + 4
N_CANDIDATE_FEATURES = 12 + (N_FRAMES + 1) * N_BANDS
LONG_LAG_PENALTY = f32(0.2 / N_LAGS)  # every multiple of a period is a peak too; ranks them by shortness
SETTLING_TICKS = 4  # until the first window is full
# Shares of the gap closed in a tick:
FLOOR_FALL, FLOOR_RISE = f32(0.1), f32(0.002)  # a pause pulls the floor down; seconds of speech barely lift it
PEAK_RISE, PEAK_FALL = f32(0.3), f32(0.001)
RECENT_RATE = f32(0.15)  # about a phone
STEADY_RATE = f32(0.01)  # longer than speech holds a pitch: what stays here is a hum or a note
HABIT_RATE = f32(0.002)  # the talker's usual pitch
HISS_RATE = f32(0.3)  # smooths the fricatives' energy to about the bands' window


class Candidates(Struct):
    correlator: Correlator
    levels: F32x2  # log energies by band: (now, floor, recent, steady)
    salience: F32x2  # by lag: (now, recent, steady)
    f0_hz: F32  # of each candidate, best first; 0 where there are too few
    ranks: F32
    frame_features: F32
    features: F32x2  # (candidate, feature)
    hiss_energy: float = 0.0
    peak_level: float = 0.0
    habit_weight: float = 0.0
    habit_sum: float = 0.0

    @classmethod
    def allocate(cls) -> Candidates:
        shapes = (4, N_LEVELS), (3, N_LAGS), N_CANDIDATES, N_CANDIDATES, N_FRAME_FEATURES
        levels, salience, f0_hz, ranks, frame_features = (np.zeros(shape, np.float32) for shape in shapes)
        features = np.zeros((N_CANDIDATES, N_CANDIDATE_FEATURES), np.float32)
        return cls(Correlator.allocate(), levels, salience, f0_hz, ranks, frame_features, features)


@kernel
def _follow(value: float, target: float, fall: float, rise: float) -> float:
    return value + (rise if target > value else fall) * (target - value)


@kernel
def _measure_levels(state: Candidates, audio: F32) -> float:
    """Update the levels and the frame's features, and return the bands' total log energy."""
    tick, hiss, total = audio[len(audio) - TICK_SAMPLES - 1 :], f32(0), ENERGY_FLOOR
    for i in range(TICK_SAMPLES):
        hiss += (tick[i + 1] - tick[i]) * (tick[i + 1] - tick[i])
    state.hiss_energy += HISS_RATE * (hiss + ENERGY_FLOOR - state.hiss_energy)
    for band in range(N_BANDS):
        total += state.correlator.energies[band]
    level, age = log(total), state.correlator.n_ticks
    start = f32(1) / f32(max(1, age - SETTLING_TICKS))  # young averages are plain means
    state.peak_level = _follow(state.peak_level, level, max(PEAK_FALL, start * start), max(PEAK_RISE, start))
    levels, features = state.levels, state.frame_features
    for band in range(N_LEVELS):
        now = log(state.correlator.energies[band] + ENERGY_FLOOR if band < N_BANDS else state.hiss_energy)
        levels[0, band] = now
        levels[1, band] = _follow(levels[1, band], now, max(FLOOR_FALL, start), max(FLOOR_RISE, start * start))
        levels[2, band] += max(RECENT_RATE, start) * (now - levels[2, band])
        levels[3, band] += max(STEADY_RATE, start) * (now - levels[3, band])
        features[4 * band] = now - level
        for kind in range(1, 4):
            features[4 * band + kind] = min(max(now - levels[kind, band], f32(-8)), f32(8))
    features[4 * N_LEVELS] = max(level - state.peak_level, f32(-12))
    features[4 * N_LEVELS + 1] = min(state.peak_level - levels[1, 1], f32(12))
    features[4 * N_LEVELS + 2] = min(f32(age) * STEADY_RATE, f32(1))
    return level


@kernel
def _weigh_bands(state: Candidates) -> None:
    levels, nccf, now, total = state.levels, state.correlator.nccf, state.salience[0], f32(0)
    now.fill(0)
    for band in range(N_BANDS):
        above_floor = f32(1.1) - exp(min(levels[1, band] - levels[0, band], f32(0)))
        weight = above_floor * exp(f32(0.25) * levels[0, band])
        total += N_FRAMES * weight
        for frame in range(N_FRAMES):
            add_scaled(weight, nccf[frame, band], now)
    recent, steady, scale = state.salience[1], state.salience[2], f32(1) / total
    for i in range(N_LAGS):
        now[i] *= scale
        recent[i] += RECENT_RATE * (now[i] + ENERGY_FLOOR - recent[i])
        steady[i] += STEADY_RATE * (now[i] + ENERGY_FLOOR - steady[i])


@kernel
def _pick_peaks(salience: F32, f0_hz: F32, ranks: F32) -> None:
    """The best local maxima, placed between lags by a parabola."""
    f0_hz.fill(0)
    ranks.fill(0)
    for i in range(RATE // MAX_F0_HZ - FIRST_LAG, RATE // MIN_F0_HZ - FIRST_LAG + 1):
        before, here, after = salience[i - 1], salience[i], salience[i + 1]
        if (here > before) & (here >= after) & (here > f32(0.02)):
            shift = f32(0.5) * (after - before) / ((here - before) + (here - after) + f32(1e-6))
            rank = (here + f32(0.25) * shift * (after - before)) * (f32(1) - LONG_LAG_PENALTY * f32(i))
            place = N_CANDIDATES - 1
            if rank > ranks[place]:
                while place > 0 and rank > ranks[place - 1]:
                    ranks[place], f0_hz[place] = ranks[place - 1], f0_hz[place - 1]
                    place -= 1
                ranks[place], f0_hz[place] = rank, f32(RATE) / (f32(i + FIRST_LAG) + shift)


@kernel
def _at(curve: F32, lag: float) -> float:
    """A function of the lag, interpolated; 0 outside its range."""
    place = lag - f32(FIRST_LAG)
    if not 0 <= place < N_LAGS - 1:
        return f32(0)
    i = np.uint64(place)
    return curve[i] + (place - f32(i)) * (curve[i + np.uint64(1)] - curve[i])


@kernel
def _describe(state: Candidates, candidate: int) -> None:
    features, salience, nccf = state.features[candidate], state.salience, state.correlator.nccf
    lag, rank = f32(RATE) / state.f0_hz[candidate], state.ranks[candidate]
    unusual = log(lag) - state.habit_sum / state.habit_weight
    features[0], features[1], features[2], features[3] = rank, rank - state.ranks[0], log(lag), f32(candidate == 0)
    features[4], features[5], features[6], features[7] = (
        unusual,
        abs(unusual),
        _at(salience[1], lag),
        _at(salience[2], lag),
    )
    for i in range(4):
        features[8 + i] = _at(salience[0], lag * f32((1 / 3, 1 / 2, 2 / 3, 2.0)[i]))
    newest = state.correlator.n_ticks + N_FRAMES
    for band in range(N_BANDS):
        row = features[12 + band * (N_FRAMES + 1) :]
        for age in range(N_FRAMES):
            row[age] = _at(nccf[(newest - age) % N_FRAMES, band], lag)
        row[N_FRAMES] = _at(nccf[(newest - 1) % N_FRAMES, band], f32(0.5) * lag)


@kernel
def find_candidates(state: Candidates, filters: F32x2, audio: F32) -> None:
    """Take in the newest tick of `audio`, and describe the instant `CANDIDATE_DELAY_TICKS` before its start."""
    correlate(state.correlator, filters, audio)
    level = _measure_levels(state, audio)
    _weigh_bands(state)
    _pick_peaks(state.salience[0], state.f0_hz, state.ranks)
    best = state.frame_features[N_FRAME_FEATURES - 1] = state.ranks[0]
    if best > 0:
        weight = exp(level) * best * best * best * best
        state.habit_weight += weight - HABIT_RATE * state.habit_weight
        state.habit_sum += weight * log(f32(RATE) / state.f0_hz[0]) - HABIT_RATE * state.habit_sum
    for candidate in range(N_CANDIDATES):
        if state.f0_hz[candidate] > 0:
            _describe(state, candidate)

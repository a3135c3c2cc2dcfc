"""F0 as one symbol a segment.

A segment that is mostly unvoiced has symbol 0. Any other has one of seven levels for

    z = (its mean ln F0 − the speaker's mean) / the speaker's spread

The speaker's mean and spread are running estimates, quantised and sent in every packet.
"""

import math

from rtspeech.engine import Double, Struct, kernel
from rtspeech.engine.structs import F32

UNVOICED = 0
N_PITCH_LEVELS = 7
LEVEL_STEP = 0.7  # in spreads: the levels cover ±2.1
LEAST_VOICED_SHARE = 0.45

N_PITCH_MEANS = 32
LOWEST_LOG_MEAN = math.log(65)
LOG_MEAN_STEP = math.log(2) / 12  # semitones, up to 390 Hz
N_PITCH_SPREADS = 4
LEAST_SPREAD = 0.1
SPREAD_RATIO = 1.45

USUAL_SPREAD = 0.17
PRIOR_TICKS = 60  # the spread starts as if this much speech of the usual spread had been heard
MEMORY_TICKS = 1000  # voiced ticks: a new speaker takes over within a sentence or two


class PitchRange(Struct):
    """Fading sums over voiced ticks of 1, ln F0 and its square."""

    count: Double = 0.0
    total: Double = 0.0
    squares: Double = 0.0


@kernel
def observe_pitch(seen: PitchRange, f0_hz: F32) -> None:
    keep = 1 - 1 / MEMORY_TICKS
    for hz in f0_hz:
        if hz > 0:
            log_hz = float(math.log(hz))
            seen.count = keep * seen.count + 1
            seen.total = keep * seen.total + log_hz
            seen.squares = keep * seen.squares + log_hz * log_hz


@kernel
def mean_symbol(seen: PitchRange) -> int:
    if seen.count == 0:
        return N_PITCH_MEANS // 3
    return nearest((seen.total / seen.count - LOWEST_LOG_MEAN) / LOG_MEAN_STEP, 0, N_PITCH_MEANS - 1)


@kernel
def spread_symbol(seen: PitchRange) -> int:
    scatter = max(seen.squares - seen.total**2 / max(seen.count, 1.0), 0.0)
    spread = math.sqrt((scatter + PRIOR_TICKS * USUAL_SPREAD**2) / (seen.count + PRIOR_TICKS))
    return nearest(math.log(spread / LEAST_SPREAD) / math.log(SPREAD_RATIO), 0, N_PITCH_SPREADS - 1)


@kernel
def log_mean_of(symbol: int) -> float:
    return LOWEST_LOG_MEAN + symbol * LOG_MEAN_STEP


@kernel
def spread_of(symbol: int) -> float:
    return LEAST_SPREAD * math.exp(symbol * math.log(SPREAD_RATIO))


@kernel
def exact_level(f0_hz: F32, log_mean: float, spread: float) -> tuple[int, float]:
    """The number of voiced ticks in a segment with these F0s, and its level before rounding."""
    count, total = 0, 0.0
    for hz in f0_hz:
        if hz > 0:
            count += 1
            total += math.log(hz) - log_mean
    return count, total / max(count, 1) / spread / LEVEL_STEP + (N_PITCH_LEVELS + 1) / 2


@kernel
def pitch_symbol(f0_hz: F32, log_mean: float, spread: float) -> int:
    """The symbol of the segment whose ticks have these F0s, 0 where unvoiced."""
    count, level = exact_level(f0_hz, log_mean, spread)
    return nearest(level, 1, N_PITCH_LEVELS) if count >= LEAST_VOICED_SHARE * len(f0_hz) else UNVOICED


@kernel
def nearest(value: float, least: int, most: int) -> int:
    """The integer in [least, most] that is nearest to `value`; `least` for NaN."""
    return math.floor(min(value, most) + 0.5) if value > least else least

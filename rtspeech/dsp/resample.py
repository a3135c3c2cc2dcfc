"""Resampling to 16 kHz in a kernel, for exported libraries, which have no soxr.

    y[m] = Σ_n x[n]·h(m·down/up − n)

h is a Kaiser-windowed sinc centred on zero, so the output is aligned with the input and waits for half of h.
"""

import math

import numpy as np

from rtspeech.dsp.fastmath import dot
from rtspeech.engine import SAMPLE_RATE, Struct, copy, kernel
from rtspeech.engine.structs import F32, F32x2

RATES = (8_000, 16_000, 32_000, 44_100, 48_000)
SPAN = 96  # of h, in samples of the lower rate; with the two below, flat to 0.89 of its band and 80 dB down beyond it
CUTOFF = 0.945
KAISER_BETA = 8.0
MAX_TAPS = SPAN * max(RATES) // SAMPLE_RATE


class ResamplingFilter(Struct):
    phases: F32x2  # (up, taps): h for each place of an output between two inputs, oldest input first
    down: int

    @classmethod
    def design(cls, rate: int) -> ResamplingFilter:
        """For one of `RATES`."""
        if rate == SAMPLE_RATE:
            return cls(np.ones((1, 1), np.float32), 1)
        common, band = math.gcd(rate, SAMPLE_RATE), min(1, SAMPLE_RATE / rate)
        up, half = SAMPLE_RATE // common, round(SPAN / 2 / band)
        time = np.arange(up)[:, None] / up - np.arange(1 - half, half + 1)
        taps = np.sinc(CUTOFF * band * time) * np.i0(KAISER_BETA * np.sqrt(1 - (time / half) ** 2))
        return cls((taps / taps.sum(axis=1, keepdims=True)).astype(np.float32), rate // common)


class Resampler(Struct):
    history: F32  # a ring, stored twice over so that the newest inputs are always one slice
    position: int = 0
    n_in: int = 0
    n_out: int = 0

    @classmethod
    def allocate(cls) -> Resampler:
        return cls(np.zeros(2 * MAX_TAPS, np.float32))


@kernel
def n_due(design: ResamplingFilter, n_in: int) -> int:
    """How many outputs lie before the end of `n_in` inputs."""
    return (n_in * len(design.phases) + design.down - 1) // design.down


@kernel
def resample(state: Resampler, design: ResamplingFilter, samples: F32, out: F32) -> int:
    """Take all of `samples`, and return how many outputs they complete: at most `n_due` of their number."""
    (up, n_taps), history, position = design.phases.shape, state.history, state.position
    lead = state.n_out * design.down - (state.n_in - n_taps // 2) * up  # of the next output, in 1/up inputs
    n = 0
    if n_taps == 1:  # the rates are the same
        copy(samples, out)
        n = len(samples)
    for sample in samples[n:]:
        history[position] = history[position + n_taps] = sample
        position = position + 1 if position + 1 < n_taps else 0
        while lead < up:
            out[n] = dot(design.phases[lead], history[position:])
            n, lead = n + 1, lead + design.down
        lead -= up
    state.position, state.n_in, state.n_out = position, state.n_in + len(samples), state.n_out + n
    return n

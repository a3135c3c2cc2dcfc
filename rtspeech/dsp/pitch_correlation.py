"""The normalised cross-correlation function (NCCF) of four bands of the audio, kept up tick by tick.

    φ_b[L] = Σ x_b[n]·x_b[n−L] / √(Σ x_b[n]² · Σ x_b[n−L]²),    n over the last 20 ms at 8 kHz.

Noise seldom covers every band, so each has its own. A tick adds only its own 40 products for each lag.
Signals are stored newest first, so that a greater lag is a greater index.
"""

import numpy as np

from rtspeech.dsp.fastmath import dot
from rtspeech.engine import SAMPLE_RATE, TICK_SAMPLES, Struct, f32, kernel
from rtspeech.engine.structs import F32, F32x2, F32x3

RATE = SAMPLE_RATE // 2
BLOCK = TICK_SAMPLES // 2
WINDOW_BLOCKS = 4
WINDOW = WINDOW_BLOCKS * BLOCK
FIRST_LAG, N_LAGS = 8, 160  # from half the period of 500 Hz to a little over that of 50 Hz
HISTORY = 6 * BLOCK  # a block and its greatest lag; rings hold it twice, so that any stretch is one slice
N_FRAMES = 3  # NCCFs kept
BANDS_HZ = ((60, 340), (230, 650), (500, 1250), (1000, 2600))
N_BANDS = len(BANDS_HZ)
ENERGY_FLOOR = f32(1e-9)  # a window's energy at −112 dB: anything fainter has no pitch
TRICKLE = f32(1e-9)  # an impulse each tick, which keeps the filters out of slow denormal numbers in silence


def band_filters() -> F32x2:
    """(gain, a1, a2) of the resonator gain·(1 − z⁻²)/(1 + a1·z⁻¹ + a2·z⁻²) that each band passes twice."""
    low, high = np.tan(np.pi * np.array(BANDS_HZ).T / RATE)
    width, centre = high - low, high * low
    return (np.stack([width, 2 * (centre - 1), 1 - width + centre]) / (1 + width + centre)).T.astype(np.float32, "C")


class Correlator(Struct):
    block: F32  # this tick at 8 kHz
    memories: F32x2  # (band, the two resonators' delays)
    signals: F32x2  # (band, ring of samples)
    scales: F32x2  # (band, ring of 1/√energy of the window that ends at each sample)
    products: F32x3  # (band, ring of blocks, lag)
    energies: F32  # by band, of the newest window
    nccf: F32x3  # (ring of frames, band, lag)
    n_ticks: int = 0

    @classmethod
    def allocate(cls) -> Correlator:
        rings = (N_BANDS, 2 * HISTORY)
        shapes = BLOCK, (N_BANDS, 4), rings, rings, (N_BANDS, WINDOW_BLOCKS, N_LAGS), N_BANDS
        block, memories, signals, scales, products, energies = (np.zeros(shape, np.float32) for shape in shapes)
        nccf = np.zeros((N_FRAMES, N_BANDS, N_LAGS), np.float32)
        return cls(block, memories, signals, scales, products, energies, nccf)


@kernel
def _decimate(audio: F32, block: F32) -> None:
    """Halve the rate of the end of `audio`. A binomial filter is enough, as the bands end at 2.6 kHz."""
    x = audio[len(audio) - TICK_SAMPLES - 3 :]
    for i in range(BLOCK):
        block[i] = (x[2 * i] + x[2 * i + 4] + f32(4) * (x[2 * i + 1] + x[2 * i + 3]) + f32(6) * x[2 * i + 2]) / f32(16)
    block[0] += TRICKLE


@kernel
def _filter(block: F32, coefficients: F32, memory: F32, signal: F32) -> None:
    gain, a1, a2 = coefficients[0], coefficients[1], coefficients[2]
    p1, p2, q1, q2 = memory[0], memory[1], memory[2], memory[3]
    for i in range(BLOCK):
        x = gain * block[i]
        y = x + p1
        p1, p2 = p2 - a1 * y, -x - a2 * y
        z = gain * y + q1
        q1, q2 = q2 - a1 * z, -gain * y - a2 * z
        signal[BLOCK - 1 - i] = z
    memory[0], memory[1], memory[2], memory[3] = p1, p2, q1, q2


@kernel
def _slide_energy(signal: F32, scales: F32) -> float:
    """Fill in the newest block's scales, and return the newest window's energy."""
    newest = energy = dot(signal[:WINDOW], signal)
    for i in range(BLOCK):
        scales[i] = energy
        energy += signal[WINDOW + i] * signal[WINDOW + i] - signal[i] * signal[i]
    floor = ENERGY_FLOOR + f32(1e-5) * newest  # above the rounding of that running sum
    for i in range(BLOCK):
        scales[i] = f32(1) / np.sqrt(max(scales[i], floor))
    return newest


@kernel
def _lagged_products(signal: F32, products: F32) -> None:
    products.fill(0)
    for n in range(0, BLOCK, 5):
        a, b, c, d, e = signal[n], signal[n + 1], signal[n + 2], signal[n + 3], signal[n + 4]
        past = signal[n + FIRST_LAG :]
        for i in range(N_LAGS):
            products[i] += a * past[i] + b * past[i + 1] + c * past[i + 2] + d * past[i + 3] + e * past[i + 4]


@kernel
def _normalise(products: F32x2, scales: F32, nccf: F32) -> None:
    now, past = scales[0], scales[FIRST_LAG:]
    for i in range(N_LAGS):
        nccf[i] = (products[0, i] + products[1, i] + products[2, i] + products[3, i]) * now * past[i]


@kernel
def correlate(state: Correlator, filters: F32x2, audio: F32) -> None:
    """Take in the last tick of `audio`, which must reach three samples further back."""
    state.n_ticks += 1
    start = -state.n_ticks * BLOCK % HISTORY
    _decimate(audio, state.block)
    for band in range(N_BANDS):
        signal, scales = state.signals[band][start:], state.scales[band][start:]
        _filter(state.block, filters[band], state.memories[band], signal)
        state.energies[band] = _slide_energy(signal, scales)
        for i in range(BLOCK):
            signal[HISTORY + i], scales[HISTORY + i] = signal[i], scales[i]
        _lagged_products(signal, state.products[band, state.n_ticks % WINDOW_BLOCKS])
        _normalise(state.products[band], scales, state.nccf[state.n_ticks % N_FRAMES, band])

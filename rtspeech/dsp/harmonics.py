"""The harmonic part of a frame, by weighted least squares.

    minimise  Σ_n w[n]·(x[n] − Re Σ_k a_k·e^(ikωn))²,    k = 0 … K,  ω = 2π·f0/fs

The weight w is a box one period long, smoothed to fill the frame. Its spectrum is zero at every multiple of f0, so
the harmonics are orthogonal under it and the normal equations are diagonal: a_k = 2·Σ w[n]·x[n]·e^(−ikωn) / Σ w[n].

Fitting and rendering both evaluate a real polynomial at many points of the unit circle, which one kernel does.
Complex vectors are arrays of (real or imaginary, index).
"""

import numpy as np

from rtspeech.dsp.fastmath import dot
from rtspeech.engine import SAMPLE_RATE, Struct, copy, exact_kernel, f32, kernel
from rtspeech.engine.structs import F32, F32x2

LOWEST_F0_HZ, HIGHEST_F0_HZ = 40, 1000
LANES = 8  # points are padded to whole vectors
MAX_HARMONICS = 208  # room for those of the lowest F0, the constant, and padding
TURN = 2 * np.pi


@kernel
def cos_turns(x: float) -> float:
    """cos 2πx within 3e-7, as the sine's series on a quarter turn. Unlike libm's it vectorises."""
    r = f32(TURN) * (f32(0.25) - abs(x - np.rint(x)))
    s = r * r
    tail = f32(1 / 5040) - s * (f32(1 / 362_880) - s * f32(1 / 39_916_800))
    return r * (f32(1) - s * (f32(1 / 6) - s * (f32(1 / 120) - s * tail)))


@kernel
def sin_turns(x: float) -> float:
    return cos_turns(x - f32(0.25))


@kernel
def padded(n: int) -> int:
    return (n + LANES - 1) // LANES * LANES


@kernel
def circle_points(step_turns: float, n: int, points: F32x2) -> None:
    """points[j] = e^(2πi·j·step) for j < n, padded. By half angles, since near ±1 the cosine's last bit matters."""
    re, im, half_step = points[0], points[1], f32(0.5) * step_turns
    for j in range(padded(n)):
        turns = f32(np.int32(j)) * half_step
        cos, sin = cos_turns(turns), sin_turns(turns)
        fall = f32(1) - f32(2) * min(cos * cos, sin * sin)
        re[j], im[j] = fall if abs(cos) > abs(sin) else -fall, f32(2) * sin * cos


@exact_kernel
def evaluate_polynomial(coefficients: F32, n_terms: int, points: F32x2, n_points: int, values: F32x2) -> None:
    """values[j] = Σ_m coefficients[m]·points[j]^m on the unit circle. Up to seven more coefficients are zeroed.

    Clenshaw's recurrence b[m] = c[m] + 2·Re z·b[m+1] − b[m+2] takes one product a term, where Horner's takes four.
    """
    z_re, z_im, v_re, v_im = points[0], points[1], values[0], values[1]
    top, n = padded(n_terms), padded(n_points)
    coefficients[n_terms:top].fill(0)
    for j in range(n):
        v_re[j] = v_im[j] = 0
    for m in range(top - LANES, -1, -LANES):  # eight terms a pass, so that arithmetic and not memory sets the speed
        c = coefficients[m:]
        c0, c1, c2, c3, c4, c5, c6, c7 = c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7]
        for j in range(n):
            x, even, odd = z_re[j] + z_re[j], v_re[j], v_im[j]
            odd = c7 - odd + x * even
            even = c6 - even + x * odd
            odd = c5 - odd + x * even
            even = c4 - even + x * odd
            odd = c3 - odd + x * even
            even = c2 - even + x * odd
            odd = c1 - odd + x * even
            v_re[j], v_im[j] = c0 - even + x * odd, odd
    for j in range(n):
        v_re[j], v_im[j] = v_re[j] - v_im[j] * z_re[j], v_im[j] * z_im[j]


class HarmonicFit(Struct):
    """A fit, and the memory to make and render it."""

    amplitudes: F32x2  # a_k; the phases are those at the frame's first sample
    weights: F32  # w, scaled to sum to 1
    terms: F32x2
    points: F32x2
    values: F32x2
    f0_hz: float = 100.0
    n_harmonics: int = 0  # K

    @classmethod
    def allocate(cls, max_samples: int) -> HarmonicFit:
        size = max(max_samples + LANES, MAX_HARMONICS)
        terms, points, values = (np.zeros((2, size), np.float32) for _ in range(3))
        return cls(np.zeros((2, MAX_HARMONICS), np.float32), np.zeros(size, np.float32), terms, points, values)


@kernel
def clamp(x: float, low: float, high: float) -> float:
    """NaN gives `low`."""
    return (x if x < high else high) if x > low else low


@kernel
def tune(fit: HarmonicFit, f0_hz: float) -> None:
    """Set the F0, within its limits. Harmonics end half an F0 below Nyquist's rate, clear of their own images."""
    fit.f0_hz = clamp(f0_hz, LOWEST_F0_HZ, HIGHEST_F0_HZ)
    fit.n_harmonics = int(SAMPLE_RATE / 2 / fit.f0_hz - 0.5)


@kernel
def _smooth_step(x: float) -> float:
    u = min(max(x, f32(0)), f32(1))
    return u * u * (f32(3) - f32(2) * u)


@kernel
def _weigh(period: float, weights: F32) -> None:
    slope, total = f32(1) / max(f32(len(weights)) - period, f32(1)), f32(0)
    for n in range(len(weights)):
        time = f32(np.int32(n)) + f32(0.5)
        weights[n] = _smooth_step(time * slope) - _smooth_step((time - period) * slope)
        total += weights[n]
    for n in range(len(weights)):
        weights[n] /= total


@kernel
def fit_harmonics(frame: F32, f0_hz: float, fit: HarmonicFit) -> None:
    """Fit a frame that is not windowed and is longer than a period; from 1.5 periods on, the weight is smooth."""
    tune(fit, f0_hz)
    weights, terms = fit.weights[: len(frame)], fit.terms[0]
    _weigh(f32(SAMPLE_RATE) / fit.f0_hz, weights)
    mean = dot(weights, frame)
    for n in range(len(frame)):
        terms[n] = f32(2) * weights[n] * (frame[n] - mean)
    circle_points(-fit.f0_hz / f32(SAMPLE_RATE), fit.n_harmonics + 1, fit.points)
    evaluate_polynomial(terms, len(frame), fit.points, fit.n_harmonics + 1, fit.amplitudes)
    fit.amplitudes[0, 0], fit.amplitudes[1, 0] = mean, 0


@kernel
def render_harmonics(fit: HarmonicFit, out: F32) -> None:
    """The fitted waveform. About the frame's middle its cosines are even and its sines odd, so half of each serves."""
    middle, step_turns, n = len(out) // 2, fit.f0_hz / f32(SAMPLE_RATE), fit.n_harmonics + 1
    re, im, cosines, sines = fit.amplitudes[0], fit.amplitudes[1], fit.terms[0], fit.terms[1]
    circle_points(step_turns * f32(middle), n, fit.points)
    z_re, z_im = fit.points[0], fit.points[1]
    for k in range(padded(n)):
        cosines[k], sines[k] = re[k] * z_re[k] - im[k] * z_im[k], re[k] * z_im[k] + im[k] * z_re[k]
    circle_points(step_turns, middle + 1, fit.points)
    evaluate_polynomial(cosines, n, fit.points, middle + 1, fit.values)
    even, odd, after = cosines, fit.values[1], out[middle:]
    copy(fit.values[0, : padded(middle + 1)], even)
    evaluate_polynomial(sines, n, fit.points, middle + 1, fit.values)
    for j in range(len(after)):
        after[j] = even[j] - odd[j]
    for j in range(middle):
        mirror = np.uint64(middle - j)
        out[j] = even[mirror] + odd[mirror]

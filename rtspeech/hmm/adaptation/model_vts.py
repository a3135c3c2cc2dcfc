"""Model VTS: the distortion model applied to the recogniser's own Gaussians, which then score noisy cepstra.

With the DCT matrix C, the shift s and share G of `compensation/distortion.py` at Cᵀ(μ + h) and Cᵀn, and the
Jacobian J = C·diag(G)·Cᵀ:

    μ_y = μ + h + C·s        Δμ_y = J·Δμ        Σ_y = Σ_n + diag(J (Σ − Σ_n) Jᵀ), for each order

That variance is the usual J Σ Jᵀ + (I − J) Σ_n (I − J)ᵀ plus 2 J Σ_n (I − J)ᵀ for the random phase between speech and
noise. Without it, a half-masked Gaussian is narrower than the noise itself.

A product of cosines is a sum of two, so J_ij = c_i c_j (g_|i−j| + g_i+j), where g is G's cosine transform: 25
numbers stand for J's 169.

Feature VTS gives a first n, h and Σ_n with no delay. The committed best path then corrects them by recursive
Gauss-Newton steps, in which ∂μ_y/∂h = J and ∂μ_y/∂n = I − J; a prior and a fading memory bound the corrections.
"""

import numpy as np

from rtspeech.compensation.distortion import distort
from rtspeech.dsp.cepstrum import N_CEPSTRA, dct_matrix
from rtspeech.dsp.fastmath import add_scaled, dot, exp, matrix_vector
from rtspeech.dsp.mel import N_MELS
from rtspeech.engine import Struct, copy, f32, kernel
from rtspeech.engine.structs import F32, F32x2
from rtspeech.hmm.adaptation.blocks import MEAN, N_FEATURES, N_ORDERS, VARIANCE, add_product, empty_rows
from rtspeech.hmm.adaptation.environment import NOISE, NOISE_VARIANCE
from rtspeech.hmm.adaptation.mllr import relax

N_COSINES = 2 * N_CEPSTRA - 1
N_OFFSETS = 2 * N_CEPSTRA  # of h, then of n
LARGEST_ERROR = f32(3)  # standard deviations: a wrong path must not throw the estimates
LARGEST_LOG_FACTOR = f32(2)
LEAST_VARIANCE = f32(1e-3)
# A cepstrum's variance in noise against that of independent bands. Bands swell together, and frames overlap.
FIRST_FACTORS = np.outer([1.0, 0.13, 0.02], [3.0, 1.8, 1.4, 1.2, 1.1, 1.0, 1.0, 0.9, 0.9, 0.8, 0.8, 0.7, 0.7])


class VtsSettings(Struct):
    dct: F32x2
    inverse_dct: F32x2
    cosines: F32x2  # (N_COSINES, band)
    norms: F32  # c
    first_factors: F32
    # The variance of n − x over which the distortion is averaged. It is well above a Gaussian's own: a softer curve
    # also stands in for noise that moves, and for the fine spectrum that 13 cepstra leave out.
    spread: float = 20.0
    offset_prior: float = 2.0  # the precision of the corrections to h and n
    path_weight: float = 0.3  # frames are far from independent
    memory: float = 0.997
    factor_prior: float = 20.0  # frames

    @staticmethod
    def standard() -> VtsSettings:
        cosines = np.cos(np.pi * np.arange(N_COSINES)[:, None] * (np.arange(N_MELS) + 0.5) / N_MELS) / N_MELS
        norms = np.append(np.sqrt(0.5), np.ones(N_CEPSTRA - 1))
        arrays = dct_matrix().T, cosines, norms, FIRST_FACTORS.ravel()
        inverse_dct, basis, scales, factors = (np.ascontiguousarray(array, np.float32) for array in arrays)
        return VtsSettings(dct_matrix(), inverse_dct, basis, scales, factors)


class ModelVts(Struct):
    channel: F32  # h, less the running mean
    noise: F32  # n
    noise_variance: F32  # Σ_n, by feature
    offsets: F32  # what the path adds to h and n
    evidence: F32
    information: F32x2
    log_factors: F32  # what it multiplies Σ_n by
    factor_information: F32
    noise_bands: F32
    derivative: F32  # of one feature's mean by the offsets
    shifts: F32x2  # (band, lane)
    shares: F32x2
    cosines: F32x2  # g
    sources: F32x2
    jacobian: F32x2  # one row of J, by lane

    @staticmethod
    def start() -> ModelVts:
        def zeros(*shape: int) -> F32:
            return np.zeros(shape, np.float32)

        return ModelVts(
            zeros(N_CEPSTRA), zeros(N_CEPSTRA), zeros(N_FEATURES),
            zeros(N_OFFSETS), zeros(N_OFFSETS), zeros(N_OFFSETS, N_OFFSETS),
            zeros(N_FEATURES), zeros(N_FEATURES), zeros(N_MELS), zeros(N_OFFSETS),
            empty_rows(N_MELS), empty_rows(N_MELS), empty_rows(N_COSINES), empty_rows(), empty_rows(N_CEPSTRA),
        )  # fmt: skip


@kernel
def set_environment(vts: ModelVts, settings: VtsSettings, environment: F32) -> None:
    """n, h and Σ_n from a frame of the "environment" signal and the path's corrections."""
    for i in range(N_CEPSTRA):
        basis, variance = settings.dct[i], f32(0)
        vts.channel[i] = vts.offsets[i]
        vts.noise[i] = dot(basis, environment[NOISE:]) + vts.offsets[N_CEPSTRA + i]
        for band in range(N_MELS):
            variance += basis[band] * basis[band] * environment[NOISE_VARIANCE + band]
        for d in range(i, N_FEATURES, N_CEPSTRA):
            vts.noise_variance[d] = variance * settings.first_factors[d] * exp(vts.log_factors[d])
    matrix_vector(settings.inverse_dct, vts.noise, vts.noise_bands)


@kernel
def _add(value: float, source: F32, n: int, target: F32) -> None:
    for lane in range(n):
        target[lane] = source[lane] + value


@kernel
def _distort_statics(vts: ModelVts, settings: VtsSettings, rows: F32x2, n: int) -> None:
    for i in range(N_CEPSTRA):
        _add(vts.channel[i], rows[MEAN + i], n, vts.sources[MEAN + i])
        copy(vts.sources[MEAN + i][:n], rows[MEAN + i])
    for band in range(N_MELS):
        vts.shifts[band][:n].fill(0)
    add_product(settings.inverse_dct, rows[MEAN:], n, vts.shifts)
    for band in range(N_MELS):
        shifts, shares, noise, spread = vts.shifts[band], vts.shares[band], vts.noise_bands[band], settings.spread
        for lane in range(n):
            shifts[lane], shares[lane] = distort(shifts[lane], noise, spread)
    add_product(settings.dct, vts.shifts, n, rows[MEAN:])
    for m in range(N_COSINES):
        vts.cosines[m][:n].fill(0)
    add_product(settings.cosines, vts.shares, n, vts.cosines)


@kernel
def _jacobian_row(vts: ModelVts, settings: VtsSettings, i: int, n: int) -> None:
    for j in range(N_CEPSTRA):
        near, far, out = vts.cosines[abs(i - j)], vts.cosines[i + j], vts.jacobian[j]
        norm = settings.norms[i] * settings.norms[j]
        for lane in range(n):
            out[lane] = norm * (near[lane] + far[lane])


@kernel
def _map_means(jacobian: F32x2, means: F32x2, n: int, out: F32) -> None:
    for lane in range(n):
        total = f32(0)
        for j in range(N_CEPSTRA):
            total += jacobian[j, lane] * means[j, lane]
        out[lane] = total


@kernel
def _map_variances(jacobian: F32x2, excesses: F32x2, noise_variance: float, n: int, out: F32) -> None:
    for lane in range(n):
        total = noise_variance
        for j in range(N_CEPSTRA):
            total += jacobian[j, lane] * jacobian[j, lane] * excesses[j, lane]
        out[lane] = max(total, LEAST_VARIANCE)


@kernel
def distort_gaussians(vts: ModelVts, settings: VtsSettings, rows: F32x2, n: int) -> None:
    """Turn the first n lanes of a block from clean into noisy."""
    sources = vts.sources
    _distort_statics(vts, settings, rows, n)
    for d in range(N_FEATURES):
        copy(rows[MEAN + d][:n], sources[MEAN + d])
        _add(-vts.noise_variance[d], rows[VARIANCE + d], n, sources[VARIANCE + d])
    for i in range(N_CEPSTRA):
        _jacobian_row(vts, settings, i, n)
        for order in range(N_ORDERS):
            first = order * N_CEPSTRA
            if order:
                _map_means(vts.jacobian, sources[MEAN + first :], n, rows[MEAN + first + i])
            noise_variance = vts.noise_variance[first + i]
            _map_variances(vts.jacobian, sources[VARIANCE + first :], noise_variance, n, rows[VARIANCE + first + i])


@kernel
def _observe_mean(vts: ModelVts, settings: VtsSettings, i: int, lane: int, error: float, precision: float) -> None:
    derivative, weight = vts.derivative, settings.path_weight * precision
    for j in range(N_CEPSTRA):
        derivative[j], derivative[N_CEPSTRA + j] = vts.jacobian[j, lane], f32(i == j) - vts.jacobian[j, lane]
    add_scaled(weight * (error + dot(derivative, vts.offsets)), derivative, vts.evidence)
    for a in range(N_OFFSETS):
        add_scaled(weight * derivative[a], derivative, vts.information[a])


@kernel
def _observe_variance(vts: ModelVts, settings: VtsSettings, d: int, noise_part: float, distance: float) -> None:
    """Fisher scoring. `noise_part` is the share of feature d's variance that its own noise makes."""
    vts.factor_information[d] = settings.memory * vts.factor_information[d] + noise_part * noise_part
    step = noise_part * (distance - f32(1)) / (vts.factor_information[d] + settings.factor_prior)
    vts.log_factors[d] = min(max(settings.memory * vts.log_factors[d] + step, -LARGEST_LOG_FACTOR), LARGEST_LOG_FACTOR)


@kernel
def correct_environment(
    vts: ModelVts, settings: VtsSettings, noisy: F32x2, lane: int, frame: F32, clean_pull: F32
) -> None:
    """Learn from a frame of the Gaussian in `lane` of what `distort_gaussians` last made.

    `clean_pull` becomes Jᵀ Σ_y⁻¹ (y − μ_y), which times Σ is how far the clean frame is expected to lie from μ.
    """
    for a in range(N_OFFSETS):
        vts.evidence[a] *= settings.memory
        for b in range(N_OFFSETS):
            vts.information[a, b] *= settings.memory
    clean_pull.fill(0)
    for i in range(N_CEPSTRA):
        _jacobian_row(vts, settings, i, lane + 1)
        rest = f32(1) - vts.jacobian[i, lane] * vts.jacobian[i, lane]
        for d in range(i, N_FEATURES, N_CEPSTRA):
            precision, limit = f32(1) / noisy[VARIANCE + d, lane], LARGEST_ERROR * np.sqrt(noisy[VARIANCE + d, lane])
            error = min(max(frame[d] - noisy[MEAN + d, lane], -limit), limit)
            if d == i:
                _observe_mean(vts, settings, i, lane, error, precision)
            noise_part = rest * vts.noise_variance[d] * precision
            _observe_variance(vts, settings, d, noise_part, error * error * precision)
            for j in range(N_CEPSTRA):
                clean_pull[d - i + j] += vts.jacobian[j, lane] * precision * error
    relax(vts.information, vts.evidence, settings.offset_prior, vts.offsets)

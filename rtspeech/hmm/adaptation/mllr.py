"""MLLR: an affine transform of the means in each regression class, learnt from aligned frames.

Each feature i is regressed on ξ = (the 13 means of its own order, each standardised; 1):

    μ̂_i = μ_i + w_i · ξ;        G_i = Σ ξ ξᵀ / σ_i²,    k_i = Σ ξ (x_i − μ_i) / σ_i²

Plain MLLR solves G w = k, which a few seconds of speech cannot support. A Gaussian prior over the transforms of all
classes makes it safe from the first frame. For one feature, class c solves

    (G_c + κ_c·Λ) w_c = k_c + κ_c·Λ · Σ_n ρ_cn · w_n

- Principal components. Λ⁻¹ is the covariance of the training speakers' transforms. A transform moves freely along
  the components in which speakers differ, and along the others only as far as the speech insists.
- Inter-class. ρ is the regression of each class's transform on the others', over the same speakers. So speech in one
  class moves them all, each by as much as it is known to follow.

For a model that was trained on too few speakers, Λ is the identity, and every class follows a common transform, which
is learnt from the statistics of all speech.

Old statistics fade, so the memory is bounded and a new talker takes over.
"""

from pathlib import Path

import numpy as np

from rtspeech.dsp.cepstrum import N_CEPSTRA
from rtspeech.dsp.fastmath import add_scaled, dot
from rtspeech.dsp.gaussians import GROUP
from rtspeech.engine import Struct, copy, f32, kernel, store
from rtspeech.engine.structs import F32, F32x2, F32x3, F32x4
from rtspeech.errors import require
from rtspeech.hmm.adaptation.blocks import (
    MEAN,
    N_CLASSES,
    N_FEATURES,
    N_ORDERS,
    VARIANCE,
    add_product,
    empty_rows,
)

N_TERMS = N_CEPSTRA + 1
SILENT, COMMON = 0, N_CLASSES  # the class of silence, and the place of the common transform
SWEEPS = 4  # of Gauss-Seidel, each time that a feature's turn comes
N_PLACES = N_CLASSES + 1
PRIOR_FILE = "speakers.rtm"
COMMON_FRAMES, CLASS_FRAMES = 150.0, 100.0  # κ without training, in frames of the typical precision


class SpeakerPrior(Struct):
    precision: F32x3  # Λ: (feature, term, term)
    strength: F32x2  # κ: (feature, place)
    regression: F32x3  # ρ: (feature, place, other place)

    @staticmethod
    def untrained(typical_precision: F32) -> SpeakerPrior:
        strength = np.full((N_FEATURES, N_PLACES), CLASS_FRAMES, np.float32)
        regression = np.zeros((N_FEATURES, N_PLACES, N_PLACES), np.float32)
        strength[:, COMMON], regression[:, SILENT + 1 : COMMON, COMMON] = COMMON_FRAMES, 1
        return SpeakerPrior(typical_precision[:, None, None] * np.eye(N_TERMS, dtype=np.float32), strength, regression)

    def check(self) -> None:
        _check_like(self, self.untrained(np.ones(N_FEATURES, np.float32)), "the speakers' prior")
        is_positive = np.linalg.eigvalsh(self.precision).min() > 0 and self.strength.min() > 0
        require(is_positive and np.linalg.eigvals(self.regression).real.max() < 1, "the speakers' prior is unstable")


def _check_like(found: Struct, model: Struct, what: str) -> None:
    for name, expected in vars(model).items():
        values = getattr(found, name)
        require(values.shape == expected.shape and np.isfinite(values).all(), f"{what}: wrong {name}")


class MllrSettings(Struct):
    centre: F32  # of the model's means, by feature
    spread: F32  # their standard deviation
    prior: SpeakerPrior
    memory_frames: float = 6000.0


class Transforms(Struct):
    moments: F32x4  # G: (class, feature, term, term)
    targets: F32x3  # k: (class, feature, term)
    weights: F32x3  # w
    n_frames: F32  # by class

    @staticmethod
    def identity() -> Transforms:
        shape = N_PLACES, N_FEATURES, N_TERMS
        moments, targets, weights = (np.zeros(each, np.float32) for each in ((*shape, N_TERMS), shape, shape))
        return Transforms(moments, targets, weights, np.zeros(N_PLACES, np.float32))

    def check(self) -> None:
        _check_like(self, self.identity(), "the transforms")
        require(np.linalg.eigvalsh(self.moments).min() >= -1e-4 * self.moments.max(), "the moments are not positive")


class Mllr(Struct):
    transforms: Transforms
    regressors: F32x2  # ξ of a block, for one order
    terms: F32x2  # (order, term): ξ of one Gaussian
    expected: F32  # Σ ρ·w
    equations: F32x2  # the matrix of one class, and its right side as the last row
    transient = ("expected", "equations")

    @staticmethod
    def starting_from(transforms: Transforms) -> Mllr:
        regressors, terms = empty_rows(N_TERMS), np.ones((N_ORDERS, N_TERMS), np.float32)
        regressors[-1] = 1
        expected, equations = np.zeros(N_TERMS, np.float32), np.zeros((N_TERMS + 1, N_TERMS), np.float32)
        return Mllr(transforms, regressors, terms, expected, equations)


def mllr_settings(rows: F32x3, folder: Path) -> MllrSettings:
    """From the Gaussians of a model, of which the first of each state stands for the rest."""
    sample = rows[:, :, ::GROUP]
    means, variances = sample[:, MEAN : MEAN + N_FEATURES], sample[:, VARIANCE : VARIANCE + N_FEATURES]
    spread = means.std(axis=(0, 2)) + np.float32(1e-3)
    prior, path = SpeakerPrior.untrained(np.reciprocal(np.median(variances, axis=(0, 2)))), folder / PRIOR_FILE
    return MllrSettings(means.mean(axis=(0, 2)), spread, store.load(path, SpeakerPrior) if path.exists() else prior)


@kernel
def transform_means(mllr: Mllr, settings: MllrSettings, regression_class: int, rows: F32x2, n: int) -> None:
    for first in range(0, N_FEATURES, N_CEPSTRA):
        for j in range(N_CEPSTRA):
            means, regressor = rows[MEAN + first + j], mllr.regressors[j]
            centre, scale = settings.centre[first + j], f32(1) / settings.spread[first + j]
            for lane in range(n):
                regressor[lane] = (means[lane] - centre) * scale
        weights = mllr.transforms.weights[regression_class][first : first + N_CEPSTRA]
        add_product(weights, mllr.regressors, n, rows[MEAN + first :])


@kernel
def _accumulate(mllr: Mllr, settings: MllrSettings, place: int, original: F32x2, lane: int, frame: F32) -> None:
    transforms = mllr.transforms
    keep = min(f32(1), (settings.memory_frames - f32(1)) / max(transforms.n_frames[place], f32(1)))
    transforms.n_frames[place] = keep * transforms.n_frames[place] + f32(1)
    for i in range(N_FEATURES):
        terms, precision = mllr.terms[i // N_CEPSTRA], f32(1) / original[VARIANCE + i, lane]
        moments, targets = transforms.moments[place, i], transforms.targets[place, i]
        error = frame[i] - original[MEAN + i, lane]
        for a in range(N_TERMS):
            weight = precision * terms[a]
            targets[a] = keep * targets[a] + weight * error
            for b in range(N_TERMS):
                moments[a, b] = keep * moments[a, b] + weight * terms[b]


@kernel
def observe_frame(
    mllr: Mllr, settings: MllrSettings, regression_class: int, original: F32x2, lane: int, frame: F32
) -> None:
    """Count a frame for the Gaussian in `lane` of a block that has not been transformed."""
    for i in range(N_FEATURES):
        mllr.terms[i // N_CEPSTRA, i % N_CEPSTRA] = (original[MEAN + i, lane] - settings.centre[i]) / settings.spread[i]
    _accumulate(mllr, settings, regression_class, original, lane, frame)
    if regression_class != SILENT:
        _accumulate(mllr, settings, COMMON, original, lane, frame)


@kernel
def relax(moments: F32x2, targets: F32, ridge: float, solution: F32) -> None:
    """Move `solution` toward that of (moments + ridge · I) x = targets."""
    for _ in range(SWEEPS):
        for a in range(len(solution)):
            error = targets[a] - dot(moments[a], solution) - ridge * solution[a]
            solution[a] += error / (moments[a, a] + ridge)


@kernel
def refine_transforms(mllr: Mllr, settings: MllrSettings, i: int) -> None:
    """Bring feature i's transforms up to date with the statistics."""
    transforms, prior, equations = mllr.transforms, settings.prior, mllr.equations
    for place in range(COMMON, -1, -1):
        mllr.expected.fill(0)
        for other in range(N_PLACES):
            add_scaled(prior.regression[i, place, other], transforms.weights[other, i], mllr.expected)
        strength = prior.strength[i, place]
        for a in range(N_TERMS):
            copy(transforms.moments[place, i, a], equations[a])
            add_scaled(strength, prior.precision[i, a], equations[a])
            pull = strength * dot(prior.precision[i, a], mllr.expected)
            equations[N_TERMS, a] = transforms.targets[place, i, a] + pull
        relax(equations, equations[N_TERMS], 0, transforms.weights[place, i])

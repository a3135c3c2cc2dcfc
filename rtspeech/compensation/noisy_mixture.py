"""The clean-speech mixture as it sounds in the present environment, and its posteriors: the ground of CDCN and VTS.

The environment moves slowly, so each frame expands the distortion model anew for a quarter of the components.
"""

from dataclasses import dataclass, field

import numpy as np

from rtspeech.compensation.clean_speech import CERTAIN, CleanSpeech
from rtspeech.compensation.environment import Environment, Tracking
from rtspeech.compensation.noise import NOISE_WIDTH, Fade
from rtspeech.dsp.fastmath import add_scaled, exp, largest, log
from rtspeech.dsp.gaussians import CENTRE, GROUP, SCALE, Gaussians, pack_gaussians, score_all
from rtspeech.dsp.mel import N_MELS
from rtspeech.dsp.spectrum import FRAME_TICKS
from rtspeech.engine import Bus, Port, Processor, Reads, Struct, Writes, copy, f32, kernel
from rtspeech.engine.structs import F32, F32x2

TURNS = 4
EAGER_FRAMES = 12  # at the start the estimates leap, so every component is expanded in every frame
NEGLIGIBLE = f32(1e-3)  # a posterior below this is dropped
RESTART = f32(0.01)  # the chance that the chain forgets where it was, which keeps every component within reach
HALF_LOG_PI = f32(np.log(np.pi) / 2)


class Compensation(Struct):
    """The model of a processor that cleans features with the mixture."""

    clean: CleanSpeech
    tracking: Tracking
    fade: Fade
    sharpness: float  # the power to which likelihoods are raised: below 1, since dimensions are not independent


class NoisyMixture(Struct):
    environment: Environment
    gaussians: Gaussians  # unweighted
    means: F32x2  # (component, band): μ_y
    shifts: F32x2  # μ_y − μ_x − h
    shares: F32x2  # G
    precisions: F32x2  # 1/σ_y²
    posteriors: F32
    priors: F32
    residual: F32
    scratch: F32x2

    @staticmethod
    def start(model: Compensation, n_dims: int) -> NoisyMixture:
        weights = model.clean.weights
        ones = np.ones((len(weights), n_dims))
        means, shifts, shares, precisions = np.zeros((4, len(weights), N_MELS), np.float32)
        residual, scratch = np.zeros(N_MELS, np.float32), np.zeros((2, n_dims), np.float32)
        return NoisyMixture(
            Environment.unknown(model.tracking, model.clean), pack_gaussians(weights, ones, ones),
            means, shifts, shares, precisions, weights.copy(), weights.copy(), residual, scratch,
        )  # fmt: skip


class CompensationBus(Bus):
    log_mel: F32
    noise: F32
    clean: F32


@kernel
def set_gaussian(gaussians: Gaussians, k: int, log_weight: float, mean: F32, variance: F32) -> None:
    """Replace Gaussian k. `mean` and `variance` are overwritten."""
    constant = log_weight
    for d in range(len(mean)):
        variance[d] = f32(1) / np.sqrt(f32(2) * variance[d])
        mean[d] *= variance[d]
        constant += log(variance[d]) - HALF_LOG_PI
    shape, lane = gaussians.shapes[k // GROUP], np.uint64(k % GROUP)
    for d in range(len(mean)):
        shape[d, SCALE, lane], shape[d, CENTRE, lane] = variance[d], mean[d]
    gaussians.constants[k // GROUP, lane] = constant


@kernel
def due_components(mixture: NoisyMixture) -> tuple[int, int]:
    """The range of components whose turn it is."""
    n, n_frames = len(mixture.posteriors), mixture.environment.n_frames
    if n_frames <= EAGER_FRAMES:
        return 0, n
    return n_frames % TURNS * n // TURNS, (n_frames % TURNS + 1) * n // TURNS


@kernel
def infer_posteriors(mixture: NoisyMixture, model: Compensation, frame: F32) -> None:
    """One step of the forward algorithm. Negligible posteriors become exactly 0."""
    priors, posteriors = mixture.priors, mixture.posteriors
    priors.fill(0)
    add_scaled(RESTART, model.clean.weights, priors)
    for k in range(len(posteriors)):
        if posteriors[k] > 0:
            add_scaled(posteriors[k] / f32(CERTAIN), model.clean.transitions[k], priors)
    score_all(mixture.gaussians, frame, posteriors)
    peak, sharpness = largest(posteriors), model.sharpness
    for k in range(len(posteriors)):
        posteriors[k] = priors[k] * exp(max(sharpness * (posteriors[k] - peak), f32(-30)))
    threshold, total = NEGLIGIBLE * largest(posteriors), f32(0)
    for k in range(len(posteriors)):
        posteriors[k] = posteriors[k] if posteriors[k] > threshold else f32(0)
        total += posteriors[k]
    for k in range(len(posteriors)):
        posteriors[k] /= total


@kernel
def residual_of(mixture: NoisyMixture, k: int, log_mel: F32) -> F32:
    """y − μ_y for component k."""
    copy(log_mel, mixture.residual)
    add_scaled(f32(-1), mixture.means[k], mixture.residual)
    return mixture.residual


@dataclass(frozen=True)
class MixtureScheme(Processor):
    """The configuration and wiring that CDCN and VTS have in common."""

    clean: CleanSpeech
    source: str = "log_mel"
    target: str = "clean_log_mel"
    tracking: Tracking = field(default_factory=Tracking)
    fade: Fade = field(default_factory=Fade)
    period = FRAME_TICKS

    def ports(self) -> dict[str, Port]:
        return {
            "log_mel": Reads(self.source, N_MELS),
            "noise": Reads("noise", NOISE_WIDTH),
            "clean": Writes(self.target, N_MELS),
        }

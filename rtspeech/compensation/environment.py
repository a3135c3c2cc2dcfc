"""Recursive EM for the noise and the channel, as CDCN and VTS share it.

Given each component's posterior γ, residual e = y − μ_y, variance σ_y² and Jacobian G in a band, every parameter
takes a Gauss-Newton step, scaled by the information I that recent frames have given about it:

    I_n ← λ·I_n + Σ γ (1−G)²/σ_y²          n      += Σ γ (1−G) e/σ_y² / I_n
    I_v ← λ·I_v + Σ γ r²                   ln σ_n² += Σ γ r (e²/σ_y² − 1) / I_v,    r = (1−G)² σ_n²/σ_y²
    I_h ← λ·I_h + Σ γ G²/σ_y²              b ← λ·b + Σ γ G (e + G·h)/σ_y²,          (I_h + P) h = b

P is the prior precision of channels: it lets a few frames fix the gain, and fills in the bands that noise hides.

Where the distortion model is wrong (clipping, echoes, a codec, a sudden noise) plain EM runs away. So residuals are
clipped; a frame that no component fits counts for less; the noise stays within reach of the running estimate, which
also brings it to a new level within 2 s; its variance is bounded; and the channel's gain is bounded by the
level that is heard, and fades to the prior without news.
"""

import numpy as np

from rtspeech.compensation.clean_speech import CleanSpeech
from rtspeech.compensation.noise import FLOOR, LEVEL, PEAK_FALL
from rtspeech.dsp.fastmath import dot, exp, log
from rtspeech.dsp.mel import N_MELS, mel_bank
from rtspeech.engine import Struct, copy, f32, kernel
from rtspeech.engine.structs import F32, F32x2

NOISE, VARIANCE, CHANNEL = 0, 1, 2  # rows of `information`, `gradient` and `curvature`
SETTLING_FRAMES = 4  # until then the noise is the plain mean of the frames
LEAST_NOISE_VARIANCE = f32(0.03)  # the widest band's, in white noise
LARGEST_RESIDUAL = f32(4)  # standard deviations
LARGEST_MISFIT = f32(3)  # the mean of e²/σ_y², which is 1 where the model holds
NOISE_JUMP = f32(0.15)  # in one frame: the noise has changed
CHANNEL_SWEEPS = 2  # of Gauss-Seidel a frame, each starting from the last


class Tracking(Struct):
    """How fast the estimates move, and how far they may."""

    noise_memory: float = 0.99  # λ, a frame
    variance_memory: float = 0.995
    channel_memory: float = 0.994
    channel_weight: float = 0.08  # neighbouring frames and bands are far from independent evidence
    channel_boost: float = 3.0  # EM's steps are too short here, since a change of posteriors can mimic one of gain
    least_noise_information: float = 2.0  # bounds the step of a band that speech has long covered
    least_variance_information: float = 10.0
    least_height: float = 0.2  # of the noise over the running floor, which is a minimum and so lies under the mean
    greatest_excess: float = 0.8  # over the running level, which leaves the loud moments of a noise out
    first_variance: float = 0.5
    largest_variance: float = 4.0
    unheard_snr: float = 5.5  # the model's mean power stays under the recent peak, or else this far over the floor


class Environment(Struct):
    noise: F32
    noise_variance: F32
    channel: F32
    channel_evidence: F32  # b
    information: F32x2
    gradient: F32x2  # of this frame
    curvature: F32x2
    speech_spectrum: F32  # the log of clean speech's mean power
    peak: float = -100.0  # of the frames' log power
    misfit: float = 0.0
    n_frames: int = 0

    @staticmethod
    def unknown(tracking: Tracking, clean: CleanSpeech) -> Environment:
        noise, variance, channel, evidence = np.zeros((4, N_MELS), np.float32)
        information, gradient, curvature = np.zeros((3, 3, N_MELS), np.float32)
        noise[:] = np.log(mel_bank().floor)
        variance.fill(tracking.first_variance)
        spectrum = np.log(clean.weights @ np.exp(clean.means + clean.variances / 2))
        return Environment(noise, variance, channel, evidence, information, gradient, curvature, spectrum)


@kernel
def _bound_gain(environment: Environment, tracking: Tracking, log_mel: F32, floor: F32) -> None:
    """Keep the model no louder than the sound. EM alone would match a quiet talker to the model's whispers."""
    heard, noise, modelled = f32(0), f32(0), f32(0)
    for band in range(N_MELS):
        heard += exp(log_mel[band])
        noise += exp(floor[band])
        modelled += exp(environment.speech_spectrum[band] + environment.channel[band])
    environment.peak = max(environment.peak - PEAK_FALL, log(heard))
    excess = log(modelled) - max(environment.peak, log(noise) + tracking.unheard_snr)
    for band in range(N_MELS):
        environment.channel[band] -= max(excess, f32(0))


@kernel
def begin_frame(environment: Environment, tracking: Tracking, log_mel: F32, running_noise: F32) -> None:
    """Hold the estimates to their bounds, and clear the frame's statistics."""
    environment.n_frames += 1
    noise, level, floor = environment.noise, running_noise[LEVEL:], running_noise[FLOOR:]
    if environment.n_frames <= SETTLING_FRAMES:
        copy(level[:N_MELS], noise)
    for band in range(N_MELS):
        bounded = min(max(noise[band], floor[band] + tracking.least_height), level[band] + tracking.greatest_excess)
        if abs(bounded - noise[band]) > NOISE_JUMP:  # what was known of the old noise would only slow the new
            environment.information[NOISE, band] = 0
        noise[band] = bounded
    _bound_gain(environment, tracking, log_mel, floor)
    environment.gradient.fill(0)
    environment.curvature.fill(0)
    environment.misfit = 0


@kernel
def observe(environment: Environment, posterior: float, residual: F32, share: F32, precision: F32) -> None:
    """The E step for one component: its e, G and 1/σ_y² in each band."""
    gradient, curvature, misfit = environment.gradient, environment.curvature, f32(0)
    for band in range(N_MELS):
        distance = residual[band] * residual[band] * precision[band]
        misfit += distance
        clipping = LARGEST_RESIDUAL / np.sqrt(max(distance, LARGEST_RESIDUAL * LARGEST_RESIDUAL))
        weight, error = posterior * precision[band], clipping * residual[band]
        speech, rest = share[band], f32(1) - share[band]
        noise_part = rest * rest * environment.noise_variance[band] * precision[band]
        gradient[NOISE, band] += weight * rest * error
        curvature[NOISE, band] += weight * rest * rest
        gradient[VARIANCE, band] += noise_part * (weight * error * error - posterior)
        curvature[VARIANCE, band] += posterior * noise_part * noise_part
        gradient[CHANNEL, band] += weight * speech * error
        curvature[CHANNEL, band] += weight * speech * speech
    environment.misfit += posterior * misfit / f32(N_MELS)


@kernel
def trust(environment: Environment) -> float:
    """1 for a frame that the model explains, falling toward 0 for one that it does not."""
    return LARGEST_MISFIT / max(environment.misfit, LARGEST_MISFIT)


@kernel
def _newton_step(environment: Environment, row: int, band: int, memory: float, least: float) -> float:
    weight = trust(environment)
    information = max(memory * environment.information[row, band] + weight * environment.curvature[row, band], least)
    environment.information[row, band] = information
    return weight * environment.gradient[row, band] / information


@kernel
def update_noise(environment: Environment, tracking: Tracking) -> None:
    for band in range(N_MELS):
        environment.noise[band] += _newton_step(
            environment, NOISE, band, tracking.noise_memory, tracking.least_noise_information
        )


@kernel
def update_noise_variance(environment: Environment, tracking: Tracking) -> None:
    variance = environment.noise_variance
    for band in range(N_MELS):
        step = _newton_step(environment, VARIANCE, band, tracking.variance_memory, tracking.least_variance_information)
        variance[band] = min(max(variance[band] * exp(step), LEAST_NOISE_VARIANCE), tracking.largest_variance)


@kernel
def update_channel(environment: Environment, tracking: Tracking, clean: CleanSpeech) -> None:
    channel, evidence, information = environment.channel, environment.channel_evidence, environment.information[CHANNEL]
    weight, memory = tracking.channel_weight * trust(environment), tracking.channel_memory
    for band in range(N_MELS):
        gradient, curvature = environment.gradient[CHANNEL, band], environment.curvature[CHANNEL, band]
        information[band] = memory * information[band] + weight * curvature
        evidence[band] = memory * evidence[band] + weight * (
            tracking.channel_boost * gradient + curvature * channel[band]
        )
    for _ in range(CHANNEL_SWEEPS):
        for band in range(N_MELS):
            prior = clean.channel_precision[band]
            error = evidence[band] - information[band] * channel[band] - dot(prior, channel)
            channel[band] += error / (information[band] + prior[band])

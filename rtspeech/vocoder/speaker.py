"""The speaker description: the length of the talker's vocal tract, and a place along the voice's directions.

The length is the warping under which the voice's segments differ from the real ones most nearly by a constant.

With it undone, a segment of phone p differs from the voice by V_pᵀ w plus noise of diagonal precision Λ, with
weights w ~ N(0, I). The encoder keeps the fading sums

    A = Σ V_p Λ V_pᵀ,    b = Σ V_p Λ (difference)

and solves (I + A) w = b. It takes all of V_pᵀ w out of the residual, so that no bits go on saying again and again
who is talking. It sends the weights of timbre, coarsely. It does not send the level, so every talker comes out
equally loud, nor the accent, so every talker comes out as clear as the voice.
"""

import numpy as np

from rtspeech.dsp.fastmath import add_scaled, dot, matrix_vector
from rtspeech.engine import Struct, f32, kernel
from rtspeech.engine.structs import F32, F32x2, F32x3
from rtspeech.synthesis.voice import Voice
from rtspeech.synthesis.warping import N_WARPS, NO_WARP, warp_matrices

LEVEL_STEP = 0.7  # of a sent weight, in standard deviations
MEMORY_SEGMENTS = 120  # about ten seconds of speech
WARP_SPREAD = 2.2  # of speakers, in steps of the ladder
SWEEPS = 12  # of Gauss-Seidel, from the last solution; the directions are nearly orthogonal


class SpeakerEstimate(Struct):
    gram: F32x2  # A
    projection: F32  # b
    weights: F32
    warps: F32x3
    warp_sums: F32x2  # this and the next two: fading sums, by warping, of the difference, its square and 1
    warp_squares: F32
    count: float = 0.0

    @staticmethod
    def allocate(voice: Voice) -> SpeakerEstimate:
        n = voice.directions.shape[1]
        shapes = (n, n), n, n, (N_WARPS, voice.n_cepstra), N_WARPS
        gram, projection, weights, sums, squares = (np.zeros(shape, np.float32) for shape in shapes)
        return SpeakerEstimate(gram, projection, weights, warp_matrices(voice.n_cepstra), sums, squares)


@kernel
def observe_length(estimate: SpeakerEstimate, voice: Voice, real: F32, spoken: F32, difference: F32) -> None:
    """Take in a segment's mean cepstra, and the voice's for it; `difference` is scratch."""
    keep = f32(1 - 1 / MEMORY_SEGMENTS)
    estimate.count = keep * estimate.count + 1
    for warp in range(N_WARPS):
        matrix_vector(estimate.warps[warp], spoken, difference)
        add_scaled(-1.0, real, difference)
        for m in range(len(difference)):
            estimate.warp_sums[warp, m] = keep * estimate.warp_sums[warp, m] + difference[m]
        square = _inner(difference, voice.segment_precision, difference)
        estimate.warp_squares[warp] = keep * estimate.warp_squares[warp] + square


@kernel
def best_warp(estimate: SpeakerEstimate, voice: Voice) -> int:
    best, least = NO_WARP, np.inf
    for warp in range(N_WARPS):
        sums = estimate.warp_sums[warp]
        scatter = estimate.warp_squares[warp] - _inner(sums, voice.segment_precision, sums) / max(estimate.count, 1)
        cost = scatter + ((warp - NO_WARP) / WARP_SPREAD) ** 2
        if cost < least:
            best, least = warp, cost
    return best


@kernel
def observe_segment(estimate: SpeakerEstimate, voice: Voice, phone: int, difference: F32) -> None:
    directions, precision = voice.directions[phone], voice.segment_precision
    keep = f32(1 - 1 / MEMORY_SEGMENTS)
    for i in range(len(directions)):
        estimate.projection[i] = keep * estimate.projection[i] + _inner(directions[i], precision, difference)
        for j in range(i + 1):
            estimate.gram[i, j] = keep * estimate.gram[i, j] + _inner(directions[i], precision, directions[j])
            estimate.gram[j, i] = estimate.gram[i, j]


@kernel
def solve_weights(estimate: SpeakerEstimate) -> None:
    weights = estimate.weights
    for _ in range(SWEEPS):
        for i in range(len(weights)):
            error = estimate.projection[i] - weights[i] - dot(estimate.gram[i], weights)
            weights[i] += error / (1 + estimate.gram[i, i])


@kernel
def add_speaker(voice: Voice, phone: int, weights: F32, sign: float, mel_cepstrum: F32) -> None:
    """mel_cepstrum += sign V_pᵀ w, for as many directions as there are weights."""
    for i in range(len(weights)):
        add_scaled(sign * weights[i], voice.directions[phone, i], mel_cepstrum)


@kernel
def _inner(a: F32, precision: F32, b: F32) -> float:
    total = f32(0)
    for m in range(len(a)):
        total += a[m] * precision[m] * b[m]
    return float(total)

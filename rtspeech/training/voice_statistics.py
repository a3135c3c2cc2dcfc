"""Baum-Welch for multi-space distributions.

A stream's frame x, present with v = 1 or absent (unvoiced) with v = 0, is expanded to φ = (1, v, v x, v x²). Its log
density is then linear, θ · φ, and a state's sufficient statistics are Σ_t γ_t φ_t: both are one matrix product.
"""

from typing import NamedTuple

import numpy as np

from rtspeech.engine.structs import F32, F64, I32, I64, F32x2, F32x3, F64x2
from rtspeech.hmm.trees import LogLikelihood, gaussian_log_likelihood
from rtspeech.synthesis.voice import N_STATES
from rtspeech.training.baum_welch import forward_backward
from rtspeech.training.state_graph import StateGraph

VARIANCE_FLOOR = 0.02  # of the whole corpus's, to which every feature is scaled
LEAST_WEIGHT = 1e-3
PRIOR_FRAMES = 2.0  # of unit variance, so that a leaf that is hardly ever voiced is not sure of its F0
SCORE_SCALE = 0.3  # frames 5 ms apart are far from independent
CHUNK_PHONES = 24  # a recording is aligned in pieces, so that the work grows only with its length
BARRED = -1e4


class Leaves(NamedTuple):
    weight: F64
    mean: F64x2
    variance: F64x2

    @staticmethod
    def estimate(stats: F64x2) -> Leaves:
        first, second = np.split(stats[:, 2:], 2, axis=1)
        present = stats[:, 1:2]
        mean = first / np.maximum(present, 1e-9) * np.minimum(present, 1)
        variance = (second - first * mean + PRIOR_FRAMES) / (present + PRIOR_FRAMES)
        weight = np.clip(present[:, 0] / np.maximum(stats[:, 0], 1e-9), LEAST_WEIGHT, 1 - LEAST_WEIGHT)
        return Leaves(weight, mean, np.maximum(variance, VARIANCE_FLOOR))

    def natural(self) -> F32x2:
        """θ."""
        absent, precision = np.log(1 - self.weight), 1 / self.variance
        present = np.log(self.weight) - (np.log(2 * np.pi * self.variance) + self.mean**2 * precision).sum(axis=1) / 2
        return np.column_stack([absent, present - absent, precision * self.mean, -precision / 2]).astype(np.float32)


def expand(x: F32x2, present: F32) -> F32x2:
    """φ."""
    x = x * present[:, None]
    return np.column_stack([np.ones_like(present), present, x, x * x])


def msd_log_likelihood(width: int) -> LogLikelihood:
    gaussian = gaussian_log_likelihood(np.full(width, VARIANCE_FLOOR))

    def log_likelihood(stats: F64x2) -> F64:
        total, present = stats[:, 0], stats[:, 1]
        weight = np.clip(present / np.maximum(total, 1e-9), LEAST_WEIGHT, 1 - LEAST_WEIGHT)
        return gaussian(stats[:, 1:]) + present * np.log(weight) + (total - present) * np.log(1 - weight)

    return log_likelihood


def even_statistics(features: F32x2, edges: I32) -> F32x3:
    """The statistics (phone, state, φ) when each phone is shared evenly among its states."""
    starts = edges[:-1, None] + np.diff(edges)[:, None] * np.arange(N_STATES) // N_STATES
    return np.add.reduceat(features, starts.ravel()).reshape(len(starts), N_STATES, -1)


def expected_statistics(features: F32x2, edges: I32, natural: F32x3, stay: F64x2, slack_ticks: int) -> F32x3:
    """The statistics (phone, state, φ) by forward-backward, each phone staying within `slack_ticks` of its edges."""
    chunks = np.array_split(np.arange(len(natural)), -(-len(natural) // CHUNK_PHONES))
    return np.concatenate([_chunk_statistics(features, edges, natural, stay, slack_ticks, each) for each in chunks])


def _chunk_statistics(features: F32x2, edges: I32, natural: F32x3, stay: F64x2, slack_ticks: int, phones: I64) -> F32x3:
    first, last = phones[0], phones[-1] + 1
    features, edges = features[edges[first] : edges[last]], edges[first : last + 1] - edges[first]
    scores = features @ (SCORE_SCALE * natural[first:last].reshape(-1, features.shape[1])).T
    state, tick = np.arange(N_STATES), np.arange(len(features))[:, None]
    earliest = np.maximum(edges[:-1] - slack_ticks, 0)[:, None] + state
    latest = np.minimum(edges[1:] + slack_ticks, len(features))[:, None] - (N_STATES - state)
    scores[(tick < earliest.ravel()) | (tick > latest.ravel())] = BARRED
    n_states = scores.shape[1]
    found = forward_backward(
        StateGraph.chain(n_states), np.arange(n_states, dtype=np.int32), stay[first:last].ravel(), scores
    )
    if found is None:
        return even_statistics(features, edges)
    occupancy = np.zeros((n_states, len(features)), np.float32)
    occupancy[found.state, found.frame] = found.weight
    return (occupancy @ features).reshape(len(phones), N_STATES, -1)

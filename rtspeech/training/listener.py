"""What trains a compensation scheme for a recogniser: aligned speech with fresh noise, and a loss.

The estimate goes through cepstra, the running mean and deltas, as it will in a recogniser. The loss has two parts: how
far those features lie from the clean ones, and how badly a GMM-HMM of clean speech tells the aligned state from them.
Distance alone would give the mean of all that the noise may hide, which is like no speech sound at all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from rtspeech.compensation.suppression import HOP
from rtspeech.dsp.cepstrum import dct_matrix
from rtspeech.dsp.deltas import DELTA_WINDOWS
from rtspeech.dsp.gaussians import GROUP
from rtspeech.dsp.normalisation import RunningMean, speech_weight
from rtspeech.engine import kernel
from rtspeech.engine.structs import F32, I32, F32x2
from rtspeech.hmm.acoustic import AcousticModel
from rtspeech.hmm.gmm_model import N_FEATURES, GmmModel
from rtspeech.training.alignment import Aligner
from rtspeech.training.augment import Augmenter
from rtspeech.training.corpus import Utterance
from rtspeech.training.shards import read_utterance
from rtspeech.training.transcripts import pronounce_corpus

LONGEST_CLIP = 399  # frames
NOISY_SNR_DB, QUIET_SNR_DB = (0, 18), (18, 45)
QUIET, SECOND_NOISE, FROM_THE_START = 0.12, 0.2, 0.4  # how often
SPEECH_DB, TILT = (-56, -16), 0.5  # of full scale
JUDGED_EVERY = 5  # frames: the Gaussians cost more than the network, and neighbouring frames tell much the same
SHARPNESS = 0.3  # the power of the likelihoods, at which a frame's posteriors are about right
DISTANCE_WEIGHT, LEVEL_WEIGHT = 4.0, 0.05


class Aligned(NamedTuple):
    audio: F32
    columns: I32  # by frame


class Listener:
    """A GMM-HMM's features and frame posteriors, in a form that has gradients."""

    def __init__(self, model: GmmModel, speech: Sequence[Aligned]) -> None:
        columns = np.concatenate([each.columns for each in speech])
        means, variances = (each.reshape(-1, N_FEATURES).astype(np.float32) for each in (model.means, model.variances))
        weights = model.weights.astype(np.float32) + 1e-30
        constants = np.log(weights) - (np.log(variances) + means**2 / variances).sum(axis=1) / 2
        priors = np.log(np.bincount(columns, minlength=len(model.means)) + 1).repeat(GROUP)
        self._terms = torch.tensor(SHARPNESS * np.hstack([means / variances, -0.5 / variances]))
        self._constants = torch.tensor(SHARPNESS * constants + priors, dtype=torch.float32)
        self._deviations = torch.tensor(np.sqrt(weights @ variances / weights.sum()))
        self._prior = model.prior

    def features(self, log_mel: torch.Tensor) -> torch.Tensor:
        """From (frame, clip, band). The first and last frames, which lack deltas, are left out."""
        weights = torch.tensor(np.stack([_mean_weights(clip.numpy()) for clip in log_mel.detach().unbind(1)], 1))
        cepstra, weights = log_mel @ torch.tensor(dct_matrix().T) - torch.tensor(self._prior.mean), weights[..., None]
        cepstra = cepstra - (weights * cepstra).cumsum(0) / (self._prior.prior_frames + weights.cumsum(0))
        return (cepstra.unfold(0, DELTA_WINDOWS.shape[1], 1) @ torch.tensor(DELTA_WINDOWS.T)).mT.flatten(2)

    def _surprise(self, features: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        """The mean of −ln P(column | features)."""
        terms, total = torch.cat([features, features**2], -1).flatten(0, 1), 0
        own = columns.reshape(-1, 1) * GROUP + torch.arange(GROUP)
        for part, lanes in zip(terms.split(160), own.split(160), strict=True):
            scores = torch.nn.functional.linear(part, self._terms, self._constants)
            total -= scores.log_softmax(1).gather(1, lanes).logsumexp(1).sum()
        return total / len(terms)

    def loss(self, estimate: torch.Tensor, target: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        """Of an estimate of clean log mel, which may end before the others."""
        target, edge = target[: len(estimate)], DELTA_WINDOWS.shape[1] // 2
        features, wanted = self.features(estimate), self.features(target)
        distance = torch.nn.functional.huber_loss(features / self._deviations, wanted / self._deviations)
        surprise = self._surprise(features[::JUDGED_EVERY], columns[edge : len(estimate) - edge : JUDGED_EVERY])
        return DISTANCE_WEIGHT * distance + LEVEL_WEIGHT * torch.nn.functional.huber_loss(estimate, target) + surprise


@kernel
def _weigh(state: RunningMean, levels: F32) -> None:
    for t in range(len(levels)):
        levels[t] = speech_weight(state, levels[t])


def _mean_weights(log_mel: F32x2) -> F32:
    """Each frame's weight in the running mean."""
    weights = log_mel.mean(axis=1)
    _weigh(RunningMean(weights, 0.0), weights)
    return weights


def align_corpus(utterances: Sequence[Utterance], model: AcousticModel) -> list[Aligned]:
    """Those that match their text and are long enough."""
    aligner, aligned = Aligner(model), []
    for utterance, words in pronounce_corpus(utterances, model.phones, None):
        audio = read_utterance(utterance.audio)
        if len(audio) > (LONGEST_CLIP + 1) * HOP and (alignment := aligner.align(aligner.features(audio), words)):
            aligned.append(Aligned(audio, model.topology.tied.ravel()[alignment.triphone_state].astype(np.int32)))
    return aligned


def _mixed(clean: F32, augmenter: Augmenter, rng: np.random.Generator) -> tuple[F32, F32]:
    clean[1:] += np.float32(rng.uniform(-TILT, TILT)) * clean[:-1]
    clean *= np.float32(10 ** (rng.uniform(*SPEECH_DB) / 20) / (clean.std() + 1e-6))
    noise = augmenter.noise(len(clean), rng)
    if rng.random() < SECOND_NOISE:
        noise += rng.random() * augmenter.noise(len(clean), rng)
    snr_db = rng.uniform(*(QUIET_SNR_DB if rng.random() < QUIET else NOISY_SNR_DB))
    return clean, clean + noise * np.float32(clean.std() * 10 ** (-snr_db / 20) / (noise.std() + 1e-6))


def draw_clips(
    speech: Sequence[Aligned], augmenter: Augmenter, n_clips: int, n_frames: int, rng: np.random.Generator
) -> tuple[Sequence[F32], Sequence[F32], torch.Tensor]:
    """Clips clean and noisy, and their columns as (frame, clip)."""
    lengths, pairs, columns = np.array([len(each.audio) // HOP for each in speech]), [], []
    for i in rng.choice(len(speech), n_clips, p=lengths / lengths.sum()):
        first = 0 if rng.random() < FROM_THE_START else int(rng.integers(lengths[i] - n_frames))
        pairs.append(_mixed(speech[i].audio[first * HOP :][: n_frames * HOP].copy(), augmenter, rng))
        columns.append(speech[i].columns[first:][:n_frames])
    clean, noisy = zip(*pairs, strict=True)
    return clean, noisy, torch.tensor(np.stack(columns, 1))

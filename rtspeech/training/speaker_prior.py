"""How a model's training speakers differ: the prior of principal-component and inter-class MLLR.

For each feature, a speaker's transforms are a matrix of (class, term). Its covariance is taken to be the Kronecker
product of one between classes and one between terms, which twenty speakers are enough to estimate.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from rtspeech.engine import store
from rtspeech.engine.structs import F32x4
from rtspeech.hmm.acoustic import load_acoustic_model
from rtspeech.hmm.adaptation.mllr import COMMON, N_TERMS, PRIOR_FILE, SILENT, SpeakerPrior
from rtspeech.training.adaptation import Learner
from rtspeech.training.corpus import Utterance
from rtspeech.training.state_graph import Pronunciations

LEAST_SPEAKERS, MOST_SPEAKERS = 20, 150
LEAST_SECONDS, MOST_SECONDS, LEAST_WORDS = 25, 70, 40  # of each
N_ROUNDS = 3
RIDGE = 0.02  # of a covariance's mean variance
SPEECH = slice(SILENT + 1, COMMON)


def _precision(rows: np.ndarray, column_precision: np.ndarray) -> np.ndarray:
    """Between the rows of (speaker, feature, row, column), given that between its columns."""
    covariance = np.mean(rows @ column_precision @ rows.swapaxes(2, 3), axis=0) / rows.shape[3]
    ridge = RIDGE * np.einsum("iaa->i", covariance) / rows.shape[2] + 1e-12
    return np.linalg.inv(covariance + ridge[:, None, None] * np.eye(rows.shape[2]))


def fit_speaker_prior(weights: F32x4) -> SpeakerPrior:
    """From transforms of (speaker, place, feature, term). Silence stays apart: it tells of the room, not the talker."""
    matrices, terms = weights.swapaxes(1, 2).astype(np.float64), np.eye(N_TERMS)
    for _ in range(N_ROUNDS):
        classes = _precision(matrices[:, :, SPEECH], terms)
        terms = _precision(matrices[:, :, SPEECH].swapaxes(2, 3), classes)
    prior, own = SpeakerPrior.untrained(np.ones(len(terms), np.float32)), np.einsum("icc->ic", classes)
    prior.precision[:], prior.regression[:] = terms, 0
    prior.regression[:, SPEECH, SPEECH] = np.eye(own.shape[1]) - classes / own[:, :, None]
    prior.strength[:] = _precision(matrices[:, :, SILENT, None], terms)[:, 0]
    prior.strength[:, SPEECH] = own
    return prior


def train_speaker_prior(pronounced: Sequence[tuple[Utterance, Sequence[Pronunciations]]], folder: Path) -> None:
    """Add it to the GMM-HMM in `folder`, which must have none yet, if the corpus has enough speakers."""
    by_speaker = defaultdict(list)
    for index in np.random.default_rng(0).permutation(len(pronounced)):
        by_speaker[pronounced[index][0].speaker].append(pronounced[index])
    speakers = [own for own in by_speaker.values() if sum(len(words) for _, words in own) >= LEAST_WORDS]
    if len(speakers) < LEAST_SPEAKERS:
        return
    learner = Learner(load_acoustic_model(folder))
    learnt = (learner.learn(own, MOST_SECONDS) for own in tqdm(speakers[:MOST_SPEAKERS], "Speakers", disable=None))
    weights = [transforms.weights for transforms, seconds in learnt if seconds >= LEAST_SECONDS]
    if len(weights) >= LEAST_SPEAKERS:
        store.save(folder / PRIOR_FILE, fit_speaker_prior(np.stack(weights)))

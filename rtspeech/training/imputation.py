"""Training the network of the `enhance` scheme on speech with fresh noise, heard through the stream's own kernels.

The estimate goes through cepstra, the running mean and deltas, as it will in a recogniser. The loss has two parts: how
far those features lie from the clean ones, and how badly a GMM-HMM of clean speech tells the aligned state from them.
Distance alone would give the mean of all that the noise may hide, which is like no speech sound at all.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from rtspeech.compensation.imputation import CONTEXT, FUTURE, GUESS_SCALE, N_CODES, N_JOINT, ImputationWeights
from rtspeech.compensation.network import N_HIDDEN
from rtspeech.compensation.suppression import BUNDLED_NETWORK, HOP, N_BANDS, load_suppressor
from rtspeech.dsp.cepstrum import dct_matrix
from rtspeech.dsp.deltas import DELTA_WINDOWS
from rtspeech.dsp.gaussians import GROUP
from rtspeech.dsp.mel import N_MELS, LogMel
from rtspeech.dsp.normalisation import RunningMean, speech_weight
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine import Pipeline, kernel, store
from rtspeech.engine.structs import F32, I32, F32x2
from rtspeech.hmm.acoustic import AcousticModel
from rtspeech.hmm.gmm_model import N_FEATURES, GmmModel
from rtspeech.training.alignment import Aligner
from rtspeech.training.augment import Augmenter
from rtspeech.training.corpus import Utterance
from rtspeech.training.enhancer import BABBLE_UTTERANCES, analyse, flat_weights, learning_pace
from rtspeech.training.neural_torch import Muon
from rtspeech.training.shards import read_utterance
from rtspeech.training.transcripts import pronounce_corpus

BATCH, CLIP_FRAMES = 8, 320
MUON_RATE, ADAM_RATE, WEIGHT_DECAY = 0.015, 2e-3, 0.02
NOISY_SNR_DB, QUIET_SNR_DB = (2, 18), (18, 45)
QUIET, SECOND_NOISE, FROM_THE_START = 0.12, 0.2, 0.3  # how often
SPEECH_RMS, TILT = (0.02, 0.1), 0.5
JUDGED_EVERY = 5  # frames: the Gaussians cost more than the network, and neighbouring frames tell much the same
SHARPNESS = 0.3  # the power of the likelihoods, at which a frame's posteriors are about right
DISTANCE_WEIGHT, LEVEL_WEIGHT = 4.0, 0.05


class Aligned(NamedTuple):
    audio: F32
    columns: I32  # by frame


class ImputationNetwork(torch.nn.Module):  # type: ignore[misc]
    """It starts with the enhancer's first two layers, which already tell speech from noise."""

    def __init__(self) -> None:
        super().__init__()
        self.input, self.lstm = torch.nn.Linear(2 * N_BANDS, N_HIDDEN), torch.nn.LSTM(N_HIDDEN, N_HIDDEN)
        self.code = torch.nn.Linear(2 * N_HIDDEN, N_CODES)
        self.joint, self.output = torch.nn.Linear(CONTEXT * N_CODES, N_JOINT), torch.nn.Linear(N_JOINT, 2 * N_MELS)
        start, lstm = load_suppressor(BUNDLED_NETWORK), self.lstm
        own = self.input.weight, self.input.bias, lstm.weight_ih_l0, lstm.weight_hh_l0, lstm.bias_ih_l0, lstm.bias_hh_l0
        known = start.input.weights, start.input.bias, *np.hsplit(start.gates.weights, 2), *[start.gates.bias / 2] * 2
        for parameter, values in zip(own, known, strict=True):
            parameter.data = torch.tensor(values)

    def forward(self, features: torch.Tensor, level: torch.Tensor, log_mel: torch.Tensor) -> torch.Tensor:
        """Each is (frame, clip, ...), and so is the estimate of clean log mel."""
        first = torch.relu(self.input(features))
        codes = torch.relu(self.code(torch.cat([first, self.lstm(first)[0]], -1)))
        codes = torch.nn.functional.pad(codes, (0, 0, 0, 0, CONTEXT - 1 - FUTURE, FUTURE))
        context = torch.cat([codes[i : i + len(features)] for i in range(CONTEXT)], -1)
        masked, guess = self.output(torch.relu(self.joint(context))).chunk(2, -1)
        return log_mel + torch.sigmoid(masked) * (level[..., None] + float(GUESS_SCALE) * guess - log_mel)

    def stored(self) -> ImputationWeights:
        return ImputationWeights(flat_weights(self.input, self.lstm, self.code, self.joint, self.output))


class Listener:
    """A GMM-HMM's features and frame posteriors, in a form that has gradients."""

    def __init__(self, model: GmmModel, columns: I32) -> None:
        means, variances = (each.reshape(-1, N_FEATURES).astype(np.float32) for each in (model.means, model.variances))
        weights = model.weights.astype(np.float32) + 1e-30
        constants = np.log(weights) - (np.log(variances) + means**2 / variances).sum(axis=1) / 2
        priors = np.log(np.bincount(columns, minlength=len(model.means)) + 1).repeat(GROUP)
        self._terms = torch.tensor(SHARPNESS * np.hstack([means / variances, -0.5 / variances]))
        self._constants = torch.tensor(SHARPNESS * constants + priors, dtype=torch.float32)
        self.deviations = torch.tensor(np.sqrt(weights @ variances / weights.sum()))
        self._prior = model.prior

    def features(self, log_mel: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        """`weights` are the frames' in the running mean. The first and last frames, which lack deltas, are left out."""
        cepstra, weights = log_mel @ torch.tensor(dct_matrix().T) - torch.tensor(self._prior.mean), weights[..., None]
        cepstra = cepstra - (weights * cepstra).cumsum(0) / (self._prior.prior_frames + weights.cumsum(0))
        return (cepstra.unfold(0, DELTA_WINDOWS.shape[1], 1) @ torch.tensor(DELTA_WINDOWS.T)).mT.flatten(2)

    def surprise(self, features: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        """The mean of −ln P(column | features)."""
        terms, total = torch.cat([features, features**2], -1).flatten(0, 1), 0
        own = columns.reshape(-1, 1) * GROUP + torch.arange(GROUP)
        for part, lanes in zip(terms.split(160), own.split(160), strict=True):
            scores = torch.nn.functional.linear(part, self._terms, self._constants)
            total -= scores.log_softmax(1).gather(1, lanes).logsumexp(1).sum()
        return total / len(terms)


@kernel
def _weigh(state: RunningMean, levels: F32) -> None:
    for t in range(len(levels)):
        levels[t] = speech_weight(state, levels[t])


def mean_weights(log_mel: F32x2) -> F32:
    """Each frame's weight in the running mean."""
    weights = log_mel.mean(axis=1)
    _weigh(RunningMean(weights, 0.0), weights)
    return weights


def align_corpus(utterances: Sequence[Utterance], model: AcousticModel) -> list[Aligned]:
    """Those that match their text and are long enough."""
    aligner, aligned = Aligner(model), []
    for utterance, words in pronounce_corpus(utterances, model.phones, None):
        audio = read_utterance(utterance.audio)
        if len(audio) > (CLIP_FRAMES + 1) * HOP and (alignment := aligner.align(aligner.features(audio), words)):
            aligned.append(Aligned(audio, model.topology.tied.ravel()[alignment.triphone_state].astype(np.int32)))
    return aligned


def _example(speech: Aligned, augmenter: Augmenter, mel: Pipeline, rng: np.random.Generator) -> list[np.ndarray]:
    first = 0 if rng.random() < FROM_THE_START else int(rng.integers(len(speech.audio) // HOP - CLIP_FRAMES))
    clean = speech.audio[first * HOP :][: (CLIP_FRAMES + 1) * HOP].copy()
    clean[1:] += np.float32(rng.uniform(-TILT, TILT)) * clean[:-1]
    clean *= np.float32(rng.uniform(*SPEECH_RMS) / (clean.std() + 1e-6))
    noise = augmenter.noise(len(clean), rng)
    if rng.random() < SECOND_NOISE:
        noise += rng.random() * augmenter.noise(len(clean), rng)
    snr_db = rng.uniform(*(QUIET_SNR_DB if rng.random() < QUIET else NOISY_SNR_DB))
    noisy = clean + noise * np.float32(clean.std() * 10 ** (-snr_db / 20) / (noise.std() + 1e-6))
    target, heard = (mel.process(audio)["log_mel"][:CLIP_FRAMES] for audio in (clean, noisy))
    _, features, level = (part[1:] for part in analyse(noisy))
    return [features, level, heard, target, mean_weights(target), speech.columns[first:][:CLIP_FRAMES]]


def train_imputation(
    speech: Sequence[Aligned], model: GmmModel, noises: Path | None, path: Path, n_steps: int
) -> list[float]:
    """Write the network to `path`, and return each step's loss."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    rng, network, mel = np.random.default_rng(0), ImputationNetwork(), Pipeline([Spectrum(), LogMel()])
    augmenter = Augmenter([each.audio for each in speech[:BABBLE_UTTERANCES]], noises, None)
    listener, edge = Listener(model, np.concatenate([each.columns for each in speech])), DELTA_WINDOWS.shape[1] // 2
    shares = np.array([len(each.audio) for each in speech]) / sum(len(each.audio) for each in speech)
    matrices = [each for each in network.parameters() if each.ndim == 2 and each is not network.output.weight]
    others = [each for each in network.parameters() if each.ndim == 1 or each is network.output.weight]
    optimisers, losses = {Muon(matrices, 0, WEIGHT_DECAY): MUON_RATE, torch.optim.Adam(others): ADAM_RATE}, []
    for step in tqdm(range(n_steps), "Training", unit="step", disable=None):
        examples = [_example(speech[i], augmenter, mel, rng) for i in rng.choice(len(speech), BATCH, p=shares)]
        *heard, target, weights, columns = (torch.from_numpy(np.stack(part, 1)) for part in zip(*examples, strict=True))
        estimate = network(*heard)
        features, wanted = listener.features(estimate, weights), listener.features(target, weights)
        distance = torch.nn.functional.huber_loss(features / listener.deviations, wanted / listener.deviations)
        loss = DISTANCE_WEIGHT * distance + LEVEL_WEIGHT * torch.nn.functional.huber_loss(estimate, target)
        loss += listener.surprise(features[::JUDGED_EVERY], columns[edge:-edge:JUDGED_EVERY])
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser, rate in optimisers.items():
            optimiser.param_groups[0]["lr"] = rate * learning_pace(step, n_steps)
            optimiser.step()
        losses.append(loss.item())
    torch.set_flush_denormal(False)
    store.save(path, network.stored())
    return losses

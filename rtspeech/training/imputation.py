"""Training the network of the `enhance` scheme on speech with fresh noise, heard through the stream's own kernels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from rtspeech.compensation.imputation import CENTRED, FINE, GUESS_SCALE, N_OUTPUTS, Imputation, imputer_inputs
from rtspeech.dsp.mel import N_MELS, LogMel
from rtspeech.dsp.normalisation import fit_prior
from rtspeech.dsp.residual_network import STEP_FRAMES
from rtspeech.dsp.spectrum import Spectrum
from rtspeech.engine import Pipeline, store
from rtspeech.hmm.gmm_model import GmmModel
from rtspeech.hmm.neural_model import NeuralModel
from rtspeech.training.augment import Augmenter
from rtspeech.training.enhancer import BABBLE_UTTERANCES, learning_pace
from rtspeech.training.listener import LONGEST_CLIP, Aligned, Listener, draw_clips
from rtspeech.training.neural_torch import Muon, TorchNetwork

N_BLOCKS = 5
BATCH, CLIP_FRAMES = 12, LONGEST_CLIP // STEP_FRAMES * STEP_FRAMES
MUON_RATE, ADAM_RATE, WEIGHT_DECAY = 0.008, 3e-3, 0.02
SAVING_STEPS = 200


def estimate_clean(network: TorchNetwork, fine: torch.Tensor, centred: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Each is (frame, clip, band), and so is the estimate, which lacks the frames that are only looked ahead to."""
    outputs = network(fine.transpose(0, 1), torch.ones(fine.shape[1], len(fine) // STEP_FRAMES))
    masked, guess = outputs.reshape(len(outputs), -1, 2, N_MELS).permute(2, 1, 0, 3)
    return y[: len(guess)] + torch.sigmoid(masked) * (float(GUESS_SCALE) * guess - centred[: len(guess)])


def train_imputation(
    speech: Sequence[Aligned], model: GmmModel, start: NeuralModel, noises: Path | None, path: Path, n_steps: int
) -> list[float]:
    """Write the network to `path`, and return each step's loss.

    It starts as the first blocks of the recogniser `start`, which already tell speech sounds apart in noise.
    """
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    network, mel = TorchNetwork.grown_from(start.weights, N_BLOCKS, N_OUTPUTS), Pipeline([Spectrum(), LogMel()])
    rng = np.random.default_rng(0)
    sample = [speech[i].audio for i in rng.permutation(len(speech))[:BABBLE_UTTERANCES]]
    prior = fit_prior([mel.process(audio)["log_mel"] for audio in sample], np.full(N_MELS, 1 / N_MELS, np.float32))
    stages = imputer_inputs(Imputation(network.quantised(), prior, start.prior))
    inputs = Pipeline([Spectrum(), LogMel(), *stages], outputs=[FINE, CENTRED, "log_mel"])
    augmenter, listener = Augmenter(sample, noises, None), Listener(model, speech)
    others = [each for each in network.parameters() if not any(each is matrix for matrix in network.matrices())]
    optimisers, losses = {Muon(network.matrices(), 0, WEIGHT_DECAY): MUON_RATE, torch.optim.Adam(others): ADAM_RATE}, []
    for step in tqdm(range(n_steps), "Training", unit="step", disable=None):
        clean, noisy, columns = draw_clips(speech, augmenter, BATCH, CLIP_FRAMES, rng)
        heard, target = [inputs.process(audio) for audio in noisy], [mel.process(audio)["log_mel"] for audio in clean]
        signals = (torch.tensor(np.stack([each[name] for each in heard], 1)) for name in (FINE, CENTRED, "log_mel"))
        loss = listener.loss(estimate_clean(network, *signals), torch.tensor(np.stack(target, 1)), columns)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser, rate in optimisers.items():
            optimiser.param_groups[0]["lr"] = rate * learning_pace(step, n_steps)
            optimiser.step()
        losses.append(loss.item())
        if (step + 1) % SAVING_STEPS == 0 or step + 1 == n_steps:
            store.save(path, Imputation(network.quantised(), prior, start.prior))
    torch.set_flush_denormal(False)
    return losses

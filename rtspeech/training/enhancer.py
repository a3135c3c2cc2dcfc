"""Training the enhancer's network on speech with fresh noise, heard through the stream's own analysis kernels.

The loss is the squared error of each band's amplitude raised to 0.4, a rough measure of loudness.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from rtspeech.compensation.network import N_HIDDEN
from rtspeech.compensation.suppression import (
    HOP,
    N_BANDS,
    WINDOW,
    Analysis,
    Bands,
    GainWeights,
    band_layout,
    extract_features,
    measure_bands,
)
from rtspeech.engine import copy, kernel, store
from rtspeech.engine.structs import F16, F32, F32x2
from rtspeech.training.augment import Augmenter

COMPRESSION = 0.4
BATCH, CLIP_FRAMES, STEP_FRAMES = 48, 384, 48  # each clip starts cold, and its state carries over eight steps
LEARNING_RATE, WARM_UP_STEPS, DECAY_SHARE = 4e-3, 20, 0.77
SPEECH_RMS = 0.05
NOISY_SNR_DB, QUIET_SNR_DB = (-3, 15), (15, 50)
QUIET, SECOND_NOISE, FROM_THE_START = 0.15, 0.3, 0.4  # how often
BABBLE_UTTERANCES = 200


class GainNetwork(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.input = torch.nn.Linear(2 * N_BANDS, N_HIDDEN)
        self.lstm = torch.nn.LSTM(N_HIDDEN, N_HIDDEN)
        self.output = torch.nn.Linear(2 * N_HIDDEN, N_BANDS)

    def forward(self, features: torch.Tensor, state: object = None) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """From (frame, clip, feature) to the gains of compressed amplitudes, and the state to go on from."""
        first = torch.relu(self.input(features))
        second, new_state = self.lstm(first, state)
        return torch.sigmoid(self.output(torch.cat([first, second], -1))), [each.detach() for each in new_state]

    def stored(self) -> GainWeights:
        return GainWeights(flat_weights(self.input, self.lstm, self.output))


def flat_weights(*layers: torch.nn.Module) -> F16:
    """The matrices of dense layers and LSTMs end to end, each with the bias as its last column."""
    matrices = [
        (each.weight_ih_l0, each.weight_hh_l0, each.bias_ih_l0 + each.bias_hh_l0)
        if isinstance(each, torch.nn.LSTM)
        else (each.weight, each.bias)
        for each in layers
    ]
    return torch.cat([torch.column_stack(parts).ravel() for parts in matrices]).detach().half().numpy()


def learning_pace(step: int, n_steps: int) -> float:
    return min(1, (step + 1) / WARM_UP_STEPS, (1 - step / n_steps) / DECAY_SHARE)


@kernel
def _analyse(analysis: Analysis, bands: Bands, audio: F32, log_power: F32x2, features: F32x2) -> None:
    for t in range(len(log_power)):
        measure_bands(analysis, bands, audio[t * HOP :])
        extract_features(analysis)
        copy(analysis.log_power, log_power[t])
        copy(analysis.features, features[t])


def analyse(audio: F32) -> tuple[F32x2, F32x2]:
    """Each frame's compressed amplitudes and features, as a stream that starts with `audio` has them."""
    log_power, features = (np.zeros((len(audio) // HOP, width), np.float32) for width in (N_BANDS, 2 * N_BANDS))
    _analyse(Analysis.start(), band_layout(), np.pad(audio, (WINDOW - HOP, 0)), log_power, features)
    return np.exp(log_power * np.float32(COMPRESSION / 2)), features


def _example(speech: Sequence[F32], augmenter: Augmenter, rng: np.random.Generator) -> tuple[F32x2, F32x2, F32x2]:
    n, recording = CLIP_FRAMES * HOP, speech[int(rng.integers(len(speech)))]
    start = 0 if rng.random() < FROM_THE_START else rng.integers(max(len(recording) - n, 1))
    clean = np.resize(recording[start : start + n], n)
    clean *= SPEECH_RMS / (clean.std() + 1e-6)
    noise = augmenter.noise(n, rng)
    if rng.random() < SECOND_NOISE:
        noise += rng.random() * augmenter.noise(n, rng)
    snr_db = rng.uniform(*(QUIET_SNR_DB if rng.random() < QUIET else NOISY_SNR_DB))
    noisy = clean + noise * np.float32(SPEECH_RMS * 10 ** (-snr_db / 20) / (noise.std() + 1e-6))
    return (analyse(clean)[0], *analyse(noisy))


def train_enhancer(speech: Sequence[F32], noises: Path | None, path: Path, n_steps: int) -> list[float]:
    """Write the network to `path`, and return each step's loss."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    rng, network, augmenter = (
        np.random.default_rng(0),
        GainNetwork(),
        Augmenter(speech[:BABBLE_UTTERANCES], noises, None),
    )
    optimiser, losses = torch.optim.Adam(network.parameters()), []
    for step in tqdm(range(n_steps), "Training", unit="step", disable=None):
        start = step * STEP_FRAMES % CLIP_FRAMES
        if start == 0:
            examples, state = [_example(speech, augmenter, rng) for _ in range(BATCH)], None
            batch = [torch.from_numpy(np.stack(part, axis=1)) for part in zip(*examples, strict=True)]
        clean, noisy, features = (part[start : start + STEP_FRAMES] for part in batch)
        gains, state = network(features, state)
        loss = torch.mean((gains * noisy - clean) ** 2)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * learning_pace(step, n_steps)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    torch.set_flush_denormal(False)
    store.save(path, network.stored())
    return losses

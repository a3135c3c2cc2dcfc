"""The network's updates, by lattice-free MMI with cross-entropy beside it."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from rtspeech.dsp.normalisation import MeanPrior
from rtspeech.dsp.residual_network import N_MELS, STEP_FRAMES
from rtspeech.engine.structs import I16x4
from rtspeech.hmm.neural import Weights
from rtspeech.hmm.neural_model import NeuralModel
from rtspeech.hmm.topology import SILENCE, Topology
from rtspeech.training.lattice_free import PhoneTrigram, phone_trigram, subtract_all_paths, transcript_occupancy
from rtspeech.training.neural_data import (
    Example,
    Recording,
)
from rtspeech.training.neural_torch import N_TAPS, Muon, TorchNetwork

MATRIX_RATE, OTHER_RATE, WEIGHT_DECAY = 0.012, 0.004, 0.02
WARM_UP_BATCHES, DECAY_SHARE, LAST_RATE = 40, 0.65, 0.02  # the rate falls linearly over the last share of training
CROSS_ENTROPY_WEIGHT = 0.2  # it keeps each frame's scores true to that frame, and so the phones' timing
SCORE_DECAY = 5e-5  # both objectives ignore an offset to all scores; this keeps it near zero
AVERAGE_RATE = 0.01  # the model written is a moving average of the weights


def _columns(tied: I16x4, phones: np.ndarray) -> np.ndarray:
    return tied[np.concatenate([[SILENCE], phones[:-1]]), phones, SILENCE, 0].astype(np.int32)


class Trainer:
    def __init__(self, tied: I16x4, recordings: Sequence[Recording], shape: tuple[int, int, int]) -> None:
        torch.manual_seed(0)
        torch.set_flush_denormal(True)
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._tied, n_columns = tied, int(tied.max()) + 1
        self._trigram: PhoneTrigram = phone_trigram((each.phones for each in recordings), tied[:, :, SILENCE, 0])
        ticks = 1 + sum(np.bincount(_columns(tied, r.phones), np.diff(r.edges), n_columns) for r in recordings)
        self._log_prior = torch.tensor(np.log(ticks / np.sum(ticks)), dtype=torch.float32, device=self._device)
        self.network = TorchNetwork(n_columns, *shape).to(self._device)
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        matrices = self.network.matrices()
        others = [p for p in self.network.parameters() if not any(p is matrix for matrix in matrices)]
        self._optimisers = {
            MATRIX_RATE: Muon(matrices, MATRIX_RATE, WEIGHT_DECAY),
            OTHER_RATE: torch.optim.AdamW(others, OTHER_RATE, (0.9, 0.98), weight_decay=WEIGHT_DECAY),
        }
        self.n_batches = 0

    def _parts(self) -> Iterator[Any]:
        yield from (self.network, self.average, *self._optimisers.values())

    def saved(self) -> dict[str, Any]:
        return {"n_batches": self.n_batches, "parts": [part.state_dict() for part in self._parts()]}

    def restore(self, saved: dict[str, Any]) -> None:
        self.n_batches = saved["n_batches"]
        for part, state in zip(self._parts(), saved["parts"], strict=True):
            part.load_state_dict(state)

    def learn(self, examples: Sequence[Example], n_batches: int) -> float:
        """One update on the examples, joined end to end. Returns the MMI objective a step."""
        gap = np.zeros(((N_TAPS - 1) * STEP_FRAMES, N_MELS), np.float32)
        pieces = [piece for example in examples for piece in (gap, example.frames)]
        lengths = [len(piece) // STEP_FRAMES for piece in pieces]
        is_stream = np.repeat(np.arange(len(pieces), dtype=np.float32) % 2, lengths)
        inputs = (torch.from_numpy(array)[None].to(self._device) for array in (np.concatenate(pieces), is_stream))
        scores = self.network(*inputs)[0]
        spans = [slice(at, at + each.edges[-1]) for at, each in zip(np.cumsum(lengths)[::2], examples, strict=True)]
        gradient, objective = self._gradient(scores.detach(), list(zip(examples, spans, strict=True)))
        scores.backward(gradient)
        self.n_batches += 1
        share = min(self.n_batches / WARM_UP_BATCHES, 1, LAST_RATE + (1 - self.n_batches / n_batches) / DECAY_SHARE)
        for rate, optimiser in self._optimisers.items():
            optimiser.param_groups[0]["lr"] = rate * share
            optimiser.step()
            optimiser.zero_grad()
        for mean, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weight.detach(), max(AVERAGE_RATE, min(10 / self.n_batches, 1)))
        return objective

    def _gradient(self, scores: Any, placed: Sequence[tuple[Example, slice]]) -> tuple[Any, float]:
        """Of the loss a step, which is the negative of the objectives."""
        known, rising = scores.cpu().numpy(), np.zeros(scores.shape, np.float32)
        is_labelled, objective = np.zeros((len(scores), 1), np.float32), 0.0
        for example, span in placed:
            occupancy, wanted = transcript_occupancy(known[span], _columns(self._tied, example.phones), example.edges)
            rising[span], is_labelled[span] = (1 + CROSS_ENTROPY_WEIGHT) * occupancy, 1
            objective += wanted - subtract_all_paths(self._trigram, known[span], rising[span])
            padded = np.concatenate([[SILENCE], example.phones])
            objective += np.log(self._trigram.following[padded[:-2], padded[1:-1], padded[2:]]).sum()
        falling = CROSS_ENTROPY_WEIGHT * (scores + self._log_prior).softmax(1) + SCORE_DECAY * scores
        rise, mask = (torch.from_numpy(array).to(self._device) for array in (rising, is_labelled))
        n_steps = float(is_labelled.sum())
        return (falling * mask - rise) / n_steps, objective / n_steps

    def model(self, phones: tuple[str, ...], prior: MeanPrior) -> NeuralModel:
        flat = np.zeros(self._tied.max() + 1, np.float32)  # the scores themselves learn how long a phone lasts
        topology, network = Topology(self._tied, flat, flat), copy.deepcopy(self.average).cpu().quantised()
        return NeuralModel(phones, topology, prior, Weights(**vars(network), silence_columns=topology.silence_columns))

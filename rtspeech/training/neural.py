"""Training the network that scores HMM states, by lattice-free MMI with cross-entropy beside it."""

import copy
import functools
import io
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from rtspeech.engine import store
from rtspeech.engine.structs import F32, F32x2, I16x4
from rtspeech.files import atomic_write
from rtspeech.hmm.acoustic import NEURAL_FILE, AcousticModel
from rtspeech.hmm.neural import N_MELS, STEP_TICKS
from rtspeech.hmm.neural_model import NeuralModel
from rtspeech.hmm.topology import SILENCE, Topology
from rtspeech.training.augment import Augmenter
from rtspeech.training.corpus import Utterance
from rtspeech.training.lattice_free import PhoneTrigram, phone_trigram, subtract_all_paths, transcript_occupancy
from rtspeech.training.neural_data import (
    Example,
    ExampleMaker,
    Recording,
    align_shard,
    load_aligned,
    plain_log_mel,
    tie_pairs,
)
from rtspeech.training.neural_torch import LOOKAHEAD_STEPS, N_TAPS, STEP_FRAMES, Muon, TorchNetwork
from rtspeech.training.shards import cut_into_shards, discard_work, reading_work, run_reporting
from rtspeech.training.transcripts import pronounce_corpus
from rtspeech.training.workers import Mapper

log = logging.getLogger(__name__)

MAX_COLUMNS = 640
SHAPE = (256, 448, 7)  # the width, the hidden width and the number of blocks
BATCH_STEPS = 3400  # 100 s of speech
MATRIX_RATE, OTHER_RATE, WEIGHT_DECAY = 0.012, 0.004, 0.02
WARM_UP_BATCHES, DECAY_SHARE, LAST_RATE = 40, 0.65, 0.02  # the rate falls linearly over the last share of training
CROSS_ENTROPY_WEIGHT = 0.2  # it keeps each frame's scores true to that frame, and so the phones' timing
SCORE_DECAY = 5e-5  # both objectives ignore an offset to all scores; this keeps it near zero
AVERAGE_RATE = 0.01  # the model written is a moving average of the weights
CHECKPOINT_BATCHES = 100
SAMPLE_RECORDINGS = 400  # for babble and the mean's prior


def train_network(
    utterances: Sequence[Utterance],
    folder: Path,
    aligner: AcousticModel,
    *,
    epochs: float,
    noises: Path | None = None,
    rooms: Path | None = None,
    lexicon: Path | None = None,
    mapper: Mapper = map,
    shape: tuple[int, int, int] | None = None,
    log_mel_of: Callable[[F32], F32x2] | None = None,
) -> None:
    """Write a model into `folder` at every checkpoint. Called again, with any `epochs`, it goes on from the last.

    A model that is trained on another `log_mel_of` than the plain one serves only to compare front ends.
    """
    shards = cut_into_shards(pronounce_corpus(utterances, aligner.phones, lexicon), folder, aligner.folder)
    run_reporting(mapper, functools.partial(align_shard, model=aligner), shards, "Aligning")
    recordings, stats = load_aligned(shards)
    sample = [recordings[i] for i in np.random.default_rng(0).permutation(len(recordings))[:SAMPLE_RECORDINGS]]
    augmenter = Augmenter([each.audio for each in sample], noises, rooms)
    maker = ExampleMaker(augmenter, sample, LOOKAHEAD_STEPS, log_mel_of or plain_log_mel())
    tied = tie_pairs(stats, len(aligner.phones), np.array(1e-4), MAX_COLUMNS)
    trainer = _Trainer(tied, recordings, shape or SHAPE)
    checkpoint = shards[0].stem.with_name("checkpoint.pt")
    if checkpoint.exists():
        with reading_work(checkpoint):
            trainer.restore(torch.load(checkpoint, map_location="cpu", weights_only=True))
    batches = _batches(recordings, epochs)
    first = trainer.n_batches
    for batch in (bar := tqdm(batches[first:], "Training", len(batches), initial=first, unit="batch", disable=None)):
        rng = np.random.default_rng(trainer.n_batches)
        objective = trainer.learn([example for i in batch for example in maker(recordings[i], rng)], len(batches))
        bar.set_postfix(objective=f"{objective:.3f}", refresh=False)
        log.debug("Batch %d of %d: objective %.4f", trainer.n_batches, len(batches), objective)
        if trainer.n_batches % CHECKPOINT_BATCHES == 0 or trainer.n_batches == len(batches):
            flat = np.zeros(tied.max() + 1, np.float32)  # the scores themselves learn how long a phone lasts
            topology = Topology(tied, flat, flat)
            weights = copy.deepcopy(trainer.average).cpu().quantised(topology.silence_columns)
            store.save(folder / NEURAL_FILE, NeuralModel(aligner.phones, topology, maker.prior, weights))
            with atomic_write(checkpoint) as file:
                torch.save(trainer.saved(), buffer := io.BytesIO())  # PyTorch would hide a full disk's error
                file.write(buffer.getbuffer())
    discard_work(shards)


def _batches(recordings: Sequence[Recording], epochs: float) -> list[np.ndarray]:
    """Recordings in a fresh order each epoch. More epochs give a longer list with the same start."""
    order = np.concatenate([np.random.default_rng(e).permutation(len(recordings)) for e in range(int(epochs) + 1)])
    order = order[: max(round(epochs * len(recordings)), 1)]
    steps = np.cumsum([recordings[i].edges[-1] // STEP_TICKS for i in order])
    return np.split(order, np.flatnonzero(np.diff(steps // BATCH_STEPS)) + 1)


def _columns(tied: I16x4, phones: np.ndarray) -> np.ndarray:
    return tied[np.concatenate([[SILENCE], phones[:-1]]), phones, SILENCE, 0].astype(np.int32)


class _Trainer:
    def __init__(self, tied: I16x4, recordings: Sequence[Recording], shape: tuple[int, int, int]) -> None:
        torch.manual_seed(0)
        torch.set_flush_denormal(True)
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._tied, n_columns = tied, int(tied.max()) + 1
        self._trigram: PhoneTrigram = phone_trigram((each.phones for each in recordings), tied[:, :, SILENCE, 0])
        ticks = 1 + sum(np.bincount(_columns(tied, r.phones), np.diff(r.edges), n_columns) for r in recordings)
        self._log_prior = torch.tensor(np.log(ticks / np.sum(ticks)), dtype=torch.float32)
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
        gradient, objective = self._gradient(scores.detach().cpu(), examples, np.cumsum(lengths)[::2])
        scores.backward(torch.from_numpy(gradient).to(self._device))
        self.n_batches += 1
        share = min(self.n_batches / WARM_UP_BATCHES, 1, LAST_RATE + (1 - self.n_batches / n_batches) / DECAY_SHARE)
        for rate, optimiser in self._optimisers.items():
            optimiser.param_groups[0]["lr"] = rate * share
            optimiser.step()
            optimiser.zero_grad()
        for mean, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weight.detach(), max(AVERAGE_RATE, min(10 / self.n_batches, 1)))
        return objective

    def _gradient(self, scores: Any, examples: Sequence[Example], starts: np.ndarray) -> tuple[F32x2, float]:
        """Of the loss a step, which is the negative of the objectives."""
        gradient, objective = np.zeros(scores.shape, np.float32), 0.0
        for example, start in zip(examples, starts, strict=True):
            own, rising = scores[start : start + example.edges[-1]], gradient[start : start + example.edges[-1]]
            occupancy, wanted = transcript_occupancy(own.numpy(), _columns(self._tied, example.phones), example.edges)
            posteriors = (own + self._log_prior).softmax(1).numpy()
            rising += (
                (1 + CROSS_ENTROPY_WEIGHT) * occupancy - CROSS_ENTROPY_WEIGHT * posteriors - SCORE_DECAY * own.numpy()
            )
            objective += wanted - subtract_all_paths(self._trigram, own.numpy(), rising)
            padded = np.concatenate([[SILENCE], example.phones])
            objective += np.log(self._trigram.following[padded[:-2], padded[1:-1], padded[2:]]).sum()
        n_steps = sum(int(example.edges[-1]) for example in examples)
        gradient /= -n_steps
        return gradient, objective / n_steps

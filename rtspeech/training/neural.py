"""Training the network that scores HMM states: the corpus, its batches, and checkpoints."""

import functools
import io
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from rtspeech.engine import TICK_SECONDS, store
from rtspeech.engine.structs import F32, F32x2
from rtspeech.files import atomic_write
from rtspeech.hmm.acoustic import NEURAL_FILE, AcousticModel
from rtspeech.training.augment import Augmenter
from rtspeech.training.corpus import Utterance
from rtspeech.training.neural_data import (
    ExampleMaker,
    Recording,
    align_shard,
    load_aligned,
    plain_log_mel,
    tie_pairs,
)
from rtspeech.training.neural_torch import LOOKAHEAD_STEPS
from rtspeech.training.neural_trainer import Trainer
from rtspeech.training.shards import cut_into_shards, discard_work, reading_work, run_reporting
from rtspeech.training.transcripts import pronounce_corpus
from rtspeech.training.workers import Mapper

log = logging.getLogger(__name__)

MAX_COLUMNS = 640
SHAPE = (256, 448, 7)  # the width, the hidden width and the number of blocks
BATCH_SECONDS = 100.0
CHECKPOINT_BATCHES = 100
SAMPLE_RECORDINGS, N_SONGS = 400, 250  # for babble and the mean's prior, and those of them that are sung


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
    augmenter = Augmenter([each.audio for each in sample], noises, rooms, N_SONGS)
    maker = ExampleMaker(augmenter, sample, LOOKAHEAD_STEPS, log_mel_of or plain_log_mel())
    tied = tie_pairs(stats, len(aligner.phones), np.array(1e-4), MAX_COLUMNS)
    trainer = Trainer(tied, recordings, shape or SHAPE)
    checkpoint = shards[0].stem.with_name("checkpoint.pt")
    if checkpoint.exists():
        with reading_work(checkpoint):
            trainer.restore(torch.load(checkpoint, map_location="cpu", weights_only=True))
    batches, first = _batches(recordings, epochs), trainer.n_batches
    for batch in (bar := tqdm(batches[first:], "Training", len(batches), initial=first, unit="batch", disable=None)):
        rng = np.random.default_rng(trainer.n_batches)
        objective = trainer.learn([example for i in batch for example in maker(recordings[i], rng)], len(batches))
        bar.set_postfix(objective=f"{objective:.3f}", refresh=False)
        log.debug("Batch %d of %d: objective %.4f", trainer.n_batches, len(batches), objective)
        if trainer.n_batches % CHECKPOINT_BATCHES == 0 or trainer.n_batches == len(batches):
            store.save(folder / NEURAL_FILE, trainer.model(aligner.phones, maker.prior))
            with atomic_write(checkpoint) as file:
                torch.save(trainer.saved(), buffer := io.BytesIO())  # PyTorch would hide a full disk's error
                file.write(buffer.getbuffer())
    discard_work(shards)


def _batches(recordings: Sequence[Recording], epochs: float) -> list[np.ndarray]:
    """Recordings in a fresh order each epoch. More epochs give a longer list with the same start."""
    order = np.concatenate([np.random.default_rng(e).permutation(len(recordings)) for e in range(int(epochs) + 1)])
    order = order[: max(round(epochs * len(recordings)), 1)]
    seconds = np.cumsum([recordings[i].edges[-1] for i in order]) * TICK_SECONDS
    return np.split(order, np.flatnonzero(np.diff(seconds // BATCH_SECONDS)) + 1)

"""A corpus cut into shards, each with its files in a work folder that outlives a stop."""

import contextlib
import hashlib
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from rtspeech.audio.files import AudioReader
from rtspeech.engine import SAMPLE_RATE
from rtspeech.errors import RtspeechError
from rtspeech.files import atomic_write
from rtspeech.training.corpus import Utterance
from rtspeech.training.state_graph import Pronunciations
from rtspeech.training.workers import Mapper

log = logging.getLogger(__name__)

SHARD_UTTERANCES = 200
MAX_SECONDS = 60  # the trellis grows with the square of an utterance's length
WORK_FOLDER = "unfinished"


@contextlib.contextmanager
def reading_work(path: Path) -> Iterator[None]:
    """For a block that reads a checkpoint or another file of the work folder."""
    try:
        yield
    except OSError, MemoryError:
        raise
    except Exception:  # zipfile, NumPy and PyTorch each have several errors for damage
        raise RtspeechError(f"{path}: damaged; delete it, or its folder to start afresh") from None


class Shard(NamedTuple):
    stem: Path
    audio: Sequence[Path]
    words: Sequence[Sequence[Pronunciations]]

    def load(self, kind: str) -> dict[str, Any]:
        with reading_work(path := self.stem.with_suffix(f".{kind}.npz")), np.load(path) as arrays:
            return dict(arrays)

    def save(self, kind: str, **arrays: Any) -> None:
        with atomic_write(self.stem.with_suffix(f".{kind}.npz")) as file:
            np.savez(file, **arrays)


def cut_into_shards(
    pronounced: Sequence[tuple[Utterance, Sequence[Pronunciations]]], folder: Path, settings: object
) -> list[Shard]:
    """The work folder is named by a digest, so that other recordings, texts or `settings` never resume from it."""
    stats = [path.stat() for utterance, _ in pronounced if (path := utterance.audio).exists()]
    described = repr((pronounced, [(stat.st_size, stat.st_mtime_ns) for stat in stats], settings))
    work = folder.resolve() / WORK_FOLDER / hashlib.sha256(described.encode()).hexdigest()[:16]
    work.mkdir(parents=True, exist_ok=True)
    groups = [pronounced[i : i + SHARD_UTTERANCES] for i in range(0, len(pronounced), SHARD_UTTERANCES)]
    return [
        Shard(work / str(i), [utterance.audio.resolve() for utterance, _ in group], [words for _, words in group])
        for i, group in enumerate(groups)
    ]


def discard_work(shards: Sequence[Shard]) -> None:
    shutil.rmtree(shards[0].stem.parent)
    with contextlib.suppress(OSError):  # another training's work is still there
        shards[0].stem.parents[1].rmdir()


def run_reporting(mapper: Mapper, task: Callable[[Shard], list[str]], shards: Sequence[Shard], title: str) -> None:
    """Run a task that returns why it left any recording out."""
    for problems in tqdm(mapper(task, shards), title, len(shards), unit="shard", disable=None):
        for problem in problems:
            log.warning("Left out: %s", problem)


def read_utterance(path: Path) -> np.ndarray:
    blocks, n_samples = [], 0
    with AudioReader(path) as reader:
        for block in reader:
            blocks.append(block)
            n_samples += len(block)
            if n_samples > MAX_SECONDS * SAMPLE_RATE:
                raise RtspeechError(f"{path}: longer than {MAX_SECONDS} s; cut it into sentences")
    return np.concatenate(blocks)

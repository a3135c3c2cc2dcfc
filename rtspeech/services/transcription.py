"""Transcribing a file wherever the work is done: here, on another thread, or on another machine."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from rtspeech.audio.conditioning import Samples
from rtspeech.audio.files import AudioReader
from rtspeech.errors import RtspeechError
from rtspeech.hmm.acoustic import bundled_models
from rtspeech.recognition.recognizer import Recognizer
from rtspeech.recognition.results import Result

_FILE_OPTIONS = ("grammar", "lm", "model", "lexicon")
_worker = threading.local()


@dataclass(frozen=True)
class RecognizerRecipe:
    """What it takes to make the same recogniser again."""

    options: tuple[tuple[str, object], ...]
    adaptation: str | None = None

    def make(self) -> Recognizer:
        recognizer = Recognizer(**dict(self.options))  # type: ignore[arg-type]
        if self.adaptation is not None:
            recognizer.load_adaptation(self.adaptation)
        return recognizer

    def for_any_folder(self) -> RecognizerRecipe:
        """With absolute paths, since a worker has a working folder of its own."""
        options = tuple((name, _absolute(value) if name in _FILE_OPTIONS else value) for name, value in self.options)
        return replace(self, options=options, adaptation=self.adaptation and os.path.abspath(self.adaptation))


def _absolute(value: object) -> object:
    return os.path.abspath(value) if isinstance(value, str) and value not in bundled_models() else value


def utterances(recognizer: Recognizer, blocks: Callable[[], Iterable[Samples]], passes: int = 1) -> Iterator[Result]:
    """The final results of one input, from a cold start, each as soon as it is known. Each pass calls `blocks`."""
    recognizer.reset()
    for _ in range(passes - 1):
        for block in blocks():
            recognizer.push(block)
        recognizer.flush()
        recognizer.rewind()
    for block in blocks():
        yield from (result for result in recognizer.push(block) if result.final)
    yield from (result for result in recognizer.flush() if result.final)


def _own_recognizer(recipe: RecognizerRecipe, batch_id: bytes) -> Recognizer:
    """One a thread and batch: a worker outlives a batch, and the next may have another grammar of the same name."""
    if getattr(_worker, "batch_id", None) != batch_id:
        _worker.recognizer, _worker.batch_id = recipe.make(), batch_id
    return _worker.recognizer


def transcribe_file(
    path: str, *, recipe: RecognizerRecipe, batch_id: bytes, channel: int | None, raw_rate: int | None
) -> list[Result] | RtspeechError | OSError:
    """The final results. What is wrong with one file is returned, not raised, so that the batch goes on."""
    recognizer = _own_recognizer(recipe, batch_id)
    try:
        with AudioReader(path, channel=channel, raw_rate=raw_rate) as reader:
            return list(utterances(recognizer, lambda: reader))
    except (RtspeechError, OSError) as error:
        return error

"""`Captioner`: speech in, packets of its recognised words out."""

from collections.abc import Iterable
from pathlib import Path

from numpy.typing import ArrayLike

from rtspeech.recognition.recognizer import Recognizer
from rtspeech.recognition.results import Result
from rtspeech.vocoder.text import write_text


class Captioner:
    """Takes 16 kHz audio, and gives a text packet when an utterance ends."""

    def __init__(self, model: str | Path | None = None, *, checksum: bool = False) -> None:
        self._checksum = checksum
        self._recognizer = Recognizer(model=model)

    def push(self, chunk: ArrayLike) -> list[bytes]:
        return write_text(_words(self._recognizer.push(chunk)), checksum=self._checksum)

    def flush(self) -> list[bytes]:
        return write_text(_words(self._recognizer.flush()), checksum=self._checksum)

    def reset(self) -> None:
        self._recognizer.reset()

    def whole(self, blocks: Iterable[ArrayLike], max_bytes: int) -> list[bytes]:
        """All the words of a note together, in packets of at most `max_bytes`."""
        self.reset()
        results = [result for block in blocks for result in self._recognizer.push(block) if result.final]
        return write_text(_words(results + self._recognizer.flush()), max_bytes, checksum=self._checksum)


def _words(results: list[Result]) -> str:
    return " ".join(result.text for result in results if result.final)

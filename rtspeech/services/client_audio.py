"""One client's stream of audio, recognised on the server's workers."""

import asyncio

import numpy as np

from rtspeech.audio.conditioning import Samples, to_mono
from rtspeech.recognition.recognizer import Recognizer
from rtspeech.recognition.results import Result
from rtspeech.services.hosting import ClientError, Host

MAX_CHANNELS = 8
# A long message takes its turn at the workers in slices, so that it cannot hold up the live streams.
SLICE_SECONDS = 0.5
BRIEF_SECONDS = 0.01  # so little audio costs less to recognise than to hand to a worker


class Listener:
    """Recognition of one client's little-endian PCM, in messages that may end in the middle of a sample."""

    def __init__(self, host: Host, recognizer: Recognizer, rate: int, width: int = 2, channels: int = 1) -> None:
        if width not in (2, 4) or not 1 <= channels <= MAX_CHANNELS:
            raise ClientError(f"audio must have 16 or 32 bits and 1 to {MAX_CHANNELS} channels")
        self._host, self._recognizer = host, recognizer
        self._rate, self._width, self._channels = rate, width, channels
        self._unfinished = b""
        self.seconds = 0.0
        """How much audio has come, over flushes too."""

    async def push(self, message: bytes) -> list[Result]:
        """The partial and final results that `message` brings."""
        frame_bytes = self._width * self._channels
        pcm = self._unfinished + message
        whole = len(pcm) - len(pcm) % frame_bytes
        pcm, self._unfinished = pcm[:whole], pcm[whole:]
        self.seconds += whole / frame_bytes / self._rate
        if whole <= self._rate * BRIEF_SECONDS * frame_bytes:
            await asyncio.sleep(0)  # other clients still get their turn
            return self._recognise(pcm)
        step = int(self._rate * SLICE_SECONDS) * frame_bytes
        results: list[Result] = []
        for first in range(0, whole, step):
            results += await self._host.work(self._recognise, pcm[first : first + step])
        return results

    async def flush(self) -> list[Result]:
        """End the stream. The times of later results count from here."""
        self._unfinished = b""
        return await self._host.work(self._recognizer.flush)

    def _recognise(self, pcm: bytes) -> list[Result]:
        samples: Samples = np.frombuffer(pcm, f"<i{self._width}").astype(np.float32) / 2.0 ** (8 * self._width - 1)
        return self._recognizer.push(to_mono(samples.reshape(-1, self._channels)))


def accepted(results: list[Result]) -> list[Result]:
    """The final results that were not rejected."""
    return [result for result in results if result.final and result.status == "ok"]

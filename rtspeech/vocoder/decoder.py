"""`Decoder`: packets in, speech out."""

import logging
from pathlib import Path

import numpy as np

from rtspeech.audio.conditioning import Conditioner, Samples
from rtspeech.dsp.hnm import HnmSynthesiser
from rtspeech.engine import SAMPLE_RATE, TICK_SAMPLES, TICK_SECONDS, Pipeline
from rtspeech.engine.structs import I64
from rtspeech.errors import RtspeechError
from rtspeech.vocoder.packet import MAX_PACKET_BYTES, TEXT, VERSION, version_of
from rtspeech.vocoder.packet_reader import PacketReader
from rtspeech.vocoder.rows import deadline_row, packet_row
from rtspeech.vocoder.segments import LOOKAHEAD_TICKS
from rtspeech.vocoder.tables import load_tables

MAX_POWER = 0.03  # a little over the loudest vowels, so that no packet can make a blast
MAX_QUEUED_SECONDS = 120  # of speech that waits for `pull`; beyond it the oldest is dropped


class Decoder:
    """Speaks packets as float32 audio. They may be lost, damaged, repeated or out of order.

    For files, `push` each packet and `flush`. For live playback, `receive` each and `pull` what the sound device
    asks for. Bytes that are not a packet are counted in `n_damaged` and treated as lost. Packets of text
    are passed over.
    """

    def __init__(self, *, sample_rate: float = SAMPLE_RATE, tables: str | Path | None = None) -> None:
        self.tables = load_tables(tables)
        self._reader = PacketReader(self.tables)
        self._resampler = Conditioner(SAMPLE_RATE, sample_rate)
        processors = [self._reader, HnmSynthesiser(n_cepstra=self.tables.voice.n_cepstra, max_power=MAX_POWER)]
        self.pipeline = Pipeline(processors, inputs=["packets"])
        self._queue: Samples
        self.reset()

    @property
    def latency(self) -> float:
        """Seconds at the end of a packet that come out only with the next one."""
        return (LOOKAHEAD_TICKS - 1) * TICK_SECONDS + self.pipeline.latency + self._resampler.latency

    @property
    def n_lost(self) -> int:
        """Packets that were concealed since the last `reset`, damaged ones among them."""
        return self._n_lost + self.pipeline.state(self._reader).n_lost

    @property
    def n_damaged(self) -> int:
        """Packets that were refused since the last `reset`."""
        return self._n_damaged + self.pipeline.state(self._reader).n_damaged

    def push(self, packet: bytes) -> Samples:
        """The speech that this packet completes. After a gap, it waits until two more have come."""
        return self._take(self._decode(packet))

    def flush(self) -> Samples:
        """The rest of the talk."""
        speech = self._resampler.push(self.pipeline.drain()["speech"].ravel())
        self._n_lost, self._n_damaged = self.n_lost, self.n_damaged
        self.pipeline.reset()
        return self._take(np.concatenate([speech, self._resampler.flush()]))

    def receive(self, packet: bytes) -> None:
        """Queue a packet for `pull`."""
        queue = np.concatenate([self._queue, self._decode(packet)])
        limit = round(MAX_QUEUED_SECONDS * self._resampler.output_rate)
        if len(queue) > limit:
            self._warn_once(f"over {MAX_QUEUED_SECONDS} s of speech wait to be pulled; dropping the oldest")
        self._queue = queue[-limit:]

    def pull(self, n_samples: int) -> Samples:
        """The next `n_samples`, with a pause in place of what has not come."""
        if n_samples < 0:
            raise RtspeechError(f"cannot pull {n_samples} samples")
        while len(self._queue) < n_samples:
            missing = (n_samples - len(self._queue)) * SAMPLE_RATE / self._resampler.output_rate
            self._queue = np.concatenate([self._queue, self._run(deadline_row(-int(-missing // TICK_SAMPLES)))])
        speech, self._queue = self._queue[:n_samples], self._queue[n_samples:]
        return speech

    def reset(self) -> None:
        """Forget the talk so far."""
        self.pipeline.reset()
        self._resampler.reset()
        self._queue = np.zeros(0, np.float32)
        self._n_lost = self._n_damaged = 0
        self._warnings: set[str] = set()

    def _decode(self, packet: bytes) -> Samples:
        if not isinstance(packet, bytes | bytearray | memoryview):
            raise RtspeechError(f"a packet is bytes, not {type(packet).__name__}")
        packet = bytes(packet)
        if not 0 < len(packet) <= MAX_PACKET_BYTES:
            self._n_damaged += 1
            return np.zeros(0, np.float32)
        if (version := version_of.function(packet[0])) not in (VERSION, TEXT):
            self._warn_once(f"skipping packets of format version {version}; this release reads version {VERSION}")
        return self._run(packet_row(packet))

    def _run(self, row: I64) -> Samples:
        return self._resampler.push(self.pipeline.push(row)["speech"].ravel())

    def _take(self, speech: Samples) -> Samples:
        queued, self._queue = self._queue, self._queue[:0]
        return np.concatenate([queued, speech])

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            logging.getLogger("rtspeech").warning(message)

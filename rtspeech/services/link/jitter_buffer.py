"""Packets that come unevenly, played evenly.

The decoder puts a talk's packets in order and conceals the missing ones. This adds what depends on time: a talk is held
back at first, so that its packets may be that much late; it ends with its last packet, or after a silence; and a delay
that has piled up is won back in the pauses. Its clock is the audio that is taken from it.
"""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import Samples
from rtspeech.vocoder.decoder import Decoder
from rtspeech.vocoder.packet import MAX_PACKET_BYTES, UNITS_PER_SECOND, Packet, read_packet
from rtspeech.vocoder.range_coder import RangeCoder

SILENT_PACKETS = 3.5  # so long without a packet ends a talk; two in a row may be lost within one
BACKLOG_PACKETS = 2  # a talk's short last packet follows the one before it at once
REMEMBERED_PACKETS, REMEMBERED_SECONDS = 8, 5.0  # a repeater's copy may come after the talk is over
MAX_REORDERED = 2  # a first packet that comes after more than so many others is a new talk's
MAX_WAITING_SECONDS = 60
PAUSE_RMS = 0.004  # under the decoder's weakest consonants


@dataclass
class _Talk:
    sender: str
    sequences: set[int] = field(default_factory=set)
    packet_seconds: float = 0.0
    is_closing: bool = False

    def is_followed_by(self, sender: str, sequence: int) -> bool:
        if sender != self.sender:
            return self.is_closing
        return sequence == 0 and (self.is_closing or 0 in self.sequences or len(self.sequences) > MAX_REORDERED)


class JitterBuffer:
    """Plays one sender at a time. A packet may come `jitter_seconds` later than its talk's first did, with no gap."""

    def __init__(self, decoder: Decoder, jitter_seconds: float) -> None:
        self._decoder = decoder
        self._hold_seconds = jitter_seconds + decoder.latency
        self._coder, self._parsed = RangeCoder(np.zeros(MAX_PACKET_BYTES, np.uint8)), Packet.allocate()
        self._recent: deque[tuple[str, bytes]] = deque(maxlen=REMEMBERED_PACKETS)
        self._ahead = np.zeros(0, np.float32)  # decoded, and not yet taken
        self._talk: _Talk | None = None
        self._silent_seconds = 0.0  # since the last packet
        self._parse(b"\0")  # a first run compiles now, not in mid-talk
        self.n_heard = self.n_bytes = self.n_damaged = self.n_dropped = 0
        self.heard_seconds = 0.0
        self.sender = ""
        self.delay_seconds = 0.0
        """From the start of the newest packet's speech to its playing here, less the encoder's and the path's delay."""

    @property
    def n_lost(self) -> int:
        """Gaps within talks. Nothing tells of a packet that is lost before a talk's first or after its last."""
        return self._decoder.n_lost

    @property
    def is_playing(self) -> bool:
        return self._talk is not None or len(self._ahead) > 0

    @property
    def waiting_seconds(self) -> float:
        return len(self._ahead) / SAMPLE_RATE

    def put(self, sender: str, packet: bytes) -> None:
        """Take any bytes that have come."""
        if (sender, packet) in self._recent:
            return
        if not self._parse(packet):
            self.n_damaged += 1
            return
        sequence, seconds = self._parsed.sequence, self._parsed.n_units / UNITS_PER_SECOND
        if self._talk and self._talk.is_followed_by(sender, sequence):
            self._end_talk()
        if self.waiting_seconds > MAX_WAITING_SECONDS or (self._talk and self._talk.sender != sender):
            self.n_dropped += 1
            return
        talk = self._talk or self._begin_talk(sender)
        talk.sequences.add(sequence)
        talk.is_closing |= bool(self._parsed.is_last)
        talk.packet_seconds, self._silent_seconds = max(talk.packet_seconds, seconds), 0.0
        self._recent.append((sender, packet))
        self.n_heard, self.n_bytes = self.n_heard + 1, self.n_bytes + len(packet)
        self.heard_seconds += seconds
        self._ahead = np.concatenate([self._ahead, self._decoder.push(packet)])
        self.delay_seconds = max(self.waiting_seconds + self._decoder.latency, seconds + self._hold_seconds)

    def take(self, n_samples: int) -> Samples:
        """The next `n_samples`; fewer, or none, when nobody is talking."""
        block = self._next(n_samples)
        while len(block) and self._is_behind() and np.mean(block**2) < PAUSE_RMS**2:
            block = self._next(n_samples)
        self._silent_seconds += n_samples / SAMPLE_RATE
        if not self.is_playing and self._silent_seconds > REMEMBERED_SECONDS:
            self._recent.clear()
        return block

    def _next(self, n_samples: int) -> Samples:
        if (talk := self._talk) and len(self._ahead) < n_samples:
            patience_seconds = SILENT_PACKETS * talk.packet_seconds + self._hold_seconds
            if talk.is_closing or self._silent_seconds > patience_seconds:
                self._end_talk()
        block, self._ahead = self._ahead[:n_samples], self._ahead[n_samples:]
        return np.concatenate([block, self._decoder.pull(n_samples - len(block))]) if self._talk else block

    def _is_behind(self) -> bool:
        talk = self._talk
        return talk is not None and self.waiting_seconds > self._hold_seconds + BACKLOG_PACKETS * talk.packet_seconds

    def _begin_talk(self, sender: str) -> _Talk:
        self._ahead = np.pad(self._ahead, (0, max(round(self._hold_seconds * SAMPLE_RATE) - len(self._ahead), 0)))
        self._talk, self.sender = _Talk(sender), sender
        self._recent.clear()
        return self._talk

    def _end_talk(self) -> None:
        self._ahead, self._talk = np.concatenate([self._ahead, self._decoder.flush()]), None

    def _parse(self, packet: bytes) -> bool:
        if len(packet) > MAX_PACKET_BYTES:
            return False
        self._coder.data[: len(packet)] = np.frombuffer(packet, np.uint8)
        return read_packet(self._coder, len(packet), self._decoder.tables.packets, self._parsed)

"""The encoder's settings: a rate, a packet length, and what follows from them."""

import math
from dataclasses import dataclass

from rtspeech.errors import RtspeechError
from rtspeech.vocoder.container import HEADER_BYTES
from rtspeech.vocoder.packet import MAX_PACKET_BYTES, MAX_PACKET_UNITS, N_SPEAKER_GROUPS, UNITS_PER_SECOND
from rtspeech.vocoder.rate_control import SIZE_BYTES

PACKET_SECONDS = {350: 1.0, 200: 2.0, 100: 4.0}  # by bit rate
BIT_RATES = tuple(sorted(PACKET_SECONDS))
LEAST_PACKET_BYTES = 12  # a shorter packet is nearly all header


@dataclass(frozen=True)
class Mode:
    bit_rate: int
    packet_units: int
    checksum: bool = False
    max_packet_bytes: int = MAX_PACKET_BYTES
    is_note: bool = False  # each packet is to be filled, not saved from

    @staticmethod
    def of(bit_rate: int = 350, packet_seconds: float | None = None, *, checksum: bool = False) -> Mode:
        if bit_rate not in PACKET_SECONDS:
            raise RtspeechError(f"the bit rate must be 100, 200 or 350, not {bit_rate!r}")
        seconds = PACKET_SECONDS[bit_rate] if packet_seconds is None else packet_seconds
        shortest = math.ceil(80 * LEAST_PACKET_BYTES / bit_rate) / 10
        longest = math.floor(80 * MAX_PACKET_BYTES / bit_rate) / 10
        longest = min(longest, MAX_PACKET_UNITS / UNITS_PER_SECOND)
        if not shortest <= seconds <= longest:
            raise RtspeechError(f"at {bit_rate} bit/s a packet lasts {shortest:g} to {longest:g} s, not {seconds!r}")
        return Mode(int(bit_rate), round(seconds * UNITS_PER_SECOND), checksum)

    @staticmethod
    def for_note(seconds: float, max_bytes: int, bit_rate: int = 350, *, checksum: bool = False) -> Mode:
        """The fewest packets of at most `max_bytes` that hold a note at 100 bit/s, at the best rate that fills them.

        A note of one packet stays within `max_bytes` as a file too.
        """
        least = LEAST_PACKET_BYTES + HEADER_BYTES + SIZE_BYTES
        if max_bytes < least:
            raise RtspeechError(f"a packet needs room for at least {least} bytes, not {max_bytes}")
        room = min(max_bytes - HEADER_BYTES - SIZE_BYTES, MAX_PACKET_BYTES)
        n_units = max(math.ceil(seconds * UNITS_PER_SECOND), 1)
        longest = min(8 * room * UNITS_PER_SECOND // min(PACKET_SECONDS), MAX_PACKET_UNITS)
        packet_units = math.ceil(n_units / math.ceil(n_units / longest))
        filling = math.ceil(8 * max_bytes * UNITS_PER_SECOND / packet_units)
        return Mode(min(bit_rate, filling), packet_units, checksum, room, is_note=True)

    @property
    def packet_seconds(self) -> float:
        return self.packet_units / UNITS_PER_SECOND

    @property
    def lag_ticks(self) -> int:
        """How long the search may wait after a packet's end. The fewer the bits, the more the phones must be right."""
        return 30 if self.bit_rate > 200 else 60

    @property
    def finest_step(self) -> int:
        """A little finer than fluent speech can afford, so that a packet with pauses saves up for the next."""
        return 0 if self.is_note else round((500 - self.bit_rate) / 30)

    @property
    def speaker_groups(self) -> int:
        """About a twentieth of the bits, and the whole description within three packets."""
        return min(max(self.bit_rate * self.packet_units // (200 * UNITS_PER_SECOND), 1), N_SPEAKER_GROUPS)

"""Making a packet fit: a leaky bucket, and the order in which detail is given up.

The bucket fills at the mode's rate and holds two packets. Every byte is paid for from it, the size byte and the
header that a file adds included, so at no time has more been sent than the rate allows.
"""

from rtspeech.engine import Struct, kernel
from rtspeech.engine.structs import F32, F32x2
from rtspeech.vocoder.packet import (
    COARSE_TIME,
    FULL,
    MAX_SEGMENT_UNITS,
    NO_RESIDUAL,
    PAUSE,
    STEADIEST_PITCH,
    STEADY_PITCH,
    Packet,
    PacketTables,
    write_packet,
)
from rtspeech.vocoder.pitch_trellis import PitchTrellis, choose_levels
from rtspeech.vocoder.range_coder import RangeCoder
from rtspeech.vocoder.residual import quantise_residual
from rtspeech.vocoder.segments import add_units

BYTE = 8 * 200  # credit is counted in bit/s × ticks
DEPTH_PACKETS = 2
SIZE_BYTES = 1  # before each packet in a file
RESERVE_BYTES = 5  # put by, bit by bit, for the last packet, which may be too short to earn its own header
# The rungs below full detail, and the price of a bit of pitch on each.
RUNG_DETAILS = (STEADY_PITCH, COARSE_TIME, COARSE_TIME, STEADIEST_PITCH, STEADIEST_PITCH, STEADIEST_PITCH)
RUNG_PRICES = (1.5, 1.5, 4.0, 4.0, 10.0, 30.0)


class Bucket(Struct):
    bit_rate: int
    depth: int
    max_packet_bytes: int
    credit: int
    reserve: int = 0


@kernel
def earn(bucket: Bucket, n_ticks: int, is_last: bool) -> int:
    """Let time pass. Returns the bytes that the next packet may have."""
    bucket.credit = min(bucket.credit + bucket.bit_rate * n_ticks, bucket.depth)
    bucket.reserve = 0 if is_last else min(bucket.reserve + bucket.bit_rate * n_ticks // 16, RESERVE_BYTES * BYTE)
    return min((bucket.credit - bucket.reserve) // BYTE - SIZE_BYTES, bucket.max_packet_bytes)


@kernel
def spend(bucket: Bucket, size: int) -> None:
    bucket.credit -= (size + SIZE_BYTES) * BYTE


@kernel
def fit_packet(
    coder: RangeCoder,
    tables: PacketTables,
    packet: Packet,
    coefficients: F32x2,
    trellis: PitchTrellis,
    f0_hz: F32,
    room: int,
) -> int:
    """Write the packet as finely as `room` bytes allow, from its own step on, and return its size.

    The residual goes first, then the speaker's timbre, then the detail of pitch and time, and last the shortest phones.
    """
    packet.detail, rung = FULL, -1
    while True:
        if packet.step < NO_RESIDUAL:
            quantise_residual(coefficients, packet)
        size = write_packet(coder, tables, packet)
        if size <= room:
            return size
        if packet.step < NO_RESIDUAL:
            packet.step += 1
        elif packet.n_groups > 0:
            packet.n_groups -= 1
        else:
            if rung < len(RUNG_DETAILS) - 1:
                rung += 1
                if packet.detail < COARSE_TIME <= RUNG_DETAILS[rung]:
                    _make_durations_even(packet)
                packet.detail = RUNG_DETAILS[rung]
            elif not _absorb_shortest(packet):
                if packet.n_segments > 1 or packet.phone[0] == PAUSE:
                    return size
                packet.phone[0] = PAUSE
            choose_levels(trellis, tables, packet, f0_hz, RUNG_PRICES[rung])


@kernel
def _make_durations_even(packet: Packet) -> None:
    """Keep every edge near its place, and leave two units for each segment still to come where there is time."""
    start, true_end, n_units, n_segments = 0, 0, packet.n_units, packet.n_segments
    for segment in range(n_segments):
        true_end += packet.units[segment]
        n_later = n_segments - 1 - segment
        end = max(min(true_end, n_units - 2 * n_later) // 2 * 2, start + 2) if n_later else n_units
        end = min(end, start + MAX_SEGMENT_UNITS, n_units)
        packet.units[segment], start = end - start, end
        if end == n_units:
            packet.n_segments = segment + 1
            break
    packet.n_units = start
    add_units(packet, PAUSE, True, n_units)


@kernel
def _absorb_shortest(packet: Packet) -> bool:
    """Give the time of the shortest segment to the one before it. False if there is none that can be."""
    shortest = 0
    for segment in range(1, packet.n_segments):
        fits = packet.units[segment - 1] + packet.units[segment] <= MAX_SEGMENT_UNITS
        if fits and (shortest == 0 or packet.units[segment] < packet.units[shortest]):
            shortest = segment
    if shortest == 0:
        return False
    packet.units[shortest - 1] += packet.units[shortest]
    packet.n_segments -= 1
    for segment in range(shortest, packet.n_segments):
        packet.phone[segment] = packet.phone[segment + 1]
        packet.units[segment] = packet.units[segment + 1]
    return True

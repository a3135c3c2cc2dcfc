"""What a packet says, and how it is spelt in bits. docs/rts-format.md describes the same in words.

    field                                   bits, about
    version, checksum flag, sequence        8
    length, and whether the talk ends       1-3 (14 for an unusual one)
    detail, residual step                   6
    speaker description                     6, and 10 a group
    pitch mean and spread                   7, if anything is voiced
    each segment: phone, duration, pitch    3.5 + 2.3 + 1.8
    each segment but pauses: residual       all that the rate leaves
    checksum                                16, if flagged

Every table that a symbol is coded by is chosen by integers already sent, so parsing is the same on every CPU.
"""

import numpy as np

from rtspeech.engine import Struct, kernel
from rtspeech.engine.structs import I32, U8, I16x2, I32x2, I32x3
from rtspeech.errors import require
from rtspeech.synthesis.warping import N_WARPS, NO_WARP
from rtspeech.vocoder.pitch_symbols import N_PITCH_LEVELS, N_PITCH_MEANS, N_PITCH_SPREADS, UNVOICED
from rtspeech.vocoder.range_coder import (
    RangeCoder,
    are_cumulative_counts,
    code,
    code_capped,
    code_rare,
    code_uniform,
    finish_reading,
    finish_writing,
    start_reading,
    start_writing,
)

VERSION = 1
TEXT = 3  # in the place of the version: the packet holds words, not speech
N_SEQUENCES = 32
MAX_PACKET_BYTES = 255
CHECKSUM_BYTES = 2

UNIT_TICKS = 5  # durations count units of 25 ms: one tick for each state of the shortest phone
UNITS_PER_SECOND = 40
MAX_SEGMENT_UNITS = 40
MAX_PACKET_UNITS = 20 * UNITS_PER_SECOND
N_USUAL_LENGTHS = 3  # 1, 2 and 4 s
USUAL_ENDINGS = 32  # one packet of a usual length in so many ends its talk, and one in two of any other

PAUSE = 0  # the phone
N_STEPS = 16
NO_RESIDUAL = N_STEPS - 1  # the step that stands for none
N_COEFFICIENTS = 24
MAX_COEFFICIENT = 7
N_DURATION_CLASSES = 3

# How much a packet says about its segments. From STEADY_PITCH on, each has its phone's usual voicing, keeping a level
# is cheap, and there is no timbre or residual. From COARSE_TIME on, durations are even, unless the packet ends first.
FULL, STEADY_PITCH, COARSE_TIME, STEADIEST_PITCH, N_DETAILS = range(5)

SPEAKER_GROUP = 4  # directions that are refreshed together
N_SPEAKER_GROUPS = 3
MAX_SPEAKER_LEVEL = 4


class PacketTables(Struct):
    """All that parsing needs: integers only. P is the number of phones; phone P stands for the packet's start."""

    length_counts: I32
    phone_counts: I32x3  # by the two phones before: (P + 1, P + 1, P + 1)
    duration_counts: I32x3  # by whether time is coarse, and phone
    voiced_counts: I32x3  # by phone, and whether the segment before is voiced
    usually_voiced: I32  # by phone
    level_counts: I32x3  # by detail and the last level, 0 before the first
    speaker_counts: I32
    spread: I32x3  # each residual coefficient's size in steps' units, by phone and duration class
    coefficient_counts: I32x2  # by spread less step

    def check(self) -> None:
        n_phones = len(self.usually_voiced)
        tables = [
            (self.length_counts, (N_USUAL_LENGTHS + 2,)),
            (self.phone_counts, (n_phones + 1,) * 3),
            (self.duration_counts, (2, n_phones, MAX_SEGMENT_UNITS + 1)),
            (self.voiced_counts, (n_phones, 2, 3)),
            (self.level_counts, (N_DETAILS, N_PITCH_LEVELS + 1, N_PITCH_LEVELS + 1)),
            (self.speaker_counts, (2 * MAX_SPEAKER_LEVEL + 2,)),
            (self.coefficient_counts, (max(len(self.coefficient_counts), 1), 2 * MAX_COEFFICIENT + 2)),
        ]
        require(n_phones > 0, "the packet tables have no phones")
        for table, shape in tables:
            require(table.shape == shape and are_cumulative_counts(table), "a table of symbol counts is damaged")
        require(self.spread.shape == (n_phones, N_DURATION_CLASSES, N_COEFFICIENTS), "the residual spreads are damaged")
        require(np.isin(self.usually_voiced, (0, 1)).all(), "the phones' voicing is damaged")


class Packet(Struct):
    phone: I32  # this and the next three: one entry a segment
    units: I32
    pitch: I32
    residual: I16x2
    speaker: I32  # a level for each direction; only those of the groups sent mean anything
    n_segments: int = 0
    n_units: int = 0
    sequence: int = 0
    has_checksum: int = 0
    is_last: int = 0  # of its talk
    step: int = NO_RESIDUAL
    detail: int = FULL
    pitch_mean: int = 0
    pitch_spread: int = 0
    warp: int = NO_WARP
    n_groups: int = 0

    @staticmethod
    def allocate(max_units: int = MAX_PACKET_UNITS) -> Packet:
        phone, units, pitch = (np.zeros(max_units, np.int32) for _ in range(3))
        residual = np.zeros((max_units, N_COEFFICIENTS), np.int16)
        return Packet(phone, units, pitch, residual, np.zeros(N_SPEAKER_GROUPS * SPEAKER_GROUP, np.int32))


@kernel
def write_packet(coder: RangeCoder, tables: PacketTables, packet: Packet) -> int:
    """Spell the packet into `coder.data`. Returns its size, which may be more than fits."""
    start_writing(coder)
    _code_packet(coder, tables, packet)
    return seal(coder)


@kernel
def read_packet(coder: RangeCoder, size: int, tables: PacketTables, packet: Packet) -> bool:
    """Parse the first `size` bytes of `coder.data`, which may be anything. False if they are not a packet."""
    if not unseal(coder, size, VERSION):
        return False
    _code_packet(coder, tables, packet)
    return finish_reading(coder)


@kernel
def seal(coder: RangeCoder) -> int:
    """End a message, with a checksum if its first byte says so. Returns its size, which may be more than fits."""
    size = finish_writing(coder)
    if not coder.data[0] & N_SEQUENCES:
        return size
    if size + CHECKSUM_BYTES <= len(coder.data):
        crc = checksum(coder.data, size)
        coder.data[size], coder.data[size + 1] = crc >> 8, crc & 0xFF
    return size + CHECKSUM_BYTES


@kernel
def unseal(coder: RangeCoder, size: int, version: int) -> bool:
    """Begin to read a message of `size` bytes. False if it has another version, or fails its checksum."""
    if not 0 < size <= len(coder.data) or version_of(coder.data[0]) != version:
        return False
    if coder.data[0] & N_SEQUENCES:
        if size <= CHECKSUM_BYTES or checksum(coder.data, size) != 0:
            return False
        size -= CHECKSUM_BYTES
    start_reading(coder, size)
    return True


@kernel
def version_of(first_byte: int) -> int:
    return first_byte // (2 * N_SEQUENCES)


@kernel
def checksum(data: U8, size: int) -> int:
    """CRC-16/CCITT-FALSE. Over bytes that end in their own checksum it is zero."""
    crc = 0xFFFF
    for index in range(size):
        crc ^= int(data[index]) << 8
        for _ in range(8):
            crc = ((crc << 1) ^ (0x1021 if crc & 0x8000 else 0)) & 0xFFFF
    return crc


@kernel
def is_usually_voiced(tables: PacketTables, phone: int) -> int:
    return tables.usually_voiced[phone] if phone != PAUSE else 0


@kernel
def duration_class(units: int) -> int:
    return min((units - 1) // 2, N_DURATION_CLASSES - 1)


@kernel
def coefficient_table(tables: PacketTables, packet: Packet, segment: int, k: int) -> int:
    """The row of `coefficient_counts` for a segment's k-th coefficient; negative if it is not sent."""
    if packet.step == NO_RESIDUAL or packet.phone[segment] == PAUSE:
        return -1
    spread = tables.spread[packet.phone[segment], duration_class(packet.units[segment]), k]
    return min(spread - packet.step, len(tables.coefficient_counts) - 1)


@kernel
def speaker_direction(packet: Packet, index: int) -> int:
    """The direction that the packet's index-th speaker level is for. Packets take the groups in turn."""
    return (packet.sequence * packet.n_groups * SPEAKER_GROUP + index) % len(packet.speaker)


@kernel
def _code_packet(coder: RangeCoder, tables: PacketTables, packet: Packet) -> None:
    first_byte = code_uniform(coder, 256, (2 * VERSION + packet.has_checksum) * N_SEQUENCES + packet.sequence)
    packet.has_checksum = first_byte // N_SEQUENCES % 2
    packet.sequence = first_byte % N_SEQUENCES
    _code_length(coder, tables, packet)
    packet.detail = code_uniform(coder, N_DETAILS, packet.detail)
    _code_segments(coder, tables, packet)
    _code_pitch(coder, tables, packet)
    is_pause = packet.n_segments == 1 and packet.phone[0] == PAUSE
    if not is_pause:
        packet.warp = code_uniform(coder, N_WARPS, packet.warp)
    if is_pause or packet.detail != FULL:
        packet.n_groups, packet.step = 0, NO_RESIDUAL
        return
    packet.n_groups = code_uniform(coder, N_SPEAKER_GROUPS + 1, packet.n_groups)
    for index in range(packet.n_groups * SPEAKER_GROUP):
        direction = speaker_direction(packet, index)
        level = code(coder, tables.speaker_counts, packet.speaker[direction] + MAX_SPEAKER_LEVEL)
        packet.speaker[direction] = level - MAX_SPEAKER_LEVEL
    _code_residual(coder, tables, packet)


@kernel
def _code_length(coder: RangeCoder, tables: PacketTables, packet: Packet) -> None:
    kind = 0
    while kind < N_USUAL_LENGTHS and packet.n_units != UNITS_PER_SECOND << kind:
        kind += 1
    kind = code(coder, tables.length_counts, kind)
    if kind < N_USUAL_LENGTHS:
        packet.n_units = UNITS_PER_SECOND << kind
    else:
        packet.n_units = 1 + code_uniform(coder, MAX_PACKET_UNITS, packet.n_units - 1)
    packet.is_last = code_rare(coder, USUAL_ENDINGS if kind < N_USUAL_LENGTHS else 2, packet.is_last)


@kernel
def _code_segments(coder: RangeCoder, tables: PacketTables, packet: Packet) -> None:
    earlier = last = len(tables.usually_voiced)
    segment, left, coarse = 0, packet.n_units, int(packet.detail >= COARSE_TIME)
    while left > 0:
        phone = code(coder, tables.phone_counts[earlier, last], packet.phone[segment])
        longest, counts = min(left, MAX_SEGMENT_UNITS), tables.duration_counts[coarse, phone]
        symbol = code_capped(coder, counts, (longest - 1) >> coarse, (packet.units[segment] - 1) >> coarse)
        units = min((symbol + 1) << coarse, longest)
        packet.phone[segment], packet.units[segment] = phone, units
        earlier, last = last, phone
        left -= units
        segment += 1
    packet.n_segments = segment


@kernel
def _code_pitch(coder: RangeCoder, tables: PacketTables, packet: Packet) -> None:
    voiced, last = 0, UNVOICED
    for segment in range(packet.n_segments):
        phone, symbol = packet.phone[segment], packet.pitch[segment]
        if packet.detail == FULL and phone != PAUSE:
            voiced = code(coder, tables.voiced_counts[phone, voiced], int(symbol != UNVOICED))
        else:
            voiced = is_usually_voiced(tables, phone)
        if voiced:
            last = 1 + code(coder, tables.level_counts[packet.detail, last], symbol - 1)
        packet.pitch[segment] = last if voiced else UNVOICED
    if last != UNVOICED:
        packet.pitch_mean = code_uniform(coder, N_PITCH_MEANS, packet.pitch_mean)
        packet.pitch_spread = code_uniform(coder, N_PITCH_SPREADS, packet.pitch_spread)


@kernel
def _code_residual(coder: RangeCoder, tables: PacketTables, packet: Packet) -> None:
    packet.step = code_uniform(coder, N_STEPS, packet.step)
    for segment in range(packet.n_segments):
        for k in range(N_COEFFICIENTS):
            row = coefficient_table(tables, packet, segment, k)
            if row >= 0:
                symbol = code(coder, tables.coefficient_counts[row], packet.residual[segment, k] + MAX_COEFFICIENT)
                packet.residual[segment, k] = symbol - MAX_COEFFICIENT

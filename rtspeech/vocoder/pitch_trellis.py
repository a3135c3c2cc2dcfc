"""The pitch levels for a packet that cannot afford the nearest ones.

Dynamic programming over the segments finds the levels with the least

    Σ (voiced ticks) · (level − the true one)² + price · (their bits)

so bits go where pitch moves, and a short or unvoiced phone keeps the level before it.
"""

import math

import numpy as np

from rtspeech.engine import Struct, kernel
from rtspeech.engine.structs import F32, F32x2, U8x2
from rtspeech.vocoder.packet import UNIT_TICKS, Packet, PacketTables, is_usually_voiced
from rtspeech.vocoder.pitch_symbols import N_PITCH_LEVELS, UNVOICED, exact_level, log_mean_of, spread_of
from rtspeech.vocoder.range_coder import TOTAL

N_SYMBOLS = N_PITCH_LEVELS + 1
UNREACHED = 1e30


class PitchTrellis(Struct):
    bits: F32x2  # (last symbol, symbol)
    totals: F32x2  # the best paths into each symbol, before and after a segment
    before: U8x2  # (segment, symbol)

    @staticmethod
    def allocate(max_segments: int) -> PitchTrellis:
        bits, totals = (np.zeros((n, N_SYMBOLS), np.float32) for n in (N_SYMBOLS, 2))
        return PitchTrellis(bits, totals, np.zeros((max_segments, N_SYMBOLS), np.uint8))


@kernel
def choose_levels(trellis: PitchTrellis, tables: PacketTables, packet: Packet, f0_hz: F32, price: float) -> None:
    """Set the pitch symbols for the packet's detail, from the F0 of each of its ticks."""
    counts, old, new = tables.level_counts[packet.detail], trellis.totals[0], trellis.totals[1]
    for last in range(N_SYMBOLS):
        for level in range(1, N_SYMBOLS):
            trellis.bits[last, level] = math.log2(TOTAL / (counts[last, level] - counts[last, level - 1]))
    old.fill(UNREACHED)
    old[UNVOICED], start = 0, 0
    for segment in range(packet.n_segments):
        end = start + packet.units[segment] * UNIT_TICKS
        if is_usually_voiced(tables, packet.phone[segment]):
            n_voiced, true = exact_level(
                f0_hz[start:end], log_mean_of(packet.pitch_mean), spread_of(packet.pitch_spread)
            )
            new.fill(UNREACHED)
            for level in range(1, N_SYMBOLS):
                for last in range(N_SYMBOLS):
                    total = old[last] + price * trellis.bits[last, level] + n_voiced * (level - true) ** 2
                    if total < new[level] or last == 0:
                        new[level], trellis.before[segment, level] = total, last
            old, new = new, old
        start = end
    level = old.argmin()
    for segment in range(packet.n_segments - 1, -1, -1):
        packet.pitch[segment] = UNVOICED
        if is_usually_voiced(tables, packet.phone[segment]):
            packet.pitch[segment], level = level, trellis.before[segment, level]

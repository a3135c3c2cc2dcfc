"""Packets on an event ring: a row holds a size byte and then the packet, eight bytes to a word, low byte first."""

import numpy as np

from rtspeech.engine import kernel
from rtspeech.engine.structs import I64, U8, I64x2
from rtspeech.vocoder.packet import MAX_PACKET_BYTES

ROW_WORDS = (1 + MAX_PACKET_BYTES) // 8


def packet_row(packet: bytes) -> I64:
    return np.frombuffer((bytes([len(packet)]) + packet).ljust(8 * ROW_WORDS, b"\0"), "<i8")


def deadline_row(n_ticks: int) -> I64:
    """A row of size 0 is no packet: it asks for so many ticks of speech now, whatever has arrived."""
    return np.array([0, n_ticks] + [0] * (ROW_WORDS - 2), np.int64)


def row_packets(rows: I64x2) -> list[bytes]:
    return [data[1 : 1 + data[0]] for data in (row.astype("<i8").tobytes() for row in rows)] if len(rows) else []


@kernel
def fill_row(data: U8, size: int, row: I64) -> None:
    """Put a packet into a row of zeros."""
    row[0] = size
    for index in range(1, size + 1):
        row[index // 8] |= np.int64(data[index - 1]) << 8 * (index % 8)


@kernel
def read_row(row: I64, data: U8) -> int:
    """Copy a row's packet to `data`, and return its size."""
    size = row[0] & 0xFF
    for index in range(1, size + 1):
        data[index - 1] = (row[index // 8] >> 8 * (index % 8)) & 0xFF
    return size

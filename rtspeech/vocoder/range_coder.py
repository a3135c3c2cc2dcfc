"""An integer range coder that works in either direction.

A message is a number in [0, 1). A symbol with cumulative counts [lo, hi) out of `total` narrows the interval to

    low += (width // total) * lo,    width = (width // total) * (hi - lo)

and a byte moves out whenever the width falls below 2^24. Zero bytes at the end are left out, so a reader takes
everything past the end to be zero.

Every coding kernel takes the symbol to write and returns the symbol written or read. A format is therefore
spelt out once, as `x = code(coder, table, x)`, and the writer and the reader cannot drift apart.
"""

import numpy as np
from numpy.typing import ArrayLike

from rtspeech.engine import Struct, kernel
from rtspeech.engine.structs import I32, U8

TOTAL = 1 << 15  # what the counts of every table add up to
FULL_WIDTH = 1 << 32
LEAST_WIDTH = 1 << 24
WINDOW_BYTES = 4


class RangeCoder(Struct):
    data: U8
    reading: int = 0
    size: int = 0  # bytes to read
    position: int = 0  # a writer counts on past the end of `data`, so that a trial can tell its size
    low: int = 0  # for a reader, the message's distance above the low end of the interval
    width: int = FULL_WIDTH
    damaged: int = 0  # the reader met a number that no writer produces


def cumulative_counts(weights: ArrayLike) -> I32:
    """Tables for `code` from non-negative weights (..., symbols): (..., symbols + 1), every symbol codable."""
    mass = np.cumsum(np.asarray(weights, np.float64), axis=-1)
    n_symbols = mass.shape[-1]
    ends = np.rint(mass / mass[..., -1:] * (TOTAL - n_symbols)) + np.arange(1, n_symbols + 1)
    return np.concatenate([np.zeros_like(ends[..., :1]), ends], axis=-1).astype(np.int32)


def are_cumulative_counts(tables: I32) -> bool:
    return bool((tables[..., 0] == 0).all() and (tables[..., -1] == TOTAL).all() and (np.diff(tables) > 0).all())


@kernel
def start_writing(coder: RangeCoder) -> None:
    coder.reading = 0
    coder.position = 0
    coder.low = 0
    coder.width = FULL_WIDTH


@kernel
def finish_writing(coder: RangeCoder) -> int:
    """End the message with the fewest bytes. Returns its size, which is too large for `data` if it did not fit."""
    if coder.low + coder.width > FULL_WIDTH:
        coder.low = FULL_WIDTH
    else:
        coder.low = (coder.low + LEAST_WIDTH - 1) // LEAST_WIDTH * LEAST_WIDTH
    _carry(coder)
    _shift(coder)
    size = coder.position
    while 0 < size <= len(coder.data) and coder.data[size - 1] == 0:
        size -= 1
    return size


@kernel
def start_reading(coder: RangeCoder, size: int) -> None:
    """Begin to read the first `size` bytes of `data`."""
    start_writing(coder)
    coder.reading = 1
    coder.damaged = 0
    coder.size = min(size, len(coder.data))
    for _ in range(WINDOW_BYTES):
        _shift(coder)


@kernel
def finish_reading(coder: RangeCoder) -> bool:
    """Whether a writer could have made these bytes from the symbols read: none is left over or out of range."""
    return coder.damaged == 0 and coder.size <= coder.position - WINDOW_BYTES + 1


@kernel
def code(coder: RangeCoder, table: I32, symbol: int) -> int:
    """Write `symbol`, or read one, by a table of cumulative counts."""
    return code_capped(coder, table, len(table) - 2, symbol)


@kernel
def code_capped(coder: RangeCoder, table: I32, cap: int, symbol: int) -> int:
    """The same for a symbol known to be at most `cap`, which takes over the counts of all that follow it."""
    if coder.reading:
        target = _target(coder, TOTAL)
        symbol = 0
        while symbol < cap and table[symbol + 1] <= target:
            symbol += 1
    _narrow(coder, int(table[symbol]), TOTAL if symbol == cap else int(table[symbol + 1]), TOTAL)
    return symbol


@kernel
def code_uniform(coder: RangeCoder, n_symbols: int, symbol: int) -> int:
    """Write or read one of `n_symbols` (at most `TOTAL`) equally likely symbols."""
    if coder.reading:
        symbol = _target(coder, n_symbols)
    _narrow(coder, symbol, symbol + 1, n_symbols)
    return symbol


@kernel
def code_rare(coder: RangeCoder, total: int, flag: int) -> int:
    """Write or read a flag that is 1 once in `total` times."""
    if coder.reading:
        flag = int(_target(coder, total) == total - 1)
    _narrow(coder, flag * (total - 1), total - 1 + flag, total)
    return flag


@kernel
def _target(coder: RangeCoder, total: int) -> int:
    target = coder.low // (coder.width // total)
    if target >= total:
        coder.damaged = 1
        coder.low = 0
        return 0
    return target


@kernel
def _narrow(coder: RangeCoder, first: int, end: int, total: int) -> None:
    unit = coder.width // total
    coder.width = unit * (end - first)
    if coder.reading:
        coder.low -= unit * first
    else:
        coder.low += unit * first
        _carry(coder)
    while coder.width < LEAST_WIDTH:
        _shift(coder)
        coder.width <<= 8


@kernel
def _carry(coder: RangeCoder) -> None:
    if coder.low < FULL_WIDTH:
        return
    coder.low -= FULL_WIDTH
    if coder.position > len(coder.data):
        return
    for index in range(coder.position - 1, -1, -1):
        coder.data[index] = (int(coder.data[index]) + 1) & 0xFF
        if coder.data[index] != 0:
            break


@kernel
def _shift(coder: RangeCoder) -> None:
    if coder.reading:
        coder.low <<= 8
        if coder.position < coder.size:
            coder.low += int(coder.data[coder.position])
    else:
        if coder.position < len(coder.data):
            coder.data[coder.position] = coder.low >> 24
        coder.low = (coder.low % LEAST_WIDTH) << 8
    coder.position += 1

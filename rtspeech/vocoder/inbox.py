"""Putting packets back in order.

The first packet of a talk has sequence number 0, and the rest count 1 to 31 and round again. A packet is placed
by its number within a window around the one that is expected. One from behind is dropped if it is a duplicate or has
been given up; one from ahead is held. The expected one is given up when `PATIENCE` later ones are held, or when the
caller can wait no longer. A packet that cannot belong to the talk begins a new one, whose first may have been lost.
"""

import numpy as np

from rtspeech.engine import Struct, copy, kernel
from rtspeech.engine.structs import I32, U8, U8x2
from rtspeech.vocoder.packet import MAX_PACKET_BYTES, N_SEQUENCES

CYCLE = N_SEQUENCES - 1
BEHIND = 8  # packets; the rest of the cycle, 22, is the longest gap that keeps its length
PATIENCE = 3
UNHEARD, GIVEN_UP = 0, -1  # in the place of a size


class Inbox(Struct):
    slots: U8x2  # by sequence number
    sizes: I32  # 0 where nothing is held
    taken: I32  # the size of the packet last taken from each slot, whose bytes stay there
    expected: int = 0  # counted from the start of the talk
    n_held: int = 0
    started: bool = False  # a listener who joins late has missed nothing
    ended: bool = False  # the packet last taken ends its talk

    @staticmethod
    def allocate() -> Inbox:
        sizes, taken = (np.zeros(N_SEQUENCES, np.int32) for _ in range(2))
        return Inbox(np.zeros((N_SEQUENCES, MAX_PACKET_BYTES), np.uint8), sizes, taken)


@kernel
def sequence_of(index: int) -> int:
    return 0 if index == 0 else 1 + (index - 1) % CYCLE


@kernel
def forget_talk(inbox: Inbox) -> None:
    """Expect a new talk. Nothing may be held."""
    inbox.expected, inbox.started, inbox.ended = 0, False, False
    inbox.taken.fill(UNHEARD)


@kernel
def offer(inbox: Inbox, sequence: int, data: U8) -> bool:
    """Hold or drop a packet. False if it begins a new talk, and must be offered again once nothing is held."""
    is_behind = _is_behind(inbox, sequence)
    if inbox.started and is_behind and _is_stale(inbox, sequence, data):
        return True
    if inbox.started and (is_behind or sequence == 0 or inbox.ended):
        if inbox.n_held:
            return False
        forget_talk(inbox)
    if not inbox.started and inbox.n_held == 0:
        inbox.expected = max(sequence - BEHIND, 0)
    if not _is_behind(inbox, sequence) and (sequence > 0 or inbox.expected == 0) and inbox.sizes[sequence] == 0:
        copy(data, inbox.slots[sequence])  # type: ignore[arg-type]
        inbox.sizes[sequence] = len(data)
        inbox.n_held += 1
    return True


@kernel
def is_next_here(inbox: Inbox) -> bool:
    return inbox.sizes[sequence_of(inbox.expected)] > 0


@kernel
def take_next(inbox: Inbox, data: U8) -> int:
    """Move on by one packet. Copies it to `data` and returns its size, which is 0 if it has not come."""
    slot = sequence_of(inbox.expected)
    size = inbox.sizes[slot]
    inbox.expected += 1
    inbox.taken[slot] = size if size or not inbox.started else GIVEN_UP
    if size:
        copy(inbox.slots[slot, :size], data)  # type: ignore[arg-type]
        inbox.sizes[slot] = 0
        inbox.n_held -= 1
        inbox.started = True
    return size


@kernel
def _is_behind(inbox: Inbox, sequence: int) -> bool:
    if sequence == 0:
        return 0 < inbox.expected <= BEHIND
    return (sequence if inbox.expected == 0 else (sequence - inbox.expected) % CYCLE) >= CYCLE - BEHIND


@kernel
def _is_stale(inbox: Inbox, sequence: int, data: U8) -> bool:
    """Whether a packet from behind is this talk's own: a copy, or one that comes too late."""
    size, n_same = inbox.taken[sequence], 0
    for index in range(len(data)):
        n_same += data[index] == inbox.slots[sequence, index]
    return size == GIVEN_UP or (size == UNHEARD and not inbox.ended) or n_same == len(data) == size

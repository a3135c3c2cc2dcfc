"""Lock-free rings with one writer: of samples, and of events.

Positions are 64-bit counts that only grow. The writer publishes its count with a release store once the data is in
place, and a reader does the same once the data is out, so the two may be different threads.
"""

import numpy as np

from rtspeech.engine.kernels import kernel
from rtspeech.engine.ops import floats_at, load_acquire, store_release, words_at
from rtspeech.engine.structs import F32, I64, I64x2, Struct

# Places in `counters`. The readers' counts start on a cache line of their own.
WRITTEN, DROPPED, CLOSED, READ = 0, 1, 2, 8


def power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()


class SampleRing(Struct):
    data: F32
    counters: I64

    @staticmethod
    def holding(n_samples: int) -> SampleRing:
        return SampleRing(np.zeros(power_of_two(n_samples), np.float32), np.zeros(READ + 1, np.int64))


@kernel
def copy(source: F32, target: F32) -> None:
    """target[: len(source)] = source, for vectors of any type."""
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def samples_waiting(ring: SampleRing) -> int:
    return load_acquire(ring.counters, WRITTEN) - load_acquire(ring.counters, READ)


@kernel
def write_samples(ring: SampleRing, samples: F32) -> int:
    """Append as many samples as fit, and return how many."""
    n = min(len(samples), len(ring.data) - samples_waiting(ring))
    start = ring.counters[WRITTEN] & (len(ring.data) - 1)
    before_wrap = min(n, len(ring.data) - start)
    copy(samples[:before_wrap], ring.data[start:])
    copy(samples[before_wrap:n], ring.data)
    store_release(ring.counters, WRITTEN, ring.counters[WRITTEN] + n)
    return n


@kernel
def read_samples(ring: SampleRing, samples: F32) -> int:
    """Fill `samples` with as many as are waiting, and return how many."""
    n = min(len(samples), samples_waiting(ring))
    start = ring.counters[READ] & (len(ring.data) - 1)
    before_wrap = min(n, len(ring.data) - start)
    copy(ring.data[start : start + before_wrap], samples)
    copy(ring.data[: n - before_wrap], samples[before_wrap:])
    store_release(ring.counters, READ, ring.counters[READ] + n)
    return n


@kernel
def write_samples_at(ring: SampleRing, address: int, n: int) -> int:
    return write_samples(ring, floats_at(address, n))


@kernel
def read_samples_at(ring: SampleRing, address: int, n: int) -> int:
    return read_samples(ring, floats_at(address, n))


class Events(Struct):
    """One end of a ring of events, each a row of integers. Every reader sees every event."""

    rows: I64x2  # a power of two of them, and a spare one that takes what does not fit
    counters: I64
    reader: int = 0  # which of the readers this end is
    draft: int = 0  # the row that the writer is filling

    @staticmethod
    def holding(n_events: int, width: int, n_readers: int = 1) -> Events:
        return Events(np.zeros((power_of_two(n_events) + 1, width), np.int64), np.zeros(READ + n_readers, np.int64))


@kernel
def event_room(events: Events) -> int:
    """How many more events fit before the slowest reader must move."""
    oldest = events.counters[WRITTEN]
    for i in range(READ, len(events.counters)):
        oldest = min(oldest, load_acquire(events.counters, i))
    return len(events.rows) - 1 - (events.counters[WRITTEN] - oldest)


@kernel
def new_event(events: Events) -> I64:
    """A row of zeros to fill in and then `publish`."""
    capacity = len(events.rows) - 1
    events.draft = events.counters[WRITTEN] & (capacity - 1) if event_room(events) > 0 else capacity
    row = events.rows[events.draft]
    row.fill(0)
    return row


@kernel
def publish(events: Events) -> None:
    """Hand the new event to the readers; if the ring was full, count it as dropped."""
    if events.draft < len(events.rows) - 1:
        store_release(events.counters, WRITTEN, events.counters[WRITTEN] + 1)
    else:
        events.counters[DROPPED] += 1


@kernel
def has_event(events: Events) -> bool:
    return load_acquire(events.counters, WRITTEN) > events.counters[READ + events.reader]


@kernel
def peek(events: Events) -> I64:
    """The oldest unread event, valid until it is consumed. Ask `has_event` first."""
    return events.rows[events.counters[READ + events.reader] & (len(events.rows) - 2)]


@kernel
def consume(events: Events) -> None:
    store_release(events.counters, READ + events.reader, events.counters[READ + events.reader] + 1)


@kernel
def is_closed(events: Events) -> bool:
    """Whether the pipeline's input has ended, so that no event will follow those that wait."""
    return load_acquire(events.counters, CLOSED) != 0


@kernel
def write_events_at(events: Events, address: int, n: int) -> int:
    """Append as many of `n` rows as fit, and return how many."""
    n, width = min(n, event_room(events)), events.rows.shape[1]
    for i in range(n):
        copy(words_at(address + 8 * width * i, width), new_event(events))  # type: ignore[arg-type]
        publish(events)
    return n


@kernel
def read_events_at(events: Events, address: int, n: int) -> int:
    """Take up to `n` rows, and return how many."""
    width = events.rows.shape[1]
    for i in range(n):
        if not has_event(events):
            return i
        copy(peek(events), words_at(address + 8 * width * i, width))  # type: ignore[arg-type]
        consume(events)
    return n

"""The traceback of the search: a tree of finished phones, in memory of a fixed size.

Records are in order of time, and each names an earlier one. Record 0 is the last phone that was handed out. A sweep
drops what no token leads back to and closes the gaps, after which the phones that all tokens agree on are simply
the records 1 to `n_committed`.

A token's *history* is one integer: its last record, and above that the frame, modulo 1024, at which it entered each
later state of its phone.
"""

import numpy as np

from rtspeech.engine import Struct, kernel
from rtspeech.engine.structs import F32, F64, I32, I64

RECORD_BITS, STAMP_BITS = 20, 10
MAX_RECORDS = 1 << RECORD_BITS
MAX_HMM_STATES = 1 + (63 - RECORD_BITS) // STAMP_BITS


class Trace(Struct):
    history: I64  # of the token that left the phone
    key: I64  # its allophone and place
    end: I64  # the frame after the phone's last
    score: F64  # of the path up to there
    log_share: F32  # the path's share of the beam's probability at that time
    uses: I32  # scratch: how many tokens and records lead straight back to each record
    count: int
    n_committed: int

    @classmethod
    def allocate(cls, capacity: int) -> Trace:
        history, key, end = (np.zeros(capacity, np.int64) for _ in range(3))
        return cls(
            history, key, end, np.zeros(capacity), np.zeros(capacity, np.float32), np.zeros(capacity, np.int32), 1, 0
        )


@kernel
def record_of(history: int) -> int:
    return history & (MAX_RECORDS - 1)


@kernel
def previous(trace: Trace, record: int) -> int:
    return record_of(trace.history[record])


@kernel
def stamp(hmm_state: int, frame: int) -> int:
    """What to add to a history that enters `hmm_state`, which is not the first, at `frame`."""
    return (frame & ((1 << STAMP_BITS) - 1)) << (RECORD_BITS + STAMP_BITS * (hmm_state - 1))


@kernel
def entry_frame(trace: Trace, record: int, hmm_state: int) -> int:
    """When a recorded phone entered `hmm_state`, which is not the first. Exact in the phone's last 1024 frames."""
    stamped = trace.history[record] >> (RECORD_BITS + STAMP_BITS * (hmm_state - 1))
    return trace.end[record] - ((trace.end[record] - stamped) & ((1 << STAMP_BITS) - 1))


@kernel
def relink(trace: Trace, history: int) -> int:
    """A history, pointed at where `compact` has moved its record."""
    return history - record_of(history) + trace.uses[record_of(history)]


@kernel
def compact(trace: Trace, root: int) -> None:
    """Keep `root`, as record 0, and the later records that are in use. Sets `n_committed`.

    On entry `uses` counts the tokens at each record; on return it holds the new index of each record that was kept.
    """
    uses = trace.uses
    for record in range(trace.count - 1, root, -1):
        if uses[record] > 0:
            uses[previous(trace, record)] += 1
    kept = 0
    agreed = True
    for record in range(root, trace.count):
        n_uses = uses[record]
        if n_uses > 0 or record == root:
            if agreed:
                trace.n_committed = kept
            agreed = agreed and n_uses == 1
            uses[record] = kept
            trace.history[kept] = relink(trace, trace.history[record]) if kept else 0
            trace.key[kept] = trace.key[record]
            trace.end[kept] = trace.end[record]
            trace.score[kept] = trace.score[record]
            trace.log_share[kept] = trace.log_share[record]
            kept += 1
    trace.count = kept

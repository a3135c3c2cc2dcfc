"""What one stream's search holds, in memory of a fixed size, and how a token is found in it."""

import numpy as np

from rtspeech.engine import Double, Struct, f32, kernel
from rtspeech.engine.structs import F32, I32, I64, U32, F32x2, I64x2
from rtspeech.hmm.allophones import MAX_ALLOPHONES, Allophones
from rtspeech.hmm.network import IMPOSSIBLE, NONE, PHONE_SHIFT
from rtspeech.hmm.viterbi_trace import MAX_RECORDS, Trace

DEAD = f32(IMPOSSIBLE)
HEADROOM = 3  # tokens that a frame may make before pruning, as a multiple of the cap
RECORDS_PER_TOKEN = 3
SPARE_RECORDS = 4096  # for the best path itself, which may be all that there is
MAX_ACTIVE = (MAX_RECORDS - SPARE_RECORDS) // (HEADROOM * RECORDS_PER_TOKEN)
N_DEPARTURES = 1024
N_ARRIVALS = 128  # enough for what the first of them needs to come from memory meanwhile
N_BINS = 128  # of the histogram that finds the score below which the cap cuts
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio


class Weights(Struct):
    """How the network's log probabilities join the acoustic ones."""

    language: float
    word: float  # added for each word
    pause: float  # added for each pause
    hesitation: float = 0.0  # added as well for a pause where no sentence can end
    word_end_beam: float = 1.0  # the share of the beam within which a path may go on to another word
    exit_beam: float = 1.0  # and to another phone


class Tokens(Struct):
    key: I64  # allophone above place
    score: F32x2  # [token, HMM state]
    history: I64x2
    peak: F32  # the best of its scores
    lookahead: F32  # the part of its scores that anticipates the best edge ahead
    count: int

    @classmethod
    def allocate(cls, capacity: int, n_hmm_states: int) -> Tokens:
        shape = (capacity, n_hmm_states)
        peak, lookahead = np.zeros(capacity, np.float32), np.zeros(capacity, np.float32)
        return cls(
            np.zeros(capacity, np.int64), np.zeros(shape, np.float32), np.zeros(shape, np.int64), peak, lookahead, 0
        )


class Paths(Struct):
    """Paths between two phones."""

    key: I64
    score: F32
    record: U32  # of the phone that each has left
    count: int

    @classmethod
    def allocate(cls, capacity: int) -> Paths:
        return cls(np.zeros(capacity, np.int64), np.zeros(capacity, np.float32), np.zeros(capacity, np.uint32), 0)


class Search(Struct):
    """One stream's search. `beam` and `max_active` may be lowered between any two frames."""

    beam: float  # in nats below the best token
    max_active: int  # tokens
    weights: Weights
    tokens: Tokens
    alive: U32  # scratch: the tokens above the floor
    table: I32  # open hash table from key to token
    trace: Trace
    opening: F32  # by pair of phones: the best score with which the second can begin in this frame
    departures: Paths  # the best path into each state's words in this frame, by junction above state
    departure_of: U32  # a hash table into them, which may forget one
    arrivals: Paths  # a batch that is about to enter a phone, by pair of phones above place
    histogram: I32
    scores: F32  # the frame's, within range
    frame: int = 0  # the next one
    level: Double = 0.0  # the total score of the best path
    best: float = 0.0  # the best token's score, which the next frame subtracts from all
    floor: float = 0.0  # tokens below it are pruned
    width: float = 0.0  # the beam, as far as the cap allows
    log_mass: float = 0.0  # log of the sum of all tokens' probabilities, over the best one's
    is_fresh: bool = False  # just restarted: the one path is leaving record 0
    visits_left: int = 0
    room: int = 0  # for tokens in this frame
    n_slots: int = 0  # of the table in use in this frame: no more than needed, since they are cleared each time

    @classmethod
    def allocate(cls, allophones: Allophones, weights: Weights, beam: float, max_active: int) -> Search:
        """A search that still needs a `restart`."""
        capacity = HEADROOM * max_active
        return cls(
            beam=beam,
            max_active=max_active,
            weights=weights,
            tokens=Tokens.allocate(capacity, allophones.columns.shape[1]),
            alive=np.zeros(capacity + 1, np.uint32),
            table=np.zeros(2 << capacity.bit_length(), np.int32),
            trace=Trace.allocate(RECORDS_PER_TOKEN * capacity + SPARE_RECORDS),
            opening=np.zeros(len(allophones.of_pair), np.float32),
            departures=Paths.allocate(N_DEPARTURES),
            departure_of=np.zeros(4 * N_DEPARTURES, np.uint32),
            arrivals=Paths.allocate(N_ARRIVALS),
            histogram=np.zeros(N_BINS, np.int32),
            scores=np.zeros(len(allophones.log_stay), np.float32),
        )


@kernel
def allophone_of(key: int) -> int:
    return (key >> PHONE_SHIFT) & (MAX_ALLOPHONES - 1)


@kernel
def hashed(key: int) -> int:
    return int((np.uint64(key) * HASH_MULTIPLIER) >> np.uint64(40))


@kernel
def slot_of(table: I32, keys: I64, key: int) -> int:
    """Where `key` is in the table, or else the empty slot where it belongs."""
    mask = len(table) - 1
    slot = hashed(key) & mask
    while table[slot] != NONE and keys[np.uint32(table[slot])] != key:
        slot = (slot + 1) & mask
    return slot

"""One frame of the Viterbi beam search, by token passing over a `Network`.

    score'[j] = max(score[j] + log stay[j], score[i] + log leave[i] + λ log p(i → j)) + acoustic[j]

A token is one allophone on its way to one place, with a score and a history for each HMM state. A frame moves every
token on within its phone, and then takes those that could leave their phone into the next ones, already knowing
how those sound in this frame. Scores are kept relative to the best, so they never grow. `viterbi_exits` and
`viterbi_arrivals` are the two halves of that crossing, and `viterbi_commit` turns the surviving paths into results.
"""

import numpy as np

from rtspeech.dsp.fastmath import exp, log
from rtspeech.engine import f32, kernel
from rtspeech.engine.structs import F32
from rtspeech.hmm.allophones import Allophones
from rtspeech.hmm.network import NONE, PHONE_SHIFT, Network, pause_in
from rtspeech.hmm.topology import SILENCE
from rtspeech.hmm.viterbi_exits import cross_phones
from rtspeech.hmm.viterbi_state import DEAD, HEADROOM, N_BINS, Search, allophone_of, slot_of
from rtspeech.hmm.viterbi_trace import stamp

VISITS_PER_TOKEN = 16  # edges followed in one frame, for each token that there is room for: the bound on work
SPARE_VISITS = 4096
LARGEST_SCORE = f32(1e4)  # nats, either way
BEAM_GROWTH = f32(1.06)  # a frame, for a beam that the cap has narrowed


@kernel
def restart(search: Search, network: Network, allophones: Allophones, frame: int) -> None:
    """Begin a sentence at `frame`, as if a pause had just ended."""
    key = allophones.of_pair[SILENCE, SILENCE] << PHONE_SHIFT | pause_in(network.start)
    search.tokens.count = 0
    search.is_fresh = True
    search.frame = frame
    search.level = 0.0
    search.best = 0.0
    search.floor = -search.beam
    search.width = search.beam
    trace = search.trace
    trace.count = 1
    trace.n_committed = 0
    trace.key[0] = key
    trace.end[0] = frame
    trace.score[0] = 0.0


@kernel
def _move_within_phones(search: Search, allophones: Allophones, scores: F32) -> None:
    """Advance the tokens above the floor, pack those still in the beam, and start a record for each that can leave.

    No branch here depends on a score.
    """
    tokens, trace, alive = search.tokens, search.trace, search.alive
    keys, score, history, peaks, lookahead = tokens.key, tokens.score, tokens.history, tokens.peak, tokens.lookahead
    columns, log_stay, log_leave = allophones.columns, allophones.log_stay, allophones.log_leave
    shift, floor, width, frame = search.best, search.floor, search.width, search.frame
    exit_floor = search.weights.exit_beam * (floor - shift)
    n_alive = np.uint64(0)
    for token in range(tokens.count):
        alive[n_alive] = token
        n_alive += np.uint64(peaks[token] >= floor)
    best = DEAD
    kept, record, last_record = np.uint64(0), np.uint64(trace.count), np.uint64(len(trace.end) - 2)
    for n in range(np.int64(n_alive)):
        token = alive[n]
        key, anticipated = keys[token], lookahead[token]
        peak, arriving, arriving_history = DEAD, DEAD, 0
        for state in range(score.shape[1]):
            column = columns[allophone_of(key), state]
            here, here_history = score[token, state] - shift, history[token, state]
            staying = here + log_stay[column]
            new = max(staying, arriving) + scores[column]
            score[kept, state] = new
            history[kept, state] = arriving_history if arriving > staying else here_history
            peak = max(peak, new)
            arriving = here + log_leave[column]
            arriving_history = here_history if state + 1 == score.shape[1] else here_history | stamp(state + 1, frame)
        trace.key[record], trace.history[record], trace.score[record] = key, arriving_history, arriving - anticipated
        record += np.uint64((arriving >= exit_floor) & (record < last_record))
        keys[kept], peaks[kept], lookahead[kept] = key, peak, anticipated
        best = max(best, peak)
        kept += np.uint64(peak >= best - width)
    tokens.count, trace.count = int(kept), int(record)
    search.best = best
    search.floor = floor - shift


@kernel
def _index_tokens(search: Search) -> None:
    table, keys = search.table[: search.n_slots], search.tokens.key
    table.fill(NONE)
    for token in range(search.tokens.count):
        table[np.uint64(slot_of(table, keys, keys[token]))] = token


@kernel
def complete_records(search: Search, first: int) -> None:
    """Make the records from `first` on end before the next frame. Their scores were relative to `level`."""
    trace, frame, level, log_mass = search.trace, search.frame, search.level, search.log_mass
    end, score, log_share = trace.end[first : trace.count], trace.score[first:], trace.log_share[first:]
    for n in range(len(end)):
        end[n], log_share[n] = frame, score[n] - log_mass
        score[n] += level


@kernel
def _prune(search: Search) -> None:
    """Set the floor by the beam and the cap, and weigh what is in the beam."""
    peaks, histogram, best = search.tokens.peak[: search.tokens.count], search.histogram, search.best
    width = min(search.width, search.beam)
    if len(peaks) > search.max_active:
        histogram.fill(0)
        scale = f32(N_BINS - 1) / width
        for peak in peaks:
            histogram[np.int32(min((best - peak) * scale, f32(N_BINS - 1)))] += 1
        n_bins, total = 1, histogram[0]
        while n_bins < N_BINS - 1 and total + histogram[n_bins] <= search.max_active:
            total += histogram[n_bins]
            n_bins += 1
        width = f32(n_bins) / scale
    search.floor = best - width
    search.width = min(search.beam, width * BEAM_GROWTH + search.beam / f32(N_BINS))
    mass = f32(0)
    for token in range(len(peaks)):
        mass += exp(max(peaks[token] - best, -width))
    search.log_mass = log(mass)


@kernel
def _open_frame(search: Search, allophones: Allophones, scores: F32) -> None:
    opening = search.opening
    opening.fill(DEAD)
    for i in range(len(allophones.opening_pair)):
        pair = allophones.opening_pair[i]
        opening[pair] = max(opening[pair], scores[allophones.opening_column[i]])
    search.room = max(search.tokens.count, min(HEADROOM * search.max_active, len(search.tokens.key)))
    search.visits_left = VISITS_PER_TOKEN * search.room + SPARE_VISITS
    search.n_slots = len(search.table)
    while search.n_slots >= 4 * search.room:
        search.n_slots >>= 1


@kernel
def _within_range(scores: F32, bounded: F32) -> F32:
    """NaN or infinity, as from a damaged model, would leave no token to be the best."""
    for column in range(len(bounded)):
        score = scores[column]
        bounded[column] = min(score, LARGEST_SCORE) if score > -LARGEST_SCORE else -LARGEST_SCORE
    return bounded


@kernel
def advance(search: Search, network: Network, allophones: Allophones, scores: F32) -> None:
    """Consume one frame of acoustic log scores, one for each column."""
    scores = _within_range(scores, search.scores)
    _open_frame(search, allophones, scores)
    first = search.trace.count
    _move_within_phones(search, allophones, scores)
    _index_tokens(search)
    cross_phones(search, network, allophones, scores, 0 if search.is_fresh else first)
    search.is_fresh = False
    complete_records(search, first)
    _prune(search)
    search.level += search.best
    search.frame += 1

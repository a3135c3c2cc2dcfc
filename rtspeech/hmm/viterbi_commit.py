"""From the paths in the beam to phones that will not change.

A phone is committed when all paths agree on it. To bound the delay, `commit` can also force the matter: it then
drops every path that differs from the best one before a given frame. After `commit` or `finish`, the newly committed
phones are the records 1 to `n_committed` of the trace, and each starts where the record before it ends.
"""

from rtspeech.engine import f32, kernel
from rtspeech.engine.structs import I32
from rtspeech.hmm.allophones import Allophones
from rtspeech.hmm.network import NONE, PAUSE, Network, can_end, label_at, target_of
from rtspeech.hmm.topology import SILENCE
from rtspeech.hmm.viterbi import complete_records
from rtspeech.hmm.viterbi_state import DEAD, Search, allophone_of
from rtspeech.hmm.viterbi_trace import compact, previous, record_of, relink, stamp


@kernel
def phone_in(allophones: Allophones, key: int) -> int:
    """The phone of a token or a record."""
    return allophones.phone[allophone_of(key)]


@kernel
def best_token(search: Search) -> int:
    return int(search.tokens.peak[: search.tokens.count].argmax())


@kernel
def last_record(search: Search, token: int) -> int:
    """The last phone that the token's best path has finished."""
    return record_of(search.tokens.history[token, search.tokens.score[token].argmax()])


@kernel
def list_best_path(search: Search) -> I32:
    """The records of the best path, oldest first, from record 0. Valid until the next `commit`."""
    trace = search.trace
    first = trace.count - 1
    trace.uses[first] = last_record(search, best_token(search)) if search.tokens.count else trace.n_committed
    while trace.uses[first] > 0:
        trace.uses[first - 1] = previous(trace, trace.uses[first])
        first -= 1
    return trace.uses[first : trace.count]


@kernel
def is_crowded(search: Search) -> bool:
    """Whether the trace might fill up in the next frame, unless `commit` runs first."""
    return search.trace.count + search.tokens.count + 2 >= len(search.trace.end)


@kernel
def _drop_dissenters(search: Search, allophones: Allophones, horizon: int) -> int:
    """Drop the paths that differ from the best one before frame `horizon`. Returns the phone that is open there."""
    tokens, trace = search.tokens, search.trace
    token = best_token(search)
    anchor, phone = last_record(search, token), phone_in(allophones, tokens.key[token])
    while anchor > trace.n_committed and trace.end[anchor] > horizon:
        anchor, phone = previous(trace, anchor), phone_in(allophones, trace.key[anchor])
    if trace.end[anchor] > horizon:
        return NONE
    is_open = trace.end[anchor] < horizon
    agrees = trace.uses
    agrees[trace.n_committed : anchor + 1].fill(0)
    for record in range(anchor + 1, trace.count):
        if previous(trace, record) == anchor:
            same = not is_open or phone_in(allophones, trace.key[record]) == phone
            agrees[record] = same and trace.end[record] > horizon
        else:
            agrees[record] = agrees[previous(trace, record)]
    for token in range(tokens.count):
        same = not is_open or phone_in(allophones, tokens.key[token]) == phone
        for state in range(tokens.score.shape[1]):
            record = record_of(tokens.history[token, state])
            if not (same if record == anchor else agrees[record] != 0):
                tokens.score[token, state] = DEAD
    return phone if is_open else NONE


@kernel
def _sweep(search: Search, root: int) -> None:
    """Free the records before `root` and those of pruned paths."""
    tokens, trace = search.tokens, search.trace
    score, history, uses, floor = tokens.score, tokens.history, trace.uses, search.floor
    uses[: trace.count].fill(0)
    for token in range(tokens.count):
        peak = DEAD
        for state in range(score.shape[1]):
            alive = score[token, state] >= floor
            score[token, state] = score[token, state] if alive else DEAD
            history[token, state] = history[token, state] if alive else root
            uses[record_of(history[token, state])] += alive
            peak = max(peak, score[token, state])
        tokens.peak[token] = peak
    compact(trace, root)
    for token in range(tokens.count):
        for state in range(score.shape[1]):
            history[token, state] = relink(trace, history[token, state])


@kernel
def commit(search: Search, allophones: Allophones, horizon: int) -> int:
    """Commit what all paths agree on, and the best path up to frame `horizon` in any case.

    Returns the phone that has begun before the horizon and not ended by it, or NONE if that is not known.
    If the trace is nearly full even so, the whole of the best path is committed.
    """
    root = search.trace.n_committed
    while True:
        phone = _drop_dissenters(search, allophones, horizon)
        _sweep(search, root)
        if horizon >= search.frame or not is_crowded(search):
            return phone
        root, horizon = 0, search.frame


@kernel
def finish(search: Search, network: Network, allophones: Allophones, as_sentence: bool) -> int:
    """Commit the best path that ends a sentence, and return its last state.

    If no path does, or without `as_sentence`, commit the best one, however far it got, and return NONE.
    The search then needs a `restart`.
    """
    tokens, trace = search.tokens, search.trace
    last = tokens.score.shape[1] - 1
    winner = best_token(search)
    state, final = tokens.score[winner].argmax(), NONE
    best, score = DEAD * f32(0.5), tokens.peak[winner] - tokens.lookahead[winner]
    for token in range(tokens.count if as_sentence else 0):
        key = tokens.key[token]
        allophone, phone = allophone_of(key), phone_in(allophones, key)
        pause_fits = allophones.followers[allophone] >> SILENCE & 1
        if label_at(network, key) >= PAUSE and pause_fits and can_end(network, key):
            ending = tokens.score[token].argmax() if phone == SILENCE else last
            spoken = tokens.score[token, ending] - tokens.lookahead[token]
            total = spoken + search.weights.language * network.log_final[target_of(key)]
            if total > best:
                winner, state, final, best, score = token, ending, target_of(key), total, spoken
    history = tokens.history[winner, state]
    for unreached in range(state + 1, last + 1):
        history |= stamp(unreached, search.frame)
    record = trace.count
    trace.key[record], trace.history[record], trace.score[record] = tokens.key[winner], history, score - search.best
    trace.count += 1
    complete_records(search, record)
    trace.uses[:record].fill(0)
    trace.uses[record] = 1
    compact(trace, trace.n_committed)
    tokens.count = 0
    return final

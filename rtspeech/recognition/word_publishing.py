"""Committing the word search's paths, and publishing their words, utterances and alignment."""

from rtspeech.engine import (
    Events,
    kernel,
    new_event,
    publish,
)
from rtspeech.hmm.network import NONE
from rtspeech.hmm.topology import SILENCE
from rtspeech.hmm.viterbi_commit import commit, finish, list_best_path, phone_in
from rtspeech.hmm.viterbi_state import allophone_of
from rtspeech.hmm.viterbi_trace import entry_frame
from rtspeech.recognition import word_events as event
from rtspeech.recognition.utterance import (
    Listener,
    conclude,
    forget,
    send,
    send_partial,
    take_committed,
)
from rtspeech.recognition.word_state import WordBus, WordModel, WordState, has_rival, speech_end

LAG_TICKS = 400  # a word is committed within two seconds; rival paths hardly ever live longer
SPOTTING_LAG_TICKS = 80
ALIGNMENT_LAG_TICKS = 60


@kernel
def _send_alignment(state: WordState, model: WordModel, period: int, events: Events, horizon: int) -> None:
    """Publish the HMM states of the best path as far as it is committed, or its phones end by `horizon`."""
    trace, columns = state.search.trace, model.allophones.columns
    for record in list_best_path(state.search)[1:]:
        if trace.end[record] > horizon and record > trace.n_committed:
            break
        for hmm_state in range(columns.shape[1]):
            is_last = hmm_state + 1 == columns.shape[1]
            end = trace.end[record] if is_last else entry_frame(trace, record, hmm_state + 1)
            if end > state.aligned:
                row = new_event(events)
                row[0], row[1], row[2] = (
                    columns[allophone_of(trace.key[record]), hmm_state],
                    state.aligned * period,
                    end * period,
                )
                publish(events)
                state.aligned = end


@kernel
def _take_rival(state: WordState, model: WordModel, listener: Listener, events: Events) -> None:
    trace = state.rival.trace
    for record in range(1, trace.n_committed + 1):
        phone = phone_in(model.allophones, trace.key[record])
        if phone != SILENCE and (state.utterance.is_awake or not listener.language.spots):
            start, end = trace.end[record - 1] * listener.period, trace.end[record] * listener.period
            send(events, listener, event.RIVAL, phone, start, end)


@kernel
def _judge(state: WordState, listener: Listener, events: Events, last_state: int) -> None:
    """Say what the stretch since the last restart was."""
    utterance, language, now = state.utterance, listener.language, state.search.frame
    if language.spots and not utterance.is_awake:
        forget(utterance, listener, events)
    elif utterance.phrase.n_words > 0:
        rule = language.final_rule[last_state] if last_state != NONE and len(language.final_rule) else NONE
        verdict = event.ACCEPTED if language.is_dictation or rule != NONE else event.UNFINISHED
        conclude(utterance, listener, events, rule, verdict, now)
    elif utterance.is_awake or state.heard_from != NONE:
        first = utterance.last_end if utterance.is_awake else state.heard_from
        utterance.phrase.start, utterance.phrase.end = first * listener.period, now * listener.period
        conclude(utterance, listener, events, NONE, event.ONLY_WAKE if utterance.is_awake else event.OUTDONE, now)
    else:
        forget(utterance, listener, events)


@kernel
def settle(state: WordState, model: WordModel, listener: Listener, bus: WordBus, is_over: bool) -> None:
    """Commit what can be, or at an endpoint everything, and publish it."""
    search, utterance, language, now = state.search, state.utterance, listener.language, state.search.frame
    is_spotting = language.spots and not utterance.is_awake
    last_state = NONE
    if is_over:
        # With no word on the best path, the best sentence would be one made of noise.
        has_speech = speech_end(search, language.network, model.allophones, utterance.last_end) != NONE
        last_state = finish(search, language.network, model.allophones, has_speech)
    else:
        commit(search, model.allophones, now - (SPOTTING_LAG_TICKS if is_spotting else LAG_TICKS) // listener.period)
    if has_rival(listener):
        commit(state.rival, model.allophones, now if is_over else now - SPOTTING_LAG_TICKS // listener.period)
        _take_rival(state, model, listener, bus.words)
    take_committed(utterance, listener, search, bus.words)
    if utterance.is_awake:
        search.weights.hesitation = listener.hesitation_bonus
    if model.sends_alignment:
        horizon = now if is_over else now - ALIGNMENT_LAG_TICKS // listener.period
        _send_alignment(state, model, listener.period, bus.alignment, horizon)
    if is_over:
        _judge(state, listener, bus.words, last_state)
    elif not is_spotting:
        send_partial(utterance, listener, search, bus.words)

"""From committed phones to words, and from words to utterances that are accepted or rejected."""

import numpy as np

from rtspeech.engine import Events, Struct, kernel, new_event, publish
from rtspeech.engine.structs import F32, F64
from rtspeech.hmm.network import NONE, PAUSE, label_at
from rtspeech.hmm.viterbi_commit import list_best_path
from rtspeech.hmm.viterbi_state import Search
from rtspeech.recognition import word_events as event
from rtspeech.recognition.confidence import (
    Phrase,
    Word,
    add_phone,
    add_word,
    begin_word,
    phrase_terms,
    probability,
    word_terms,
)
from rtspeech.recognition.language import FILLER, LAST_OF_KEYWORD, LAST_OF_WAKE, Language

CONTEXT_TICKS = 100  # speech within half a second of a phrase counts against it: it was part of something longer
QUIET_DB = -55.0  # of full scale: a rejected utterance whose loudest frame is below this was too quiet
NOISY_DB = 12.0  # and one whose loudest frame is not this far above the noise was too noisy
SILENT_DB = -200.0


class Judge(Struct):
    """Coefficients of the confidence, and what it must reach."""

    word: F32
    phrase: F32
    threshold: float
    spotting_threshold: float  # for a keyword or the wake phrase


class Listener(Struct):
    """One language, with all that differs between dictation and the other kinds."""

    language: Language
    judge: Judge
    beam: float
    max_active: int
    hesitation_bonus: float
    period: int
    longest: int  # ticks after which an utterance is cut, between two words
    number: int  # what events call it


class Utterance(Struct):
    word: Word
    guess: Word
    phrase: Phrase
    terms: F32
    rival_lead: F64  # ring, by frame: the running total of what the rival gained on silence
    gate_log_odds: F64  # likewise
    is_awake: bool = False  # the wake phrase has been heard
    is_misled: bool = False  # what seemed the wake phrase was not
    last_end: int = NONE  # the frame at which the last committed word or filler ended
    partial_digest: int = 0  # of the words last published
    n_published: int = 0  # words since the last FINAL
    peak_db: float = SILENT_DB
    noise_db: float = SILENT_DB

    @classmethod
    def allocate(cls, n_frames: int) -> Utterance:
        terms = np.zeros(event.WIDTH - event.TERMS, np.float32)
        size = 1 << n_frames.bit_length()
        return cls(Word(), Word(), Phrase(), terms, np.zeros(size), np.zeros(size))


@kernel
def send(events: Events, listener: Listener, kind: int, label: int, start: int, end: int) -> None:
    row = new_event(events)
    row[event.KIND], row[event.LABEL], row[event.START], row[event.END] = kind, label, start, end
    row[event.LANGUAGE] = listener.number
    publish(events)


@kernel
def _send_judged(
    events: Events, listener: Listener, kind: int, label: int, start: int, end: int, p: float, verdict: int, terms: F32
) -> None:
    row = new_event(events)
    row[event.KIND], row[event.LABEL], row[event.START], row[event.END] = kind, label, start, end
    row[event.CONFIDENCE], row[event.VERDICT], row[event.LANGUAGE] = p * event.UNIT, verdict, listener.number
    for i in range(len(terms)):
        row[event.TERMS + i] = terms[i] * event.UNIT
    publish(events)


@kernel
def _send_word(utterance: Utterance, listener: Listener, events: Events, kind: int, label: int, word: Word) -> float:
    word_terms(word, utterance.terms)
    confidence = probability(listener.judge.word, utterance.terms)
    _send_judged(events, listener, kind, label, word.start, word.end, confidence, 0, utterance.terms)
    return confidence


@kernel
def add_to_total(totals: F64, frame: int, value: float) -> None:
    totals[(frame + 1) & (len(totals) - 1)] = totals[frame & (len(totals) - 1)] + value


@kernel
def _sum_between(totals: F64, first: int, last: int, now: int) -> float:
    """The sum from frame `first` to frame `last`, as far as a ring of running totals remembers it."""
    mask = len(totals) - 1
    oldest = max(now - mask, 0)
    return totals[min(max(last, oldest), now) & mask] - totals[min(max(first, oldest), now) & mask]


@kernel
def speech_between(utterance: Utterance, first: int, last: int, now: int) -> float:
    """What the rival gained on silence from frame `first` to frame `last`."""
    return max(_sum_between(utterance.rival_lead, first, last, now), 0.0)


@kernel
def is_alone(language: Language) -> bool:
    """Whether speech around a phrase counts against it. Keywords are expected amid other speech."""
    return not (language.spots or language.is_dictation)


@kernel
def _weigh(utterance: Utterance, listener: Listener, now: int) -> float:
    """The confidence of the phrase so far."""
    phrase, after = utterance.phrase, 0.0
    if is_alone(listener.language):
        after = speech_between(
            utterance, phrase.end // listener.period, (phrase.end + CONTEXT_TICKS) // listener.period, now
        )
    phrase_terms(phrase, after, utterance.terms)
    return probability(listener.judge.phrase, utterance.terms)


@kernel
def forget(utterance: Utterance, listener: Listener, events: Events) -> None:
    """Drop the words so far."""
    if utterance.n_published > 0 or is_alone(listener.language):
        send(events, listener, event.FORGET, NONE, 0, 0)
    utterance.phrase.n_words, utterance.n_published, utterance.partial_digest = 0, 0, 0
    utterance.peak_db = SILENT_DB


@kernel
def conclude(utterance: Utterance, listener: Listener, events: Events, rule: int, verdict: int, now: int) -> None:
    """Publish the end of an utterance. The verdict ACCEPTED stands only if the confidence bears it out."""
    phrase, confidence = utterance.phrase, 0.0
    if phrase.n_words > 0 and verdict == event.ACCEPTED:
        confidence = _weigh(utterance, listener, now)
        verdict = event.ACCEPTED if confidence >= listener.judge.threshold else event.OUTDONE
    if verdict != event.ACCEPTED and verdict != event.ONLY_WAKE:
        if utterance.peak_db < QUIET_DB:
            verdict = event.TOO_QUIET
        elif utterance.peak_db < utterance.noise_db + NOISY_DB:
            verdict = event.TOO_NOISY
    _send_judged(events, listener, event.FINAL, rule, phrase.start, phrase.end, confidence, verdict, utterance.terms)
    phrase.n_words, utterance.n_published, utterance.partial_digest = 0, 0, 0
    utterance.peak_db = SILENT_DB


@kernel
def _take_word(utterance: Utterance, listener: Listener, events: Events, label: int, now: int) -> None:
    phrase, word, language = utterance.phrase, utterance.word, listener.language
    if language.is_dictation and phrase.n_words > 0 and word.end - phrase.start > listener.longest:
        conclude(utterance, listener, events, NONE, event.ACCEPTED, now)
    first, last = word.start // listener.period, word.end // listener.period
    if phrase.n_words == 0:
        phrase.speech_before = 0.0
    if is_alone(language):
        before = phrase.end if phrase.n_words > 0 else word.start - CONTEXT_TICKS
        phrase.speech_before += speech_between(utterance, before // listener.period, first, now)
    confidence = _send_word(utterance, listener, events, event.COMMITTED, label, word)
    log_odds = listener.period * _sum_between(utterance.gate_log_odds, first, last, now)
    add_word(phrase, word, confidence, speech_between(utterance, first, last, now), log_odds)
    utterance.n_published += 1
    role = language.role[label]
    if role in (LAST_OF_KEYWORD, LAST_OF_WAKE):
        is_heard = _weigh(utterance, listener, now) >= listener.judge.spotting_threshold
        if is_heard and role == LAST_OF_KEYWORD:
            conclude(utterance, listener, events, NONE, event.ACCEPTED, now)
        else:
            forget(utterance, listener, events)
        if role == LAST_OF_WAKE:
            utterance.is_awake, utterance.is_misled = is_heard, not is_heard


@kernel
def take_committed(utterance: Utterance, listener: Listener, search: Search, events: Events) -> None:
    """Make words of the phones that the search has just committed."""
    trace, word = search.trace, utterance.word
    for record in range(1, trace.n_committed + 1):
        add_phone(word, trace.end[record] * listener.period, trace.score[record], trace.log_share[record])
        label = label_at(listener.language.network, trace.key[record])
        if label > PAUSE:
            utterance.last_end = trace.end[record]
            if listener.language.role[label] != FILLER and not utterance.is_misled:
                _take_word(utterance, listener, events, label, search.frame)
        if label >= PAUSE:
            begin_word(word, word.end, trace.score[record])


@kernel
def send_partial(utterance: Utterance, listener: Listener, search: Search, events: Events) -> None:
    """Publish the words of the best path that are not yet committed, if the utterance reads differently now."""
    trace, network, guess = search.trace, listener.language.network, utterance.guess
    path = list_best_path(search)[trace.n_committed + 1 :]
    digest = utterance.phrase.n_words
    for record in path:
        label = label_at(network, trace.key[record])
        digest = digest if label <= PAUSE else (digest * 1_000_003 + label + 1) & 0xFFFF_FFFF_FF
    if digest == utterance.partial_digest:
        return
    utterance.partial_digest = digest
    utterance.n_published += 1
    word = utterance.word
    begin_word(guess, word.start, word.start_score)
    guess.n_phones, guess.total_share = word.n_phones, word.total_share
    for record in path:
        add_phone(guess, trace.end[record] * listener.period, trace.score[record], trace.log_share[record])
        label = label_at(network, trace.key[record])
        if label > PAUSE:
            _send_word(utterance, listener, events, event.GUESSED, label, guess)
        if label >= PAUSE:
            begin_word(guess, guess.end, trace.score[record])
    send(events, listener, event.PARTIAL, NONE, 0, 0)

"""The processor that turns acoustic scores into utterances: the search, its rival, and the endpoints.

An utterance ends when the best path has been in a pause for long enough. That restarts the search and nothing else,
so the front end keeps what it has learnt.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rtspeech.dsp.fastmath import largest
from rtspeech.engine import (
    OK,
    TICK_SECONDS,
    Port,
    Processor,
    Reads,
    WritesEvents,
    copy,
    kernel,
)
from rtspeech.engine.structs import F32
from rtspeech.errors import RtspeechError, require
from rtspeech.hmm.allophones import group_allophones
from rtspeech.hmm.network import NONE, PAUSE, can_end, label_at
from rtspeech.hmm.topology import SILENCE
from rtspeech.hmm.viterbi import advance, restart
from rtspeech.hmm.viterbi_commit import best_token, is_crowded
from rtspeech.hmm.viterbi_state import DEAD, Search
from rtspeech.recognition import word_events as event
from rtspeech.recognition.confidence import begin_word
from rtspeech.recognition.gate import FRAME_DB, LEVEL_WIDTH, LOG_ODDS, NOISE_DB
from rtspeech.recognition.language import Language
from rtspeech.recognition.networks import phone_loop
from rtspeech.recognition.settings import SearchSettings
from rtspeech.recognition.utterance import (
    Judge,
    Listener,
    Utterance,
    add_to_total,
    speech_between,
)
from rtspeech.recognition.word_publishing import LAG_TICKS, SPOTTING_LAG_TICKS, settle
from rtspeech.recognition.word_state import WordBus, WordModel, WordState, has_rival, speech_end

if TYPE_CHECKING:
    from rtspeech.hmm.acoustic import AcousticModel

SWEEP_TICKS = 18  # between commitments, and so between partial results
PATIENCE_TICKS = 200  # a pause ends an utterance up to this much later if the rival still hears speech in it
UNEXPLAINED_SPEECH = 10.0  # nats that the rival gains on silence, over one pause's length, if someone talks
FAINT_SPEECH = 2.0  # and if someone may: a word that noise has masked looks like a pause
SURE = 5.0  # log odds of the gate beyond which they say nothing new
THRESHOLD = 0.35
SPOTTING_THRESHOLD = 0.6  # higher, because any speech at all is a chance to go wrong


@dataclass(frozen=True)
class Endpoints:
    """When an utterance ends, in seconds."""

    pause: float = 0.36  # of silence after a whole sentence of a grammar
    dictation_pause: float = 0.7
    hesitation: float = 1.5  # of silence in a sentence that the grammar does not let end there
    after_wake: float = 5.0  # of silence after the wake phrase
    longest: float = 20.0  # of speech with no such pause; it is then cut between two words

    def __post_init__(self) -> None:
        for name, seconds in vars(self).items():
            if not 0.05 <= seconds <= 3600:
                raise RtspeechError(f"the endpoint {name} must be from 0.05 to 3600 seconds, not {seconds}")


@kernel
def _begin(state: WordState, model: WordModel, frame: int) -> None:
    listener, utterance = model.listeners[model.wanted], state.utterance
    if state.active != model.wanted:
        state.active, state.search.beam, state.search.max_active = model.wanted, listener.beam, listener.max_active
    state.search.weights.hesitation = 0.0 if listener.language.spots else listener.hesitation_bonus
    restart(state.search, listener.language.network, model.allophones, frame)
    restart(state.rival, model.rival, model.allophones, frame)
    begin_word(utterance.word, frame * listener.period, 0.0)
    utterance.is_awake, utterance.is_misled = False, False
    utterance.last_end, state.heard_from, state.started = NONE, NONE, frame


@kernel
def _follow(state: WordState, model: WordModel, listener: Listener, scores: F32) -> None:
    """Take both searches through one frame, and keep the main one's scores relative to its rival's.

    In a grammar, a pause may score almost as well as the rival. It then takes up noise and other voices, which
    would otherwise be forced into words.
    """
    allophones, language = model.allophones, listener.language
    if has_rival(listener):
        advance(state.rival, model.rival, allophones, scores)
    reference, silence = state.rival.best if has_rival(listener) else largest(scores), DEAD
    copy(scores, state.scores)
    for column in allophones.columns[allophones.of_pair[SILENCE, SILENCE]]:
        silence = max(silence, scores[column] + allophones.log_stay[column])
        if not language.is_dictation and (state.utterance.is_awake or not language.spots):
            state.scores[column] = max(scores[column], reference - model.garbage_cost - allophones.log_stay[column])
    add_to_total(state.utterance.rival_lead, state.search.frame, reference - silence)
    advance(state.search, language.network, allophones, state.scores)
    state.search.level -= reference


@kernel
def _is_over(state: WordState, model: WordModel, listener: Listener) -> bool:
    """The endpoint rules."""
    search, utterance, language = state.search, state.utterance, listener.language
    now, key = search.frame, search.tokens.key[best_token(search)]
    end = speech_end(search, language.network, model.allophones, utterance.last_end)
    unexplained = 0.0 if language.is_dictation else speech_between(utterance, now - model.pause, now, now)
    if state.heard_from == NONE and unexplained > UNEXPLAINED_SPEECH:
        state.heard_from = max(now - model.pause, state.started)
    is_idle = end == NONE or (language.spots and not utterance.is_awake)
    if utterance.is_misled or (is_idle and state.active != model.wanted):
        return True
    if is_idle:
        return not language.spots and state.heard_from != NONE and unexplained < FAINT_SPEECH
    if language.is_dictation:
        wait = model.dictation_pause
    elif label_at(language.network, key) < PAUSE:
        return False
    elif utterance.phrase.n_words > 0 and now * listener.period - utterance.phrase.start > listener.longest:
        return True
    else:
        wait = model.pause if can_end(language.network, key) else model.hesitation
    if utterance.is_awake and utterance.phrase.n_words == 0 and end == utterance.last_end:
        wait = model.after_wake
    doubt = min(max((unexplained - FAINT_SPEECH) / (UNEXPLAINED_SPEECH - FAINT_SPEECH), 0.0), 1.0)
    return now - end >= wait + int(doubt * PATIENCE_TICKS) // listener.period


@dataclass(frozen=True)
class WordSearch(Processor):
    """ "scores" and "level" to the events "words", which `word_events` describes.

    With `alignment`, the events "alignment" give (score column, start tick, end tick) for each HMM state of the best
    path, some 0.3 s after its phone has ended. They do not wait for commitment, and are never corrected.
    """

    acoustic: AcousticModel
    language: Language
    threshold: float | None = None
    endpoints: Endpoints = Endpoints()
    alignment: bool = False

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise RtspeechError(f"the threshold must be from 0 to 1, not {self.threshold}")

    @property
    def period(self) -> int:
        return self.acoustic.period

    def _frames(self, seconds: float) -> int:
        return -(-round(seconds / TICK_SECONDS) // self.period)

    def ports(self) -> dict[str, Port]:
        capacity = 4 * (LAG_TICKS + SPOTTING_LAG_TICKS) // self.period  # a step may commit a word for every frame
        return {
            "scores": Reads("scores", len(self.acoustic.topology.log_stay)),
            "level": Reads("level", LEVEL_WIDTH),
            "words": WritesEvents("words", event.WIDTH, capacity),
            "alignment": WritesEvents("alignment", 3, capacity),
        }

    def listener(self, language: Language, number: int) -> Listener:
        require(language.network.n_phones == len(self.acoustic.phones), "the language was compiled for other phones")
        s = SearchSettings.of(self.acoustic)
        if language.is_dictation and not language.spots:
            word, phrase, threshold = s.dictation_word, s.dictation_phrase, s.dictation_threshold
        else:
            word, phrase, threshold = s.grammar_word, s.grammar_phrase, THRESHOLD
        thresholds = (threshold, SPOTTING_THRESHOLD) if self.threshold is None else (self.threshold, self.threshold)
        judge = Judge(np.array(word, np.float32), np.array(phrase, np.float32), *thresholds)
        beam, cap = (s.beam, s.max_active) if language.is_dictation else (s.grammar_beam, s.grammar_max_active)
        hesitation = 0.0 if language.is_dictation else s.hesitation_bonus
        longest = self._frames(self.endpoints.longest) * self.period
        return Listener(language, judge, beam, cap, hesitation, self.period, longest, number)

    def model(self) -> WordModel:
        ends = self.endpoints
        return WordModel(
            (self.listener(self.language, 0), self.listener(self.language, 1)),
            0,
            group_allophones(self.acoustic.topology),
            phone_loop(tuple(self.acoustic.phones)),
            pause=self._frames(ends.pause),
            dictation_pause=self._frames(ends.dictation_pause),
            hesitation=self._frames(ends.hesitation),
            after_wake=self._frames(ends.after_wake),
            garbage_cost=SearchSettings.of(self.acoustic).garbage_cost * self.period * TICK_SECONDS,
            sends_alignment=self.alignment,
        )

    def state(self) -> WordState:
        s, allophones = SearchSettings.of(self.acoustic), group_allophones(self.acoustic.topology)
        cap = max(s.grammar_max_active, s.max_active if self.language.is_dictation else 0)
        return WordState(
            Search.allocate(allophones, s.weights(), s.beam, cap),
            Search.allocate(allophones, s.weights(), s.phone_beam, s.phone_max_active),
            Utterance.allocate(3 * LAG_TICKS // self.period),
            np.zeros(self.acoustic.topology.n_columns, np.float32),
        )

    @staticmethod
    @kernel
    def step(state: WordState, model: WordModel, bus: WordBus) -> int:
        search, utterance = state.search, state.utterance
        if state.active == NONE:
            _begin(state, model, 0)
        listener = model.listeners[state.active]
        is_over = bus.tick >= bus.end_tick
        if is_over and search.tokens.count == 0:
            return OK
        if not is_over:
            add_to_total(utterance.gate_log_odds, search.frame, min(max(bus.level[LOG_ODDS], -SURE), SURE))
            _follow(state, model, listener, bus.scores)
            if bus.level[FRAME_DB] > utterance.peak_db:
                utterance.peak_db, utterance.noise_db = bus.level[FRAME_DB], bus.level[NOISE_DB]
            is_over = _is_over(state, model, listener)
        is_due = bus.tick % SWEEP_TICKS < listener.period
        if is_over or is_due or is_crowded(search) or is_crowded(state.rival):
            settle(state, model, listener, bus, is_over)
        if is_over:
            _begin(state, model, search.frame)
        return OK

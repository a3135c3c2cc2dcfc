"""What the word search holds, and what both its endpoint rules and its publishing ask of that."""

from rtspeech.engine import (
    Bus,
    Events,
    Struct,
    kernel,
)
from rtspeech.engine.structs import F32
from rtspeech.hmm.allophones import Allophones
from rtspeech.hmm.network import NONE, PAUSE, Network, label_at
from rtspeech.hmm.topology import SILENCE
from rtspeech.hmm.viterbi_commit import best_token, last_record, phone_in
from rtspeech.hmm.viterbi_state import Search
from rtspeech.hmm.viterbi_trace import previous
from rtspeech.recognition.utterance import (
    Listener,
    Utterance,
)


class WordModel(Struct):
    listeners: tuple[Listener, ...]  # two: the one in use, and room for the next
    wanted: int  # the one to use from the next utterance on
    allophones: Allophones
    rival: Network
    pause: int  # the endpoints, in frames
    dictation_pause: int
    hesitation: int
    after_wake: int
    garbage_cost: float  # a frame
    sends_alignment: bool


class WordState(Struct):
    search: Search
    rival: Search
    utterance: Utterance
    scores: F32  # as the main search sees them
    active: int = NONE  # the listener in use
    started: int = 0  # the frame of the last restart
    heard_from: int = NONE  # the frame from which the rival has heard speech since then
    aligned: int = 0  # the frame up to which the alignment has been published


class WordBus(Bus):
    scores: F32
    level: F32
    words: Events
    alignment: Events


@kernel
def has_rival(listener: Listener) -> bool:
    return listener.language.spots or not listener.language.is_dictation


@kernel
def speech_end(search: Search, network: Network, allophones: Allophones, committed_end: int) -> int:
    """The frame at which the best path last left speech: now if it has not, and NONE if it has held none."""
    token, trace = best_token(search), search.trace
    if phone_in(allophones, search.tokens.key[token]) != SILENCE:
        return search.frame
    record = last_record(search, token)
    while record > trace.n_committed and label_at(network, trace.key[record]) == PAUSE:
        record = previous(trace, record)
    return trace.end[record] if record > trace.n_committed else committed_end

"""The phones of the best path, committed at a fixed lag: what the vocoder sends."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rtspeech.engine import OK, Bus, Events, Port, Processor, Reads, Struct, WritesEvents, kernel, new_event, publish
from rtspeech.engine.structs import F32
from rtspeech.errors import RtspeechError, require
from rtspeech.hmm.allophones import Allophones, group_allophones
from rtspeech.hmm.network import NONE, Network, label_at
from rtspeech.hmm.viterbi import advance, restart
from rtspeech.hmm.viterbi_commit import best_token, commit, finish, is_crowded, list_best_path, phone_in
from rtspeech.hmm.viterbi_state import Search
from rtspeech.recognition.networks import phone_loop
from rtspeech.recognition.settings import SearchSettings

if TYPE_CHECKING:
    from rtspeech.hmm.acoustic import AcousticModel

PHONE, START, END, CONTINUES, LABEL = range(5)  # the columns of an event; times are in ticks
MAX_LAG = 12_000  # a minute


class PhoneModel(Struct):
    network: Network
    allophones: Allophones
    period: int
    lag: int
    commit_every: int
    grace: int  # frames


class PhoneState(Struct):
    search: Search
    sent: int = 0  # the frame up to which events have been published
    open_phone: int = NONE  # the last event's, if it goes on
    next_commit: int = 0  # the tick up to which the next forced commitment reaches
    last_state: int = NONE  # of the network, once the stream has ended; NONE if no sentence ends there


class PhoneBus(Bus):
    scores: F32
    phones: Events


@kernel
def _send(state: PhoneState, model: PhoneModel, events: Events, phone: int, end: int, label: int) -> None:
    row = new_event(events)
    row[PHONE], row[START], row[END] = phone, state.sent * model.period, end * model.period
    row[CONTINUES] = phone == state.open_phone
    if len(row) > LABEL:
        row[LABEL] = label
    publish(events)
    state.sent, state.open_phone = end, NONE


@kernel
def _send_committed(state: PhoneState, model: PhoneModel, events: Events) -> None:
    trace = state.search.trace
    for record in range(1, trace.n_committed + 1):
        key = trace.key[record]
        if trace.end[record] > state.sent or len(events.rows[0]) > LABEL:
            _send(
                state, model, events, phone_in(model.allophones, key), trace.end[record], label_at(model.network, key)
            )
        elif trace.end[record] == state.sent:
            state.open_phone = NONE


@kernel
def _send_guess(state: PhoneState, model: PhoneModel, events: Events, horizon: int) -> None:
    """Publish the best path up to frame `horizon`, beyond what is committed."""
    search, trace = state.search, state.search.trace
    phone = phone_in(model.allophones, search.tokens.key[best_token(search)])
    for record in list_best_path(search)[trace.n_committed + 1 :]:
        if trace.end[record] > horizon:
            phone = phone_in(model.allophones, trace.key[record])
            break
        if trace.end[record] > state.sent:
            _send(state, model, events, phone_in(model.allophones, trace.key[record]), trace.end[record], NONE - 1)
    if state.sent < horizon:
        _send(state, model, events, phone, horizon, NONE - 1)
        state.open_phone = phone


@dataclass(frozen=True)
class PhoneSearch(Processor):
    """ "scores" to the events "phones": rows of (phone, start, end, continues) that tile time.

    The rows reach at least to `lag` ticks ago: after every frame or, with `commit_every`, whenever that moment is a
    multiple of so many ticks. A phone that is not over by then comes in pieces, the later ones with `continues` set.
    Paths that disagree with the rows live on for `grace` more ticks, so a word's wrong start need not spoil its end.
    The search follows the network `guide`, by default a loop of phones with a bigram. With `labels`, a fifth column
    holds the label of the word or pause that the row ends, and such a row comes even if it is empty.
    """

    acoustic: AcousticModel
    guide: Network | None = None
    lag: int = 30
    commit_every: int | None = None
    max_active: int | None = None
    beam: float | None = None
    labels: bool = False
    grace: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.lag <= MAX_LAG or not 1 <= (self.commit_every or 1) <= MAX_LAG:
            raise RtspeechError(f"the lag and the time between commitments must be within {MAX_LAG} ticks")

    @property
    def period(self) -> int:
        return self.acoustic.period

    @property
    def lookahead(self) -> int:
        return self.lag + self.period - 1 - (self.lag - 1) % self.period

    def ports(self) -> dict[str, Port]:
        n_frames = (self.lookahead + (self.commit_every or 0)) // self.period + 4
        return {
            "scores": Reads("scores", len(self.acoustic.topology.log_stay)),
            "phones": WritesEvents("phones", LABEL + self.labels, capacity=max(256, 4 * n_frames)),
        }

    def model(self) -> PhoneModel:
        network = self.guide or phone_loop(tuple(self.acoustic.phones))
        require(network.n_phones == len(self.acoustic.phones), "the network was compiled for another set of phones")
        allophones = group_allophones(self.acoustic.topology)
        every = self.commit_every or self.period
        return PhoneModel(network, allophones, self.period, self.lookahead, every, self.grace // self.period)

    def state(self) -> PhoneState:
        settings = SearchSettings.of(self.acoustic)
        beam, cap = (
            (settings.beam, settings.max_active) if self.guide else (settings.phone_beam, settings.phone_max_active)
        )
        allophones = group_allophones(self.acoustic.topology)
        return PhoneState(Search.allocate(allophones, settings.weights(), self.beam or beam, self.max_active or cap))

    @staticmethod
    @kernel
    def step(state: PhoneState, model: PhoneModel, bus: PhoneBus) -> int:
        search = state.search
        if bus.tick >= bus.end_tick:
            if search.tokens.count > 0:
                state.last_state = finish(search, model.network, model.allophones, True)
                _send_committed(state, model, bus.phones)
            return OK
        if bus.tick == 0:
            restart(search, model.network, model.allophones, 0)
        advance(search, model.network, model.allophones, bus.scores)
        reach = search.frame * model.period - model.lag
        if reach >= state.next_commit or is_crowded(search):
            horizon = reach // model.period if reach >= state.next_commit else 0
            commit(search, model.allophones, max(horizon - model.grace, 0))
            _send_committed(state, model, bus.phones)
            _send_guess(state, model, bus.phones, horizon)
            state.next_commit = (max(reach, -1) // model.commit_every + 1) * model.commit_every
        return OK

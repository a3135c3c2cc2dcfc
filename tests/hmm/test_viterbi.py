from dataclasses import replace

import numpy as np
import pytest

from rtspeech.errors import ModelError
from rtspeech.hmm.allophones import group_allophones
from rtspeech.hmm.network import COST_STEP, NONE, PAUSE, label_at
from rtspeech.hmm.network_builder import WordAutomaton, build_network
from rtspeech.hmm.topology import Topology
from rtspeech.hmm.viterbi import advance, restart
from rtspeech.hmm.viterbi_commit import commit, finish, is_crowded, phone_in
from rtspeech.hmm.viterbi_state import Search, Weights
from rtspeech.hmm.viterbi_trace import entry_frame

N_PHONES, N_COLUMNS = 4, 14
LANGUAGE, WORD, PAUSING = 1.5, -0.7, -1.1
# A word that begins another, two that sound alike, and one that is said in two ways.
LEXICON = [[(1,)], [(1, 2)], [(1, 2)], [(1, 2, 3), (3, 1)], [(2, 3)]]


def random_topology(rng, n_states):
    tied = rng.integers(3, size=(N_PHONES,) * 3 + (n_states,)) + 3 * np.arange(N_PHONES)[:, None, None] + 2
    tied[:, 0] = np.arange(n_states)
    stay = rng.uniform(0.2, 0.8, N_COLUMNS)
    return Topology(tied.astype(np.int16), np.log(stay).astype(np.float32), np.log1p(-stay).astype(np.float32))


def random_automaton(rng):
    counts = [len(LEXICON), 2, 0, 3]
    labels = np.concatenate([np.arange(counts[0]), rng.integers(len(LEXICON), size=sum(counts[1:]))])
    return WordAutomaton(
        first_arc=np.cumsum([0, *counts]).astype(np.int32),
        label=labels.astype(np.int32),
        target=rng.integers(4, size=len(labels)).astype(np.int32),
        log_weight=(-COST_STEP * rng.integers(90, size=len(labels))).astype(np.float32),
        log_final=np.array([-1.0, -np.inf, 0.0, -0.5], np.float32),
        backoff=np.array([NONE, 0, 1, NONE], np.int32),
        log_backoff=np.array([0, -0.5, 0.25, 0], np.float32),
        start=1,
    )


def sentences(words, state, room):
    """Every (phones, log weight) of at most `room` phones from `state` to a final state."""
    if np.isfinite(words.log_final[state]):
        yield (), LANGUAGE * words.log_final[state]
    steps, lower, backed_off = [((0,), state, PAUSING)], state, 0.0
    while lower != NONE:
        for arc in range(words.first_arc[lower], words.first_arc[lower + 1]):
            weight = WORD + LANGUAGE * (backed_off + words.log_weight[arc])
            steps += [(phones, words.target[arc], weight) for phones in LEXICON[words.label[arc]]]
        lower, backed_off = words.backoff[lower], backed_off + words.log_backoff[lower]
    for phones, target, weight in steps:
        if len(phones) <= room:
            for rest, rest_weight in sentences(words, target, room - len(phones)):
                yield phones + rest, weight + rest_weight


def chain_score(topology, phones, scores):
    """The best alignment of one phone string, by the textbook recursion. A last pause may end in any state."""
    padded = (0, *phones, 0)
    columns = np.concatenate([topology.tied[padded[i : i + 3]] for i in range(len(phones))])
    delta = np.full(len(columns), -np.inf)
    delta[0] = scores[0, columns[0]]
    for frame in scores[1:]:
        arriving = np.append(-np.inf, (delta + topology.log_leave[columns])[:-1])
        delta = np.maximum(delta + topology.log_stay[columns], arriving) + frame[columns]
    return delta[-topology.tied.shape[3] :].max() if phones[-1] == 0 else delta[-1]


class Run:
    """A search over `scores` that commits every `every` frames, `lag` frames behind."""

    def __init__(self, topology, words, scores, lag=10**6, every=1, beam=1e4, max_active=500):
        self.network = network = build_network(words, LEXICON, N_PHONES)
        network.check()
        self.allophones = allophones = group_allophones(topology)
        self.search = search = Search.allocate(allophones, Weights(LANGUAGE, WORD, PAUSING), beam, max_active)
        self.phones, self.labels, self.ends, self.columns, self.opened, self.active = [], [], [0], [], [], []
        restart(search, network, allophones, 0)
        for now, frame in enumerate(scores, 1):
            advance(search, network, allophones, frame)
            self.active.append((search.tokens.peak[: search.tokens.count] > search.floor).sum())
            if now % every == 0 or is_crowded(search):
                phone = commit(search, allophones, now - lag)
                self.collect()
                if self.ends[-1] < now - lag:
                    self.opened.append((now - lag - 1, phone))
        self.final = finish(search, network, allophones, True)
        self.collect()
        self.score = search.trace.score[search.trace.n_committed] + LANGUAGE * words.log_final[self.final]

    def collect(self):
        trace = self.search.trace
        for record in range(1, trace.n_committed + 1):
            key = int(trace.key[record])
            columns = self.allophones.columns[key >> 46]
            inner = [entry_frame(trace, record, state) for state in range(1, len(columns))]
            self.columns += list(np.repeat(columns, np.diff([self.ends[-1], *inner, trace.end[record]])))
            self.phones.append(phone_in(self.allophones, key))
            self.labels.append(label_at(self.network, key))
            self.ends.append(int(trace.end[record]))


def random_case(seed, n_states, n_frames):
    rng = np.random.default_rng(seed)
    scores = rng.normal(0, 3, (n_frames, N_COLUMNS)).astype(np.float32)
    return random_topology(rng, n_states), random_automaton(rng), scores


@pytest.mark.parametrize(("n_states", "n_frames"), [(1, 5), (2, 9), (3, 14)])
@pytest.mark.parametrize("seed", range(12))
def test_finds_the_path_that_brute_force_finds(seed, n_states, n_frames):
    topology, words, scores = random_case(seed, n_states, n_frames)
    weights = {}
    for phones, weight in sentences(words, words.start, -(-n_frames // n_states)):
        weights[phones] = max(weight, weights.get(phones, -np.inf))
    totals = {phones: weight + chain_score(topology, phones, scores) for phones, weight in weights.items() if phones}
    run = Run(topology, words, scores)
    assert run.score == pytest.approx(max(totals.values()), abs=1e-3)
    assert totals[tuple(run.phones)] == pytest.approx(run.score, abs=1e-3)


def test_recovers_the_state_of_every_frame():
    topology, words, _ = random_case(0, 3, 1)
    topology.tied[:, 1:] = (3 * np.arange(1, 4)[:, None, None] + np.arange(3)).astype(np.int16)
    truth = np.repeat(np.tile(np.arange(12), 40), np.random.default_rng(1).integers(1, 7, 480))
    scores = np.where(np.arange(N_COLUMNS) == truth[:, None], 0, -30).astype(np.float32)
    words = replace(words, target=np.zeros_like(words.target))
    assert Run(topology, words, scores, lag=20, every=7).columns == list(truth)


def test_labels_spell_the_phones():
    run = Run(*random_case(3, 1, 300), lag=4)
    spoken = []
    for phone, label in zip(run.phones, run.labels, strict=True):
        spoken.append(phone)
        if label >= PAUSE:
            assert tuple(spoken) in ([(0,)] if label == PAUSE else LEXICON[label])
            spoken = []
    assert sum(label >= 0 for label in run.labels) > 10


def test_committing_on_agreement_changes_nothing():
    case = random_case(5, 2, 400)
    eager, late = Run(*case, beam=40), Run(*case, beam=40, every=10**6)
    assert (eager.phones, eager.ends) == (late.phones, late.ends)


@pytest.mark.parametrize("lag", [0, 1, 5])
def test_what_is_forced_at_the_lag_is_never_taken_back(lag):
    run = Run(*random_case(7, 2, 600), lag=lag)
    by_frame = np.repeat(run.phones, np.diff(run.ends))
    assert len(by_frame) == 600
    assert len(run.opened) > 100
    assert all(by_frame[frame] == phone for frame, phone in run.opened)


def test_the_cap_holds():
    case = random_case(2, 2, 300)
    assert max(Run(*case, beam=30).active) > 16
    assert max(Run(*case, beam=30, max_active=8).active) <= 8


def test_a_trace_too_small_for_the_lag_loses_no_frame():
    run = Run(*random_case(4, 1, 12_000), every=10**6, max_active=20)
    assert len(run.phones) > len(run.search.trace.end)
    assert run.ends[-1] == 12_000
    assert min(np.diff(run.ends)) > 0


@pytest.mark.parametrize("field", ["edges", "states", "spelling"])
def test_a_damaged_network_is_refused(field):
    network = build_network(random_automaton(np.random.default_rng(0)), LEXICON, N_PHONES)
    getattr(network, field)[2] |= 1 << 20
    getattr(network, field)[2] &= (1 << 30) - 1
    with pytest.raises(ModelError):
        network.check()

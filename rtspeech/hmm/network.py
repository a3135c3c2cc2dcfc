"""The search network: a word automaton in which every state holds a prefix tree of phones.

Dictation, grammars, keywords, the phone loop and forced alignment differ only in the automaton. Between two phones
a path is at a *place*, which is a pair (tail, target) in one integer:

    tail = 0              among the words of a tree; `target` is the first of the edges that lead on
    spelling[tail] >= 0   in a word that is known: that is its next phone, and `target` the state after the word
    spelling[tail] < 0    at the end of a word or pause, whose label that marks, and so in state `target`

An edge is one 64-bit integer, so that a cache line holds eight: from the top, a flag on the last edge of a node,
10 bits of cost, 7 of phone, and the place that it leads to. The edges of a node are sorted, cheapest first.
"""

from rtspeech.engine import Struct, kernel
from rtspeech.engine.structs import F32, I32, I64, I32x2
from rtspeech.errors import require

TAIL_SHIFT, PHONE_SHIFT, COST_SHIFT = 25, 46, 53
LAST_EDGE = -(1 << 63)
MAX_EDGES = 1 << TAIL_SHIFT
MAX_SPELLING = 1 << (PHONE_SHIFT - TAIL_SHIFT)
MAX_PHONES = 1 << (COST_SHIFT - PHONE_SHIFT)
MAX_COST = (1 << 10) - 1
COST_STEP = 1 / 32  # in nats: a probability is within 1.6 % of its true value, down to e⁻³²

PAUSE = -1  # the label of silence; those of words start at 0, and those below PAUSE mean "in the middle of a word"
PAUSE_TAIL = 1
NONE = -1
IMPOSSIBLE = -1e30  # stands for log 0, because fast arithmetic does not promise to handle infinities
ROOT, BACKOFF, BACKOFF_COST = range(3)  # the columns of `Network.states`


class Network(Struct):
    """Read-only, and shared by all streams. `network_builder.build_network` makes one."""

    edges: I64
    states: I32x2  # first edge or NONE; the state to back off to or NONE; the cost of doing so
    log_final: F32  # of ending a sentence in each state
    spelling: I32
    start: int
    n_phones: int
    n_labels: int

    def check(self) -> None:
        n_states = len(self.log_final)
        require(self.states.shape == (n_states, 3) and 0 <= self.start < n_states, "the network's states are damaged")
        require(
            len(self.spelling) > PAUSE_TAIL
            and self.spelling[PAUSE_TAIL] == word_mark(PAUSE)
            and self.spelling[-1] < 0
            and word_mark(self.n_labels) < self.spelling.min() <= self.spelling.max() < self.n_phones,
            "the network's lexicon is damaged",
        )
        require(_links_hold(self), "an edge or a back-off of the network leads nowhere")


def word_mark(label: int) -> int:
    """What ends a word in `Network.spelling`."""
    return -2 - label


@kernel
def place_of(packed: int) -> int:
    """The place in an edge, or in a token's key."""
    return packed & ((1 << PHONE_SHIFT) - 1)


@kernel
def tail_of(packed: int) -> int:
    return (packed >> TAIL_SHIFT) & (MAX_SPELLING - 1)


@kernel
def target_of(packed: int) -> int:
    return packed & (MAX_EDGES - 1)


@kernel
def phone_of(edge: int) -> int:
    return (edge >> PHONE_SHIFT) & (MAX_PHONES - 1)


@kernel
def cost_of(edge: int) -> int:
    return (edge >> COST_SHIFT) & MAX_COST


@kernel
def pause_in(state: int) -> int:
    """The place after a pause in `state`."""
    return PAUSE_TAIL << TAIL_SHIFT | state


@kernel
def label_at(network: Network, place: int) -> int:
    """The label of the word or pause that ends at `place`; less than PAUSE if none does."""
    return -2 - network.spelling[tail_of(place)]


@kernel
def can_end(network: Network, place: int) -> bool:
    """Whether a sentence may end at `place`, which must be the end of a word or a pause."""
    return network.log_final[target_of(place)] > IMPOSSIBLE / 2


@kernel
def _links_hold(network: Network) -> bool:
    n_edges, n_states, n_tails = len(network.edges), len(network.states), len(network.spelling)
    sound = network.spelling[0] >= 0 and (n_edges == 0 or network.edges[n_edges - 1] < 0)
    for edge in network.edges:
        n_targets = n_edges if tail_of(edge) == 0 else n_states
        sound &= (phone_of(edge) < network.n_phones) & (tail_of(edge) < n_tails) & (target_of(edge) < n_targets)
    for state in range(n_states):
        sound &= NONE <= network.states[state, ROOT] < n_edges and NONE <= network.states[state, BACKOFF] < state
    return sound

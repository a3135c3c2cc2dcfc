"""What unit selection and the hybrid share: labels become half-phone targets, and candidates get their edges."""

import math
from dataclasses import astuple, dataclass

import numpy as np

from rtspeech.dsp.hnm import N_VOICING_BANDS
from rtspeech.dsp.hnm.parameters import check_range
from rtspeech.engine import END, OK, WAIT, Events, Struct, has_event, is_closed, kernel
from rtspeech.engine.structs import F32, I32, U8x2
from rtspeech.errors import RtspeechError
from rtspeech.hmm.topology import SILENCE
from rtspeech.hmm.trees import N_VALUES
from rtspeech.synthesis.articulator import Articulator, begin_phone, lay_out
from rtspeech.synthesis.inventory import Inventory, read_frame
from rtspeech.synthesis.label_reader import LabelReader, LabelState, next_phone
from rtspeech.synthesis.unit_lattice import MODEL, Lattice, commit, extend
from rtspeech.synthesis.voice import N_STATES, Voice

MIDDLE_STATE = N_STATES // 2
LARGEST_WEIGHT = 1e6


@dataclass(frozen=True)
class Weights:
    """Base of the weights of costs."""

    def __post_init__(self) -> None:
        if not all(0 <= weight <= LARGEST_WEIGHT for weight in astuple(self)):
            raise RtspeechError(f"weights must be from 0 to {LARGEST_WEIGHT:g}: {self}")


@dataclass(frozen=True)
class JoinWeights(Weights):
    spectrum: float = 1.0  # for each unit of distance between mel-cepstra, which is 6 dB
    pitch: float = 0.7  # for each standard deviation of ln F0
    voicing: float = 1.0  # for a change between voiced and unvoiced
    middle: float = 0.1  # for any join in the middle of a phone
    boundary: float = 0.4  # for any join between phones, where the sound changes fastest


@dataclass(frozen=True)
class Pruning:
    shortlist: int = 40  # candidates for a half-phone
    beam: float = 4.0
    lag: int = 12  # half-phones after which a choice is forced

    def __post_init__(self) -> None:
        check_range("shortlist", self.shortlist, 1, 1000)
        check_range("beam", self.beam, 0, LARGEST_WEIGHT)
        check_range("lag", self.lag, 0, 200)


class Selection(Struct):
    target: LabelState  # its `mouth` is laid out for the half-phone being searched
    lattice: Lattice
    contexts: U8x2  # this and the next: a ring of the phones that are not yet spoken
    lengths: I32
    join_scale: F32  # by column of the inventory's frames
    join_costs: F32  # by the half that is entered
    kind: int = 0  # of the half-phone being searched

    @staticmethod
    def allocate(voice: Voice, speed: float, joins: JoinWeights, pruning: Pruning) -> Selection:
        scale = [joins.spectrum] * voice.n_cepstra + [joins.pitch] + [0] * N_VOICING_BANDS + [joins.voicing]
        n_phones = pruning.lag // 2 + 2
        return Selection(
            LabelReader(voice, speed).state(),
            Lattice.allocate(pruning.shortlist, len(scale), pruning.beam, pruning.lag),
            np.zeros((n_phones, len(voice.columns)), np.uint8),
            np.zeros(n_phones, np.int32),
            np.array(scale, np.float32),
            np.array([joins.boundary, joins.middle], np.float32),
        )


@kernel
def lay_out_half(selection: Selection, voice: Voice, step: int, mouth: Articulator) -> int:
    """Make `mouth` ready to speak the half-phone of a step of the search. Returns its phone."""
    slot = (step >> 1) % len(selection.lengths)
    length = selection.lengths[slot]
    begin_phone(mouth, voice, selection.contexts[slot])
    lay_out(mouth, voice, length, 0, length)
    middle = (mouth.state_ends[MIDDLE_STATE - 1] + mouth.state_ends[MIDDLE_STATE]) // 2
    mouth.tick, mouth.stop = (middle, length) if step & 1 else (0, middle)
    return selection.contexts[slot, 0]


@kernel
def open_target(selection: Selection, inventory: Inventory, labels: Events) -> int:
    """Move on to the next half-phone: OK, WAIT, or END, which commits all that is left."""
    target, step = selection.target, selection.lattice.n_steps
    if not step & 1:
        if not has_event(labels):
            if not is_closed(labels):
                return WAIT
            commit(selection.lattice, 0)
            return END
        next_phone(target, inventory.voice, labels)
        slot = (step >> 1) % len(selection.lengths)
        for column in range(len(target.context)):
            selection.contexts[slot, column] = target.context[column] = target.context[column] & (N_VALUES - 1)
        selection.contexts[slot, 0] = inventory.stand_in[target.context[0]]
        selection.lengths[slot] = target.mouth.stop
    phone = lay_out_half(selection, inventory.voice, step, target.mouth)
    selection.kind = 0 if phone == SILENCE else 2 * phone + (step & 1)
    return OK


@kernel
def wanted_log_ticks(selection: Selection) -> float:
    """ln of the length that the open half-phone would have at the speaker's own speed."""
    mouth = selection.target.mouth
    return math.log((mouth.stop - mouth.tick) * selection.target.speed)


@kernel
def _weigh_edge(frame: F32, scale: F32) -> None:
    frame[len(frame) - N_VOICING_BANDS - 2] *= frame[len(frame) - 1]  # F0 counts only where it is voiced
    for d in range(len(frame)):
        frame[d] *= scale[d]


@kernel
def close_target(selection: Selection, inventory: Inventory) -> None:
    """Search on, now that the candidates have their target costs, and MODEL its edges. A pause commits all."""
    lattice, half = selection.lattice, selection.lattice.n_steps & 1
    for candidate in range(lattice.n_candidates):
        unit, head, tail = lattice.units[candidate], lattice.heads[candidate], lattice.tails[candidate]
        if unit != MODEL:
            read_frame(inventory, 0, inventory.edges[unit], head)
            read_frame(inventory, 0, inventory.edges[unit + 1], tail)
        _weigh_edge(head, selection.join_scale)
        _weigh_edge(tail, selection.join_scale)
    extend(lattice, selection.join_costs[half])
    commit(lattice, 0 if selection.kind == 0 and half else lattice.lag)

"""The decoder's first stage: packets in, one frame of HNM parameters a tick out.

    mel-cepstrum = warped (the voice's trajectory for the phones + smoothed (residual + the speaker's timbre))
    ln F0        = the packet's mean + its spread × the voice's trajectory for the pitch symbols

A packet that is lost or damaged becomes a pause of the same length.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rtspeech.dsp.fastmath import add_scaled, matrix_vector
from rtspeech.dsp.hnm import N_VOICING_BANDS
from rtspeech.engine import (
    END,
    OK,
    WAIT,
    Bus,
    Events,
    Port,
    Processor,
    ReadsEvents,
    Struct,
    Writes,
    consume,
    copy,
    has_event,
    is_closed,
    kernel,
    peek,
)
from rtspeech.engine.structs import F32, U8, F32x2, F32x3
from rtspeech.synthesis.articulator import Articulator, finish_frame, pop_tick, push_tick, silent_frame
from rtspeech.synthesis.trajectory import n_waiting
from rtspeech.synthesis.warping import warp_matrices
from rtspeech.vocoder import inbox, pitch_symbols, speaker
from rtspeech.vocoder.packet import (
    MAX_PACKET_BYTES,
    NO_RESIDUAL,
    PAUSE,
    SPEAKER_GROUP,
    TEXT,
    UNIT_TICKS,
    UNITS_PER_SECOND,
    Packet,
    read_packet,
    speaker_direction,
    version_of,
)
from rtspeech.vocoder.range_coder import RangeCoder
from rtspeech.vocoder.residual import N_TERMS, rebuild_shape, term_weight
from rtspeech.vocoder.rows import ROW_WORDS, read_row
from rtspeech.vocoder.segments import LOOKAHEAD_TICKS, add_units, begin_segment, new_context
from rtspeech.vocoder.tables import VocoderTables

SMOOTHING_TICKS = 3  # either side: a triangle that hides the residual's steps between segments
HEADROOM = math.log(0.5)  # keeps loud vowels under the decoder's ceiling on power
TALK_OVER_UNITS = 30 * UNITS_PER_SECOND  # after so long with no packet, whatever comes next begins a new talk


class ReaderState(Struct):
    mail: inbox.Inbox
    coder: RangeCoder
    packet: Packet
    mouth: Articulator
    speaker_weights: F32
    shape: F32x2  # the current segment's
    extras: F32x2  # a ring, by tick, of what is added to the mel-cepstrum
    talkers: F32x2  # a ring, by tick, of the mean and spread of ln F0, and the warping
    warps: F32x3
    context: U8
    frame: F32
    scratch: F32
    n_begun: int = 0  # segments of the packet
    segment_tick: int = 0
    packet_units: int = UNITS_PER_SECOND  # the length that a lost packet is taken to have had
    improvised_units: int = 0  # of pause, spoken to meet deadlines since the last packet
    due_ticks: int = 0
    n_damaged: int = 0
    n_lost: int = 0


class ReaderBus(Bus):
    packets: Events
    f0: F32
    mel_cepstrum: F32
    voicing: F32


@kernel
def _next_packet(state: ReaderState, tables: VocoderTables, packets: Events) -> bool:
    """Find something to speak: the next packet, or a pause in its place. False if there is nothing yet."""
    mail = state.mail
    while not inbox.is_next_here(mail):
        must_move = mail.n_held >= inbox.PATIENCE or state.due_ticks > 0
        if not must_move and has_event(packets):
            if _receive(state, tables, packets):
                continue
            must_move = True
        if mail.n_held and (must_move or is_closed(packets)):
            if _give_up_packet(state):
                return True
        elif state.due_ticks > 0:
            _improvise(state)
            return True
        else:
            return False
    packet = state.packet
    read_packet(state.coder, inbox.take_next(mail, state.coder.data), tables.packets, packet)
    for index in range(packet.n_groups * SPEAKER_GROUP):
        direction = speaker_direction(packet, index)
        state.speaker_weights[1 + direction] = speaker.LEVEL_STEP * packet.speaker[direction]
    state.packet_units, state.improvised_units, mail.ended = packet.n_units, 0, packet.is_last != 0
    return True


@kernel
def _receive(state: ReaderState, tables: VocoderTables, packets: Events) -> bool:
    """Deal with one row. False if it has to wait until the packets that are held have been spoken."""
    row = peek(packets)
    size = read_row(row, state.coder.data)
    if size == 0:
        state.due_ticks = row[1]
    elif not read_packet(state.coder, size, tables.packets, state.packet):
        state.n_damaged += version_of(state.coder.data[0]) != TEXT
    elif not inbox.offer(state.mail, state.packet.sequence, state.coder.data[:size]):
        state.packet.n_segments = 0
        return False
    state.packet.n_segments = 0
    consume(packets)
    return True


@kernel
def _give_up_packet(state: ReaderState) -> bool:
    """Skip the expected packet. True if some of its time is still to be filled with a pause."""
    inbox.take_next(state.mail, state.coder.data)
    if not state.mail.started:
        return False
    state.n_lost += 1
    n_units = state.packet_units - state.improvised_units
    state.improvised_units = max(-n_units, 0)
    _pause(state.packet, n_units)
    return n_units > 0


@kernel
def _improvise(state: ReaderState) -> None:
    _pause(state.packet, 1)
    state.improvised_units += 1
    if state.improvised_units >= TALK_OVER_UNITS:
        inbox.forget_talk(state.mail)


@kernel
def _pause(packet: Packet, n_units: int) -> None:
    packet.n_segments, packet.n_units, packet.step = 0, 0, NO_RESIDUAL
    add_units(packet, PAUSE, True, n_units)
    packet.pitch[: packet.n_segments].fill(pitch_symbols.UNVOICED)


@kernel
def _feed(state: ReaderState, tables: VocoderTables, packets: Events) -> bool:
    """Give the generator one more tick, if there is one."""
    mouth, packet, voice = state.mouth, state.packet, tables.voice
    if mouth.tick == mouth.stop:
        if state.n_begun >= packet.n_segments:
            packet.n_segments = state.n_begun = 0
            if not _next_packet(state, tables, packets):
                return False
        begin_segment(mouth, voice, packet, state.n_begun, state.context)
        rebuild_shape(tables.residual, tables.packets, packet, state.n_begun, state.scratch, state.shape)
        speaker.add_speaker(voice, packet.phone[state.n_begun], state.speaker_weights, 1.0, state.shape[0])
        state.n_begun += 1
        state.segment_tick = 0
    slot, n_ticks = mouth.trajectory.n_pushed % len(state.extras), packet.units[state.n_begun - 1] * UNIT_TICKS
    state.extras[slot].fill(0)
    for term in range(N_TERMS):
        add_scaled(term_weight(term, state.segment_tick, n_ticks), state.shape[term], state.extras[slot])
    state.talkers[slot, 0] = pitch_symbols.log_mean_of(packet.pitch_mean)
    state.talkers[slot, 1] = pitch_symbols.spread_of(packet.pitch_spread)
    state.talkers[slot, 2] = packet.warp
    state.segment_tick += 1
    push_tick(mouth, voice)
    return True


@kernel
def _speak(state: ReaderState, tables: VocoderTables, bus: ReaderBus) -> None:
    trajectory, n_slots = state.mouth.trajectory, len(state.extras)
    now = trajectory.n_popped
    voiced = pop_tick(state.mouth, state.frame)
    z = finish_frame(tables.voice, state.frame, bus.mel_cepstrum, bus.voicing)
    for offset in range(-SMOOTHING_TICKS, SMOOTHING_TICKS + 1):
        weight = (SMOOTHING_TICKS + 1 - abs(offset)) / (SMOOTHING_TICKS + 1) ** 2
        add_scaled(weight, state.extras[min(max(now + offset, 0), trajectory.n_pushed - 1) % n_slots], bus.mel_cepstrum)
    log_mean, spread, warp = state.talkers[now % n_slots]
    copy(bus.mel_cepstrum, state.frame)
    matrix_vector(state.warps[int(warp)], state.frame[: len(bus.mel_cepstrum)], bus.mel_cepstrum)
    bus.mel_cepstrum[0] += HEADROOM
    bus.f0[0] = math.exp(log_mean + spread * z) if voiced else 0.0


@dataclass(frozen=True)
class PacketReader(Processor):
    tables: VocoderTables

    def ports(self) -> Mapping[str, Port]:
        voice = self.tables.voice
        return {
            "packets": ReadsEvents("packets", ROW_WORDS),
            "f0": Writes("f0", 1),
            "mel_cepstrum": Writes("mel_cepstrum", voice.n_cepstra),
            "voicing": Writes("voicing", N_VOICING_BANDS),
        }

    def model(self) -> VocoderTables:
        return self.tables

    def state(self) -> ReaderState:
        voice, packet, n_slots = self.tables.voice, Packet.allocate(), LOOKAHEAD_TICKS + SMOOTHING_TICKS + 1
        return ReaderState(
            mail=inbox.Inbox.allocate(),
            coder=RangeCoder(np.zeros(MAX_PACKET_BYTES, np.uint8)),
            packet=packet,
            mouth=Articulator.allocate(voice, LOOKAHEAD_TICKS),
            speaker_weights=np.zeros(1 + len(packet.speaker), np.float32),
            shape=np.zeros((N_TERMS, voice.n_cepstra), np.float32),
            extras=np.zeros((n_slots, voice.n_cepstra), np.float32),
            talkers=np.zeros((n_slots, 3), np.float32),
            warps=warp_matrices(voice.n_cepstra),
            context=new_context(),
            frame=np.zeros(voice.frame_width, np.float32),
            scratch=np.zeros(N_TERMS * len(self.tables.residual.metric), np.float32),
        )

    @staticmethod
    @kernel
    def step(state: ReaderState, tables: VocoderTables, bus: ReaderBus) -> int:
        while n_waiting(state.mouth.trajectory) <= LOOKAHEAD_TICKS:
            if not _feed(state, tables, bus.packets):
                if not is_closed(bus.packets):
                    return WAIT
                break
        if n_waiting(state.mouth.trajectory) == 0:
            silent_frame(bus.f0, bus.mel_cepstrum, bus.voicing)
            return END
        _speak(state, tables, bus)
        state.due_ticks = max(state.due_ticks - 1, 0)
        return OK

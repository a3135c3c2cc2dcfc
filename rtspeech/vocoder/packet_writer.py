"""The encoder's last stage: phones, F0 and mel-cepstra in, one packet every so many units out.

A unit of 25 ms belongs to the phone that covers its middle. When a packet's time is up, its segments get their
pitch symbols, are compared with what the decoder will make of them, and are written as finely as the rate allows.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rtspeech.engine import (
    OK,
    Bus,
    Events,
    Port,
    Processor,
    Reads,
    ReadsEvents,
    Struct,
    WritesEvents,
    consume,
    has_event,
    kernel,
    new_event,
    peek,
    publish,
)
from rtspeech.engine.structs import F32, I32, F32x2
from rtspeech.errors import RtspeechError
from rtspeech.recognition.phones import CONTINUES, END, PHONE, START
from rtspeech.vocoder import pitch_symbols, rate_control, speaker
from rtspeech.vocoder.container import HEADER_BYTES
from rtspeech.vocoder.differences import Differences, measure_differences
from rtspeech.vocoder.inbox import sequence_of
from rtspeech.vocoder.mode import Mode
from rtspeech.vocoder.packet import (
    MAX_PACKET_BYTES,
    MAX_SPEAKER_LEVEL,
    N_COEFFICIENTS,
    PAUSE,
    UNIT_TICKS,
    Packet,
)
from rtspeech.vocoder.pitch_trellis import PitchTrellis
from rtspeech.vocoder.range_coder import RangeCoder
from rtspeech.vocoder.residual import N_TERMS, project_shape, residual_class
from rtspeech.vocoder.rows import ROW_WORDS, fill_row
from rtspeech.vocoder.segments import add_units, describe_pitch
from rtspeech.vocoder.tables import VocoderTables


class WriterState(Struct):
    packet: Packet
    coder: RangeCoder
    bucket: rate_control.Bucket
    pitch_range: pitch_symbols.PitchRange
    differences: Differences
    coefficients: F32x2
    trellis: PitchTrellis
    scratch: F32
    phone_of: I32  # the tables' phone for each of the recogniser's
    packet_units: int
    finest_step: int
    n_groups: int
    n_sent: int = 0
    phone: int = PAUSE  # of the last row read
    phone_start: int = -1
    begins: bool = True  # a phone has begun since the last unit


class WriterBus(Bus):
    phones: Events
    f0: F32
    mel_cepstra: F32x2
    packets: Events


@kernel
def _read_phones(state: WriterState, phones: Events, first_unit: int, n_units: int) -> None:
    """Take in what is known of the packet's first `n_units`."""
    while has_event(phones):
        row = peek(phones)
        state.phone = state.phone_of[min(max(row[PHONE], 0), len(state.phone_of) - 1)]
        if row[CONTINUES] == 0 and row[START] != state.phone_start:
            state.phone_start, state.begins = row[START], True
        end = (row[END] + UNIT_TICKS // 2) // UNIT_TICKS - first_unit
        if min(end, n_units) > state.packet.n_units:
            add_units(state.packet, state.phone, state.begins, min(end, n_units))
            state.begins = False
        if end > n_units:
            break
        consume(phones)


@kernel
def _describe(state: WriterState, tables: VocoderTables, f0_hz: F32, mel_cepstra: F32x2) -> None:
    packet, differences = state.packet, state.differences
    describe_pitch(packet, state.pitch_range, f0_hz)
    measure_differences(differences, tables.voice, packet, mel_cepstra)
    for direction in range(len(packet.speaker)):
        level = differences.talker.weights[1 + direction] / speaker.LEVEL_STEP
        packet.speaker[direction] = pitch_symbols.nearest(level, -MAX_SPEAKER_LEVEL, MAX_SPEAKER_LEVEL)
    for segment in range(packet.n_segments):
        kind = residual_class(packet, segment)
        project_shape(tables.residual, kind, differences.shapes[segment], state.scratch, state.coefficients[segment])
    packet.sequence, packet.step, packet.n_groups = sequence_of(state.n_sent), state.finest_step, state.n_groups


@dataclass(frozen=True)
class PacketWriter(Processor):
    """`phones` names the recogniser's phones, which need not be in the order of the tables'."""

    tables: VocoderTables
    mode: Mode
    phones: tuple[str, ...]

    period = UNIT_TICKS

    def ports(self) -> Mapping[str, Port]:
        window = self.mode.packet_units * UNIT_TICKS
        return {
            "phones": ReadsEvents("phones", 4),
            "f0": Reads("f0", 1, window, period=1),
            "mel_cepstra": Reads("mel_cepstrum", self.tables.voice.n_cepstra, window, period=1),
            "packets": WritesEvents("packets", ROW_WORDS, capacity=8),
        }

    def model(self) -> VocoderTables:
        return self.tables

    def state(self) -> WriterState:
        voice, mode = self.tables.voice, self.mode
        if unknown := [phone for phone in self.phones if phone not in voice.phones]:
            raise RtspeechError(f"the vocoder's tables lack the acoustic model's phones {' '.join(unknown)}")
        packet = Packet.allocate(mode.packet_units)
        packet.has_checksum = int(mode.checksum)
        reserve = (rate_control.RESERVE_BYTES + HEADER_BYTES) * rate_control.BYTE
        depth = max(rate_control.DEPTH_PACKETS * mode.bit_rate * mode.packet_units * UNIT_TICKS, 2 * reserve)
        return WriterState(
            packet=packet,
            coder=RangeCoder(np.zeros(MAX_PACKET_BYTES, np.uint8)),
            bucket=rate_control.Bucket(mode.bit_rate, depth, mode.max_packet_bytes, -HEADER_BYTES * rate_control.BYTE),
            pitch_range=pitch_symbols.PitchRange(),
            differences=Differences.allocate(voice, mode.packet_units),
            coefficients=np.zeros((mode.packet_units, N_COEFFICIENTS), np.float32),
            trellis=PitchTrellis.allocate(mode.packet_units),
            scratch=np.zeros(N_TERMS * len(self.tables.residual.metric), np.float32),
            phone_of=np.array([voice.phones.index(phone) for phone in self.phones], np.int32),
            packet_units=mode.packet_units,
            finest_step=mode.finest_step,
            n_groups=mode.speaker_groups,
        )

    @staticmethod
    @kernel
    def step(state: WriterState, tables: VocoderTables, bus: WriterBus) -> int:
        packet, first_unit = state.packet, state.n_sent * state.packet_units
        n_units = min(bus.tick, bus.end_tick - 1) // UNIT_TICKS + 1 - first_unit
        _read_phones(state, bus.phones, first_unit, n_units)
        is_last = bus.tick + UNIT_TICKS >= bus.end_tick
        if n_units <= 0 or (n_units < state.packet_units and not is_last):
            return OK
        add_units(packet, state.phone, False, n_units)
        n_ticks = n_units * UNIT_TICKS
        start = len(bus.f0) - (bus.tick + UNIT_TICKS - first_unit * UNIT_TICKS)
        f0_hz = bus.f0[start : start + n_ticks]
        _describe(state, tables, f0_hz, bus.mel_cepstra[start : start + n_ticks])
        packet.is_last = is_last
        # The stream may end anywhere in its last unit, so that unit earns nothing.
        room = rate_control.earn(state.bucket, n_ticks - UNIT_TICKS * is_last, is_last)
        size = rate_control.fit_packet(
            state.coder, tables.packets, packet, state.coefficients, state.trellis, f0_hz, room
        )
        rate_control.spend(state.bucket, size)
        fill_row(state.coder.data, size, new_event(bus.packets))
        publish(bus.packets)
        packet.n_segments = packet.n_units = 0
        state.n_sent += 1
        return OK

"""How the real speech of a packet differs from what the decoder will make of its phones."""

import numpy as np

from rtspeech.dsp.fastmath import add_scaled, matrix_vector
from rtspeech.engine import Struct, copy, kernel
from rtspeech.engine.structs import F32, U8, F32x2, F32x3
from rtspeech.synthesis.articulator import Articulator, pop_tick, push_tick
from rtspeech.synthesis.trajectory import n_waiting
from rtspeech.synthesis.voice import Voice
from rtspeech.synthesis.warping import N_WARPS
from rtspeech.vocoder import speaker
from rtspeech.vocoder.packet import PAUSE, UNIT_TICKS, Packet
from rtspeech.vocoder.residual import N_TERMS, term_weight
from rtspeech.vocoder.segments import LOOKAHEAD_TICKS, begin_segment, new_context


class Differences(Struct):
    mouth: Articulator
    talker: speaker.SpeakerEstimate
    shapes: F32x3  # (segment, term, cepstrum): of the real speech, and in the end of the difference
    voice_shapes: F32x3
    context: U8
    frame: F32

    @staticmethod
    def allocate(voice: Voice, max_segments: int) -> Differences:
        mouth, talker = Articulator.allocate(voice, LOOKAHEAD_TICKS), speaker.SpeakerEstimate.allocate(voice)
        real, spoken = (np.zeros((max_segments, N_TERMS, voice.n_cepstra), np.float32) for _ in range(2))
        return Differences(mouth, talker, real, spoken, new_context(), np.zeros(voice.frame_width, np.float32))


@kernel
def measure_differences(state: Differences, voice: Voice, packet: Packet, mel_cepstra: F32x2) -> None:
    """Update the speaker estimate, set the packet's warping, and find each segment's shape without the speaker."""
    talker, shapes, scratch = state.talker, state.shapes, state.frame[: mel_cepstra.shape[1]]
    _measure_shapes(state, voice, packet, mel_cepstra)
    for segment in range(packet.n_segments):
        if packet.phone[segment] != PAUSE:
            speaker.observe_length(talker, voice, shapes[segment, 0], state.voice_shapes[segment, 0], scratch)
    packet.warp = speaker.best_warp(talker, voice)
    for segment in range(packet.n_segments):
        for term in range(N_TERMS):
            matrix_vector(talker.warps[N_WARPS - 1 - packet.warp], shapes[segment, term], scratch)
            add_scaled(-1.0, state.voice_shapes[segment, term], scratch)
            copy(scratch, shapes[segment, term])
        if packet.phone[segment] != PAUSE:
            speaker.observe_segment(talker, voice, packet.phone[segment], shapes[segment, 0])
    speaker.solve_weights(talker)
    for segment in range(packet.n_segments):
        speaker.add_speaker(voice, packet.phone[segment], talker.weights, -1.0, shapes[segment, 0])


@kernel
def _measure_shapes(state: Differences, voice: Voice, packet: Packet, mel_cepstra: F32x2) -> None:
    mouth, spoken = state.mouth, state.frame[: mel_cepstra.shape[1]]
    mouth.trajectory.n_pushed = mouth.trajectory.n_popped = 0
    n_begun = 0
    for segment in range(packet.n_segments):
        state.shapes[segment].fill(0)
        state.voice_shapes[segment].fill(0)
        n_ticks = packet.units[segment] * UNIT_TICKS
        for tick in range(n_ticks):
            while n_waiting(mouth.trajectory) <= LOOKAHEAD_TICKS and mouth.trajectory.n_pushed < len(mel_cepstra):
                if mouth.tick == mouth.stop:
                    begin_segment(mouth, voice, packet, n_begun, state.context)
                    n_begun += 1
                push_tick(mouth, voice)
            real = mel_cepstra[mouth.trajectory.n_popped]
            pop_tick(mouth, state.frame)
            for term in range(N_TERMS):
                weight = term_weight(term, tick, n_ticks) / n_ticks
                add_scaled(weight, real, state.shapes[segment, term])
                add_scaled(weight, spoken, state.voice_shapes[segment, term])

"""From phones in context to frames: the part that the synthesiser and both ends of the vocoder share.

A phone's context picks a leaf for each stream and state. Its length T is shared out among the states by their
duration Gaussians, d_k = μ_k + ρ σ_k² with ρ such that they add up to T, and at least one tick each. Each tick then
gives its state's statistics to the parameter generator.

A frame is the mel-cepstrum, then normalised ln F0, then the voicing of each band.
"""

import math

import numpy as np

from rtspeech.engine import Struct, kernel
from rtspeech.engine.structs import F32, I32, U8, F32x2, I32x2
from rtspeech.hmm.trees import find_leaf
from rtspeech.synthesis.trajectory import N_WINDOWS, Trajectory, pop_frame, push_frame
from rtspeech.synthesis.voice import N_STATES, Stream, Voice

SILENT_LOG_AMPLITUDE = -12.0
LEAST_SHARE = 0.05  # ticks: keeps the shares' sum positive when a phone is far shorter than usual


class Articulator(Struct):
    trajectory: Trajectory
    leaves: I32x2  # (state, stream)
    state_ends: I32  # ticks from the start of the phone
    mean: F32x2  # this and the next: the current state's, (window, frame width)
    precision: F32x2
    voiced: U8  # a ring beside the trajectory's
    duration_leaf: int = 0
    tick: int = 0  # within the phone
    stop: int = 0
    state: int = 0

    @staticmethod
    def allocate(voice: Voice, lookahead: int) -> Articulator:
        mean, precision = (np.zeros((N_WINDOWS, voice.frame_width), np.float32) for _ in range(2))
        leaves, state_ends = np.zeros((N_STATES, 3), np.int32), np.zeros(N_STATES, np.int32)
        trajectory = Trajectory.allocate(voice.frame_width, lookahead)
        return Articulator(trajectory, leaves, state_ends, mean, precision, np.zeros(lookahead + 1, np.uint8))


@kernel
def begin_phone(mouth: Articulator, voice: Voice, context: U8) -> float:
    """Choose the models for a phone. Returns its usual length in ticks; `lay_out` sets the real one."""
    for state in range(N_STATES):
        mouth.leaves[state, 0] = find_leaf(voice.spectrum.trees, state, context)
        mouth.leaves[state, 1] = find_leaf(voice.pitch.trees, state, context)
        mouth.leaves[state, 2] = find_leaf(voice.voicing.trees, state, context)
    mouth.duration_leaf = find_leaf(voice.duration.trees, 0, context)
    return voice.duration.mean[mouth.duration_leaf, 0].sum()


@kernel
def lay_out(mouth: Articulator, voice: Voice, length: int, first: int, stop: int) -> None:
    """Make the phone `length` ticks long (at least one a state), of which [first, stop) will be spoken."""
    mean, precision = voice.duration.mean[mouth.duration_leaf, 0], voice.duration.precision[mouth.duration_leaf, 0]
    variance = total = passed = 0.0
    for state in range(N_STATES):
        variance += 1 / precision[state]
    rho = (length - mean.sum()) / variance
    for state in range(N_STATES):
        total += max(mean[state] + rho / precision[state] - 1, LEAST_SHARE)
    for state in range(N_STATES):
        passed += max(mean[state] + rho / precision[state] - 1, LEAST_SHARE)
        mouth.state_ends[state] = state + 1 + math.floor((length - N_STATES) * passed / total + 0.5)
    mouth.tick, mouth.stop, mouth.state = first, stop, -1


@kernel
def enter_state(mouth: Articulator, voice: Voice) -> None:
    """Load the statistics of the state that the phone's next tick is in."""
    state = max(mouth.state, 0)
    while state < N_STATES - 1 and mouth.tick >= mouth.state_ends[state]:
        state += 1
    if state != mouth.state:
        mouth.state = state
        column = _gather(mouth, voice.spectrum, mouth.leaves[state, 0], 0)
        column = _gather(mouth, voice.pitch, mouth.leaves[state, 1], column)
        _gather(mouth, voice.voicing, mouth.leaves[state, 2], column)


@kernel
def push_tick(mouth: Articulator, voice: Voice) -> None:
    """Give the generator the phone's next tick."""
    enter_state(mouth, voice)
    is_voiced = voice.pitch.weight[mouth.leaves[mouth.state, 1]] > 0.5
    mouth.voiced[mouth.trajectory.n_pushed % len(mouth.voiced)] = is_voiced
    push_frame(mouth.trajectory, mouth.mean, mouth.precision)
    mouth.tick += 1


@kernel
def pop_tick(mouth: Articulator, frame: F32) -> bool:
    """Generate the oldest waiting frame. Returns whether it is voiced."""
    voiced = mouth.voiced[mouth.trajectory.n_popped % len(mouth.voiced)]
    pop_frame(mouth.trajectory, frame)
    return voiced != 0


@kernel
def finish_frame(voice: Voice, frame: F32, mel_cepstrum: F32, voicing: F32) -> float:
    """Split a frame for the waveform synthesiser, and return its normalised ln F0.

    Generated cepstra vary less than real ones, which sounds muffled: each is scaled about its mean to win back
    the global variance.
    """
    n_cepstra = len(mel_cepstrum)
    for m in range(n_cepstra):
        mel_cepstrum[m] = voice.centre[m] + voice.emphasis[m] * (frame[m] - voice.centre[m])
    for band in range(len(voicing)):
        voicing[band] = frame[n_cepstra + 1 + band]
    return frame[n_cepstra]


@kernel
def silent_frame(f0_hz: F32, mel_cepstrum: F32, voicing: F32) -> None:
    f0_hz.fill(0)
    voicing.fill(0)
    mel_cepstrum.fill(0)
    mel_cepstrum[0] = SILENT_LOG_AMPLITUDE


@kernel
def _gather(mouth: Articulator, stream: Stream, leaf: int, column: int) -> int:
    """Copy a leaf to the frame's columns from `column` on. An unvoiced leaf has little say about the value itself."""
    width = stream.mean.shape[2]
    for window in range(N_WINDOWS):
        weight = stream.weight[leaf] if window == 0 else np.float32(1)
        for d in range(width):
            mouth.mean[window, column + d] = stream.mean[leaf, window, d]
            mouth.precision[window, column + d] = weight * stream.precision[leaf, window, d]
    return column + width

"""The running noise estimate, for any number of bands of log power y.

    smoothed ← smoothed + a · (y − smoothed)
    floor    = the least `smoothed` of the last 1.25 to 1.5 s
    level    ← level + r · p · (y − level),    p = 1 / (1 + exp(k · (smoothed − floor − θ)))
    snr      = (the slowly sinking peak of `smoothed`) − level

p is the chance that the band is in a pause, so `level` is the mean of the pauses. The floor needs no such decision,
and so cannot get stuck: it bounds this level, and the estimates of the other schemes too. A stream that opens with
speech starts too high, and comes down at the first gap in each band. Digital silence changes nothing.

Until somebody talks there is no peak to measure. A recogniser then assumes a talker as loud as those it was trained
on, so that a background like theirs counts as clean, and no scheme digs a hole in the pause that opens a recording.
"""

from dataclasses import dataclass

import numpy as np

from rtspeech.dsp.fastmath import exp
from rtspeech.dsp.mel import N_MELS, mel_bank
from rtspeech.dsp.spectrum import FRAME_TICKS
from rtspeech.engine import Bus, Port, Processor, Reads, Struct, Writes, copy, f32, kernel
from rtspeech.engine.structs import F32, F32x2

SMOOTHING = f32(0.2)  # 50 ms: steadies narrow bands, yet finds the gaps between words
LEVEL_RATE = f32(0.03)
BLOCK_FRAMES, N_BLOCKS = 25, 5  # the minimum is kept by the block: longer than a word, shorter than 2 s
PAUSE_HEIGHT, PAUSE_SLOPE = f32(1.5), f32(3)  # θ and k: noise seldom rises 6.5 dB above its floor
HIGHEST_LEVEL = f32(2)  # above the floor
SETTLING_FRAMES = 4  # an average of fewer is too unsteady to be a minimum
EDGE_FRAMES = 2  # the windows that follow digital silence are partly empty
SILENCE_MARGIN = f32(1e-3)
PEAK_FALL = f32(0.009)  # a frame: 4 dB/s
FIRST_PEAK = 8.5  # over digital silence: until somebody talks, a rather quiet talker is assumed
TALK_HEIGHT = f32(1.2)  # the bands' mean over the noise, at which somebody talks
ASSUMPTION_FALL = f32(0.1)  # a frame, from then on: the first syllable has time to reach its peak
UNSEEN = 1e9

# The "noise" signal: three rows of bands, then 1 where the frame holds sound that estimates may learn from.
LEVEL, FLOOR, SNR, AUDIBLE = 0, N_MELS, 2 * N_MELS, 3 * N_MELS
NOISE_WIDTH = AUDIBLE + 1


class NoiseTracker(Struct):
    silence: F32  # each band's value in digital silence
    level: F32
    floor: F32
    peak: F32
    smoothed: F32
    block_minimum: F32
    older_minimum: F32
    minima: F32x2  # (block, band)
    n_frames: int = 0
    frames_to_skip: int = 0
    frames_since_talk: int = 0

    @staticmethod
    def starting_at(silence: F32) -> NoiseTracker:
        unseen = np.full((N_BLOCKS, len(silence)), UNSEEN, np.float32)
        level, floor, peak, smoothed = np.tile(silence, (4, 1))
        peak += FIRST_PEAK
        return NoiseTracker(silence, level, floor, peak, smoothed, unseen[0].copy(), unseen[0].copy(), unseen)


class Talker(Struct):
    height: float  # the mean of the bands' peaks over digital silence


class NoiseBus(Bus):
    log_mel: F32
    noise: F32


@kernel
def _is_audible(tracker: NoiseTracker, log_power: F32) -> bool:
    n_heard, n_broken = 0, 0
    for band in range(len(log_power)):
        n_heard += log_power[band] > tracker.silence[band] + SILENCE_MARGIN
        n_broken += not log_power[band] < UNSEEN
    if n_broken or not n_heard:
        tracker.frames_to_skip = EDGE_FRAMES
        return False
    tracker.frames_to_skip = max(tracker.frames_to_skip - 1, -1)
    return tracker.frames_to_skip < 0


@kernel
def _close_block(tracker: NoiseTracker) -> None:
    copy(tracker.block_minimum, tracker.minima[tracker.n_frames // BLOCK_FRAMES % N_BLOCKS])
    copy(tracker.block_minimum, tracker.older_minimum)
    copy(tracker.smoothed, tracker.block_minimum)
    for block in range(N_BLOCKS):
        for band in range(len(tracker.floor)):
            tracker.older_minimum[band] = min(tracker.older_minimum[band], tracker.minima[block, band])


@kernel
def track_noise(tracker: NoiseTracker, log_power: F32) -> bool:
    """Take in one frame. False if it was digital silence, or next to it, and so left out."""
    if not _is_audible(tracker, log_power):
        return False
    tracker.n_frames += 1
    average = f32(1 / tracker.n_frames)
    smoothing, rate, settling = max(SMOOTHING, average), max(LEVEL_RATE, average), tracker.n_frames <= SETTLING_FRAMES
    smoothed, least, floor, level = tracker.smoothed, tracker.block_minimum, tracker.floor, tracker.level
    for band in range(len(log_power)):
        smoothed[band] += smoothing * (log_power[band] - smoothed[band])
        least[band] = smoothed[band] if settling else min(least[band], smoothed[band])
        floor[band] = min(least[band], tracker.older_minimum[band])
    if tracker.n_frames == 1:
        copy(log_power, level)
    for band in range(len(log_power)):
        pause = f32(1) / (f32(1) + exp(PAUSE_SLOPE * (smoothed[band] - floor[band] - PAUSE_HEIGHT)))
        moved = level[band] + rate * pause * (log_power[band] - level[band])
        level[band] = min(max(moved, floor[band]), floor[band] + HIGHEST_LEVEL)
        tracker.peak[band] = max(tracker.peak[band] - PEAK_FALL, smoothed[band])
    if tracker.n_frames % BLOCK_FRAMES == 0:
        _close_block(tracker)
    return True


class Fade(Struct):
    """Clean recordings have a background too, which the recogniser expects. So schemes let go as the SNR rises."""

    full_snr: float = 4.8  # `running_snr` is under 5 nine tenths of the time at 10 dB,
    no_snr: float = 6.2  # and over 6.4 in clean speech


@kernel
def running_snr(noise: F32) -> float:
    """The mean over the bands, from a frame of the "noise" signal."""
    total = f32(0)
    for band in range(N_MELS):
        total += noise[SNR + band]
    return total / f32(N_MELS)


@kernel
def need(fade: Fade, noise: F32) -> float:
    """How much of a scheme's correction to apply, from 0 to 1."""
    return min(max((fade.no_snr - running_snr(noise)) / (fade.no_snr - fade.full_snr), f32(0)), f32(1))


@kernel
def fade_correction(fade: Fade, noise: F32, log_mel: F32, corrected: F32) -> None:
    share = need(fade, noise)
    for band in range(N_MELS):
        corrected[band] = log_mel[band] + share * (corrected[band] - log_mel[band])


@dataclass(frozen=True)
class NoiseEstimate(Processor):
    source: str = "log_mel"
    target: str = "noise"
    talker_height: float = 0.0
    period = FRAME_TICKS

    def ports(self) -> dict[str, Port]:
        return {"log_mel": Reads(self.source, N_MELS), "noise": Writes(self.target, NOISE_WIDTH)}

    def model(self) -> Talker:
        return Talker(self.talker_height)

    def state(self) -> NoiseTracker:
        return NoiseTracker.starting_at(np.log(mel_bank().floor))

    @staticmethod
    @kernel
    def step(state: NoiseTracker, model: Talker, bus: NoiseBus) -> None:
        bus.noise[AUDIBLE] = track_noise(state, bus.log_mel)
        copy(state.level, bus.noise[LEVEL:])
        copy(state.floor, bus.noise[FLOOR:])
        if state.frames_since_talk or state.smoothed.sum() - state.level.sum() > TALK_HEIGHT * f32(N_MELS):
            state.frames_since_talk += 1
        height = (state.peak.sum() - state.silence.sum()) / f32(N_MELS)
        fall = PEAK_FALL * f32(state.n_frames) + ASSUMPTION_FALL * f32(state.frames_since_talk)
        assumed = max(model.height - fall - height, f32(0))
        for band in range(N_MELS):
            bus.noise[SNR + band] = state.peak[band] + assumed - state.level[band]

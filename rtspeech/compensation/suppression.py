"""Noise suppression for listeners: a gain for each of 96 bands, from a small recurrent network.

Every 10 ms, 30 ms of audio under a sine window gives the bands' log power y. The network sees y against the running
level of the sound and against the running noise estimate, so it is blind to the recording's gain:

    a = relu(W₁ · [y − mean level; y − noise level]),    h = LSTM(a),    gain = σ(W₂ · [a; h]) ^ GAIN_POWER

The gains are interpolated over the bins, and the frames are windowed again, overlapped and added. The lowest 48 bands
are single bins, so that the gain can dip between a voice's harmonics.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtspeech.compensation.network import (
    LSTM_SHAPE,
    N_HIDDEN,
    Layer,
    Memory,
    check_weights,
    linear,
    remember,
    sigmoid,
    unpack_layers,
)
from rtspeech.compensation.noise import NoiseTracker, track_noise
from rtspeech.dsp.fastmath import exp, log
from rtspeech.dsp.fft import FftPlan, fft_plan, fft_scratch, irfft, rfft
from rtspeech.dsp.spectrum import FRAME_TICKS, N_BINS, N_FFT
from rtspeech.engine import TICK_SAMPLES, Bus, Port, Processor, Struct, Writes, copy, f32, kernel, reads_audio, store
from rtspeech.engine.structs import F16, F32, U32, F32x3

BUNDLED_NETWORK = Path(__file__).parents[1] / "models" / "enhancer" / "gains.rtm"
WINDOW_TICKS = 6
WINDOW, HOP = WINDOW_TICKS * TICK_SAMPLES, FRAME_TICKS * TICK_SAMPLES
OVERLAP_GAIN = f32(WINDOW / HOP / 2)  # the sum of the squared windows
N_BANDS = 96
POWER_FLOOR = f32(1e-10)
MEAN_RATE = f32(0.005)
LEVEL_SCALE, SNR_SCALE, SNR_CENTRE = f32(0.3), f32(0.4), f32(1)  # bring the network's inputs near unit size
# The network learns gains for amplitudes raised to 0.4, which 2.5 would undo. A little more sounds cleaner.
GAIN_POWER = f32(3)
INPUT_SHAPE = N_HIDDEN, 2 * N_BANDS + 1
LAYER_SHAPES = INPUT_SHAPE, LSTM_SHAPE, (N_BANDS, 2 * N_HIDDEN + 1)


class GainWeights(Struct):
    values: F16

    def check(self) -> None:
        check_weights(self.values, LAYER_SHAPES)


class Bands(Struct):
    window: F32
    fft: FftPlan
    lower: U32  # by bin: the band whose centre is at or below it
    upper_share: F32  # and how much of the bin goes to the next


class SuppressorModel(Struct):
    bands: Bands
    input: Layer
    gates: Layer
    output: Layer


class Analysis(Struct):
    noise: NoiseTracker
    frame: F32
    re: F32
    im: F32
    scratch: F32x3
    log_power: F32
    features: F32
    mean_level: float = 0.0

    @staticmethod
    def start() -> Analysis:
        noise = NoiseTracker.starting_at(np.full(N_BANDS, np.log(POWER_FLOOR), np.float32))
        frame, re, im, power, features = _zeros(N_FFT, N_BINS, N_BINS, N_BANDS, 2 * N_BANDS)
        return Analysis(noise, frame, re, im, fft_scratch(N_FFT), power, features)


class SuppressorState(Struct):
    analysis: Analysis
    memory: Memory
    gains: F32
    overlap: F32


class SuppressorBus(Bus):
    audio: F32
    enhanced: F32


def _zeros(*lengths: int) -> list[F32]:
    return [np.zeros(length, np.float32) for length in lengths]


@functools.cache
def band_layout() -> Bands:
    half = N_BANDS // 2
    centres = np.concatenate([np.arange(half), np.geomspace(half, N_BINS - 1, half)], dtype=np.float64)
    position = np.interp(np.arange(N_BINS), centres, np.arange(N_BANDS))
    lower = np.minimum(position, N_BANDS - 2).astype(np.uint32)
    window = np.sin(np.pi * (np.arange(WINDOW) + 0.5) / WINDOW)
    return Bands(window.astype(np.float32), fft_plan(N_FFT), lower, (position - lower).astype(np.float32))


@functools.lru_cache(maxsize=2)
def load_suppressor(path: Path) -> SuppressorModel:
    return SuppressorModel(band_layout(), *unpack_layers(store.load(path, GainWeights).values, LAYER_SHAPES))


@kernel
def measure_bands(analysis: Analysis, bands: Bands, audio: F32) -> None:
    """The spectrum of one window of audio, and its bands' log power."""
    frame, re, im, power = analysis.frame, analysis.re, analysis.im, analysis.log_power
    for n in range(WINDOW):
        frame[n] = audio[n] * bands.window[n]
    frame[WINDOW:].fill(0)
    rfft(bands.fft, analysis.scratch, frame, re, im)
    power.fill(POWER_FLOOR)
    for k in range(N_BINS):
        energy = re[k] * re[k] + im[k] * im[k]
        power[bands.lower[k]] += energy * (f32(1) - bands.upper_share[k])
        power[bands.lower[k] + np.uint32(1)] += energy * bands.upper_share[k]
    for band in range(N_BANDS):
        power[band] = log(power[band])


@kernel
def extract_features(analysis: Analysis) -> bool:
    """The network's input for the frame just measured. False, and no change, in digital silence."""
    power, noise = analysis.log_power, analysis.noise
    if not track_noise(noise, power):
        return False
    level = f32(power.sum()) / f32(N_BANDS)
    analysis.mean_level += max(MEAN_RATE, f32(1 / noise.n_frames)) * (level - analysis.mean_level)
    mean_level = analysis.mean_level
    for band in range(N_BANDS):
        analysis.features[band] = LEVEL_SCALE * (power[band] - mean_level)
        analysis.features[N_BANDS + band] = SNR_SCALE * (power[band] - noise.level[band] - SNR_CENTRE)
    return True


@kernel
def _estimate_gains(state: SuppressorState, model: SuppressorModel) -> None:
    gains = state.gains
    remember(state.memory, model.input, model.gates, state.analysis.features)
    linear(model.output, state.memory.hidden, gains)
    for band in range(N_BANDS):
        gains[band] = exp(GAIN_POWER * log(sigmoid(gains[band])))


@kernel
def _resynthesise(state: SuppressorState, bands: Bands) -> None:
    analysis, overlap = state.analysis, state.overlap
    for k in range(N_BINS):
        below, above = state.gains[bands.lower[k]], state.gains[bands.lower[k] + np.uint32(1)]
        gain = (below + bands.upper_share[k] * (above - below)) / OVERLAP_GAIN
        analysis.re[k] *= gain
        analysis.im[k] *= gain
    irfft(bands.fft, analysis.scratch, analysis.re, analysis.im, analysis.frame)
    copy(overlap[HOP:], overlap)
    overlap[WINDOW - HOP :].fill(0)
    for n in range(WINDOW):
        overlap[n] += analysis.frame[n] * bands.window[n]


@dataclass(frozen=True)
class Suppressor(Processor):
    """Writes a tick of audio every tick, so that any reader of "audio" can read `target` in its place."""

    source: str = "audio"
    target: str = "enhanced"
    network: Path = BUNDLED_NETWORK
    lookahead = WINDOW_TICKS - 1

    def ports(self) -> dict[str, Port]:
        return {"audio": reads_audio(WINDOW_TICKS, self.source), "enhanced": Writes(self.target, TICK_SAMPLES)}

    def model(self) -> SuppressorModel:
        return load_suppressor(self.network)

    def state(self) -> SuppressorState:
        gains, overlap = _zeros(N_BANDS, WINDOW)
        return SuppressorState(Analysis.start(), Memory.empty(), gains + 1, overlap)

    @staticmethod
    @kernel
    def step(state: SuppressorState, model: SuppressorModel, bus: SuppressorBus) -> None:
        ticks_since_frame = (bus.tick + 1) % FRAME_TICKS
        if ticks_since_frame == 0:
            measure_bands(state.analysis, model.bands, bus.audio)
            if extract_features(state.analysis):
                _estimate_gains(state, model)
            _resynthesise(state, model.bands)
        copy(state.overlap[ticks_since_frame * TICK_SAMPLES :][:TICK_SAMPLES], bus.enhanced)

"""The short-time power spectrum: 25 ms under a Hamming window, centred on each step.

    power[k] = |Σ w[n] · (x[n] − a·x[n−1] − m) · e^(−2πi·kn/512)|²

with pre-emphasis a, and m the frame's mean after it, which removes a DC offset.
"""

import functools
from dataclasses import dataclass

import numpy as np

from rtspeech.dsp.fft import FftPlan, fft_plan, fft_scratch, rfft
from rtspeech.engine import TICK_SAMPLES, Bus, Port, Processor, Struct, Writes, f32, kernel, reads_audio
from rtspeech.engine.structs import F32, F32x3

N_FFT = 512
N_BINS = N_FFT // 2 + 1
WINDOW_SAMPLES = 400
PRE_EMPHASIS = 0.97
FRAME_TICKS = 2  # recognition features come every 10 ms


class SpectrumModel(Struct):
    window: F32
    fft: FftPlan


class SpectrumState(Struct):
    frame: F32
    re: F32
    im: F32
    scratch: F32x3


class SpectrumBus(Bus):
    audio: F32
    power: F32


@functools.cache
def spectrum_model() -> SpectrumModel:
    return SpectrumModel(np.hamming(WINDOW_SAMPLES).astype(np.float32), fft_plan(N_FFT))


def spectrum_state() -> SpectrumState:
    frame, re, im = (np.zeros(n, np.float32) for n in (N_FFT, N_BINS, N_BINS))
    return SpectrumState(frame, re, im, fft_scratch(N_FFT))


@kernel
def power_spectrum(state: SpectrumState, model: SpectrumModel, audio: F32, power: F32) -> None:
    """Of the window in the middle of `audio`, which must be at least two samples longer."""
    start = (len(audio) - WINDOW_SAMPLES) // 2
    samples, previous, frame, emphasis = audio[start:], audio[start - 1 :], state.frame, f32(PRE_EMPHASIS)
    total = f32(0)
    for n in range(WINDOW_SAMPLES):
        frame[n] = samples[n] - emphasis * previous[n]
        total += frame[n]
    for n in range(WINDOW_SAMPLES):
        frame[n] = (frame[n] - total / f32(WINDOW_SAMPLES)) * model.window[n]
    rfft(model.fft, state.scratch, frame, state.re, state.im)
    for k in range(N_BINS):
        power[k] = state.re[k] * state.re[k] + state.im[k] * state.im[k]


@dataclass(frozen=True)
class Spectrum(Processor):
    source: str = "audio"
    target: str = "power"
    period: int = FRAME_TICKS

    @property
    def lookahead(self) -> int:
        overhang = max(WINDOW_SAMPLES - self.period * TICK_SAMPLES, 0) // 2 + 1
        return -(-overhang // (self.period * TICK_SAMPLES)) * self.period

    def ports(self) -> dict[str, Port]:
        audio = reads_audio(self.period + 2 * self.lookahead, self.source)
        return {"audio": audio, "power": Writes(self.target, N_BINS)}

    def model(self) -> SpectrumModel:
        return spectrum_model()

    def state(self) -> SpectrumState:
        return spectrum_state()

    @staticmethod
    @kernel
    def step(state: SpectrumState, model: SpectrumModel, bus: SpectrumBus) -> None:
        power_spectrum(state, model, bus.audio, bus.power)

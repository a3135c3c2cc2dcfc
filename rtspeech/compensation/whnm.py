"""Weighted harmonic-plus-noise features. A least-squares fit at the frame's F0 splits it into a harmonic part,
which is mostly speech, and a residual, which holds most of the noise. Their mel energies H and R are weighted:

    mel = a_h · H + a_r · R,    a_h = the harmonic share of the frame's energy,    a_r = 0.1

That is the fixed form. It also turns down fricatives and clean speech's own roughness, which costs more than it gains
once the noise is low. So by default the weighting fades out as the SNR rises: in each band, by the speech's share of
its power, and in all bands once the recording is clean.
"""

from dataclasses import dataclass, field

import numpy as np

from rtspeech.compensation.noise import NOISE_WIDTH, Fade, fade_correction
from rtspeech.compensation.subtraction import speech_share
from rtspeech.dsp.fastmath import add_scaled, dot
from rtspeech.dsp.harmonics import HarmonicFit, fit_harmonics, render_harmonics
from rtspeech.dsp.mel import N_MELS, MelBank, floored_log, mel_bank, mel_energies
from rtspeech.dsp.spectrum import (
    FRAME_TICKS,
    N_BINS,
    WINDOW_SAMPLES,
    Spectrum,
    SpectrumModel,
    SpectrumState,
    power_spectrum,
    spectrum_model,
    spectrum_state,
)
from rtspeech.engine import Bus, Port, Processor, Reads, Struct, Writes, copy, f32, kernel
from rtspeech.engine.structs import F32, F32x2

UNVOICED_HZ = f32(150)
FULL_WEIGHTING_SNR = f32(2.5)  # a band whose power is under this many times the noise's gets the fixed form
FRAME_SAMPLES = WINDOW_SAMPLES + 2  # pre-emphasis needs a sample before the window
LAG_FRAMES = Spectrum().lookahead // FRAME_TICKS


class WhnmModel(Struct):
    spectrum: SpectrumModel
    bank: MelBank
    fade: Fade
    residual_weight: float
    follows_snr: bool


class WhnmState(Struct):
    fit: HarmonicFit
    spectrum: SpectrumState
    parts: F32x2  # the harmonic waveform, and the residual
    power: F32
    mels: F32x2


class WhnmBus(Bus):
    audio: F32
    f0: F32
    log_mel: F32x2
    noise: F32
    clean: F32


@kernel
def _split(state: WhnmState, model: WhnmModel, frame: F32, f0_hz: float) -> float:
    """Fill `state.mels`, and return the harmonic share."""
    harmonic, residual = state.parts[0], state.parts[1]
    fit_harmonics(frame, f0_hz if f0_hz > 0 else UNVOICED_HZ, state.fit)
    state.fit.amplitudes[0, 0] = 0  # a DC offset is no harmonic
    render_harmonics(state.fit, harmonic)
    copy(frame, residual)
    add_scaled(f32(-1), harmonic, residual)
    for part in range(2):
        power_spectrum(state.spectrum, model.spectrum, state.parts[part], state.power)
        mel_energies(model.bank, state.power, state.mels[part])
    energy = dot(harmonic, harmonic)
    return energy / (energy + dot(residual, residual) + f32(1e-20))


@dataclass(frozen=True)
class Whnm(Processor):
    follows_snr: bool = True
    residual_weight: float = 0.1
    target: str = "clean_log_mel"
    fade: Fade = field(default_factory=Fade)
    period = FRAME_TICKS
    lookahead = LAG_FRAMES * FRAME_TICKS

    def ports(self) -> dict[str, Port]:
        return {
            "audio": Spectrum().ports()["audio"],
            "f0": Reads("f0", 1, self.lookahead + 1, period=1),
            "log_mel": Reads("log_mel", N_MELS, 2 * LAG_FRAMES + 1),
            "noise": Reads("noise", NOISE_WIDTH),
            "clean": Writes(self.target, N_MELS),
        }

    def model(self) -> WhnmModel:
        return WhnmModel(spectrum_model(), mel_bank(), self.fade, self.residual_weight, self.follows_snr)

    def state(self) -> WhnmState:
        parts, power, mels = (np.zeros(shape, np.float32) for shape in ((2, FRAME_SAMPLES), N_BINS, (2, N_MELS)))
        return WhnmState(HarmonicFit.allocate(FRAME_SAMPLES), spectrum_state(), parts, power, mels)

    @staticmethod
    @kernel
    def step(state: WhnmState, model: WhnmModel, bus: WhnmBus) -> None:
        start = (len(bus.audio) - FRAME_SAMPLES) // 2
        share = _split(state, model, bus.audio[start : start + FRAME_SAMPLES], bus.f0[0])
        for band in range(N_MELS):
            bus.clean[band] = share * state.mels[0, band] + model.residual_weight * state.mels[1, band]
        floored_log(model.bank, bus.clean)
        if model.follows_snr:
            log_mel = bus.log_mel[LAG_FRAMES]
            for band in range(N_MELS):
                speech = speech_share(bus.log_mel, bus.tick, bus.noise, band, FULL_WEIGHTING_SNR)
                bus.clean[band] += speech * (log_mel[band] - bus.clean[band])
            fade_correction(model.fade, bus.noise, log_mel, bus.clean)

"""HNM synthesis: each frame becomes 10 ms of harmonics and noise, which overlap and add.

    harmonics = Re Σ_k √(4·v·f0/fs) · H(k·f0) · e^(ikφ(n))

H is the minimum-phase envelope and v the voicing at that frequency. The phase φ advances by the mean of two frames'
F0, so their harmonics meet in phase where they cross-fade. The noise is a sinusoid of random phase every 100 Hz with
the rest of the power, under a window whose squares add to one.
"""

from dataclasses import dataclass

import numpy as np

from rtspeech.dsp.fastmath import exp
from rtspeech.dsp.harmonics import (
    MAX_HARMONICS,
    TURN,
    HarmonicFit,
    circle_points,
    clamp,
    cos_turns,
    evaluate_polynomial,
    padded,
    render_harmonics,
    sin_turns,
    tune,
)
from rtspeech.dsp.hnm.parameters import ALPHA, MAX_CEPSTRA, N_CEPSTRA, N_VOICING_BANDS, VOICING_EDGES_HZ, check_range
from rtspeech.engine import SAMPLE_RATE, TICK_SAMPLES, Bus, Port, Processor, Reads, Struct, Writes, f32, kernel
from rtspeech.engine.structs import F32, F32x2

FRAME = 2 * TICK_SAMPLES
NOISE_SPACING_HZ = SAMPLE_RATE / FRAME  # the widest whose period does not repeat within a frame
SHARE_STEP_HZ = 500  # the bands' centres lie on this grid
N_SHARES = SAMPLE_RATE // 2 // SHARE_STEP_HZ + 2
CEPSTRUM_LIMIT = f32(30)
LOG_DENSITY_RANGE = f32(-25), f32(5)  # from far under 16 bits, yet clear of denormal numbers, to a full-scale sine


class SynthesisTables(Struct):
    window: F32  # the noise's; the harmonics take its square
    band_weights: F32x2  # (band, share): interpolates between the bands' centres
    alpha: float
    pitch: float
    max_power: float


class SynthesisState(Struct):
    fit: HarmonicFit
    cepstrum: F32
    shares: F32  # of the power that is noise, every SHARE_STEP_HZ
    powers: F32  # by sinusoid
    phases: F32  # by sinusoid, in turns
    part: F32  # the harmonics or the noise of one frame
    frame: F32
    tail: F32  # the second half of the frame before
    phase: float = 0.0  # φ at the frame's centre, in turns
    last_f0_hz: float = 0.0
    n_random: int = 0


class SynthesisBus(Bus):
    f0: F32
    mel_cepstrum: F32
    voicing: F32
    speech: F32


@kernel
def _log_envelope(state: SynthesisState, n_cepstra: int, alpha: float) -> None:
    """ln H at the fit's harmonics, into its `values`."""
    fit = state.fit
    n, re, im = fit.n_harmonics + 1, fit.points[0], fit.points[1]
    circle_points(-fit.f0_hz / f32(SAMPLE_RATE), n, fit.points)
    even, odd = f32(1) + alpha * alpha, f32(1) - alpha * alpha
    for k in range(padded(n)):
        scale = f32(1) / (even - f32(2) * alpha * re[k])
        re[k], im[k] = (even * re[k] - f32(2) * alpha) * scale, odd * im[k] * scale
    evaluate_polynomial(state.cepstrum, n_cepstra, fit.points, n, fit.values)


@kernel
def _noise_shares(state: SynthesisState) -> None:
    """Into `powers`, at the fit's harmonics."""
    shares, step = state.shares, state.fit.f0_hz / f32(SHARE_STEP_HZ)
    for k in range(state.fit.n_harmonics + 1):
        place = f32(k) * step
        i = np.uint32(place)
        state.powers[k] = shares[i] + (place - f32(i)) * (shares[i + np.uint32(1)] - shares[i])


@kernel
def _render(state: SynthesisState, model: SynthesisTables, n_cepstra: int) -> None:
    """Into `part`: the fit's harmonics, with these shares of the envelope's power and these phases beside its own."""
    fit, powers, phases = state.fit, state.powers, state.phases
    _log_envelope(state, n_cepstra, model.alpha)
    log_density, angle, re, im = fit.values[0], fit.values[1], fit.amplitudes[0], fit.amplitudes[1]
    n, bandwidth, total = fit.n_harmonics + 1, fit.f0_hz * f32(2 / SAMPLE_RATE), f32(0)
    powers[0] = 0
    powers[n : padded(n)].fill(0)
    for k in range(padded(n)):
        level = min(max(log_density[k], LOG_DENSITY_RANGE[0]), LOG_DENSITY_RANGE[1])
        powers[k] = max(powers[k], f32(0)) * bandwidth * exp(f32(2) * level)
        total += powers[k]
    gain = f32(2) * model.max_power / max(total, model.max_power)
    for k in range(padded(n)):
        amplitude, turns = np.sqrt(gain * powers[k]), phases[k] + angle[k] * f32(1 / TURN)
        re[k], im[k] = amplitude * cos_turns(turns), amplitude * sin_turns(turns)
    render_harmonics(fit, state.part)


@kernel
def _choose_harmonics(state: SynthesisState, f0_hz: float) -> None:
    tune(state.fit, f0_hz)
    f0_hz, tick_seconds = state.fit.f0_hz, f32(TICK_SAMPLES / SAMPLE_RATE)
    state.phase += f32(0.5) * (f0_hz + state.last_f0_hz) * tick_seconds
    state.phase -= np.floor(state.phase)
    state.last_f0_hz = f0_hz
    _noise_shares(state)
    start, powers, phases = state.phase - f0_hz * tick_seconds, state.powers, state.phases
    for k in range(padded(state.fit.n_harmonics + 1)):
        powers[k], phases[k] = f32(1) - powers[k], f32(np.int32(k)) * start


@kernel
def _random_turns(counter: int) -> float:
    """A hash of the counter, from −½ to ½."""
    x = np.uint32(np.uint32(counter) * np.uint32(0x9E3779B1))
    x = np.uint32((x ^ (x >> np.uint32(15))) * np.uint32(0x85EBCA6B))
    x = np.uint32((x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return f32(np.int32(x)) * f32(2.0**-32)


@kernel
def _choose_noise(state: SynthesisState, f0_hz: float) -> None:
    """A voice has no noise below its F0."""
    tune(state.fit, NOISE_SPACING_HZ)
    _noise_shares(state)
    state.powers[: int(f0_hz / NOISE_SPACING_HZ) + 1].fill(0)
    first, phases = state.n_random, state.phases
    for k in range(TICK_SAMPLES):
        phases[k] = _random_turns(first + k)
    state.n_random += TICK_SAMPLES


@kernel
def _take_frame(state: SynthesisState, band_weights: F32x2, bus: SynthesisBus) -> None:
    """Copy the parameters in, each within its limits."""
    for m in range(len(bus.mel_cepstrum)):
        state.cepstrum[m] = clamp(bus.mel_cepstrum[m], -CEPSTRUM_LIMIT, CEPSTRUM_LIMIT)
    state.shares.fill(0 if bus.f0[0] > 0 else 1)
    for band in range(N_VOICING_BANDS if bus.f0[0] > 0 else 0):
        share = f32(1) - clamp(bus.voicing[band], 0, 1)
        for i in range(N_SHARES):
            state.shares[i] += band_weights[band, i] * share * share  # squared: a little noise is heard as much


@dataclass(frozen=True)
class HnmSynthesiser(Processor):
    """Speech from HNM parameters. Whatever they are, NaN included, it is finite and within ±1."""

    n_cepstra: int = N_CEPSTRA
    pitch: float = 1.0  # multiplies F0
    timbre: float = 1.0  # multiplies the lower formants' frequencies
    f0: str = "f0"
    mel_cepstrum: str = "mel_cepstrum"
    voicing: str = "voicing"
    output: str = "speech"
    max_power: float = 0.25  # of a frame's harmonics, and of its noise: louder frames are turned down, not clipped
    lookahead = 1

    def __post_init__(self) -> None:
        check_range("n_cepstra", self.n_cepstra, 1, MAX_CEPSTRA)
        check_range("pitch", self.pitch, 0.25, 4)
        check_range("timbre", self.timbre, 0.5, 2)
        check_range("max_power", self.max_power, 1e-6, 1)

    def ports(self) -> dict[str, Port]:
        return {
            "f0": Reads(self.f0, 1),
            "mel_cepstrum": Reads(self.mel_cepstrum, self.n_cepstra),
            "voicing": Reads(self.voicing, N_VOICING_BANDS),
            "speech": Writes(self.output, TICK_SAMPLES),
        }

    def model(self) -> SynthesisTables:
        window = np.sin(np.pi * np.arange(FRAME) / FRAME)
        centres_hz = [0, *np.convolve(VOICING_EDGES_HZ, [0.5, 0.5], "valid")]  # no noise at 0 Hz
        grid_hz = np.arange(N_SHARES) * SHARE_STEP_HZ
        weights = [np.interp(grid_hz, centres_hz, row) for row in np.eye(len(centres_hz))[1:]]
        slope = (1 + ALPHA) / (1 - ALPHA) / self.timbre  # of the warping at 0 Hz
        alpha = (slope - 1) / (slope + 1)
        return SynthesisTables(
            window.astype(np.float32), np.array(weights, np.float32), alpha, self.pitch, self.max_power
        )

    def state(self) -> SynthesisState:
        shapes = MAX_CEPSTRA, N_SHARES, MAX_HARMONICS, MAX_HARMONICS, FRAME, FRAME, TICK_SAMPLES
        cepstrum, shares, powers, phases, part, frame, tail = (np.zeros(shape, np.float32) for shape in shapes)
        return SynthesisState(HarmonicFit.allocate(FRAME), cepstrum, shares, powers, phases, part, frame, tail)

    @staticmethod
    @kernel
    def step(state: SynthesisState, model: SynthesisTables, bus: SynthesisBus) -> None:
        window, part, frame, tail = model.window, state.part, state.frame, state.tail
        _take_frame(state, model.band_weights, bus)
        frame.fill(0)
        if bus.f0[0] > 0:
            _choose_harmonics(state, model.pitch * bus.f0[0])
            _render(state, model, len(bus.mel_cepstrum))
            for n in range(FRAME):
                frame[n] = window[n] * part[n]
        _choose_noise(state, state.last_f0_hz if bus.f0[0] > 0 else 0)
        _render(state, model, len(bus.mel_cepstrum))
        if bus.tick < bus.end_tick:  # the zeros that drain a stream would be full-scale noise; the last frame fades
            for n in range(FRAME):
                frame[n] = window[n] * (frame[n] + part[n])
        for n in range(TICK_SAMPLES):
            bus.speech[n], tail[n] = clamp(tail[n] + frame[n], -1, 1), frame[TICK_SAMPLES + n]

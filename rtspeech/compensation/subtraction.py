"""Spectral subtraction in mel bands, with the running noise estimate N from pauses and the band's power Y:

    X = Y · max(1 − α · N/Ȳ, β)

α takes off more than the mean noise, since half of all frames hold more. The floor β and the average Ȳ over three
frames and the neighbouring bands keep the gain from flickering. No model is needed, so training can
use the same processor.
"""

from dataclasses import dataclass, field

from rtspeech.compensation.noise import AUDIBLE, LEVEL, NOISE_WIDTH, Fade, fade_correction
from rtspeech.dsp.fastmath import exp, log
from rtspeech.dsp.mel import N_MELS
from rtspeech.dsp.spectrum import FRAME_TICKS
from rtspeech.engine import Bus, Port, Processor, Reads, Struct, Writes, copy, f32, kernel
from rtspeech.engine.structs import F32, F32x2

WINDOW = 3
BAND_WEIGHTS = f32(0.25), f32(0.5), f32(0.25)


class SubtractionModel(Struct):
    oversubtraction: float  # α
    least_gain: float  # β
    fade: Fade


class SubtractionBus(Bus):
    log_mel: F32x2
    noise: F32
    clean: F32


@kernel
def speech_share(log_mel: F32x2, tick: int, noise: F32, band: int, oversubtraction: float) -> float:
    """1 − α · N/Ȳ, but at least 0, from a window of frames whose newest begins at `tick`."""
    first, snr = len(log_mel) - 1 - tick // FRAME_TICKS, f32(0)
    for offset in range(len(BAND_WEIGHTS)):
        near = min(max(band + offset - 1, 0), N_MELS - 1)
        for frame in range(len(log_mel)):
            snr += BAND_WEIGHTS[offset] * exp(log_mel[max(frame, first), near] - noise[LEVEL + near])
    return max(f32(1) - oversubtraction * f32(len(log_mel)) / snr, f32(0))


@dataclass(frozen=True)
class Subtraction(Processor):
    source: str = "log_mel"
    target: str = "clean_log_mel"
    oversubtraction: float = 1.8
    least_gain: float = 0.15
    fade: Fade = field(default_factory=Fade)
    period = FRAME_TICKS
    lookahead = WINDOW // 2 * FRAME_TICKS

    def ports(self) -> dict[str, Port]:
        return {
            "log_mel": Reads(self.source, N_MELS, WINDOW),
            "noise": Reads("noise", NOISE_WIDTH),
            "clean": Writes(self.target, N_MELS),
        }

    def model(self) -> SubtractionModel:
        return SubtractionModel(self.oversubtraction, self.least_gain, self.fade)

    @staticmethod
    @kernel
    def step(state: Struct, model: SubtractionModel, bus: SubtractionBus) -> None:
        copy(bus.log_mel[WINDOW // 2], bus.clean)
        if not bus.noise[AUDIBLE]:
            return
        for band in range(N_MELS):
            gain = speech_share(bus.log_mel, bus.tick, bus.noise, band, model.oversubtraction)
            bus.clean[band] += log(max(gain, model.least_gain))
        fade_correction(model.fade, bus.noise, bus.log_mel[WINDOW // 2], bus.clean)

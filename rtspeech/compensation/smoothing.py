"""The last stage of the classic feature schemes: their correction, averaged over five frames.

    x̂[t] = y[t] + s · Σ_k w_k · (estimate[t+k] − y[t+k]),    k = −2 … 2

A correction that is decided frame by frame flickers, and a recogniser's deltas take that for speech. The sound itself
is not smoothed, so bands that stand above the noise keep their sharp edges.
"""

from dataclasses import dataclass

import numpy as np

from rtspeech.dsp.mel import N_MELS
from rtspeech.dsp.spectrum import FRAME_TICKS
from rtspeech.engine import Bus, Port, Processor, Reads, Struct, Writes, copy, kernel
from rtspeech.engine.structs import F32, F32x2

WEIGHTS = np.array([1, 2, 2, 2, 1], np.float32) / 8
MIDDLE = len(WEIGHTS) // 2
ESTIMATE = "estimated_log_mel"


class SmoothingModel(Struct):
    weights: F32


class SmoothingBus(Bus):
    log_mel: F32x2
    estimate: F32x2
    clean: F32


@dataclass(frozen=True)
class SmoothCorrection(Processor):
    strength: float = 1.0  # s
    period = FRAME_TICKS
    lookahead = MIDDLE * FRAME_TICKS

    def ports(self) -> dict[str, Port]:
        return {
            "log_mel": Reads("log_mel", N_MELS, len(WEIGHTS)),
            "estimate": Reads(ESTIMATE, N_MELS, len(WEIGHTS)),
            "clean": Writes("clean_log_mel", N_MELS),
        }

    def model(self) -> SmoothingModel:
        return SmoothingModel((self.strength * WEIGHTS).astype(np.float32))

    @staticmethod
    @kernel
    def step(state: Struct, model: SmoothingModel, bus: SmoothingBus) -> None:
        copy(bus.log_mel[MIDDLE], bus.clean)
        first = len(model.weights) - 1 - bus.tick // FRAME_TICKS  # it stands in for the frames before the stream
        for k in range(len(model.weights)):
            estimate, log_mel = bus.estimate[max(k, first)], bus.log_mel[max(k, first)]
            for band in range(N_MELS):
                bus.clean[band] += model.weights[k] * (estimate[band] - log_mel[band])

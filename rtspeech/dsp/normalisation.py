"""Online mean normalisation: each frame less a running mean that starts from a trained prior.

    count ← min(count + w, memory);   mean ← mean + w/count · (x − mean);   output = x − mean

The prior counts as `prior_frames` frames. The weight w says how much a frame is like speech: it falls from 1 to 0
as the frame's level falls from 15 to 30 dB under the recent peak, so that a pause of any length leaves the mean
where it was. The peak sinks while nothing reaches it, so a quieter talker takes over within seconds. The weight is
also 0 near the noise floor, so that steady noise never becomes the talker.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtspeech.dsp.fastmath import dot
from rtspeech.dsp.spectrum import FRAME_TICKS
from rtspeech.engine import Bus, Pipeline, Port, Processor, Reads, Struct, Writes, f32, kernel
from rtspeech.engine.structs import F32, F32x2
from rtspeech.errors import require

DB = np.log(10) / 10  # one decibel, as a natural log of power
FULL_WEIGHT_DEPTH, NO_WEIGHT_DEPTH = f32(15 * DB), f32(30 * DB)
PEAK_FALL = f32(0.04 * DB)  # a frame: 4 dB/s
FLOOR_RISE = f32(0.03 * DB)  # a frame: 3 dB/s
NO_WEIGHT_HEIGHT, FULL_WEIGHT_HEIGHT = f32(3 * DB), f32(7 * DB)  # above the floor, where steady noise stays
LEVEL_SMOOTHING = f32(0.4)
SETTLING_FRAMES = 3  # the first windows reach back before the stream, so their level is too low


class MeanPrior(Struct):
    mean: F32
    level: F32  # level · frame is the frame's mean log mel energy
    prior_frames: float = 20.0
    memory_frames: float = 600.0

    def check(self) -> None:
        require(len(self.mean) == len(self.level) > 0, "the prior's mean and level differ in length")
        require(np.isfinite(self.mean).all() and np.isfinite(self.level).all(), "the prior is not finite")
        require(0 < self.prior_frames <= self.memory_frames, "the prior's weight is out of range")


class RunningMean(Struct):
    mean: F32
    count: float
    level: float = 0.0
    peak: float = 0.0
    floor: float = 0.0
    n_frames: int = 0


class NormaliserBus(Bus):
    frame: F32
    normalised: F32


@kernel
def _ramp(x: float, zero_at: float, one_at: float) -> float:
    return min(max((x - zero_at) / (one_at - zero_at), f32(0)), f32(1))


@kernel
def speech_weight(state: RunningMean, level: float) -> float:
    state.n_frames += 1
    if state.n_frames <= SETTLING_FRAMES:
        state.level = state.peak = state.floor = level
    state.level += LEVEL_SMOOTHING * (level - state.level)
    state.peak = max(state.level, state.peak - PEAK_FALL)
    state.floor = min(state.level, state.floor + FLOOR_RISE)
    near_peak = _ramp(state.peak - state.level, NO_WEIGHT_DEPTH, FULL_WEIGHT_DEPTH)
    return near_peak * _ramp(state.level - state.floor, NO_WEIGHT_HEIGHT, FULL_WEIGHT_HEIGHT)


@dataclass(frozen=True)
class MeanNormaliser(Processor):
    prior: MeanPrior
    source: str = "mfcc"
    target: str = "normalised"
    period: int = FRAME_TICKS

    def ports(self) -> dict[str, Port]:
        width = len(self.prior.mean)
        return {"frame": Reads(self.source, width), "normalised": Writes(self.target, width)}

    def model(self) -> MeanPrior:
        return self.prior

    def state(self) -> RunningMean:
        return RunningMean(self.prior.mean.copy(), self.prior.prior_frames)

    @staticmethod
    @kernel
    def step(state: RunningMean, model: MeanPrior, bus: NormaliserBus) -> None:
        weight = speech_weight(state, dot(model.level, bus.frame)) if bus.tick < bus.end_tick else f32(0)
        state.count = min(state.count + weight, model.memory_frames)
        rate = weight / state.count
        for i in range(len(state.mean)):
            state.mean[i] += rate * (bus.frame[i] - state.mean[i])
            bus.normalised[i] = bus.frame[i] - state.mean[i]


def fit_prior(utterances: Sequence[F32x2], level: F32) -> MeanPrior:
    """The average of the means that the normaliser itself finds in each utterance."""
    rough = np.concatenate(utterances).mean(axis=0)
    normaliser = MeanNormaliser(MeanPrior(rough, level, prior_frames=1.0, memory_frames=1e9), source="frames")
    pipeline, means = Pipeline([normaliser], inputs=["frames"]), []
    for frames in utterances:
        pipeline.reset()
        pipeline.push(frames)
        means.append(pipeline.state(normaliser).mean.copy())
    return MeanPrior(np.mean(means, axis=0), level)

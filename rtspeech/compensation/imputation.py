"""The `enhance` scheme: a small network says which bands the noise has masked, and fills in what the speech was there.

A recogniser of clean speech goes wrong in the masked bands, and a gain alone cannot restore those. The first layers
are like the enhancer's, and sum each frame up in a code c. The last ones see the codes of one frame before and four
after, and give for each mel band a share m and a guess g, relative to the running level of the sound:

    c = relu(W₂ · [a; h]),    [m; g] = W₄ · relu(W₃ · [c₋₁ … c₄]),    x̂ = y + σ(m) · (level + 4·g − y)
"""

import functools
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rtspeech.compensation.network import (
    LSTM_SHAPE,
    N_HIDDEN,
    Layer,
    Memory,
    check_weights,
    linear,
    rectified,
    remember,
    sigmoid,
    unpack_layers,
)
from rtspeech.compensation.noise import AUDIBLE, NOISE_WIDTH, Fade, fade_correction
from rtspeech.compensation.suppression import (
    BUNDLED_NETWORK,
    INPUT_SHAPE,
    WINDOW_TICKS,
    Analysis,
    Bands,
    band_layout,
    extract_features,
    measure_bands,
)
from rtspeech.dsp.mel import N_MELS
from rtspeech.dsp.spectrum import FRAME_TICKS
from rtspeech.engine import Bus, Port, Processor, Reads, Struct, Writes, copy, f32, kernel, reads_audio, store
from rtspeech.engine.structs import F16, F32

BUNDLED_IMPUTATION = BUNDLED_NETWORK.with_name("features.rtm")
CONTEXT, FUTURE = 6, 4  # frames of codes, and how many of them lie ahead
N_CODES, N_JOINT = 64, 192
GUESS_SCALE = f32(4)  # brings the network's outputs near unit size
LAYER_SHAPES = (
    INPUT_SHAPE,
    LSTM_SHAPE,
    (N_CODES, 2 * N_HIDDEN + 1),
    (N_JOINT, CONTEXT * N_CODES + 1),
    (2 * N_MELS, N_JOINT + 1),
)


class ImputationWeights(Struct):
    values: F16

    def check(self) -> None:
        check_weights(self.values, LAYER_SHAPES)


class CoderModel(Struct):
    bands: Bands
    input: Layer
    gates: Layer
    code: Layer


class CoderState(Struct):
    analysis: Analysis
    memory: Memory
    transient = ("memory",)


class CoderBus(Bus):
    audio: F32
    code: F32
    level: F32


class ImputerModel(Struct):
    joint: Layer
    output: Layer
    fade: Fade


class ImputerState(Struct):
    joint: F32
    output: F32


class ImputerBus(Bus):
    codes: F32
    level: F32
    log_mel: F32
    noise: F32
    clean: F32


@functools.lru_cache(maxsize=2)
def _load(path: Path) -> list[Layer]:
    return unpack_layers(store.load(path, ImputationWeights).values, LAYER_SHAPES)


@dataclass(frozen=True)
class FrameCoder(Processor):
    network: Path = BUNDLED_IMPUTATION
    period = FRAME_TICKS
    lookahead = (WINDOW_TICKS - FRAME_TICKS) // 2

    def ports(self) -> dict[str, Port]:
        code, level = Writes("frame_code", N_CODES), Writes("running_level", 1)
        return {"audio": reads_audio(WINDOW_TICKS), "code": code, "level": level}

    def model(self) -> CoderModel:
        return CoderModel(band_layout(), *_load(self.network)[:3])

    def state(self) -> CoderState:
        return CoderState(Analysis.start(), Memory.empty())

    @staticmethod
    @kernel
    def step(state: CoderState, model: CoderModel, bus: CoderBus) -> None:
        measure_bands(state.analysis, model.bands, bus.audio)
        bus.code.fill(0)
        if extract_features(state.analysis):
            remember(state.memory, model.input, model.gates, state.analysis.features)
            rectified(model.code, state.memory.hidden, bus.code)
        bus.level[0] = state.analysis.mean_level


@dataclass(frozen=True)
class Imputer(Processor):
    network: Path = BUNDLED_IMPUTATION
    fade: Fade = field(default_factory=lambda: Fade(6.0, 7.5))  # later than the others: it harms less
    period = FRAME_TICKS
    lookahead = FUTURE * FRAME_TICKS

    def ports(self) -> dict[str, Port]:
        return {
            "codes": Reads("frame_code", N_CODES, CONTEXT),
            "level": Reads("running_level", 1, FUTURE + 1),
            "log_mel": Reads("log_mel", N_MELS, FUTURE + 1),
            "noise": Reads("noise", NOISE_WIDTH, FUTURE + 1),
            "clean": Writes("clean_log_mel", N_MELS),
        }

    def model(self) -> ImputerModel:
        joint, output = _load(self.network)[3:]
        return ImputerModel(joint, output, self.fade)

    def state(self) -> ImputerState:
        return ImputerState(np.zeros(N_JOINT, np.float32), np.zeros(2 * N_MELS, np.float32))

    @staticmethod
    @kernel
    def step(state: ImputerState, model: ImputerModel, bus: ImputerBus) -> None:
        copy(bus.log_mel[:N_MELS], bus.clean)
        if not bus.noise[AUDIBLE]:
            return
        rectified(model.joint, bus.codes, state.joint)
        linear(model.output, state.joint, state.output)
        for band in range(N_MELS):
            guess = bus.level[0] + GUESS_SCALE * state.output[N_MELS + band]
            bus.clean[band] += sigmoid(state.output[band]) * (guess - bus.log_mel[band])
        fade_correction(model.fade, bus.noise, bus.log_mel, bus.clean)

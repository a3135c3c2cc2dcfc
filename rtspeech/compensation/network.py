"""The dense layers and the LSTM of the small networks that work on noisy sound, and how they are stored."""

from collections.abc import Sequence

import numpy as np

from rtspeech.dsp.fastmath import dot, exp
from rtspeech.engine import Struct, f32, kernel
from rtspeech.engine.structs import F16, F32, F32x2
from rtspeech.errors import require

N_HIDDEN = 128
LSTM_SHAPE = 4 * N_HIDDEN, 2 * N_HIDDEN + 1

Shapes = Sequence[tuple[int, int]]  # of a network's matrices, which are stored end to end with the bias as last column


class Layer(Struct):
    weights: F32x2
    bias: F32

    def check(self) -> None:
        require(len(self.weights) == len(self.bias), "a layer of the network is damaged")


class Memory(Struct):
    hidden: F32  # [a; h]
    gates: F32
    cell: F32

    @staticmethod
    def empty() -> Memory:
        return Memory(*(np.zeros(n * N_HIDDEN, np.float32) for n in (2, 4, 1)))


def check_weights(values: F16, shapes: Shapes) -> None:
    require(len(values) == sum(a * b for a, b in shapes), "the enhancer's network has the wrong size")
    require(np.isfinite(values).all(), "a weight of the enhancer's network is not finite")


def unpack_layers(values: F16, shapes: Shapes) -> list[Layer]:
    parts = np.split(values.astype(np.float32), np.cumsum([a * b for a, b in shapes])[:-1])
    matrices = (part.reshape(shape) for part, shape in zip(parts, shapes, strict=True))
    return [Layer(matrix[:, :-1].copy(), matrix[:, -1].copy()) for matrix in matrices]


@kernel
def linear(layer: Layer, x: F32, y: F32) -> None:
    for i in range(len(layer.bias)):
        y[i] = layer.bias[i] + dot(layer.weights[i], x)


@kernel
def rectified(layer: Layer, x: F32, y: F32) -> None:
    linear(layer, x, y)
    for i in range(len(layer.bias)):
        y[i] = max(y[i], f32(0))


@kernel
def sigmoid(x: float) -> float:
    return f32(1) / (f32(1) + exp(min(-x, f32(20))))  # any smaller, and products would turn denormal and slow


@kernel
def _tanh(x: float) -> float:
    return f32(2) * sigmoid(f32(2) * x) - f32(1)


@kernel
def remember(memory: Memory, first: Layer, lstm: Layer, x: F32) -> None:
    """a = relu(W · x),  h = LSTM(a)"""
    hidden, gates, cell = memory.hidden, memory.gates, memory.cell
    rectified(first, x, hidden)
    linear(lstm, hidden, gates)
    for i in range(N_HIDDEN):
        cell[i] = sigmoid(gates[N_HIDDEN + i]) * cell[i] + sigmoid(gates[i]) * _tanh(gates[2 * N_HIDDEN + i])
        hidden[N_HIDDEN + i] = sigmoid(gates[3 * N_HIDDEN + i]) * _tanh(cell[i])

"""A small causal network over normalised log mel, in 8-bit weights and 16-bit activations, with a step every 30 ms.

    x = B · relu(A · last frames of log mel)
    x ← x + D · relu(U · norm(Σ_k taps_k ⊙ x[t − k]))          once a block
    output = O · norm(x)

norm gives a vector zero mean and unit variance. A block with look-ahead adds to the x of that many steps ago.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtspeech.dsp.spectrum import FRAME_TICKS
from rtspeech.engine import Struct, copy, f32, kernel, vectors
from rtspeech.engine.kernels import intrinsic
from rtspeech.engine.ops import bits_float, float_bits
from rtspeech.engine.structs import F32, I16, F32x2, F32x3, I8x2
from rtspeech.errors import require

N_MELS = 40
STEP_TICKS = 6
STEP_FRAMES = STEP_TICKS // FRAME_TICKS
WINDOW_FRAMES = 5  # of log mel: a step's own three, and two before them
NORM_EPSILON = 1e-5
ACTIVATION_LIMIT = 4095  # so that a row of 4,096 products cannot overflow 32 bits
MAX_WIDTH = 4096
ROWS = 4  # a layer's rows are taken this many at a time, and share each load of the input
LANES = 16  # and its columns this many


class Layer(Struct):
    """y = scale ⊙ (weights · x) + bias"""

    weights: I8x2
    scale: F32
    bias: F32

    def check(self) -> None:
        require(len(self.weights) == len(self.scale) == len(self.bias), "a layer's arrays differ in length")
        require(len(self.weights) % ROWS == 0, f"a layer's rows must be a multiple of {ROWS}")
        require(min(self.weights.shape) > 0 and max(self.weights.shape) <= MAX_WIDTH, "a layer is empty or too wide")
        require(np.isfinite(self.scale).all() and np.isfinite(self.bias).all(), "a layer is not finite")

    @staticmethod
    def quantised(weights: NDArray[Any], bias: NDArray[Any]) -> Layer:
        weights, bias = (np.pad(a, [(0, -len(a) % ROWS)] + [(0, 0)] * (a.ndim - 1)) for a in (weights, bias))
        scale = np.abs(weights).max(axis=1) / 127 + 1e-20
        rounded = np.ascontiguousarray(np.rint(weights / scale[:, None]), np.int8)
        return Layer(rounded, scale.astype(np.float32), bias.astype(np.float32))


class Residual(Struct):
    taps: F32x2  # (age, channel), newest first
    lookahead: int
    up: Layer
    down: Layer


class Network(Struct):
    patches: Layer
    entry: Layer
    blocks: tuple[Residual, ...]
    output: Layer

    @property
    def lookahead_steps(self) -> int:
        return sum(block.lookahead for block in self.blocks)

    def check(self) -> None:
        width = len(self.entry.weights)
        require(self.patches.weights.shape[1] == WINDOW_FRAMES * N_MELS, "the network's input has the wrong width")
        require(self.entry.weights.shape[1] == len(self.patches.weights), "the network's first layers do not fit")
        require(self.blocks and self.output.weights.shape[1] == width, "the network's last layer does not fit")
        for block in self.blocks:
            hidden = len(block.up.weights)
            require(block.taps.shape == (len(self.blocks[0].taps), width), "a block's taps do not fit")
            require(
                (block.up.weights.shape[1], *block.down.weights.shape) == (width, width, hidden), "a block does not fit"
            )
            require(
                0 <= block.lookahead < len(block.taps) and np.isfinite(block.taps).all(), "a block's taps are not valid"
            )


class Activations(Struct):
    history: F32x3  # (block, step modulo the taps, channel): each block's inputs
    x: F32
    mixed: F32
    hidden: F32
    rounded: I16
    n_steps: int = 0
    transient = ("history", "x", "mixed", "hidden")

    @staticmethod
    def start(network: Network) -> Activations:
        history = np.zeros((len(network.blocks), *network.blocks[0].taps.shape), np.float32)
        x, mixed, hidden = (np.zeros(n, np.float32) for n in (history.shape[2], history.shape[2], MAX_WIDTH))
        return Activations(history, x, mixed, hidden, np.zeros(MAX_WIDTH, np.int16))


@intrinsic("none")
def _multiply_rows(context: Any, builder: Any, types: Any, args: Any) -> None:
    """`(weights, x, y)`: y[:ROWS] = weights[:ROWS] · x, over whole vectors of x.

    Adding neighbouring products is one instruction for sixteen of them, which LLVM does not find by itself.
    """
    from llvmlite import ir

    from rtspeech.engine.lowering import cgutils  # type: ignore[attr-defined]

    def add_neighbours(first: Any, second: Any, n: int) -> Any:
        return builder.add(*(vectors.pick(builder, first, second, range(start, n, 2)) for start in (0, 1)))

    weights, x, y = vectors.arrays(context, builder, types, args)
    word, wide = x.nitems.type, ir.VectorType(ir.IntType(32), LANES)
    totals = [cgutils.alloca_once_value(builder, ir.VectorType(wide.element, LANES // 2)(None)) for _ in range(ROWS)]
    with cgutils.for_range(builder, builder.udiv(x.nitems, word(LANES))) as loop:
        column = builder.mul(loop.index, word(LANES))
        inputs = builder.sext(vectors.load(builder, x, column, LANES), wide)
        for row, total in enumerate(totals):
            first = builder.add(builder.mul(x.nitems, word(row)), column)
            products = builder.mul(builder.sext(vectors.load(builder, weights, first, LANES), wide), inputs)
            builder.store(builder.add(builder.load(total), add_neighbours(products, products, LANES)), total)
    sums = [builder.load(total) for total in totals]
    while len(sums) > 1:
        sums = [add_neighbours(first, second, LANES) for first, second in zip(sums[::2], sums[1::2], strict=True)]
    result = add_neighbours(sums[0], sums[0], LANES // 2)
    vectors.store(builder, builder.sitofp(result, ir.VectorType(ir.FloatType(), ROWS)), y, word(0))


@kernel
def apply_layer(layer: Layer, x: F32, floor: float, rounded: I16, y: F32) -> None:
    """y = max(layer(x), floor)"""
    n_rows, n = layer.weights.shape
    peak_bits = float_bits(f32(1e-20))
    for j in range(n):  # positive floats are in the order of their bits, and a maximum of integers vectorises
        peak_bits = max(peak_bits, float_bits(abs(x[j])))
    step = bits_float(np.int64(peak_bits)) / f32(ACTIVATION_LIMIT)
    for j in range(n):
        rounded[j] = np.floor(x[j] / step + f32(0.5))
    for group in range(n_rows // ROWS):
        _multiply_rows(layer.weights[group * ROWS], rounded[:n], y[group * ROWS : (group + 1) * ROWS])
    for j in range(n - n % LANES, n):
        for i in range(n_rows):
            y[i] += f32(layer.weights[i, np.uint64(j)] * rounded[np.uint64(j)])
    for i in range(n_rows):
        y[i] = max(y[i] * step * layer.scale[i] + layer.bias[i], floor)


@kernel
def _normalise(x: F32) -> None:
    total, squares = f32(0), f32(0)
    for i in range(len(x)):
        total += x[i]
    mean = total / f32(len(x))
    for i in range(len(x)):
        squares += (x[i] - mean) * (x[i] - mean)
    scale = f32(1) / np.sqrt(squares / f32(len(x)) + f32(NORM_EPSILON))
    for i in range(len(x)):
        x[i] = (x[i] - mean) * scale


@kernel
def _apply_block(block: Residual, history: F32x2, state: Activations) -> None:
    x, mixed, n_taps = state.x, state.mixed, len(history)
    copy(x, history[state.n_steps % n_taps])
    mixed.fill(0)
    for age in range(n_taps):
        taps, past = block.taps[age], history[(state.n_steps - age) % n_taps]
        for i in range(len(x)):
            mixed[i] += taps[i] * past[i]
    _normalise(mixed)
    apply_layer(block.up, mixed, 0, state.rounded, state.hidden)
    apply_layer(block.down, state.hidden, -np.inf, state.rounded, x)
    past = history[(state.n_steps - block.lookahead) % n_taps]
    for i in range(len(x)):
        x[i] += past[i]


@kernel
def advance(network: Network, state: Activations, frames: F32) -> None:
    """One step, on WINDOW_FRAMES frames end to end."""
    apply_layer(network.patches, frames, 0, state.rounded, state.hidden)
    apply_layer(network.entry, state.hidden, -np.inf, state.rounded, state.x)
    for i in range(len(network.blocks)):
        _apply_block(network.blocks[i], state.history[i], state)
    state.n_steps += 1


@kernel
def read_out(network: Network, state: Activations) -> None:
    """Leave the last step's output at the start of `state.hidden`."""
    _normalise(state.x)
    apply_layer(network.output, state.x, -np.inf, state.rounded, state.hidden)

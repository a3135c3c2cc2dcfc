"""Diagonal Gaussians: the one scorer, for the recogniser's states and for compensation's clean-speech mixture.

    log p_k(x) = constant_k − Σ_d (scale_kd · x_d − centre_kd)²

with scale = 1/(σ√2), centre = μ · scale and constant = ln w − Σ_d ln(σ_d √(2π)): two multiply-adds a dimension.
Gaussians are stored in groups of eight, dimension by dimension, so that a group is scored in one vector register.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtspeech.engine import Struct, kernel, vectors
from rtspeech.engine.kernels import intrinsic
from rtspeech.engine.structs import F32, F32x2, F32x4
from rtspeech.errors import require

GROUP = 8
ABSENT = -1e30  # the constant of a Gaussian that has no weight
SCALE, CENTRE = 0, 1


class Gaussians(Struct):
    """Gaussian k is lane k % GROUP of group k // GROUP."""

    shapes: F32x4  # (group, dimension, SCALE or CENTRE, lane)
    constants: F32x2  # (group, lane)

    def check(self) -> None:
        require(self.shapes.shape[2:] == (2, GROUP), "the Gaussians are not in groups of eight")
        require(self.constants.shape == (len(self.shapes), GROUP), "the Gaussians' constants have the wrong shape")
        require(np.isfinite(self.shapes).all() and np.isfinite(self.constants).all(), "a Gaussian is not finite")


def pack_gaussians(weights: NDArray[Any], means: NDArray[Any], variances: NDArray[Any]) -> Gaussians:
    """From weights (n,), and means and variances (n, dimension). A last group is filled with absent Gaussians."""
    n, n_dims = means.shape
    n_groups = -(-n // GROUP)
    shapes, constants = np.zeros((n_groups * GROUP, n_dims, 2), np.float32), np.full(n_groups * GROUP, ABSENT)
    shapes[:n, :, SCALE] = scale = 1 / np.sqrt(2 * variances)
    shapes[:n, :, CENTRE] = means * scale
    present = np.flatnonzero(weights > 0)
    constants[present] = np.log(weights[present]) + np.log(scale[present]).sum(axis=1) - n_dims / 2 * np.log(np.pi)
    grouped = shapes.reshape(n_groups, GROUP, n_dims, 2).transpose(0, 2, 3, 1)
    return Gaussians(np.ascontiguousarray(grouped), constants.reshape(n_groups, GROUP).astype(np.float32))


@intrinsic("none")
def _subtract_distances(context: Any, builder: Any, types: Any, args: Any) -> None:
    """`(shapes, x, out)`: out[lane] −= Σ_d (scale · x_d − centre)², in vectors that suit any target.

    Left to itself, LLVM vectorises this loop across dimensions, with gathers.
    """
    from rtspeech.engine.lowering import cgutils  # type: ignore[attr-defined]

    shapes, x, out = vectors.arrays(context, builder, types, args)
    word, fused = x.nitems.type, ("contract", "reassoc")
    total = cgutils.alloca_once_value(builder, vectors.load(builder, out, word(0), GROUP))
    with cgutils.for_range(builder, x.nitems) as loop:
        first = builder.mul(loop.index, word(2 * GROUP))
        scale, centre = (vectors.load(builder, shapes, builder.add(first, word(i * GROUP)), GROUP) for i in (0, 1))
        lane = vectors.load(builder, x, loop.index, 1)
        scaled = builder.fmul(scale, vectors.pick(builder, lane, lane, [0] * GROUP), flags=fused)
        distance = builder.fsub(scaled, centre, flags=fused)
        square = builder.fmul(distance, distance, flags=fused)
        builder.store(builder.fsub(builder.load(total), square, flags=fused), total)
    vectors.store(builder, builder.load(total), out, word(0))


@kernel
def score_group(gaussians: Gaussians, group: int, x: F32, out: F32) -> None:
    """out[:GROUP] = the weighted log densities of one group."""
    constants = gaussians.constants[group]
    for lane in range(GROUP):
        out[lane] = constants[lane]
    _subtract_distances(gaussians.shapes[group], x, out)


@kernel
def score_all(gaussians: Gaussians, x: F32, out: F32) -> None:
    """The weighted log density of every Gaussian; `out` has room for whole groups."""
    for group in range(len(gaussians.constants)):
        score_group(gaussians, group, x, out[group * GROUP :])

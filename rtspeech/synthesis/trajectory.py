"""Maximum-likelihood parameter generation at a fixed look-ahead.

Each frame gives a mean μ and a precision p for a parameter c, its velocity and its acceleration. The trajectory
minimises

    Σ_t  p0 (c[t] − μ0)²  +  p1 ((c[t+1] − c[t−1]) / 2 − μ1)²  +  p2 (c[t−1] − 2 c[t] + c[t+1] − μ2)²

where the first and the last frame have no dynamic terms. The normal equations have five diagonals. Each new frame
lets one more unknown be eliminated, leaving the row c[t] = g − u c[t+1] − v c[t+2] and a 2 × 2 system in the newest
two. A frame is read by solving that system and substituting backwards, so it is the exact solution for all frames
pushed so far: the only approximation is that later ones are not known.
"""

import numpy as np
from numpy.typing import NDArray

from rtspeech.engine import Struct, kernel
from rtspeech.engine.structs import F32, F32x2, F32x3

LANES = 8  # the substitution runs over whole vectors, padded with zeros
N_WINDOWS = 3  # static, velocity, acceleration


def with_dynamics(frames: NDArray[np.float32]) -> NDArray[np.float32]:
    """Frames (T, D) with their velocity and acceleration, as the generator defines them: (T, 3, D)."""
    padded = np.concatenate([frames[:1], frames, frames[-1:]])
    before, after = padded[:-2], padded[2:]
    return np.stack([frames, (after - before) / 2, before - 2 * frames + after], axis=1)


class Trajectory(Struct):
    system: F32x2  # (5, D): a00, a01, a11, b0, b1 of the system in the newest two frames
    pending: F32x2  # (4, D): the newest frame's p1/4, p1 μ1/2, p2, p2 μ2, which wait for the frame after it
    rows: F32x3  # (capacity, 3, D): a ring of g, u, v
    after: F32x2  # (2, D): scratch for the two frames after the one being solved
    n_pushed: int = 0
    n_popped: int = 0

    @staticmethod
    def allocate(width: int, lookahead: int) -> Trajectory:
        """Room for `lookahead` frames to be pushed beyond the one that is popped next."""
        whole = -(-width // LANES) * LANES
        shapes = (5, width), (4, width), (lookahead + 1, 3, whole), (2, whole)
        system, pending, rows, after = (np.zeros(shape, np.float32) for shape in shapes)
        return Trajectory(system, pending, rows, after)


@kernel
def push_frame(trajectory: Trajectory, mean: F32x2, precision: F32x2) -> None:
    """Add a frame; `mean` and `precision` are (3, D), and the static precisions are positive."""
    system, pending = trajectory.system, trajectory.pending
    if trajectory.n_pushed == 0:
        system.fill(0)
        system[0].fill(1)
        system[2].fill(1)
        pending.fill(0)
    row = trajectory.rows[(trajectory.n_pushed - 2) % len(trajectory.rows)]
    two, four = np.float32(2), np.float32(4)
    dynamic = np.float32(trajectory.n_pushed > 0)
    for d in range(mean.shape[1]):
        # x, y and z stand for c[t-1], c[t] and the new c[t+1].
        p, m, q, n = pending[0, d], pending[1, d], pending[2, d], pending[3, d]
        xx, xy, xz = system[0, d] + p + q, system[1, d] - two * q, q - p
        g, u, v = (system[3, d] - m + n) / xx, xy / xx, xz / xx
        row[0, d], row[1, d], row[2, d] = g, u, v
        system[0, d] = system[2, d] + four * q - u * xy
        system[1, d] = -two * q - u * xz
        system[2, d] = p + q + precision[0, d] - v * xz
        system[3, d] = system[4, d] - two * n - g * xy
        system[4, d] = m + n + precision[0, d] * mean[0, d] - g * xz
        pending[0, d] = dynamic * precision[1, d] / four
        pending[1, d] = dynamic * precision[1, d] * mean[1, d] / two
        pending[2, d] = dynamic * precision[2, d]
        pending[3, d] = dynamic * precision[2, d] * mean[2, d]
    trajectory.n_pushed += 1


@kernel
def pop_frame(trajectory: Trajectory, out: F32) -> None:
    """Solve for the oldest frame that has been pushed and not yet popped."""
    system, after, newest = trajectory.system, trajectory.after, trajectory.n_pushed - 1
    even, odd = after[newest & 1], after[(newest - 1) & 1]
    for d in range(len(out)):
        slope = system[1, d] / system[0, d]
        even[d] = (system[4, d] - slope * system[3, d]) / (system[2, d] - slope * system[1, d])
        odd[d] = system[3, d] / system[0, d] - slope * even[d]
    slot = (newest - 2) % len(trajectory.rows)
    for t in range(newest - 2, trajectory.n_popped - 1, -1):
        row, near, far = trajectory.rows[np.uint64(slot)], after[(t + 1) & 1], after[t & 1]
        for d in range(len(far)):
            far[d] = row[0, d] - row[1, d] * near[d] - row[2, d] * far[d]
        slot = (slot if slot else len(trajectory.rows)) - 1
    for d in range(len(out)):
        out[d] = after[trajectory.n_popped & 1, d]
    trajectory.n_popped += 1


@kernel
def n_waiting(trajectory: Trajectory) -> int:
    """Frames pushed and not yet popped."""
    return trajectory.n_pushed - trajectory.n_popped

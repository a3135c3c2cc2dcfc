"""The network of `dsp.residual_network` in PyTorch, its optimiser, and its conversion to 8 bits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rtspeech.dsp.residual_network import N_MELS, NORM_EPSILON, STEP_FRAMES, WINDOW_FRAMES, Layer, Network, Residual

PATCH_MELS, PATCH_STRIDE, PATCH_CHANNELS = 8, 2, 32  # the first layer is the same filters at every frequency
N_PATCHES = (N_MELS - PATCH_MELS) // PATCH_STRIDE + 1
INPUT_SCALE = 0.35  # brings log mel near unit variance
N_TAPS = 7
LOOKAHEAD_STEPS = 3  # one in each of the first blocks


class _Block(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, hidden: int, lookahead: int) -> None:
        super().__init__()
        self.lookahead = lookahead
        age = (torch.arange(N_TAPS - 1, -1, -1) - lookahead).abs()[:, None]
        self.taps = nn.Parameter(torch.randn(width, 1, N_TAPS, 1) * 0.5 * 0.7**age + 0.5 * (age == 0))
        self.up, self.down = nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        past = functional.pad(x, (0, 0, N_TAPS - 1, 0))
        mixed = functional.conv2d(past[:, :, None].permute(0, 3, 1, 2), self.taps, groups=x.shape[2])
        mixed = functional.layer_norm(mixed.permute(0, 2, 3, 1)[:, :, 0], x.shape[2:], eps=NORM_EPSILON)
        skipped = past[:, N_TAPS - 1 - self.lookahead :][:, : x.shape[1]] if self.lookahead else x
        return skipped + _linear(self.down, _linear(self.up, mixed, relu=True))


def _linear(layer: Any, x: Tensor, *, relu: bool = False) -> Tensor:
    y = layer(x.reshape(-1, x.shape[-1]))
    return (y.relu_() if relu else y).view(*x.shape[:-1], -1)


class TorchNetwork(nn.Module):  # type: ignore[misc]
    def __init__(self, n_columns: int, width: int, hidden: int, n_blocks: int) -> None:
        super().__init__()
        self.patch = nn.Linear(WINDOW_FRAMES * PATCH_MELS, PATCH_CHANNELS)
        self.entry = nn.Linear(N_PATCHES * PATCH_CHANNELS, width)
        self.blocks = nn.ModuleList(_Block(width, hidden, int(i < LOOKAHEAD_STEPS)) for i in range(n_blocks))
        self.output = nn.Linear(width, n_columns)
        nn.init.zeros_(self.output.weight)

    def _patches(self, windows: Tensor) -> Tensor:
        """(..., frame, mel) to (..., patch, frame and mel)."""
        return (INPUT_SCALE * windows).unfold(-1, PATCH_MELS, PATCH_STRIDE).transpose(-3, -2).flatten(-2)

    def forward(self, frames: Tensor, is_stream: Tensor) -> Tensor:
        """(batch, frame, mel) to (batch, step, column); the last LOOKAHEAD_STEPS steps are only looked ahead to.

        A row may hold several streams: N_TAPS - 1 steps at which `is_stream` is 0 give the next one a cold start.
        """
        padded = functional.pad(frames, (0, 0, WINDOW_FRAMES - STEP_FRAMES, 0))
        windows = padded.unfold(1, WINDOW_FRAMES, STEP_FRAMES).transpose(2, 3)
        x = _linear(self.entry, _linear(self.patch, self._patches(windows), relu=True).flatten(2))
        for block in self.blocks:
            x = block(x * is_stream[:, :, None])
        return self.output(functional.layer_norm(x[:, LOOKAHEAD_STEPS:], x.shape[2:], eps=NORM_EPSILON))

    def matrices(self) -> list[Tensor]:
        return [self.entry.weight, *(layer.weight for block in self.blocks for layer in (block.up, block.down))]

    def quantised(self) -> Network:
        def layer(linear: Any) -> Layer:
            return Layer.quantised(linear.weight.detach().numpy(), linear.bias.detach().numpy())

        impulses = torch.eye(WINDOW_FRAMES * N_MELS).view(-1, WINDOW_FRAMES, N_MELS)
        dense = (self._patches(impulses) @ self.patch.weight.detach().T).flatten(1).T.numpy()
        patches = Layer.quantised(dense, np.tile(self.patch.bias.detach().numpy(), N_PATCHES))
        blocks = tuple(
            Residual(b.taps.detach().numpy()[:, 0, ::-1, 0].T.copy(), b.lookahead, layer(b.up), layer(b.down))
            for b in self.blocks
        )
        return Network(patches, layer(self.entry), blocks, layer(self.output))

    @staticmethod
    def grown_from(known: Network, n_blocks: int, n_outputs: int) -> TorchNetwork:
        """The first blocks of a trained network, under a new last layer."""
        width, hidden = known.blocks[0].down.weights.shape
        network = TorchNetwork(n_outputs, width, hidden, n_blocks)
        pairs = [(network.patch, known.patches), (network.entry, known.entry)]
        for block, stored in zip(network.blocks, known.blocks, strict=False):
            block.taps.data = torch.tensor(stored.taps[::-1].T.copy())[:, None, :, None]
            pairs += (block.up, stored.up), (block.down, stored.down)
        for linear, layer in pairs:
            linear.weight.data = torch.tensor(layer.weights * layer.scale[:, None])[: linear.out_features]
            linear.bias.data = torch.tensor(layer.bias[: linear.out_features])
        first_patch = network.patch.weight.data.view(-1, WINDOW_FRAMES, N_MELS)[:, :, :PATCH_MELS]
        network.patch.weight.data = first_patch.flatten(1) / INPUT_SCALE
        return network


class Muon(torch.optim.Optimizer):  # type: ignore[misc]
    """Momentum whose update to each matrix is made nearly orthogonal (Jordan and others, 2024).

    PyTorch's own works in bfloat16, which most CPUs only emulate.
    """

    MOMENTUM = 0.92
    QUINTIC = (3.4445, -4.775, 2.0315)  # each round takes the singular values s to a·s + b·s³ + c·s⁵
    ROUNDS = 4

    def __init__(self, matrices: Sequence[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    def step(self) -> None:
        (group,), (a, b, c) = self.param_groups, self.QUINTIC
        for matrix in group["params"]:
            velocity = self.state[matrix].setdefault("velocity", torch.zeros_like(matrix.grad))
            update = matrix.grad.add(velocity.mul_(self.MOMENTUM).add_(matrix.grad), alpha=self.MOMENTUM)
            is_tall = len(update) > update.shape[1]
            x = (update.T if is_tall else update) / (update.norm() + 1e-12)
            for _ in range(self.ROUNDS):
                gram = x @ x.T
                x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
            matrix.data.mul_(1 - group["lr"] * group["weight_decay"]).sub_(x.T if is_tall else x, alpha=group["lr"])

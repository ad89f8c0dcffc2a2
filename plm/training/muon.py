"""Muon: momentum whose update to each matrix is orthogonalised (Jordan and others, 2024).

torch.optim.Muon takes matrices one at a time and always in bfloat16. For small networks that costs more
than the gradient, and far more on a CPU without bfloat16, so here equal shapes go through together.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from plm.training.device import has_fast_bfloat16

_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_BLOCK = 256  # a matrix with both sides past twice this is taken so many rows at a time, at far less cost


def orthogonalise(matrices: Tensor) -> Tensor:
    """Move every singular value of each (rows, columns) matrix in a stack close to 1, by Newton-Schulz."""
    is_tall = matrices.shape[1] > matrices.shape[2]  # the Gram matrix is of the shorter side
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    x = x.to(torch.bfloat16 if has_fast_bfloat16(x.device) else x.dtype).contiguous()
    a, b, c = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = x.mT @ x if is_tall else x @ x.mT
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, *((x, factor) if is_tall else (factor, x)), beta=a)
    return x.to(matrices.dtype)


class Muon(torch.optim.Optimizer):
    """For hidden matrices only. Updates are scaled to the size of AdamW's, so the two can share a rate."""

    def __init__(
        self, matrices: Iterable[Tensor], *, lr: float, weight_decay: float = 0.0, momentum: float = 0.95
    ) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for matrix in group["params"]:
                by_shape[matrix.shape].append(matrix)
            for shape, matrices in by_shape.items():
                gradients = torch.stack([matrix.grad for matrix in matrices])
                state = self.state[matrices[0]]  # holds the whole stack's
                if not state:
                    state["velocity"] = torch.zeros_like(gradients)
                velocity = state["velocity"].lerp_(gradients, 1 - group["momentum"])
                blocks = gradients.lerp_(velocity, group["momentum"])
                if min(shape) > 2 * _BLOCK and shape[0] % _BLOCK == 0:
                    blocks = blocks.view(-1, _BLOCK, shape[1])
                updates = orthogonalise(blocks).view(gradients.shape)
                rate = group["lr"] * 0.2 * max(blocks.shape[1:]) ** 0.5
                torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_add_(matrices, updates.unbind(), alpha=-rate)

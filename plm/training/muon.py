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


def orthogonalise(matrices: Tensor) -> Tensor:
    """Move every singular value of each (rows, columns) matrix in a stack close to 1, by Newton-Schulz."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    x = x.to(torch.bfloat16 if has_fast_bfloat16(x.device) else x.dtype).contiguous()
    a, b, c = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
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
                updates = orthogonalise(gradients.lerp_(velocity, group["momentum"])).contiguous()
                torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_add_(matrices, updates.unbind(), alpha=-group["lr"] * 0.2 * max(shape) ** 0.5)

"""The optimisers of the lattice LM and the intent classifier."""

import torch
from torch import nn


def adamw(network: nn.Module, rate: float, decay: float) -> list[torch.optim.Optimizer]:
    groups = [
        {"params": [each for each in network.parameters() if each.dim() > 1], "weight_decay": decay},
        {"params": [each for each in network.parameters() if each.dim() <= 1], "weight_decay": 0.0},
    ]
    return [torch.optim.AdamW(groups, lr=rate, betas=(0.9, 0.98), fused=True)]

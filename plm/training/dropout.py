"""Dropout with eight decisions per random number, since drawing them is slow on a CPU."""

import torch
from torch import Tensor


def dropout_mask(values: Tensor, share: float) -> tuple[Tensor, float]:
    """Choose which `values` to keep, and return the factor that restores their mean too.

    Their number must be a multiple of eight.
    """
    dropped = round(256 * share)
    bits = torch.empty(values.numel() // 8, dtype=torch.int64, device=values.device).random_(-(2**63), None)
    return bits.view(torch.uint8).view(values.shape) >= dropped, 256 / (256 - dropped)


def dropout(values: Tensor, share: float) -> Tensor:
    if not round(256 * share):
        return values
    kept, scale = dropout_mask(values, share)
    return values * kept * scale

"""The blocks of Whisper's and w2v-BERT's layers, in torch's own operations, for any device and for training.

A block takes the (rows, width) states of a batch's windows end to end, and adds its result to them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

type Activation = Literal["gelu", "silu"]


@dataclass(frozen=True)
class Batch:
    """Where the windows lie among the rows. Its methods take a few operations, however many there are."""

    lengths: Sequence[int]
    device: torch.device
    key_bias: Tensor | None = None  # (rows,): added to the attention that each row gets

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum([0, *self.lengths[:-1]])

    @cached_property
    def real(self) -> np.ndarray:
        """Which of (windows, longest) are not padding."""
        return np.arange(max(self.lengths)) < np.array(self.lengths)[:, None]

    def pad(self, x: Tensor, value: float = 0.0) -> Tensor:
        """Lay rows out as (windows, longest, ...)."""
        if not self.real.all():
            x = x.new_full((self.real.size, *x.shape[1:]), value).index_copy_(0, self._places, x)
        return x.unflatten(0, self.real.shape)

    def unpad(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1) if self.real.all() else x.flatten(0, 1).index_select(0, self._places)

    @cached_property
    def mask(self) -> Tensor | None:
        """What to add to attention's logits, as (windows, 1, 1, longest)."""
        if self.key_bias is None and self.real.all():
            return None
        bias = torch.zeros(sum(self.lengths), device=self.device) if self.key_bias is None else self.key_bias
        return self.pad(bias, -torch.inf)[:, None, None]

    @cached_property
    def _places(self) -> Tensor:
        return torch.from_numpy(np.flatnonzero(self.real)).to(self.device)


class Norm(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor, epsilon: float) -> None:
        super().__init__()
        self.weight, self.bias, self.epsilon = weight, bias, epsilon

    def forward(self, x: Tensor, _: Batch | None = None) -> Tensor:
        return functional.layer_norm(x.float(), self.weight.shape, self.weight, self.bias, self.epsilon)


class Dense(nn.Module):
    """A linear layer. A convolution's weight takes each channel's taps side by side."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight.flatten(1), self.bias)


class FeedForward(nn.Module):
    def __init__(self, norm: Norm, up: Dense, activation: Activation, down: Dense, share: float) -> None:
        super().__init__()
        self.norm, self.up, self.activation, self.down, self.share = norm, up, activation, down, share

    def forward(self, x: Tensor, _: Batch) -> Tensor:
        return x.add(self.down(getattr(functional, self.activation)(self.up(self.norm(x)))), alpha=self.share)


class Attention(nn.Module):
    """`distances` holds a key for each distance from `-left` up. Keys further off use the nearest of them."""

    def __init__(
        self,
        norm: Norm,
        inputs: Sequence[Dense],
        output: Dense,
        heads: int,
        distances: Tensor | None = None,
        left: int = 0,
    ) -> None:
        super().__init__()
        self.norm, self.inputs, self.output = norm, nn.ModuleList(inputs), output
        self.heads, self.distances, self.left = heads, distances, left

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        normed = self.norm(x)
        query, key, value = (
            batch.pad(dense(normed)).unflatten(2, (self.heads, -1)).transpose(1, 2) for dense in self.inputs
        )
        bias = None if batch.mask is None else batch.mask.to(query.dtype)
        if self.distances is not None:
            band = self._band(query @ (self.distances.T * query.shape[3] ** -0.5))
            bias = band.contiguous() if bias is None else band + bias
        mixed = functional.scaled_dot_product_attention(query, key, value, bias)
        return x + self.output(batch.unpad(mixed.transpose(1, 2).flatten(2)))

    def _band(self, scores: Tensor) -> Tensor:
        """Turn each query's scores by distance into its scores by key. A gather has a slow gradient."""
        *outer, frames, count = scores.shape
        first, last = (scores[..., at, None].expand(*outer, frames, frames) for at in (0, count - 1))
        wide = torch.cat([first, scores, last], -1)  # distance d is in column frames + left + d
        step = wide.shape[-1] - 1  # reading rows one shorter than they are shifts each by one more
        return wide.flatten(-2)[..., : frames * step].unflatten(-1, (frames, step))[
            ..., frames + self.left :
        ][..., :frames]


class Convolution(nn.Module):
    """A Conformer's convolution, which looks only back. `taps` is (width, 1, frames)."""

    def __init__(self, norm: Norm, gates: Dense, taps: Tensor, inner_norm: Norm, output: Dense) -> None:
        super().__init__()
        self.norm, self.gates, self.taps, self.inner_norm, self.output = norm, gates, taps, inner_norm, output

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        gated = batch.pad(functional.glu(self.gates(self.norm(x)))).mT
        mixed = functional.conv1d(
            functional.pad(gated, (self.taps.shape[2] - 1, 0)), self.taps, groups=len(self.taps)
        )
        return x + self.output(functional.silu(self.inner_norm(batch.unpad(mixed.mT))))

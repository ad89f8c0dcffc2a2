"""The CTC network: gated depthwise convolutions at 20 ms frames, most of them run at half that rate.

Utterances are not padded into a rectangle but laid end to end in one (frames, bins) matrix, with gaps.
Every convolution sees zeros in the gaps, so an utterance's outputs do not depend on its neighbours.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from plm.acoustic.options import NetworkOptions

STRIDE = 2  # feature frames per output frame
COARSE_STRIDE = 4

_FLOOR = -14.0  # nats below an utterance's mean power; keeps digital silence from being an outlier
_ROUND_FRAMES = 128  # few distinct sizes, since torch prepares kernels for each


def output_frames(frames: int) -> int:
    return -(-frames // STRIDE)


def level(features: np.ndarray) -> np.ndarray:
    """Log-mel features relative to their mean power, so that the recording's volume does not matter."""
    features = features.astype(np.float32)
    if features.size:
        peak = features.max()
        features -= peak + np.log(np.exp(features - peak).mean())
    return features.clip(min=_FLOOR).astype(np.float16)


@dataclass(frozen=True)
class Packed:
    features: Tensor  # (frames, bins)
    mask: Tensor  # (frames, 1): true within utterances
    starts: list[int]  # each utterance's first output frame
    lengths: list[int]  # and its number of output frames


def _depthwise(convolution: nn.Conv2d, x: Tensor) -> Tensor:
    """(frames, channels) is an image one pixel high with channels last, the layout of the fast kernels."""
    image = x[None, None].permute(0, 3, 1, 2)
    with torch.autocast("cpu", enabled=False):  # a CPU's bfloat16 weight gradient is five times slower
        image = convolution(image.float() if x.is_cpu else image)
    return image.permute(0, 2, 3, 1).reshape(x.shape).to(x.dtype)


def _add_with_dropout(x: Tensor, y: Tensor, rate: float) -> Tensor:
    """Drawing a number per value would be a sixth of a CPU's step, so each draw serves eight."""
    if not rate or not y.is_cpu:
        return x + functional.dropout(y, rate)
    noise = torch.empty(y.numel() // 8, dtype=torch.int64).random_(-(2**63), None).view(torch.uint8)
    dropped = round(256 * rate)
    return torch.addcmul(x, y, (noise.view(y.shape) >= dropped).to(y.dtype), value=256 / (256 - dropped))


class Block(nn.Module):
    def __init__(self, width: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 2 * width)
        self.convolution = nn.Conv2d(
            width, width, (1, kernel), padding=(0, kernel // 2), groups=width, bias=False
        )
        self.batch_norm = nn.BatchNorm1d(width)
        self.project = nn.Linear(width, width)
        self.dropout = dropout

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        y = functional.glu(self.expand(self.norm(x))) * mask
        y = functional.silu(self.batch_norm(_depthwise(self.convolution, y)))
        return _add_with_dropout(x, self.project(y), self.dropout if self.training else 0.0)


class Front(nn.Module):
    """From 10 ms frames of features to 20 ms frames of the network's width."""

    def __init__(self, bins: int, channels: int, width: int) -> None:
        super().__init__()
        self.channels = channels
        if channels:
            self.first = nn.Conv2d(1, channels, 5, stride=2, padding=2)
            self.second = nn.Conv2d(channels, channels, 3, stride=(1, 2), padding=1)
        self.project = nn.Linear(channels * -(-bins // 4) if channels else STRIDE * bins, width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        if self.channels:
            x = x[None, :, :, None].permute(0, 3, 1, 2)
            x = functional.silu(self.first(x)) * mask
            x = functional.silu(self.second(x)).permute(0, 2, 3, 1)
        return self.project(x.reshape(len(mask), -1))


class Network(nn.Module):
    mean: Tensor  # (bins,) of the levelled training features
    deviation: Tensor

    def __init__(self, bins: int, tokens: int, options: NetworkOptions, dropout: float = 0.0) -> None:
        super().__init__()
        self.options = options
        width = options.width

        def blocks(count: int) -> nn.ModuleList:
            return nn.ModuleList(Block(width, options.kernel, dropout) for _ in range(count))

        self.register_buffer("mean", torch.zeros(bins))
        self.register_buffer("deviation", torch.ones(bins))
        self.front = Front(bins, options.front_channels, width)
        self.before = blocks(options.fine_blocks)
        self.down = nn.Linear(2 * width, width)
        self.coarse = blocks(options.coarse_blocks)
        self.up = nn.Linear(width, 2 * width)
        self.after = blocks(options.fine_blocks)
        self.norm = nn.LayerNorm(width)
        self.output = nn.Linear(width, tokens)

    @property
    def context(self) -> int:
        """Feature frames on either side of an output beyond which nothing affects it."""
        options = self.options
        return COARSE_STRIDE * (options.kernel // 2 * (options.fine_blocks + options.coarse_blocks) + 2)

    def hidden_matrices(self) -> list[Tensor]:
        layers = (layer for layer in self.modules() if isinstance(layer, nn.Linear))
        return [layer.weight for layer in layers if layer is not self.output]

    def pack(self, utterances: Sequence[np.ndarray]) -> Packed:
        """Lay levelled features end to end and standardise them, on the network's device."""
        gap, starts, end = self.options.kernel // 2, [], 0
        for features in utterances:
            starts.append(end)
            end += COARSE_STRIDE * (-(-len(features) // COARSE_STRIDE) + gap)
        row = np.zeros((end + -end % _ROUND_FRAMES, len(self.mean)), np.float16)
        inside = np.zeros((len(row), 1), bool)
        for start, features in zip(starts, utterances, strict=True):
            row[start : start + len(features)] = features
            inside[start : start + len(features)] = True
        x, mask = (torch.from_numpy(array).to(self.mean.device) for array in (row, inside))
        return Packed(
            (x - self.mean) / self.deviation * mask,
            mask,
            [start // STRIDE for start in starts],
            [output_frames(len(features)) for features in utterances],
        )

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        """Natural-log posteriors, (frames / 2, tokens), of packed features."""
        x = self.front(features * mask, mask[::STRIDE])
        fine, coarse = mask[::STRIDE].to(x.dtype), mask[::COARSE_STRIDE].to(x.dtype)
        for block in self.before:
            x = block(x, fine)
        y = self.down((x * fine).reshape(len(coarse), -1))
        for block in self.coarse:
            y = block(y, coarse)
        x = x + self.up(y).reshape(x.shape)
        for block in self.after:
            x = block(x, fine)
        return self.output(self.norm(x)).float().log_softmax(dim=1)

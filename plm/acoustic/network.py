"""The CTC network: gated depthwise convolutions at 20 ms frames, most of them run at half that rate.

Utterances are not padded into a rectangle but laid end to end in one (frames, bins) matrix, with gaps.
Every convolution sees zeros in the gaps, so an utterance's outputs do not depend on its neighbours.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from plm.acoustic.attention import REACH, Attention, feed_forward, visible_frames
from plm.acoustic.options import NetworkOptions
from plm.training.dropout import dropout, dropout_mask

STRIDE = 2  # feature frames per output frame
COARSE_STRIDE = 4

_FLOOR = -14.0  # nats below an utterance's mean power; keeps digital silence from being an outlier
_PRIOR_FRAMES = 25  # that the training speech counts for in a mean, or a single word would lose its sounds
_ROUND_FRAMES = COARSE_STRIDE * REACH  # few distinct sizes, since torch prepares kernels for each


def output_frames(frames: int) -> int:
    return -(-frames // STRIDE)


def subtract_mean(features: np.ndarray) -> np.ndarray:
    """Log-mel features relative to their mean power, so that the recording's volume does not matter."""
    features = features.astype(np.float32)
    if features.size:
        peak = features.max()
        features -= peak + np.log(np.exp(features - peak).mean())
    return features.clip(min=_FLOOR).astype(np.float16)


@dataclass(frozen=True)
class PackedFrames:
    features: Tensor  # (frames, bins)
    mask: Tensor  # (frames, 1): true within utterances
    starts: list[int]  # each utterance's first output frame
    lengths: list[int]  # and its number of output frames
    encoded: Tensor | None = None  # (frames / encoded_stride, size): pretrained encoders'


def _depthwise(convolution: nn.Conv2d, x: Tensor) -> Tensor:
    """(frames, channels) is an image one pixel high with channels last, the layout of the fast kernels."""
    image = x[None, None].permute(0, 3, 1, 2)
    with torch.autocast("cpu", enabled=False):  # a CPU's bfloat16 weight gradient is five times slower
        image = convolution(image.float() if x.is_cpu else image)
    return image.permute(0, 2, 3, 1).reshape(x.shape).to(x.dtype)


def _add_with_dropout(x: Tensor, y: Tensor, rate: float) -> Tensor:
    if not rate or not y.is_cpu:
        return x + functional.dropout(y, rate)
    kept, scale = dropout_mask(y, rate)
    return torch.addcmul(x, y, kept.to(y.dtype), value=scale)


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


class ConformerLayers(nn.Module):
    """Those that a Conformer block has besides its convolution."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.first, self.attention, self.second = feed_forward(width), Attention(width), feed_forward(width)
        self.dropout = dropout

    def forward(self, x: Tensor, convolution: Block, mask: Tensor, visible: Tensor) -> Tensor:
        rate = self.dropout if self.training else 0.0
        x = _add_with_dropout(x, self.first(x) / 2, rate)
        x = convolution(_add_with_dropout(x, self.attention(x, visible), rate), mask)
        return _add_with_dropout(x, self.second(x) / 2, rate)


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


class Centring(nn.Module):
    """Takes an utterance's mean from its encoded frames, and with it much of the voice and the room."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("deviation", torch.ones(size))

    def measure(self, utterances: Iterable[Tensor]) -> None:
        count, total, squares = 0, torch.zeros_like(self.mean), torch.zeros_like(self.mean)
        for frames in utterances:
            count += len(frames)
            total += frames.sum(0)
            squares += (frames - frames.mean(0)).square().sum(0)
        self.mean.copy_(total / count)
        self.deviation.copy_((squares / count).sqrt().clamp_min(1e-3))

    def forward(self, frames: Tensor) -> Tensor:
        frames = frames.to(self.mean)
        mean = (frames.sum(0) + _PRIOR_FRAMES * self.mean) / (len(frames) + _PRIOR_FRAMES)
        return torch.addcmul(-mean / self.deviation, frames, 1 / self.deviation)


class Network(nn.Module):
    mean: Tensor  # (bins,) of the levelled training features
    deviation: Tensor

    def __init__(
        self,
        bins: int,
        tokens: int,
        options: NetworkOptions,
        dropout: float = 0.0,
        encoded: int = 0,
        coarse: bool = False,
    ) -> None:
        """`encoded` is the size of pretrained encoders' frames, if they are a second input.

        If they are `coarse`, they come every 40 ms, are centred, and join the coarse blocks.
        """
        super().__init__()
        self.options, self.dropout = options, dropout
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
        self.conformer = nn.ModuleList(
            ConformerLayers(width, dropout) for _ in range(options.coarse_blocks * options.conformer)
        )
        self.from_encoder = nn.Linear(encoded, width) if encoded else None
        self.centring = Centring(encoded) if coarse else None
        self.encoded_stride = COARSE_STRIDE if coarse else STRIDE  # feature frames per encoded frame

    @property
    def context(self) -> int:
        """Feature frames on either side of an output beyond which nothing affects it."""
        options = self.options
        convolved = options.kernel // 2 * (options.fine_blocks + options.coarse_blocks)
        return COARSE_STRIDE * (convolved + REACH * len(self.conformer) + 2)

    def keep_tokens(self, count: int) -> None:
        """Drop the outputs after the first `count`."""
        self.output.out_features = count
        self.output.weight, self.output.bias = (
            nn.Parameter(x[:count].clone()) for x in self.output.parameters()
        )

    def hidden_matrices(self) -> list[Tensor]:
        layers = (layer for layer in self.modules() if isinstance(layer, nn.Linear))
        return [layer.weight for layer in layers if layer is not self.output]

    def centred(self, encoded: Tensor) -> Tensor:
        """Prepare one whole utterance's encoded frames for `pack`."""
        return self.centring(encoded) if self.centring else encoded

    def pack(self, utterances: Sequence[np.ndarray], encoded: Sequence[Tensor | None] = ()) -> PackedFrames:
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
        joined = None
        if frames := [one for one in encoded if one is not None]:
            values = torch.cat(frames).to(mask.device)
            places = torch.from_numpy(np.flatnonzero(inside[:: self.encoded_stride])).to(mask.device)
            joined = values.new_zeros(len(mask) // self.encoded_stride, values.shape[1])
            joined.index_copy_(0, places, values)
        return PackedFrames(
            (x - self.mean) / self.deviation * mask,
            mask,
            [start // STRIDE for start in starts],
            [output_frames(len(features)) for features in utterances],
            joined,
        )

    def forward(self, features: Tensor, mask: Tensor, encoded: Tensor | None = None) -> Tensor:
        """Natural-log posteriors, (frames / 2, tokens), of packed features."""
        x = self.front(features * mask, mask[::STRIDE])
        if self.from_encoder:
            assert encoded is not None
            rate = 2 * min(self.dropout, 0.4) * self.training
            encoded = self.from_encoder(dropout(encoded.to(x.dtype), rate))
            x = x if self.centring else x + encoded
        fine, coarse = mask[::STRIDE].to(x.dtype), mask[::COARSE_STRIDE].to(x.dtype)
        for block in self.before:
            x = block(x, fine)
        y = self.down((x * fine).reshape(len(coarse), -1))
        if self.centring:
            y = y + encoded
        if self.conformer:
            visible = visible_frames(coarse)
            for block, layers in zip(self.coarse, self.conformer, strict=True):
                y = layers(y, block, coarse, visible)
        else:
            for block in self.coarse:
                y = block(y, coarse)
        x = x + self.up(y).reshape(x.shape)
        for block in self.after:
            x = block(x, fine)
        return self.output(self.norm(x)).float().log_softmax(dim=1)

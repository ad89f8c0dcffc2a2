"""Whisper's encoder, without the cost of padding each utterance to 30 seconds.

Its deep layers need that padding. A few stand-in frames of silence have nearly the same effect, when they are
spread over the padding's positions and each gets the attention of all the frames that it stands for.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from plm.acoustic.encoders.base import HOP, SAMPLE_RATE, WINDOW, in_steps
from plm.acoustic.encoders.blocks import Attention, Batch, FeedForward
from plm.acoustic.encoders.checkpoint import Checkpoint
from plm.acoustic.encoders.stack import Stack

FRAMES_PER_STAND_IN = 14

_FEWEST_STAND_INS = 8
_FFT = 400
_REACH = 2  # frames on each side that the spectrum and the convolutions let a frame hear


class Whisper(Stack):
    depth_key, width_key = "encoder_layers", "d_model"
    heads_key, inner_key = "encoder_attention_heads", "encoder_ffn_dim"
    prefixes = ("model.encoder.", "encoder.", "")

    @classmethod
    def products(cls, checkpoint: Checkpoint, depth: int, frames: int) -> float:
        width = checkpoint.number(cls.width_key)
        front = 6 * checkpoint.number("num_mel_bins") + 3 * width
        rows = frames + _stand_ins(frames)
        layer = 4 * width + 2 * checkpoint.number(cls.inner_key) + 2 * rows
        return width * (frames * front + depth * rows * layer)

    def _settings(self) -> object:
        return self.full_windows and FRAMES_PER_STAND_IN

    def _build_front(self) -> None:
        self.checkpoint.expect("activation_function", "gelu")
        self.bins = self.checkpoint.number("num_mel_bins")
        self.first = self._dense("conv1", self.width, self.bins, 3)
        self.second = self._fastest(self._dense("conv2", self.width, self.width, 3))
        self.positions = self._parameter("embed_positions.weight", WINDOW, self.width).requires_grad_(False)
        for part in ("weight", "bias"):  # unused, but transformers expects them in a saved folder
            self._parameter(f"layer_norm.{part}", self.width)

    def _blocks(self, index: int) -> Iterable[nn.Module]:
        layer, width = f"layers.{index}", self.width
        yield Attention(
            self._norm(f"{layer}.self_attn_layer_norm"),
            [self._dense(f"{layer}.self_attn.{part}_proj", width, width, bias=part != "k") for part in "qkv"],
            self._dense(f"{layer}.self_attn.out_proj", width, width),
            self.heads,
        )
        up, down = (
            self._dense(f"{layer}.fc1", self.inner, width),
            self._dense(f"{layer}.fc2", width, self.inner),
        )
        yield FeedForward(self._norm(f"{layer}.final_layer_norm"), up, "gelu", down, 1.0)

    def _padded(self, frames: int) -> int:
        return frames if self.full_windows else in_steps(frames)

    def _rows(self, frames: int) -> int:
        # With this much silence, the last row but one hears neither the speech nor the end.
        return min(frames + 2 * _REACH, WINDOW) if self.full_windows else frames

    def _features(self, samples: np.ndarray) -> Tensor:
        """Compute Whisper's log-mel spectrum, with two of its frames to a row."""
        padded = torch.from_numpy(
            np.pad(samples / 10, (0, self._rows(len(samples) // HOP) * HOP - len(samples)))
        )
        spectrum = torch.stft(padded, _FFT, HOP // 2, window=torch.hann_window(_FFT), return_complex=True).T[
            :-1
        ]
        power = spectrum.real.square() + spectrum.imag.square()
        energy = (power @ _filters(self.bins)).clamp(min=1e-10).log10()
        return (energy.clamp(min=energy.max() - 8) / 4 + 1).reshape(-1, 2 * self.bins)

    def _embed(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Batch]:
        heard = Batch([len(one) for one in inputs], self.device)
        halves = Batch([2 * len(one) for one in inputs], self.device)
        x = halves.pad(torch.cat(list(inputs)).view(-1, self.bins))
        x = halves.pad(functional.gelu(self.first(halves.unpad(_with_neighbours(x, 1)))))
        x = functional.gelu(self.second(heard.unpad(_with_neighbours(x, 2))))
        rows, positions, biases = zip(*map(self._layout, heard.starts, heard.lengths), strict=True)
        row, position, bias = (
            torch.from_numpy(np.concatenate(part)).to(self.device) for part in (rows, positions, biases)
        )
        batch = Batch([len(own) for own in rows], self.device, bias if self.full_windows else None)
        return x.index_select(0, row) + self.positions[position], batch

    def _layout(self, start: int, length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each of a window's frames and stand-ins, give its row, its position and its bias as a key."""
        if not self.full_windows or length == WINDOW:
            return start + np.arange(length), np.arange(length), np.zeros(length, np.float32)
        real = length - _REACH
        count = _stand_ins(real)
        positions = np.concatenate(
            [np.arange(real), np.linspace(real, WINDOW - 1, count).round().astype(int)]
        )
        bias = np.repeat(np.array([0, math.log((WINDOW - real) / count)], np.float32), [real, count])
        return start + np.minimum(positions, real), positions, bias


def _stand_ins(frames: int) -> int:
    padding = WINDOW - frames
    return min(max(math.ceil(padding / FRAMES_PER_STAND_IN), _FEWEST_STAND_INS), padding)


def _with_neighbours(x: Tensor, stride: int) -> Tensor:
    """Lay out (windows, frames, channels) so that a linear layer is a convolution over three frames."""
    return functional.pad(x, (0, 0, 1, 1)).unfold(1, 3, stride).flatten(2)


@cache
def _filters(bins: int) -> Tensor:
    """Make (frequencies, bins) triangles of equal area on Slaney's scale, which is linear below 1 kHz."""
    knee, growth = 15, math.log(6.4) / 27  # 1 kHz in mels, and the log of the ratio for each mel above it
    mels = np.linspace(0, knee + math.log(SAMPLE_RATE / 2000) / growth, bins + 2)
    edges = 1000 * np.where(mels < knee, mels / knee, np.exp(growth * (mels - knee)))
    hertz = np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE)[:, None]
    low, middle, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = np.maximum(np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle)), 0)
    return torch.from_numpy(triangles * 2 / (high - low)).float()

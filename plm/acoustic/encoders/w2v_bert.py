"""w2v-BERT 2.0: a Conformer over pairs of filter bank frames."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from plm.acoustic.encoders.base import HOP, SAMPLE_RATE
from plm.acoustic.encoders.blocks import Attention, Batch, Convolution, FeedForward
from plm.acoustic.encoders.checkpoint import Checkpoint
from plm.acoustic.encoders.stack import Stack

_BINS, _SPAN, _FFT = 80, 400, 512
_LEVEL = 2**15 / 10  # speech at an ordinary volume, in 16-bit units


class W2vBert(Stack):
    depth_key, width_key = "num_hidden_layers", "hidden_size"
    heads_key, inner_key = "num_attention_heads", "intermediate_size"
    prefixes = ("wav2vec2_bert.", "")

    @classmethod
    def products(cls, checkpoint: Checkpoint, depth: int, frames: int) -> float:
        width = checkpoint.number(cls.width_key)
        return depth * frames * width * (7 * width + 4 * checkpoint.number(cls.inner_key) + 2 * frames)

    def _build_front(self) -> None:
        self.checkpoint.expect("position_embeddings_type", "relative_key")
        self.checkpoint.expect("hidden_act", "swish", "silu")
        self.checkpoint.expect("feature_projection_input_dim", 2 * _BINS)
        self.norm = self._norm("feature_projection.layer_norm", 2 * _BINS)
        self.projection = self._dense("feature_projection.projection", self.width, 2 * _BINS)

    def _blocks(self, index: int) -> Iterable[nn.Module]:
        layer, width, number = f"encoder.layers.{index}", self.width, self.checkpoint.number
        left, right = number("left_max_position_embeddings"), number("right_max_position_embeddings")
        yield self._feed_forward(f"{layer}.ffn1")
        yield Attention(
            self._norm(f"{layer}.self_attn_layer_norm"),
            [self._dense(f"{layer}.self_attn.linear_{part}", width, width) for part in "qkv"],
            self._dense(f"{layer}.self_attn.linear_out", width, width),
            self.heads,
            self._parameter(
                f"{layer}.self_attn.distance_embedding.weight", left + right + 1, width // self.heads
            ),
            left,
        )
        part = f"{layer}.conv_module"
        yield Convolution(
            self._norm(f"{part}.layer_norm"),
            self._dense(f"{part}.pointwise_conv1", 2 * width, width, 1, bias=False),
            self._parameter(f"{part}.depthwise_conv.weight", width, 1, number("conv_depthwise_kernel_size")),
            self._norm(f"{part}.depthwise_layer_norm"),
            self._dense(f"{part}.pointwise_conv2", width, width, 1, bias=False),
        )
        yield self._feed_forward(f"{layer}.ffn2")
        yield self._norm(f"{layer}.final_layer_norm")

    def _feed_forward(self, name: str) -> FeedForward:
        up = self._dense(f"{name}.intermediate_dense", self.inner, self.width)
        down = self._dense(f"{name}.output_dense", self.width, self.inner)
        return FeedForward(self._norm(f"{name}_layer_norm"), up, "silu", down, 0.5)

    def _features(self, samples: np.ndarray) -> Tensor:
        """Compute Kaldi's filter bank, with frames centred on their hops and each bin standardised."""
        padded = torch.from_numpy(np.pad(samples * _LEVEL, (_SPAN - HOP // 2) // 2, "reflect"))
        frames = padded.unfold(0, _SPAN, HOP // 2)
        frames = frames - frames.mean(1, keepdim=True)
        frames = frames - 0.97 * torch.cat([frames[:, :1], frames[:, :-1]], 1)
        spectrum = torch.fft.rfft(frames * torch.hann_window(_SPAN, periodic=False) ** 0.85, _FFT)
        power = spectrum.real.square() + spectrum.imag.square()
        energy = (power @ _filters()).clamp(min=torch.finfo(torch.float32).eps).log()
        variance, mean = torch.var_mean(energy, 0)
        return ((energy - mean) / (variance + 1e-7).sqrt()).reshape(-1, 2 * _BINS)

    def _embed(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Batch]:
        batch = Batch([len(one) for one in inputs], self.device)
        return self.projection(self.norm(torch.cat(list(inputs)))), batch


@cache
def _filters() -> Tensor:
    """Make (frequencies, bins) triangles on Kaldi's mel scale, from 20 Hz up."""
    mels = np.log1p(np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE) / 700)
    edges, step = np.linspace(np.log1p(20 / 700), mels[-1], _BINS + 2, retstep=True)
    return torch.from_numpy(np.maximum(1 - np.abs(mels[:, None] - edges[1:-1]) / step, 0)).float()

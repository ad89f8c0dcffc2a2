"""An encoder whose layers are made of this package's own blocks, in int8 where that is fastest."""

import platform
from collections.abc import Iterable, Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn

from plm.acoustic.encoders.base import Encoder
from plm.acoustic.encoders.blocks import Batch, Dense, Norm
from plm.acoustic.encoders.checkpoint import Checkpoint
from plm.acoustic.encoders.threads import in_parallel
from plm.training.device import best_device, has_fast_bfloat16

_READERS = 4  # layers that are read at once, each of which is briefly held in float32
_INT8_MULTIPLE = 64  # of the widths that the int8 kernels take


def has_int8(device: torch.device) -> bool:
    """Whether oneDNN's int8 products are there and fast, which is so on x86."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()


class Stack(Encoder):
    heads_key: ClassVar[str]
    inner_key: ClassVar[str]  # the configuration's name for the width inside a feed-forward block

    def __init__(self, checkpoint: Checkpoint, layers: Sequence[int], full_windows: bool, trainable: bool):
        super().__init__(checkpoint, layers, full_windows, trainable)
        self.heads, self.inner = checkpoint.number(self.heads_key), checkpoint.number(self.inner_key)
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads cannot share a width of {self.width}")
        self.epsilon = float(checkpoint.config.get("layer_norm_eps", 1e-5))
        fits = self.width % _INT8_MULTIPLE == self.inner % _INT8_MULTIPLE == 0
        self.is_int8 = fits and not trainable and has_int8(best_device())
        is_bfloat16 = not (trainable or self.is_int8) and has_fast_bfloat16(best_device())
        self._matrices = torch.bfloat16 if is_bfloat16 else torch.float32
        self._read: dict[
            str, Tensor | None
        ] = {}  # by the checkpoint's names; the values are kept if they train
        self._build_front()
        self.stack: list[list[nn.Module]] = []
        for first in range(0, max(self.layers), _READERS):
            self.stack += in_parallel(self._build_layer, range(max(self.layers))[first : first + _READERS])
        self.blocks = nn.ModuleList(block for layer in self.stack for block in layer)

    def _build_front(self) -> None:
        """Read what comes before the layers."""
        raise NotImplementedError

    def _blocks(self, index: int) -> Iterable[nn.Module]:
        """Read the blocks of a layer, counted from 0."""
        raise NotImplementedError

    def _embed(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Batch]:
        """Compute the first layer's input from windows' features."""
        raise NotImplementedError

    def _build_layer(self, index: int) -> list[nn.Module]:
        return [self._fastest(block) for block in self._blocks(index)]

    def _fastest(self, block: nn.Module) -> nn.Module:
        if not self.is_int8:
            return block
        from plm.acoustic.encoders.int8 import quantized  # numba is slow to import

        return quantized(block)

    def _parameter(self, name: str, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        values = self.checkpoint.tensor(name, *shape)
        if not self.trainable:
            values = values.half()  # as `save` will, so that its copy gives the same frames
        parameter = nn.Parameter(values.to(dtype, copy=True), requires_grad=self.trainable)
        self._read[name] = parameter if self.trainable else None
        return parameter

    def _norm(self, name: str, width: int = 0) -> Norm:
        weight, bias = (self._parameter(f"{name}.{part}", width or self.width) for part in ("weight", "bias"))
        return Norm(weight, bias, self.epsilon)

    def _dense(self, name: str, *shape: int, bias: bool = True) -> Dense:
        return Dense(
            self._parameter(f"{name}.weight", *shape, dtype=self._matrices),
            self._parameter(f"{name}.bias", shape[0], dtype=self._matrices) if bias else None,
        )

    def _tensors(self) -> Iterable[tuple[str, Tensor]]:
        for name, values in self._read.items():
            yield name, self.checkpoint.tensor(name) if values is None else values

    def _states(self, inputs: Sequence[Tensor]) -> tuple[list[Tensor], list[int]]:
        x, batch = self._embed(inputs)
        return self._through_layers(x.float(), batch), list(batch.lengths)

    def _through_layers(self, x: Tensor, batch: Batch) -> list[Tensor]:
        found = {}
        for number, layer in enumerate(self.stack, 1):
            for block in layer:
                x = block(x, batch)
            if number in self.layers:
                found[number] = x
        return [found[number] for number in self.layers]

    def _frozen_on_cpu(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        if not self.is_int8:
            return super()._frozen_on_cpu(inputs)
        # Whole numbers add up alike in any order, so here the windows can share their products.
        parts, alone = zip(*in_parallel(lambda one: self._embed([one]), inputs), strict=True)
        lengths = [len(part) for part in parts]
        biases = [one.key_bias for one in alone if one.key_bias is not None]
        batch = Batch(lengths, self.device, torch.cat(biases) if biases else None)
        states = [state.split(lengths) for state in self._through_layers(torch.cat(parts), batch)]
        return in_parallel(lambda own: self._standardised(own).half(), zip(*states, strict=True))

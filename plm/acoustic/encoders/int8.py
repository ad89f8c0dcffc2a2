"""The blocks for a frozen encoder on an x86 CPU: int8 products, with compiled code between them.

The products are oneDNN's, which use VNNI and AMX, or on a CPU with neither those of `short_sums`.

Each row is rounded on its own scale and the sums are exact, so a row's result depends neither on the other
windows of its batch nor on how the rows are shared among threads.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from plm.acoustic.encoders import blocks, kernels, short_sums
from plm.acoustic.encoders.blocks import Batch
from plm.acoustic.encoders.kernels import Affine, Product, Rounded
from plm.acoustic.encoders.threads import in_parallel
from plm.byte_products import ROWS, pack
from plm.training.device import has_fast_bfloat16

_MOST_ROWS = 512  # in one product
_ROW_STEP = 16  # few distinct sizes, since oneDNN compiles code for each
_MOST_SCORES = 1 << 19  # of attention in one task, unless a single head has more
_CURVES = {"silu": (1.0, 0.0), "gelu": (1.5976, 0.070566)}  # the second is within 4e-4 of GELU
_ONE, _NOUGHT = torch.ones(1), torch.zeros(1, dtype=torch.int64)


class _Matrix:
    """Linear layers that share their input, as one int8 matrix. Their outputs are multiplied by `share`."""

    def __init__(self, layers: Sequence[Any], share: float = 1.0) -> None:
        parts = [layer.weight.flatten(1).numpy() for layer in layers]
        self.outputs, self.inputs = sum(map(len, parts)), parts[0].shape[1]
        self.is_short = short_sums.IS_FASTEST
        whole = np.empty((len(parts), *parts[0].shape), np.int8)
        scale, offset = np.empty((2, *whole.shape[:2]), np.float32)
        for at, part in enumerate(parts):
            kernels.round_weights(part, Rounded(whole[at], scale[at], self.is_short), offset[at])
        matrix = whole.reshape(self.outputs, self.inputs)
        if self.is_short:
            self.packed = pack(matrix, kernels.ZERO)
            offset[:] = 0  # the packed matrix cancels it
        else:
            self.packed = torch.ops.onednn.qlinear_prepack(
                torch.from_numpy(matrix), [_MOST_ROWS, self.inputs]
            )
        bias = torch.cat([torch.zeros(len(one.weight)) if one.bias is None else one.bias for one in layers])
        self.terms = torch.stack(
            [torch.from_numpy(offset.ravel()), torch.from_numpy(scale.ravel()) * share, bias * share]
        ).numpy()

    def __call__(self, rows: int, fill: Callable[..., None], *arguments: object) -> Product:
        """Multiply the rows that a rounding kernel makes of `arguments`."""
        padded = rows + -rows % (ROWS if self.is_short else _ROW_STEP)
        values, steps = np.empty((padded, self.inputs), np.uint8), np.empty(rows, np.float32)
        fill(*arguments, _room(self.inputs), Rounded(values, steps, self.is_short))
        if self.is_short:
            return Product(short_sums.multiply(self.packed, values), steps, *self.terms)
        # With every scale at 1, oneDNN returns the bare sums, which no choice of its kernels can change.
        factors = torch.from_numpy(values), 1.0, 0, self.packed, _ONE, _NOUGHT
        sums = torch.ops.onednn.qlinear_pointwise(*factors, None, 1.0, 0, torch.float32, "none", [], "")
        return Product(sums.numpy(), steps, *self.terms)


class Dense(nn.Module):
    def __init__(self, block: blocks.Dense) -> None:
        super().__init__()
        self.matrix = _Matrix([block])

    def forward(self, x: Tensor) -> Tensor:
        def work(_: slice, own: np.ndarray, out: np.ndarray) -> None:
            kernels.finish(self.matrix(len(own), kernels.round_rows, own), out)

        return _by_rows(work, x, self.matrix.outputs)


class Norm(nn.Module):
    def __init__(self, block: blocks.Norm) -> None:
        super().__init__()
        self.norm = _affine(block)

    def forward(self, x: Tensor, _: Batch) -> Tensor:
        return _by_rows(lambda _, own, out: kernels.normalise(own, self.norm, out), x)


class FeedForward(nn.Module):
    def __init__(self, block: blocks.FeedForward) -> None:
        super().__init__()
        self.norm, self.curve = _affine(block.norm), _CURVES[block.activation]
        self.up, self.down = _Matrix([block.up]), _Matrix([block.down], block.share)

    def forward(self, x: Tensor, _: Batch) -> Tensor:
        def work(_: slice, own: np.ndarray, out: np.ndarray) -> None:
            inner = self.up(len(own), kernels.round_normalised, own, self.norm, False)
            kernels.finish_added(self.down(len(own), kernels.round_activated, inner, self.curve), own, out)

        return _by_rows(work, x)


class Attention(nn.Module):
    def __init__(self, block: blocks.Attention) -> None:
        super().__init__()
        self.norm, self.inputs, self.output = (
            _affine(block.norm),
            _Matrix(list(block.inputs)),
            _Matrix([block.output]),
        )
        self.heads, self.left = block.heads, block.left
        self.dtype = torch.bfloat16 if has_fast_bfloat16(torch.device("cpu")) else torch.float32
        keys = block.distances
        self.distances = None if keys is None else (keys.T * keys.shape[1] ** -0.5).to(self.dtype)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        def project(_: slice, own: np.ndarray, out: np.ndarray) -> None:
            kernels.finish(self.inputs(len(own), kernels.round_normalised, own, self.norm, False), out)

        projected = (
            _by_rows(project, x, self.inputs.outputs).unflatten(1, (3, self.heads, -1)).permute(1, 2, 0, 3)
        )
        mixed = torch.empty(len(x), self.heads, projected.shape[3])

        def attend(task: tuple[slice, slice]) -> None:
            heads, rows = task
            bias = None if batch.key_bias is None else batch.key_bias[None, rows]
            mixed[rows, heads] = self._attend(projected[:, heads, rows], bias).transpose(0, 1)

        tasks = []
        for length, start in sorted(zip(batch.lengths, batch.starts, strict=True), reverse=True):
            step = max(_MOST_SCORES // length**2, 1)
            tasks += [
                (slice(at, at + step), slice(start, start + length)) for at in range(0, self.heads, step)
            ]
        in_parallel(attend, tasks)

        def add(rows: slice, own: np.ndarray, out: np.ndarray) -> None:
            kernels.finish_added(
                self.output(len(own), kernels.round_rows, mixed[rows].flatten(1).numpy()), own, out
            )

        return _by_rows(add, x)

    def _attend(self, projected: Tensor, bias: Tensor | None) -> Tensor:
        """Mix the values of one window, from (3, heads, frames, size) queries, keys and values."""
        projected = projected.to(self.dtype, memory_format=torch.contiguous_format, copy=True)
        if self.distances is not None:
            _, heads, frames, _ = projected.shape
            bias = torch.empty(1, heads, frames, frames)
            kernels.spread_band((projected[0] @ self.distances).float().numpy(), self.left, bias[0].numpy())
        query, key, value = projected.split(1)
        return functional.scaled_dot_product_attention(query, key, value, bias)[0]


class Convolution(nn.Module):
    def __init__(self, block: blocks.Convolution) -> None:
        super().__init__()
        self.norm, self.inner_norm = _affine(block.norm), _affine(block.inner_norm)
        self.gates, self.output = _Matrix([block.gates]), _Matrix([block.output])
        self.taps = block.taps.flip(2).view(-1, kernels.STRIP, block.taps.shape[2]).mT.contiguous().numpy()

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        def gate(_: slice, own: np.ndarray, out: np.ndarray) -> None:
            product = self.gates(len(own), kernels.round_normalised, own, self.norm, False)
            kernels.finish_gated(product, out)

        gated = _by_rows(gate, x).numpy()
        earlier = np.arange(len(x)) - np.repeat(batch.starts, batch.lengths)

        def add(rows: slice, own: np.ndarray, out: np.ndarray) -> None:
            strip = _room(len(own) + self.taps.shape[1], kernels.STRIP)
            kernels.convolve(gated, rows.start, earlier[rows], self.taps, strip, out)
            product = self.output(len(own), kernels.round_normalised, out, self.inner_norm, True)
            kernels.finish_added(product, own, out)

        return _by_rows(add, x)


_TWINS: dict[type, Callable[[Any], nn.Module]] = {
    blocks.Dense: Dense,
    blocks.Norm: Norm,
    blocks.FeedForward: FeedForward,
    blocks.Attention: Attention,
    blocks.Convolution: Convolution,
}


def quantized(block: nn.Module) -> nn.Module:
    """Make the int8 twin of a float32 block, whose matrices are spoilt."""
    return _TWINS[type(block)](block)


def _by_rows(work: Callable[[slice, np.ndarray, np.ndarray], None], x: Tensor, width: int = 0) -> Tensor:
    """Fill a new matrix by stretches of rows. `work` gets each, and those rows of `x` and the result."""
    source, result = x.contiguous().numpy(), torch.empty(len(x), width or x.shape[1])
    threads, target = torch.get_num_threads(), result.numpy()
    parts = threads * -(-len(x) // (threads * _MOST_ROWS))
    step = _ROW_STEP * -(-len(x) // (parts * _ROW_STEP))
    stretches = [slice(at, at + step) for at in range(0, len(x), step)]
    in_parallel(lambda rows: work(rows, source[rows], target[rows]), stretches)
    return result


def _affine(norm: blocks.Norm) -> Affine:
    return Affine(norm.weight.numpy(), norm.bias.numpy(), np.float32(norm.epsilon))


def _room(*shape: int) -> np.ndarray:
    """Allocate float32 through torch, whose arrays start on a cache line."""
    return torch.empty(shape).numpy()

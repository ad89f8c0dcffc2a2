"""The LatticeLSTM: a node pools the states of those before it by posterior, then takes an LSTM's step.

All nodes of a level step together. The gradient is written out, since autograd would copy every state at
every level, and would add to the whole recurrent matrix's gradient each time.
"""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from plm.lm.lattice.batch import GraphBatch, LevelOrder, Pooling

_HAS_ONEDNN = hasattr(torch.ops.mkldnn, "_linear_pointwise")
_MANY_ROWS = 32


class LatticeLstm(nn.Module):
    """One layer in one direction. It has the weights of an `nn.LSTM`, which it equals on a single path."""

    def __init__(self, inputs: int, units: int, *, backward: bool = False) -> None:
        super().__init__()
        self.lstm, self.backward = nn.LSTM(inputs, units), backward

    def forward(self, inputs: Tensor, batch: GraphBatch) -> Tensor:
        """Map inputs of shape [nodes, inputs] to outputs of shape [nodes, units]."""
        sweep, (input_weight, hidden_weight, *biases) = batch.sweeps[self.backward], self.lstm.parameters()
        sums = _linear(inputs.index_select(0, sweep.order), input_weight, biases[0] + biases[1])
        return _Recurrence.apply(sums, hidden_weight.to(sums.dtype), sweep).index_select(0, sweep.row)

    def on_paths(self, inputs: Tensor, batch: GraphBatch) -> Tensor:
        """Compute `forward` with torch's fused sequence LSTM, for a batch that holds only sentences."""
        sweep = batch.sweeps[self.backward]
        place = sweep.level * batch.size + batch.graph  # padding only follows a sentence, so is never read
        grid = inputs.new_zeros(len(sweep.sizes) * batch.size, inputs.shape[1]).index_copy(0, place, inputs)
        # Under autocast cuDNN's LSTM takes float16, whose gradients would need scaling.
        with torch.autocast("cuda", enabled=False) if grid.is_cuda else nullcontext():
            outputs = self.lstm(grid.view(len(sweep.sizes), batch.size, -1))[0]
        return outputs.flatten(0, 1).index_select(0, place).float()


def _linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Apply a linear layer, by oneDNN where possible.

    In float32 torch takes MKL, which has half the speed on AMD's processors.
    """
    is_plain = not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    if _HAS_ONEDNN and is_plain and rows.is_cpu and rows.dtype == torch.float32 and len(rows) >= _MANY_ROWS:
        return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), weight, bias, "none", [], "")
    return nn.functional.linear(rows, weight, bias)


def _pooled(rows: Tensor, pool: Pooling) -> Tensor:
    shares = pool.shares.to(rows.dtype)
    return torch.embedding_bag(rows, pool.rows, pool.offsets, False, 0, False, shares)[0]


class _Recurrence(torch.autograd.Function):
    """The LatticeLSTM's recurrence and its gradient, over rows in the sweep's order.

    Products take the inputs' precision, but states are never below float32.
    """

    @staticmethod
    def forward(ctx: Any, sums: Tensor, weight: Tensor, sweep: LevelOrder) -> Tensor:
        units, exact = weight.shape[1], torch.promote_types(sums.dtype, torch.float32)
        gates = sums.to(exact, copy=True)
        states, pooled = gates.new_empty(2, len(gates), 2 * units)  # each row has an output, then a cell
        pooled[: sweep.sizes[0]] = 0
        parts = gates, *gates.split(units, 1), pooled, *pooled.split(units, 1), *states.split(units, 1)
        levels = zip(sweep.reads, *(part.split(sweep.sizes) for part in parts), strict=True)
        for pool, gate, i, f, g, o, both, old_output, old_cell, output, cell in levels:
            if len(pool.rows):
                both.copy_(_pooled(states, pool))
                gate += _linear(old_output.to(weight.dtype), weight)
            g *= 2  # tanh(x) = 2 sigmoid(2x) - 1, so one pass serves all four gates
            gate.sigmoid_()
            g.mul_(2).sub_(1)
            torch.mul(f, old_cell, out=cell).addcmul_(i, g)
            torch.mul(o, _tanh(cell), out=output)
        ctx.sweep = sweep
        ctx.save_for_backward(gates, states, pooled, weight)
        return states[:, :units].clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor, Tensor, None]:
        gates, states, pooled, weight = ctx.saved_tensors
        sweep, units = ctx.sweep, weight.shape[1]
        (i, f, g, o), squashed = gates.split(units, 1), _tanh(states[:, units:])
        # Each gate's slope is found for all levels at once; the loop multiplies it by what flows back.
        slopes = torch.empty_like(gates)
        sigmoid, tanh = torch.ops.aten.sigmoid_backward.grad_input, torch.ops.aten.tanh_backward.grad_input
        factors = (sigmoid, g, i), (sigmoid, pooled[:, units:], f), (tanh, i, g), (sigmoid, squashed, o)
        for (slope, factor, gate), out in zip(factors, slopes.split(units, 1), strict=True):
            slope(factor, gate, grad_input=out)
        to_cell = torch.ops.aten.tanh_backward(o, squashed)
        d_sums, d_pooled = torch.empty_like(gates, dtype=weight.dtype), torch.empty_like(pooled)
        by_gate = slopes.view(-1, 4, units)
        parts = (
            d_outputs,
            to_cell,
            f,
            by_gate[:, :3],
            by_gate[:, 3],
            slopes,
            d_sums,
            *d_pooled.split(units, 1),
        )
        levels = list(zip(sweep.feeds, *(part.split(sweep.sizes) for part in parts), strict=True))
        for pool, d_out, link, forget, of_cell, of_output, slope, d_sum, d_old, d_old_cell in levels[::-1]:
            d_output, d_cell = _pooled(d_pooled, pool).split(units, 1)
            d_output += d_out
            d_cell.addcmul_(d_output, link)
            of_cell *= d_cell[:, None]
            of_output *= d_output
            torch.mul(d_cell, forget, out=d_old_cell)
            d_old.copy_(d_sum.copy_(slope) @ weight)
        return d_sums, d_sums.T @ pooled[:, :units].to(weight.dtype), None


def _tanh(values: Tensor) -> Tensor:
    """Compute tanh through the sigmoid. On a CPU, torch's own tanh takes several times as long."""
    return values.mul(2).sigmoid_().mul_(2).sub_(1)

"""A wide LSTM layer and its gradient on a CPU, where torch's own is held up by memory.

torch adds to the whole weight gradient at every time step. Here the steps only keep their gates'
gradients, and one large product gives that of the weights.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from plm.jit import inline, kernel
from plm.lm.simd import quick_exp

MIN_UNITS = 512  # below it the weights stay in the cache, and torch's layer is quicker


@inline
def _squash(x: np.float32, gain: np.float32) -> np.float32:
    """The sigmoid at gain 1, and tanh at gain 2."""
    one = np.float32(1)
    return gain / (one + quick_exp(-gain * x)) - (gain - one)


@kernel
def _activate(sums: np.ndarray, bias: np.ndarray, gain: np.float32) -> None:
    for unit in range(len(sums)):
        sums[unit] = _squash(sums[unit] + bias[unit], gain)


@kernel
def _step(gates: np.ndarray, bias: np.ndarray, old: np.ndarray, cell: np.ndarray, hidden: np.ndarray) -> None:
    """Take one LSTM step. `gates`, of shape [rows, 4, H], hold sums before it and activations after."""
    for row in range(len(gates)):
        for gate in range(4):
            _activate(gates[row, gate], bias[gate], np.float32(2 if gate == 2 else 1))
        i, f, g, o = gates[row, 0], gates[row, 1], gates[row, 2], gates[row, 3]
        before, c, h = old[row], cell[row], hidden[row]
        for unit in range(len(c)):
            c[unit] = f[unit] * before[unit] + i[unit] * g[unit]
        for unit in range(len(c)):
            h[unit] = o[unit] * _squash(c[unit], np.float32(2))


@kernel
def _step_back(
    gates: np.ndarray, old: np.ndarray, cell: np.ndarray, d_hidden: np.ndarray, d_cell: np.ndarray
) -> None:
    """Take one step of the gradient.

    `gates` become the gradients of their sums, and `d_cell` that of the old cell.
    """
    one = np.float32(1)
    for row in range(len(gates)):
        i, f, g, o = gates[row, 0], gates[row, 1], gates[row, 2], gates[row, 3]
        before, c, dh, dc = old[row], cell[row], d_hidden[row], d_cell[row]
        for unit in range(len(c)):
            squashed, through = _squash(c[unit], np.float32(2)), dh[unit] * o[unit]
            dc[unit] += through * (one - squashed * squashed)
            o[unit] = through * squashed * (one - o[unit])
        for unit in range(len(c)):
            through, value = dc[unit] * i[unit], g[unit]
            i[unit] = through * value * (one - i[unit])
            g[unit] = through * (one - value * value)
        for unit in range(len(c)):
            dc[unit] *= f[unit]
            f[unit] = dc[unit] * before[unit] * (one - f[unit])


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        (steps, rows, size), units = inputs.shape, len(bias) // 4
        both = weight.new_empty(steps + 1, rows, size + units)  # each step's input, then the last output
        both[:-1, :, :size], both[0, :, size:] = inputs, 0
        gates = weight.new_empty(steps, rows, 4 * units)
        cells = torch.zeros(steps + 1, rows, units)
        sums, hidden = torch.empty(rows, 4 * units), torch.empty(rows, units)
        by_gate, biases, cell = sums.numpy().reshape(rows, 4, -1), bias.numpy().reshape(4, -1), cells.numpy()
        for step in range(steps):
            sums.copy_(both[step] @ weight.T)
            _step(by_gate, biases, cell[step], cell[step + 1], hidden.numpy())
            gates[step], both[step + 1, :, size:] = sums, hidden
        ctx.save_for_backward(both, gates, cells, weight)
        return both[1:, :, size:].clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        both, gates, cells, weight = ctx.saved_tensors
        (steps, rows, units), cell = d_outputs.shape, cells.numpy()
        size = weight.shape[1] - units
        d_both, d_gates = torch.zeros_like(both), torch.empty_like(gates)
        sums, d_hidden, d_cell = torch.empty(rows, 4 * units), *torch.zeros(2, rows, units)
        by_gate, d_bias = sums.numpy().reshape(rows, 4, -1), torch.zeros(4 * units)
        for step in reversed(range(steps)):
            sums.copy_(gates[step])
            d_hidden.copy_(d_outputs[step]).add_(d_both[step + 1, :, size:])
            _step_back(by_gate, cell[step], cell[step + 1], d_hidden.numpy(), d_cell.numpy())
            d_gates[step] = sums
            d_bias += sums.sum(0)
            torch.mm(d_gates[step], weight, out=d_both[step])
        return d_both[:-1, :, :size], d_gates.flatten(0, 1).T @ both[:-1].flatten(0, 1), d_bias


def wide_lstm(inputs: Tensor, input_weight: Tensor, hidden_weight: Tensor, bias: Tensor) -> Tensor:
    """Run the layer from a zero state, [time, rows, E] to [time, rows, H], in the precision of autocast."""
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32
    weight = torch.cat([input_weight.to(dtype), hidden_weight.to(dtype)], 1)
    return _Layer.apply(inputs.to(dtype), weight, bias)

"""The phoneme LSTM in int8, stepped from compiled code.

Hidden values lie in (-1, 1) and are rounded on one fixed scale, and the products are whole numbers, so a
state's result does not depend on the others in its batch.
"""

import math
from typing import NamedTuple

import numpy as np

from plm.jit import inline, kernel
from plm.lm.simd import BLOCK, aligned_zeros, copy_row, multiply, pack, quick_exp
from plm.lm.weights import BOUNDARY_ID, LstmWeights

UNSEEN_LOGP = -8.0  # of the last symbol, which stands for every phone that the model lacks

_ZERO, _LEVELS = 128, 127  # a hidden value h is stored as the byte _ZERO + _LEVELS * h
_BATCH = 12


class Lstm(NamedTuple):
    gates: np.ndarray  # the packed recurrent matrix
    gate_scale: np.ndarray  # [4H]
    gate_input: np.ndarray  # [symbols + 1, 4H]: what each symbol and the bias add
    output: np.ndarray
    output_scale: np.ndarray  # [symbols]
    output_bias: np.ndarray


class States(NamedTuple):
    """A pool of LSTM states, one per slot. Slot 0 is the zero state, before any input."""

    hidden: np.ndarray  # uint8 [slots, H]
    cell: np.ndarray  # float32 [slots, H]
    logp: np.ndarray  # float32 [slots, symbols + 1]: of the next symbol
    inputs: np.ndarray  # scratch space for one batch
    sums: np.ndarray
    spare: np.ndarray


def _round(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The packed matrix, each row's scale, and what the inputs' zero point adds to each row."""
    step = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / 127
    whole = np.rint(matrix / step[:, None]).astype(np.int8)
    scale = (step / _LEVELS).astype(np.float32)
    return pack(whole), scale, scale * whole.sum(axis=1) * _ZERO


def quantize(weights: LstmWeights) -> Lstm:
    gates, gate_scale, gate_offset = _round(weights.hidden_weight)
    output, output_scale, output_offset = _round(weights.output_weight)
    embedding = np.vstack([weights.embedding, weights.embedding[BOUNDARY_ID + 1 :].mean(axis=0)])
    gate_input = (embedding @ weights.input_weight.T + weights.bias - gate_offset).astype(np.float32)
    output_bias = (weights.output_bias - output_offset).astype(np.float32)
    return Lstm(gates, gate_scale, gate_input, output, output_scale, output_bias)


def no_lstm() -> Lstm:
    """A model of no units, with the types of a real one, so that code is compiled once for both."""
    packed, row = np.zeros((0, 0, BLOCK, 4), np.int8), np.zeros(0, np.float32)
    return Lstm(packed, row, np.zeros((0, 0), np.float32), packed, row, row)


def new_states(lstm: Lstm, slots: int) -> States:
    units = len(lstm.gate_scale) // 4
    states = States(
        aligned_zeros((slots, units), np.uint8),
        aligned_zeros((slots, units), np.float32),
        np.zeros((slots, len(lstm.output_bias) + 1), np.float32),
        aligned_zeros((_BATCH, units), np.uint8),
        aligned_zeros((_BATCH, BLOCK * max(len(lstm.gates), len(lstm.output))), np.int32),
        aligned_zeros((4, max(units, BLOCK * len(lstm.output))), np.float32),
    )
    states.hidden[0] = _ZERO
    return states


@inline
def _tanh(x: np.float32) -> np.float32:
    """Approximate tanh by a continued fraction.

    It is good to 1e-4, well below the hidden values' rounding.
    """
    f = np.float32
    x = x if x > f(-4.97) else f(-4.97)
    x = x if x < f(4.97) else f(4.97)
    s = x * x
    above = x * (f(135135) + s * (f(17325) + s * (f(378) + s)))
    return above / (f(135135) + s * (f(62370) + s * (f(3150) + s * f(28))))


@kernel
def _activate(
    sums: np.ndarray, scale: np.ndarray, added: np.ndarray, gates: np.ndarray, gain: np.float32
) -> None:
    for i in range(len(scale)):
        gates[i] = _tanh(gain * (np.float32(sums[i]) * scale[i] + added[i]))


@kernel
def _update(
    i: np.ndarray,
    f: np.ndarray,
    g: np.ndarray,
    o: np.ndarray,
    old: np.ndarray,
    cell: np.ndarray,
    hidden: np.ndarray,
) -> None:
    one, half = np.float32(1), np.float32(0.5)  # sigmoid(x) = (1 + tanh(x / 2)) / 2
    for unit in range(len(cell)):
        cell[unit] = half * ((one + f[unit]) * old[unit] + (one + i[unit]) * g[unit])
    for unit in range(len(cell)):
        value = np.float32(_LEVELS / 2) * (one + o[unit]) * _tanh(cell[unit])
        hidden[unit] = np.int32(value + np.float32(_ZERO + 0.5))


@kernel
def _log_softmax(
    sums: np.ndarray, scale: np.ndarray, bias: np.ndarray, spare: np.ndarray, logp: np.ndarray
) -> None:
    size = len(scale)
    for i in range(size):
        logp[i] = np.float32(sums[i]) * scale[i] + bias[i]
    top = logp[0]
    for i in range(size):
        top = max(top, logp[i])
    for i in range(size):
        spare[i] = quick_exp(logp[i] - top)
    total = np.float32(0)
    for i in range(size):
        total += spare[i]
    total = top + math.log(total)
    for i in range(size):
        logp[i] -= total
    logp[size] = UNSEEN_LOGP


@kernel
def advance(lstm: Lstm, states: States, steps: np.ndarray) -> None:
    """For each row (from slot, symbol, to slot) of `steps`, feed the symbol and fill the new slot."""
    units = states.cell.shape[1]
    for first in range(0, len(steps), _BATCH):
        count = min(_BATCH, len(steps) - first)
        for row in range(count):
            copy_row(states.hidden[steps[first + row, 0]], states.inputs[row])
        multiply(lstm.gates, states.inputs, count, states.sums)
        gates = states.spare
        for row in range(count):
            old, symbol, new = steps[first + row, 0], steps[first + row, 1], steps[first + row, 2]
            for gate in range(4):
                part = slice(gate * units, (gate + 1) * units)
                gain = np.float32(1 if gate == 2 else 0.5)
                _activate(
                    states.sums[row][part],
                    lstm.gate_scale[part],
                    lstm.gate_input[symbol][part],
                    gates[gate],
                    gain,
                )
            _update(
                gates[0], gates[1], gates[2], gates[3], states.cell[old], states.cell[new], states.hidden[new]
            )
            copy_row(states.hidden[new], states.inputs[row])
        multiply(lstm.output, states.inputs, count, states.sums)
        for row in range(count):
            logp = states.logp[steps[first + row, 2]]
            _log_softmax(states.sums[row], lstm.output_scale, lstm.output_bias, gates[0], logp)


@kernel
def copy_state(states: States, source: int, target: int) -> None:
    copy_row(states.hidden[source], states.hidden[target])
    copy_row(states.cell[source], states.cell[target])
    copy_row(states.logp[source], states.logp[target])

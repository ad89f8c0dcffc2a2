"""The phoneme LSTM in int8, stepped from compiled code.

Hidden values lie in (-1, 1) and are rounded on one fixed scale, and the products are whole numbers, so a
state's result does not depend on the others in its batch.

Nearly all of a step's work is the product of the recurrent matrix with the state before, in which the symbol
plays no part. So the latest products are kept, and all the symbols that follow one state share its product.
"""

import math
from typing import NamedTuple

import numpy as np

from plm.byte_products import BLOCK, MACHINE, ROWS, aligned_zeros, pack, tile_product
from plm.jit import inline, int64, kernel, vectorised
from plm.lm.simd import copy_row, quick_exp
from plm.lm.weights import BOUNDARY_ID, LstmWeights

UNSEEN_LOGP = -8.0  # of the last symbol, which stands for every phone that the model lacks

_ZERO, _LEVELS = 64, 63  # a hidden value h is stored as the byte _ZERO + _LEVELS * h
_BATCH = 2 * ROWS
_KEPT = 64  # products; more would hardly be shared more often
_times_six, _times_three, _times_two, _times_one = map(tile_product, (ROWS, 3, 2, 1))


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
    product: np.ndarray  # per slot: the serial number of its product, or 0 if that has not been made
    products: np.ndarray  # a ring, indexed by serial number
    serial: np.ndarray  # of the next product
    inputs: np.ndarray  # scratch space for one batch
    sums: np.ndarray
    spare: np.ndarray


def _round(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The packed matrix and each row's scale. No hidden values can make one of its short sums overflow."""
    sizes = np.abs(matrix)
    heaviest = sizes.reshape(len(matrix), -1, BLOCK // 4, 2, 2).sum(axis=(2, 4)).max(axis=(1, 2))
    most = (2**15 - 1) // _LEVELS - BLOCK // 4  # rounding adds up to a half to each of a sum's weights
    step = np.maximum(np.maximum(sizes.max(axis=1) / 127, heaviest / most), 1e-14)
    whole = np.rint(matrix / step[:, None]).astype(np.int8)
    return pack(whole, _ZERO), (step / _LEVELS).astype(np.float32)


def quantize(weights: LstmWeights) -> Lstm:
    gates, gate_scale = _round(weights.hidden_weight)
    embedding = np.vstack([weights.embedding, weights.embedding[BOUNDARY_ID + 1 :].mean(axis=0)])
    gate_input = (embedding @ weights.input_weight.T + weights.bias).astype(np.float32)
    # Three of the gates are sigmoids, and 2 sigmoid(x) = 1 + tanh(x / 2).
    gain = np.array([0.5, 0.5, 1, 0.5], np.float32).repeat(len(gate_scale) // 4)
    output_bias = weights.output_bias.astype(np.float32)
    return Lstm(gates, gate_scale * gain, gate_input * gain, *_round(weights.output_weight), output_bias)


def no_lstm() -> Lstm:
    """A model of no units, with the types of a real one, so that code is compiled once for both."""
    packed, row = np.zeros((0, 0, 0, 0), np.int32), np.zeros(0, np.float32)
    return Lstm(packed, row, np.zeros((0, 0), np.float32), packed, row, row)


def new_states(lstm: Lstm, slots: int) -> States:
    units = len(lstm.gate_scale) // 4
    states = States(
        aligned_zeros((slots, units), np.uint8),
        aligned_zeros((slots, units), np.float32),
        np.zeros((slots, len(lstm.output_bias) + 1), np.float32),
        np.zeros(slots, np.int64),
        aligned_zeros((_KEPT, MACHINE.columns * len(lstm.gates)), np.float32),
        np.array([_KEPT], np.int64),
        aligned_zeros((_BATCH // ROWS, units // BLOCK, ROWS, BLOCK // 8), np.int64),
        aligned_zeros((_BATCH, MACHINE.columns * len(lstm.output)), np.float32),
        aligned_zeros((max(4 * units, len(lstm.output_bias)),), np.float32),
    )
    states.hidden[0] = _ZERO
    return states


@kernel
def _multiply(packed: np.ndarray, inputs: np.ndarray, count: int, sums: np.ndarray) -> None:
    """sums[i] = matrix @ (inputs[i] - _ZERO) for i < count."""
    for panel in range(len(packed)):
        row = 0
        while count - row >= ROWS:
            _times_six(packed, panel, inputs, row, sums)
            row += ROWS
        if count - row >= 3:
            _times_three(packed, panel, inputs, row, sums)
            row += 3
        if count - row == 2:
            _times_two(packed, panel, inputs, row, sums)
        elif count - row == 1:
            _times_one(packed, panel, inputs, row, sums)


@inline
def _set_input(hidden: np.ndarray, inputs: np.ndarray, row: int) -> None:
    source = hidden.view(np.int64)  # the compiler would copy bytes one by one
    for block in range(inputs.shape[1]):
        for i in range(BLOCK // 8):
            inputs[row // ROWS, block, row % ROWS, i] = source[np.uint64(block * BLOCK // 8 + i)]


@inline
def _tanh(x: np.float32) -> np.float32:
    """Approximate tanh by a minimax ratio. It is good to 5e-5, well below the hidden values' rounding."""
    f = np.float32
    x = x if x > f(-5) else f(-5)
    x = x if x < f(5) else f(5)
    s = x * x
    return x * (f(1526.422) + s * (f(155.3051) + s)) / (f(1526.712) + s * (f(663.3663) + s * f(19.29732)))


@kernel
def _activate(sums: np.ndarray, scale: np.ndarray, added: np.ndarray, gates: np.ndarray) -> None:
    for i in range(len(scale)):
        gates[i] = _tanh(sums[i] * scale[i] + added[i])


@kernel
def _update(gates: np.ndarray, old: np.ndarray, cell: np.ndarray, hidden: np.ndarray) -> None:
    i, f, g, o = gates, gates[len(cell) :], gates[2 * len(cell) :], gates[3 * len(cell) :]
    one, half = np.float32(1), np.float32(0.5)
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
        logp[i] = sums[i] * scale[i] + bias[i]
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


@inline
def _make_products(lstm: Lstm, states: States, steps: np.ndarray, first: int) -> int:
    """Make a batch of the products that the steps from `first` on lack. Returns how far that serves."""
    serial = states.serial[0]
    if serial % _KEPT + _BATCH > _KEPT:
        serial += -serial % _KEPT
    count, stop = int64(0), first
    while stop < len(steps):
        slot = steps[stop, 0]
        if states.product[slot] < serial + _BATCH - _KEPT:  # it has none, or this batch may take its row
            if count == _BATCH:
                break
            states.product[slot] = serial + count
            _set_input(states.hidden[slot], states.inputs, count)
            count += 1
        stop += 1
    if count:
        _multiply(lstm.gates, states.inputs, count, states.products[serial % _KEPT :])
    states.serial[0] = serial + count
    return stop


@vectorised
def advance(lstm: Lstm, states: States, steps: np.ndarray) -> None:
    """For each row (from slot, symbol, to slot) of `steps`, feed the symbol and fill the new slot."""
    first = ready = int64(0)
    while first < len(steps):
        if first == ready:
            ready = _make_products(lstm, states, steps, first)
        count = min(_BATCH, ready - first)
        for row in range(count):
            old, symbol, new = steps[first + row, 0], steps[first + row, 1], steps[first + row, 2]
            product = states.products[states.product[old] % _KEPT]
            _activate(product, lstm.gate_scale, lstm.gate_input[symbol], states.spare)
            _update(states.spare, states.cell[old], states.cell[new], states.hidden[new])
            _set_input(states.hidden[new], states.inputs, row)
            states.product[new] = 0
        _multiply(lstm.output, states.inputs, count, states.sums)
        for row in range(count):
            logp = states.logp[steps[first + row, 2]]
            _log_softmax(states.sums[row], lstm.output_scale, lstm.output_bias, states.spare, logp)
        first += count


@kernel
def copy_state(states: States, source: int, target: int) -> None:
    copy_row(states.hidden[source], states.hidden[target])
    copy_row(states.cell[source], states.cell[target])
    copy_row(states.logp[source], states.logp[target])
    states.product[target] = states.product[source]

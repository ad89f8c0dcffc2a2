"""The work between int8 products, a row at a time, so that each row is read from memory once.

Before rounding, a row is mixed by a Hadamard transform, as the weights were. That leaves their product
unchanged, and spreads the few huge channels that would leave no precision for the others.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from plm.acoustic.encoders.short_sums import BLOCK, LONGEST_INPUT, LONGEST_WEIGHT
from plm.jit import float32 as f
from plm.jit import intrinsic, vector_kernel

ZERO = 128  # the byte that stands for 0 in a rounded row

_GAIN = 64  # by which mixing both factors multiplies a product
_SLACK = 3  # the most that rounding can add to the length of 32 values


class Affine(NamedTuple):
    """A layer norm."""

    weight: np.ndarray
    bias: np.ndarray
    epsilon: np.float32


class Rounded(NamedTuple):
    values: np.ndarray  # (rows, inputs) bytes; it may have spare rows
    steps: np.ndarray  # (rows,): what one unit of each row is worth
    is_short: bool  # whether the values must be small enough for `short_sums`


class Product(NamedTuple):
    """A linear layer's output, before the scales are applied."""

    sums: np.ndarray  # (rows, outputs) whole numbers in float32
    steps: np.ndarray  # (rows,)
    offset: np.ndarray  # (outputs,): what ZERO adds to each sum
    scale: np.ndarray
    bias: np.ndarray


@intrinsic
def _bits(_: Any, value: Any) -> Any:
    return types.int32(types.float32), lambda _, builder, __, args: builder.bitcast(args[0], ir.IntType(32))


@intrinsic
def _from_bits(_: Any, value: Any) -> Any:
    return types.float32(types.int32), lambda _, builder, __, args: builder.bitcast(args[0], ir.FloatType())


@intrinsic
def _whole(_: Any, value: Any) -> Any:
    """Truncate. numba's own conversion goes through 64 bits, which AVX2 cannot do in vectors."""
    return types.int32(types.float32), lambda _, builder, __, args: builder.fptosi(args[0], ir.IntType(32))


@vector_kernel
def _sigmoid(x: np.float32) -> np.float32:
    """Approximate the logistic function to four digits, in a form that loops can vectorise."""
    power = min(max(x * f(-1.442695), f(-60)), f(60)) + f(127)
    whole = _whole(power)
    rest = power - f(whole)
    series = f(0.999925) + rest * (f(0.695834) + rest * (f(0.226067) + rest * f(0.078024)))
    return f(1) / (f(1) + series * _from_bits(np.int32(whole << 23)))


@vector_kernel
def _largest(row: np.ndarray) -> np.float32:
    """Find the largest magnitude. The bits of positive floats sort as the floats do, and vectorise."""
    top = np.int32(0)
    for i in range(len(row)):
        top = max(top, _bits(abs(row[i])))
    return max(_from_bits(top), f(1e-20))


@vector_kernel
def _butterflies(source: np.ndarray, target: np.ndarray) -> None:
    size = len(source) // 4
    first, second, third, fourth = target[:size], target[size:], target[2 * size :], target[3 * size :]
    for i in range(size):
        p, q, r, s = source[4 * i], source[4 * i + 1], source[4 * i + 2], source[4 * i + 3]
        a, b, c, d = p + q, p - q, r + s, r - s
        first[i], second[i], third[i], fourth[i] = a + c, b + d, a - c, b - d


@vector_kernel
def _mix(row: np.ndarray, mixed: np.ndarray) -> None:
    """Write the transform of `row`, which is spoilt, to `mixed`. Each 64 neighbours go all over the row."""
    _butterflies(row, mixed)
    _butterflies(mixed, row)
    _butterflies(row, mixed)


@vector_kernel
def _longest(row: np.ndarray) -> np.float32:
    """Find the greatest Euclidean length of the values that share one of `short_sums`' 16-bit sums."""
    top = f(1e-30)
    for start in range(0, len(row), BLOCK):
        block, first, second = row[start:], f(0), f(0)
        for i in range(BLOCK):
            square = block[i] * block[i]
            first += f(0) if i & 2 else square
            second += square if i & 2 else f(0)
        top = max(top, first, second)
    return f(math.sqrt(top))


@vector_kernel
def _round(row: np.ndarray, mixed: np.ndarray, out: Rounded, at: int) -> None:
    _mix(row, mixed)
    gain, values = f(127) / _largest(mixed), out.values[at]
    if out.is_short:
        gain = min(gain, f(LONGEST_INPUT - _SLACK) / _longest(mixed))
    out.steps[at] = f(1) / gain
    for i in range(len(mixed)):
        values[i] = _whole(mixed[i] * gain + f(ZERO + 0.5))


@vector_kernel
def _normalise(source: np.ndarray, norm: Affine, target: np.ndarray) -> None:
    total, squares, size = f(0), f(0), len(source)
    for i in range(size):
        total += source[i]
    mean = total / f(size)
    for i in range(size):
        squares += (source[i] - mean) * (source[i] - mean)
    gain = f(1) / f(math.sqrt(squares / f(size) + norm.epsilon))
    for i in range(size):
        target[i] = (source[i] - mean) * gain * norm.weight[i] + norm.bias[i]


@vector_kernel
def _finish(product: Product, at: int, target: np.ndarray) -> None:
    sums, step = product.sums[at], product.steps[at]
    for i in range(len(target)):
        target[i] = (sums[i] - product.offset[i]) * product.scale[i] * step + product.bias[i]


@vector_kernel
def round_weights(matrix: np.ndarray, spare: np.ndarray, out: Rounded, offset: np.ndarray) -> None:
    """Mix and round each row of `matrix`, which is spoilt.

    A CPU without VNNI adds neighbouring products in 16 bits, so no two neighbours may sum to more than 128.
    """
    mixed, pairs = spare[0], spare[1][: matrix.shape[1] // 2]
    for at in range(len(matrix)):
        _mix(matrix[at], mixed)
        for i in range(len(pairs)):
            pairs[i] = mixed[2 * i] + mixed[2 * i + 1]
        gain, values, total = f(127) / max(_largest(mixed), _largest(pairs)), out.values[at], f(0)
        if out.is_short:
            gain = min(gain, f(LONGEST_WEIGHT - _SLACK) / _longest(mixed))
        for i in range(len(mixed)):
            rounded = np.rint(mixed[i] * gain)
            values[i] = _whole(rounded)
            total += rounded
        out.steps[at], offset[at] = f(1 / _GAIN) / gain, total * f(ZERO)


@vector_kernel
def round_rows(x: np.ndarray, spare: np.ndarray, out: Rounded) -> None:
    row = spare[0]
    for at in range(len(x)):
        source = x[at]
        for i in range(len(row)):
            row[i] = source[i]
        _round(row, spare[1], out, at)


@vector_kernel
def round_normalised(x: np.ndarray, norm: Affine, spare: np.ndarray, out: Rounded) -> None:
    for at in range(len(x)):
        _normalise(x[at], norm, spare[0])
        _round(spare[0], spare[1], out, at)


@vector_kernel
def round_activated(
    product: Product, curve: tuple[np.float32, np.float32], spare: np.ndarray, out: Rounded
) -> None:
    """Apply x * sigmoid(a x + b x³), where `curve` is (a, b), and round."""
    row, (linear, cubic) = spare[0], curve
    for at in range(len(product.steps)):
        _finish(product, at, row)
        for i in range(len(row)):
            row[i] *= _sigmoid(row[i] * (linear + cubic * row[i] * row[i]))
        _round(row, spare[1], out, at)


@vector_kernel
def round_convolved(
    x: np.ndarray,
    first: int,
    earlier: np.ndarray,
    taps: np.ndarray,
    norm: Affine,
    spare: np.ndarray,
    out: Rounded,
) -> None:
    """From row `first` on, convolve, normalise, apply swish and round.

    `earlier` counts the rows of its own window before each, and `taps[k]` weighs the row that is k back.
    """
    row, total = spare[0], spare[1]
    for at in range(len(earlier)):
        for i in range(len(total)):
            total[i] = 0
        for back in range(min(earlier[at] + 1, len(taps))):
            source, tap = x[first + at - back], taps[back]
            for i in range(len(total)):
                total[i] += source[i] * tap[i]
        _normalise(total, norm, row)
        for i in range(len(row)):
            row[i] *= _sigmoid(row[i])
        _round(row, total, out, at)


@vector_kernel
def finish(product: Product, out: np.ndarray) -> None:
    for at in range(len(out)):
        _finish(product, at, out[at])


@vector_kernel
def finish_added(product: Product, x: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(out)):
        source, target = x[at], out[at]
        _finish(product, at, target)
        for i in range(len(target)):
            target[i] += source[i]


@vector_kernel
def finish_gated(product: Product, spare: np.ndarray, out: np.ndarray) -> None:
    row, gates = spare[0], spare[0][out.shape[1] :]
    for at in range(len(out)):
        _finish(product, at, row)
        target = out[at]
        for i in range(len(target)):
            target[i] = row[i] * _sigmoid(gates[i])


@vector_kernel
def normalise(x: np.ndarray, norm: Affine, out: np.ndarray) -> None:
    for at in range(len(x)):
        _normalise(x[at], norm, out[at])


@vector_kernel
def spread_band(scores: np.ndarray, left: int, out: np.ndarray) -> None:
    """Turn (heads, queries, distances) scores into (heads, queries, keys)."""
    heads, frames, count = scores.shape
    for head in range(heads):
        for query in range(frames):
            low, high = max(query - left, 0), min(query - left + count, frames)
            own, row = scores[head, query], out[head, query]
            near, band, after, first, last = (
                own[low - query + left :],
                row[low:],
                row[high:],
                own[0],
                own[count - 1],
            )
            for i in range(low):
                row[i] = first
            for i in range(high - low):
                band[i] = near[i]
            for i in range(len(after)):
                after[i] = last

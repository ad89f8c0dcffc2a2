"""The work between int8 products, a row at a time, so that each row is read from memory once.

Before rounding, a row is mixed by a Hadamard transform, as the weights were. That leaves their product
unchanged, and spreads the few huge channels that would leave no precision for the others.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from plm.acoustic.encoders.lanes import (
    LANES,
    filled,
    first_lane,
    hadamard,
    larger,
    load,
    magnitude,
    nearest,
    power_of_two,
    store,
    swapped,
)
from plm.acoustic.encoders.short_sums import LONGEST_INPUT, LONGEST_WEIGHT
from plm.byte_products import BLOCK
from plm.jit import float32 as f
from plm.jit import inline, kernel

ZERO = 128  # the byte that stands for 0 in a rounded row
STRIP = 4 * LANES  # channels that are convolved together; every width is a multiple of it

_LOG2_E = math.log2(math.e)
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


@inline
def _total(x: Any) -> Any:
    x = x + swapped(x, 8)
    x = x + swapped(x, 4)
    x = x + swapped(x, 2)
    return first_lane(x + swapped(x, 1))


@inline
def _top(x: Any) -> Any:
    """Find the largest lane, or a tiny number that is safe to divide by."""
    x = larger(x, swapped(x, 8))
    x = larger(x, swapped(x, 4))
    x = larger(x, swapped(x, 2))
    return first_lane(larger(larger(x, swapped(x, 1)), 1e-20))


@inline
def _gated(x: Any, power: Any) -> Any:
    """Compute x / (1 + 2 ** power), to four digits."""
    power = 0 - larger(0 - larger(power, -60), -60)
    whole = nearest(power)
    rest = power - whole
    series = 0.999928 + rest * (0.693261 + rest * (0.242611 + rest * 0.055172))
    return x / (1 + series * power_of_two(whole))


@inline
def _mix(row: np.ndarray) -> Any:
    """Transform each 16 neighbours with those at the same place in the other quarters. Returns the peak."""
    quarter, top = len(row) // 4, filled(0)
    for i in range(0, quarter, LANES):
        p, q = hadamard(load(row, i)), hadamard(load(row, i + quarter))
        r, s = hadamard(load(row, i + 2 * quarter)), hadamard(load(row, i + 3 * quarter))
        a, b, c, d = p + q, p - q, r + s, r - s
        store(row, i, a + c)
        store(row, i + quarter, b + d)
        store(row, i + 2 * quarter, a - c)
        store(row, i + 3 * quarter, b - d)
        top = larger(top, larger(magnitude(a) + magnitude(c), magnitude(b) + magnitude(d)))
    return _top(top)


@inline
def _longest(row: np.ndarray) -> Any:
    """Find the greatest Euclidean length of the values that share one of `short_sums`' 16-bit sums."""
    top = filled(0)
    for start in range(0, len(row), BLOCK):
        squares = filled(0)
        for i in range(0, BLOCK, LANES):
            squares = squares + load(row, start + i) * load(row, start + i)
        squares = squares + swapped(squares, 8)
        squares = squares + swapped(squares, 4)
        top = larger(top, squares + swapped(squares, 1))
    return f(math.sqrt(_top(top)))


@kernel
def _round(row: np.ndarray, out: Rounded, at: int) -> None:
    gain = f(127) / _mix(row)
    if out.is_short:
        gain = min(gain, f(LONGEST_INPUT - _SLACK) / _longest(row))
    out.steps[at] = f(1) / gain
    for i in range(0, len(row), LANES):
        store(out.values, at * len(row) + i, nearest(load(row, i) * gain + ZERO))


@kernel
def _normalise(source: np.ndarray, norm: Affine, target: np.ndarray) -> None:
    total, squares, size = filled(0), filled(0), len(source)
    for i in range(0, size, LANES):
        total = total + load(source, i)
    mean = _total(total) / f(size)
    for i in range(0, size, LANES):
        squares = squares + (load(source, i) - mean) * (load(source, i) - mean)
    gain = f(1 / math.sqrt(_total(squares) / size + norm.epsilon))
    for i in range(0, size, LANES):
        store(target, i, (load(source, i) - mean) * gain * load(norm.weight, i) + load(norm.bias, i))


@inline
def _output(product: Product, at: int, i: int) -> Any:
    sums = load(product.sums, at * len(product.scale) + i) - load(product.offset, i)
    return sums * load(product.scale, i) * product.steps[at] + load(product.bias, i)


@kernel
def round_weights(matrix: np.ndarray, out: Rounded, offset: np.ndarray) -> None:
    """Mix and round each row of `matrix`, which is spoilt.

    A CPU without VNNI adds neighbouring products in 16 bits, so no two neighbours may sum to more than 128.
    """
    for at in range(len(matrix)):
        row, pairs, total = matrix[at], filled(0), filled(0)
        peak = _mix(row)
        for i in range(0, len(row), LANES):
            pairs = larger(pairs, magnitude(load(row, i) + swapped(load(row, i), 1)))
        gain = f(127) / max(peak, _top(pairs))
        if out.is_short:
            gain = min(gain, f(LONGEST_WEIGHT - _SLACK) / _longest(row))
        for i in range(0, len(row), LANES):
            whole = nearest(load(row, i) * gain)
            store(out.values, at * len(row) + i, whole)
            total = total + whole
        out.steps[at], offset[at] = 1 / (_GAIN * gain), _total(total) * ZERO


@kernel
def round_rows(x: np.ndarray, row: np.ndarray, out: Rounded) -> None:
    """Round `x`. Here and below, `row` is room to work in."""
    for at in range(len(x)):
        for i in range(0, len(row), LANES):
            store(row, i, load(x, at * len(row) + i))
        _round(row, out, at)


@kernel
def round_normalised(x: np.ndarray, norm: Affine, with_swish: bool, row: np.ndarray, out: Rounded) -> None:
    for at in range(len(x)):
        _normalise(x[at], norm, row)
        if with_swish:
            for i in range(0, len(row), LANES):
                store(row, i, _gated(load(row, i), load(row, i) * -_LOG2_E))
        _round(row, out, at)


@kernel
def round_activated(product: Product, curve: tuple[float, float], row: np.ndarray, out: Rounded) -> None:
    """Apply x * sigmoid(a x + b x³), where `curve` is (a, b), and round."""
    linear, cubic = filled(-_LOG2_E * curve[0]), filled(-_LOG2_E * curve[1])
    for at in range(len(product.steps)):
        for i in range(0, len(row), LANES):
            x = _output(product, at, i)
            store(row, i, _gated(x, x * (linear + cubic * x * x)))
        _round(row, out, at)


@kernel
def finish(product: Product, out: np.ndarray) -> None:
    for at in range(len(out)):
        for i in range(0, out.shape[1], LANES):
            store(out, at * out.shape[1] + i, _output(product, at, i))


@kernel
def finish_added(product: Product, x: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(out)):
        for i in range(0, out.shape[1], LANES):
            store(out, at * out.shape[1] + i, load(x, at * out.shape[1] + i) + _output(product, at, i))


@kernel
def finish_gated(product: Product, out: np.ndarray) -> None:
    width = out.shape[1]
    for at in range(len(out)):
        for i in range(0, width, LANES):
            store(
                out,
                at * width + i,
                _gated(_output(product, at, i), _output(product, at, width + i) * -_LOG2_E),
            )


@kernel
def convolve(
    x: np.ndarray, first: int, earlier: np.ndarray, taps: np.ndarray, strip: np.ndarray, out: np.ndarray
) -> None:
    """Convolve the rows from `first` on. `earlier` counts the rows of its own window before each.

    `taps` is (strips, rows back, STRIP). Each strip of channels is copied to `strip`, to stay in the cache.
    """
    width, reach = x.shape[1], min(taps.shape[1] - 1, first)
    for part in range(len(taps)):
        for at in range(reach + len(out)):
            for i in range(0, STRIP, LANES):
                store(strip, at * STRIP + i, load(x, (first - reach + at) * width + part * STRIP + i))
        own = taps[part]
        for at in range(len(out)):
            a = b = c = d = filled(0)
            for back in range(min(earlier[at] + 1, len(own))):
                i, k = (reach + at - back) * STRIP, back * STRIP
                a = a + load(strip, i) * load(own, k)
                b = b + load(strip, i + LANES) * load(own, k + LANES)
                c = c + load(strip, i + 2 * LANES) * load(own, k + 2 * LANES)
                d = d + load(strip, i + 3 * LANES) * load(own, k + 3 * LANES)
            i = at * width + part * STRIP
            store(out, i, a)
            store(out, i + LANES, b)
            store(out, i + 2 * LANES, c)
            store(out, i + 3 * LANES, d)


@kernel
def normalise(x: np.ndarray, norm: Affine, out: np.ndarray) -> None:
    for at in range(len(x)):
        _normalise(x[at], norm, out[at])


@kernel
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

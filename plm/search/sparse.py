"""An acoustic model's scores as sparse rows: the likeliest tokens of each frame, and their probabilities.

The caller's array is read once, and the rest of a frame's work is done in the processor's cache. After
that, nothing costs more for a larger vocabulary.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros

from plm.acoustic.posteriors import as_log_scores, as_matrix, may_be_probabilities
from plm.jit import float32, inline, int64, intrinsic, vectorised
from plm.lm.simd import quick_exp
from plm.text.tokens import Tokens

MAX_TOKENS = 48  # in a row. A larger vocabulary is cut to between half as many and this

ROW = np.dtype(
    [
        ("best", "i4"),  # the likeliest token, which may be the blank; of equals, the first
        ("second", "i4"),
        ("p_best", "f4"),
        ("p_second", "f4"),  # 0 if the row lists only one token
        ("p_blank", "f4"),  # this and the next are exact even if the row does not list them
        ("p_boundary", "f4"),
        ("count", "i4"),  # how much of the next two is in use
        ("tokens", "i4", MAX_TOKENS),  # in rising order
        ("p", "f4", MAX_TOKENS),
    ]
)

_BLOCK = 64  # tokens that are compared at once
_DEEPEST = 79.0  # nats below a frame's best token; `quick_exp` stops just beyond
_FIRST_DEPTH, _LONGEST_STRIDE = 14.0, 7.0
_MOST_TRIES = 12
_INFINITY = 0x7F800000  # as the bits of a float32
_NO_SINGLES, _NO_HALVES = (np.frombuffer(b"", kind).reshape(0, 0) for kind in (np.int32, np.uint16))


@intrinsic
def _reaching(_: Any, values: Any, first: Any, least: Any) -> Any:
    """Return a bit for each of the `_BLOCK` values from `first`, set if that is `least` or more."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = ir.VectorType(ir.FloatType(), _BLOCK)
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        loaded = builder.load(builder.bitcast(builder.gep(data, [args[1]]), block.as_pointer()), align=4)
        one = builder.insert_element(block(None), args[2], ir.IntType(32)(0))
        spread = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), _BLOCK)(None))
        return builder.bitcast(builder.fcmp_ordered(">=", loaded, spread), ir.IntType(_BLOCK))

    return types.int64(values, types.int64, types.float32), generate


@intrinsic
def _add_in_any_order(_: Any, left: Any, right: Any) -> Any:
    """Add, and let the compiler vectorise a loop of such additions."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=["reassoc"])

    return types.float32(types.float32, types.float32), generate


@inline
def _ordered(bits: int) -> np.int32:
    """Turn a float32's bits into an integer that sorts as it does, or back. NaNs lie past the infinities."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@inline
def _widened(half: int) -> np.int32:
    """Turn a float16's bits into a float32's. Not every processor has an instruction for that."""
    exponent, moved = half & 0x7C00, np.int32(((half & 0x7FFF) << 13) + (112 << 23))
    small = float32(np.int32(moved + (1 << 23)).view(np.float32) - float32(2**-14)).view(np.int32)
    size = np.int32(moved | _INFINITY) if exponent == 0x7C00 else moved if exponent else small
    return np.int32(size | ((half & 0x8000) << 16))


@inline
def _load(singles: np.ndarray, halves: np.ndarray, t: int, bits: np.ndarray) -> tuple[np.int32, np.int32]:
    """Copy frame `t` into `bits` as float32. Returns its lowest and highest score, as `_ordered` has them."""
    low, top = np.int32(0x7FFFFFFF), np.int32(-0x80000000)
    for i in range(singles.shape[1]):
        bits[i] = value = singles[t, i]
        low, top = min(low, _ordered(value)), max(top, _ordered(value))
    for i in range(halves.shape[1]):
        bits[i] = value = _widened(halves[t, i])
        low, top = min(low, _ordered(value)), max(top, _ordered(value))
    return low, top


@inline
def _least_kept(masses: np.ndarray) -> np.float32:
    """Find by bisection a mass that at most `MAX_TOKENS` reach, and half as many at least, ties allowing."""
    shallow, depth, deep = 0.0, _FIRST_DEPTH, _DEEPEST
    for _ in range(_MOST_TRIES):
        least, count = quick_exp(float32(-depth)), np.int32(0)
        for i in range(len(masses)):
            count = np.int32(count + (masses[i] >= least))
        if count > MAX_TOKENS:
            deep = depth
        else:
            shallow = depth
            if 2 * count >= MAX_TOKENS:
                break
        depth = min((shallow + deep) / 2, shallow + _LONGEST_STRIDE)
    return quick_exp(float32(-shallow))


@inline
def _list_tokens(masses: np.ndarray, least: np.float32, scale: np.float32, row: np.void) -> None:
    count, best, second = 0, 0, 0  # the last two hold a mass's bits above a token's complement
    for first in range(0, len(masses), _BLOCK):
        found = _reaching(masses, first, least)
        while found and count < MAX_TOKENS:
            token = first + trailing_zeros(found)  # type: ignore[call-arg]
            mass = masses[np.uint64(token)]
            row["tokens"][np.uint64(count)], row["p"][np.uint64(count)] = token, mass * scale
            rank = (int64(float32(mass).view(np.int32)) << 32) | (0xFFFFFFFF - token)
            best, second = max(best, rank), max(second, min(best, rank))
            found, count = found & (found - 1), count + 1
    row["count"], row["best"], row["second"] = count, ~best, ~second
    row["p_best"], row["p_second"] = scale, np.int32(second >> 32).view(np.float32) * scale


@vectorised
def _fill(
    singles: np.ndarray, halves: np.ndarray, blank: int, boundary: int, masses: np.ndarray, rows: np.ndarray
) -> tuple[bool, float, float]:
    """Fill `rows` from the bits of float32 or of float16 logits; the other array is empty.

    Returns whether all frames have a finite top and the last is no padding, and the scores' two extremes.
    """
    width, bits = singles.shape[1] + halves.shape[1], masses.view(np.int32)
    is_sound, is_flat, lowest, highest = True, False, float32(math.inf), float32(-math.inf)
    for t in range(len(rows)):
        for i in range(len(masses) - _BLOCK, len(masses)):
            masses[np.uint64(i)] = -math.inf
        ends = _load(singles, halves, t, bits)
        low, top = np.int32(_ordered(ends[0])).view(np.float32), np.int32(_ordered(ends[1])).view(np.float32)
        is_sound, is_flat = is_sound and bool(low <= top) and math.isfinite(top), low == top
        lowest, highest = min(lowest, low), max(highest, top)
        total = float32(0)
        for i in range(len(masses)):
            masses[i] = quick_exp(masses[i] - top)
            total = _add_in_any_order(total, masses[i])
        row, scale = rows[t], float32(1) / total
        least = _least_kept(masses) if width > MAX_TOKENS else quick_exp(float32(-_DEEPEST))
        _list_tokens(masses, least, scale, row)
        row["p_blank"] = masses[blank] * scale
        row["p_boundary"] = masses[boundary] * scale if boundary >= 0 else 0
    return is_sound and not is_flat, lowest, highest


def _read(logits: np.ndarray, tokens: Tokens) -> tuple[np.ndarray, bool]:
    """Return the rows, and whether the scores needed no closer look."""
    is_half = logits.dtype == np.float16
    if not (logits.flags.carray and (is_half or logits.dtype == np.float32)):
        with np.errstate(over="ignore", invalid="ignore"):
            logits = np.require(logits, np.float16 if is_half else np.float32, ["C", "A"])
    bits = logits.view(np.uint16 if is_half else np.int32)
    bits.flags.writeable = False  # so that one compiled version serves every array
    singles, halves = (_NO_SINGLES, bits) if is_half else (bits, _NO_HALVES)
    masses, rows = np.empty(-(-bits.shape[1] // _BLOCK) * _BLOCK, np.float32), np.empty(len(bits), ROW)
    boundary = -1 if tokens.boundary is None else tokens.boundary
    is_sound, lowest, highest = _fill(singles, halves, tokens.blank, boundary, masses, rows)
    return rows, is_sound and not may_be_probabilities(lowest, highest)


def sparse_rows(scores: Any, tokens: Tokens, spare: int = 0) -> np.ndarray:
    """Return a `ROW` for each frame of `scores`, which are checked and read as `as_log_scores` says."""
    array = as_matrix(scores, len(tokens), spare)
    rows, is_plain = _read(array, tokens)
    return rows if is_plain else _read(as_log_scores(array, len(tokens), spare), tokens)[0]

"""An acoustic model's scores as sparse rows: the likeliest tokens of each frame, and their probabilities.

The caller's array is read once, and the rest of a frame's work is done in the processor's cache while the
next frame is on its way. After that, nothing costs more for a larger vocabulary.
"""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from plm.acoustic.posteriors import as_log_scores, as_matrix, may_be_probabilities
from plm.jit import float32, inline, int64, vectorised
from plm.lm.simd import quick_exp
from plm.search.blocks import (
    LANES,
    add_exp,
    count_bits,
    filled,
    larger,
    largest,
    load,
    prefetch,
    reaching,
    store,
    summed,
)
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

_DEEPEST = 79.0  # nats below a frame's best token; the exponentials stop just beyond
_FIRST_DEPTH, _LONGEST_STRIDE = 14.0, 7.0
_MOST_TRIES = 12
_MOST_LANES = 30  # with this many above a bar, the tokens above it are seldom more than a row holds
_INFINITY = 0x7F800000  # as the bits of a float32
_NO_SINGLES, _NO_HALVES = (np.frombuffer(b"", kind).reshape(0, 0) for kind in (np.float32, np.uint16))


@inline
def _widened(half: int) -> np.int32:
    """Turn a float16's bits into a float32's. Not every processor has an instruction for that."""
    exponent, moved = half & 0x7C00, np.int32(((half & 0x7FFF) << 13) + (112 << 23))
    small = float32(np.int32(moved + (1 << 23)).view(np.float32) - float32(2**-14)).view(np.int32)
    size = np.int32(moved | _INFINITY) if exponent == 0x7C00 else moved if exponent else small
    return np.int32(size | ((half & 0x8000) << 16))


@inline
def _bars(scores: np.ndarray, count: int, top: np.float32, most: int) -> tuple[np.float32, np.float32]:
    """Find by bisection a bar that from half of `MAX_TOKENS` to `most` of the first `count` scores reach.

    It is returned twice. If ties allow none, the first is too high and the second too low.
    """
    shallow, depth, deep = 0.0, _FIRST_DEPTH, _DEEPEST
    for _ in range(_MOST_TRIES):
        bar, reached = float32(top - depth), 0
        for first in range(0, count, LANES):
            reached += count_bits(reaching(load(scores, first), bar))
        if reached > most:
            deep = depth
        elif 2 * reached < MAX_TOKENS:
            shallow = depth
        else:
            return bar, bar
        depth = min((shallow + deep) / 2, shallow + _LONGEST_STRIDE)
    return float32(top - shallow), float32(top - deep)


@inline
def _thin(tokens: np.ndarray, scores: np.ndarray, count: int, top: np.float32) -> int:
    """Keep the best of `count` tokens and their scores, and return how many those are."""
    store(scores, count, filled(-math.inf))
    bar, kept = _bars(scores, count, top, MAX_TOKENS)[0], np.uint64(0)
    for i in range(count):
        tokens[kept], scores[kept] = tokens[i], scores[i]
        kept += np.uint64(scores[i] >= bar)
    return min(int64(kept), MAX_TOKENS)


@inline
def _list_tokens(tokens: np.ndarray, masses: np.ndarray, count: int, scale: np.float32, row: np.void) -> None:
    best, second = 0, 0  # each holds a mass's bits above a token's complement
    for i in range(count):
        row["tokens"][i], row["p"][i] = tokens[i], masses[i] * scale
        rank = (int64(float32(masses[i]).view(np.int32)) << 32) | (0xFFFFFFFF - tokens[i])
        best, second = max(best, rank), max(second, min(best, rank))
    row["count"], row["best"], row["second"] = count, ~best, ~second
    row["p_best"], row["p_second"] = scale, np.int32(second >> 32).view(np.float32) * scale


@inline
def _fill_row(
    logits: np.ndarray, blank: int, boundary: int, tokens: np.ndarray, scores: np.ndarray, row: np.void
) -> np.float32:
    """Fill a row, with `tokens` and `scores` as scratch space. Returns the top logit, or NaN if it fails."""
    width = len(logits)
    whole = width - width % LANES
    store(scores, 0, filled(-math.inf))
    for i in range(width - whole):
        scores[i] = logits[np.uint64(whole + i)]
    last = load(scores, 0)

    # 1. Each lane's top is a token's logit, so a bar that enough tops reach is reached by enough tokens.
    tops = larger(last, filled(-math.inf))
    for first in range(0, whole, LANES):
        tops = larger(load(logits, first), tops)
    top = largest(tops)
    if not math.isfinite(top):
        return float32(math.nan)
    store(scores, 0, tops)
    bar = _bars(scores, LANES, top, _MOST_LANES)[1] if width > MAX_TOKENS else float32(top - _DEEPEST)

    # 2. Gather the tokens that reach the bar, and sum the exponentials of all.
    sums, count = filled(0), 0
    for first in range(0, width, LANES):
        prefetch(logits, width + first)
        block = load(logits, first) if first < whole else last
        sums, found = add_exp(sums, block, top), reaching(block, bar)
        while found:
            token = np.uint64(first + trailing_zeros(found))  # type: ignore[call-arg]
            tokens[np.uint64(count)], scores[np.uint64(count)] = token, logits[token]
            found, count = found & (found - 1), count + 1
    scale = float32(1) / summed(sums)
    if math.isnan(scale):
        return scale

    if count > MAX_TOKENS:
        count = _thin(tokens, scores, count, top)
    store(scores, 0, add_exp(filled(0), load(scores, 0), top))
    _list_tokens(tokens, scores, count, scale, row)
    row["p_blank"] = quick_exp(logits[blank] - top) * scale
    row["p_boundary"] = quick_exp(logits[boundary] - top) * scale if boundary >= 0 else 0
    return top


@vectorised
def _fill(
    singles: np.ndarray, halves: np.ndarray, blank: int, boundary: int, scratch: np.ndarray, rows: np.ndarray
) -> tuple[bool, float, float]:
    """Fill `rows` from float32 logits or from the bits of float16 ones; the other array is empty.

    Returns whether all frames have a finite top and the last is surely no padding. Then come the lowest score
    of the two outer columns, which stands in for the lowest of all, and the highest of all.
    """
    tokens, scores, widened = scratch[0].view(np.int32), scratch[1], scratch[2][: halves.shape[1]]
    is_flat, low, highest = False, float32(math.inf), float32(-math.inf)
    for t in range(len(rows)):
        for i in range(len(widened)):
            widened[i] = np.int32(_widened(halves[t, i])).view(np.float32)
        logits = widened if len(widened) else singles[t]
        top = _fill_row(logits, blank, boundary, tokens, scores, rows[t])
        if math.isnan(top):
            return False, low, highest
        edge = min(logits[0], logits[-1])
        is_flat, low, highest = edge == top, min(low, edge), max(highest, top)
    return not is_flat, low, highest


def _read(logits: np.ndarray, tokens: Tokens) -> tuple[np.ndarray, bool]:
    """Return the rows, and whether the scores needed no closer look."""
    is_half = logits.dtype == np.float16
    if not (logits.flags.carray and (is_half or logits.dtype == np.float32)):
        with np.errstate(over="ignore", invalid="ignore"):
            logits = np.require(logits, np.float16 if is_half else np.float32, ["C", "A"])
    frozen = logits.view(np.uint16) if is_half else logits.view()
    frozen.setflags(write=False)  # so that one compiled version serves every array
    singles, halves = (_NO_SINGLES, frozen) if is_half else (frozen, _NO_HALVES)
    rows, boundary = np.empty(len(frozen), ROW), -1 if tokens.boundary is None else tokens.boundary
    scratch = np.empty((3, frozen.shape[1] + LANES), np.float32)
    is_sound, low, highest = _fill(singles, halves, tokens.blank, boundary, scratch, rows)
    return rows, is_sound and not may_be_probabilities(low, highest)


def sparse_rows(scores: Any, tokens: Tokens, spare: int = 0) -> np.ndarray:
    """Return a `ROW` for each frame of `scores`, which are checked and read as `as_log_scores` says."""
    array = as_matrix(scores, len(tokens), spare)
    rows, is_plain = _read(array, tokens)
    return rows if is_plain else _read(as_log_scores(array, len(tokens), spare), tokens)[0]

"""The bit coding of one order's entries in a count store. docs/ngram.md states the format."""

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from plm.jit import inline, kernel
from plm.ngram.tally import ADJUSTED, RAW, SUCCESSORS, WORD

BLOCK = 64  # entries that are decoded from one row of the index
SUMS_BLOCK = 1024  # entries between rows of running sums
SUMS_SHAPE = (2, 9)  # for raw, then adjusted counts: their total, and how many are 1, 2, ... 8
ENTRY_CELLS = 7  # the longest entry fits in this many 64-bit cells

_ONE = np.uint64(1)
leading_zeros: Any = numbers.leading_zeros
trailing_zeros: Any = numbers.trailing_zeros


@inline
def _put(cells: np.ndarray, position: int, value: int, bits: int) -> int:
    cell, shift = np.uint64(position >> 6), np.uint64(position & 63)
    cells[cell] |= np.uint64(value) << shift
    cells[cell + _ONE] = np.uint64(value) >> _ONE >> (np.uint64(63) - shift)
    return position + bits


@inline
def _peek(cells: np.ndarray, position: int) -> Any:
    """The 64 bits from `position` on, as an int64."""
    cell, shift = np.uint64(position >> 6), np.uint64(position & 63)
    return np.int64((cells[cell] >> shift) | (cells[cell + _ONE] << _ONE << (np.uint64(63) - shift)))


@inline
def _put_count(cells: np.ndarray, position: int, count: int) -> int:
    bits = 63 - leading_zeros(count)
    position = _put(cells, position, 1 << bits, bits + 1)
    return _put(cells, position, count - (1 << bits), bits)


@inline
def _get_count(cells: np.ndarray, position: int) -> tuple[int, int]:
    bits = trailing_zeros(_peek(cells, position) | 1 << 62)
    low = _peek(cells, position + bits + 1) & ((1 << bits) - 1)
    return (1 << bits) | low, position + 2 * bits + 1


@kernel
def pack(
    entries: np.ndarray,
    top: bool,
    cursor: np.ndarray,
    running: np.ndarray,
    cells: np.ndarray,
    index: np.ndarray,
    sums: np.ndarray,
) -> tuple[int, int, int]:
    """Append entries to the unfinished cell `cells[0]`; return the cells finished and the rows written.

    `cursor` is the entries, bits and successors so far and the last word; `running` is their sums.
    """
    entry, successors, previous = cursor[0], cursor[2], cursor[3]
    base, position = cursor[1] & ~63, cursor[1] & 63
    index_rows = sums_rows = 0
    for row in range(len(entries)):
        word, raw, adjusted = entries[row, WORD], entries[row, RAW], entries[row, ADJUSTED]
        if entry % BLOCK == 0:
            index[index_rows, 0], index[index_rows, 1] = base + position, successors
            index_rows += 1
            previous = 0
            if entry % SUMS_BLOCK == 0:
                for k in range(SUMS_SHAPE[1]):
                    sums[sums_rows, 0, k], sums[sums_rows, 1, k] = running[0, k], running[1, k]
                sums_rows += 1
        rises = np.int64(word > previous)
        value = word - rises * previous
        bits = 63 - leading_zeros(value)
        head = rises | bits << 1 | np.int64(raw > 1) << 6 | (value - (1 << bits)) << 7
        position = _put(cells, position, head, 7 + bits)
        if raw > 1:
            position = _put_count(cells, position, raw - 1)
            if not top:
                position = _put_count(cells, position, adjusted)
                position = _put_count(cells, position, entries[row, SUCCESSORS] + 1)
        for kind, count in enumerate((raw, adjusted)):
            running[kind, 0] += count
            if count < SUMS_SHAPE[1]:
                running[kind, count] += 1
        successors += entries[row, SUCCESSORS]
        previous = word
        entry += 1
    cursor[0], cursor[1], cursor[2], cursor[3] = entry, base + position, successors, previous
    return position >> 6, index_rows, sums_rows


@kernel
def unpack(cells: np.ndarray, position: int, top: bool, end_word: int, entries: np.ndarray) -> bool:
    """Fill `entries` from the block that starts at bit `position`; False if they run off the cells."""
    limit = 64 * (len(cells) - ENTRY_CELLS - 1)
    word = 0
    for row in range(len(entries)):
        if not 0 <= position < limit:
            return False
        head = _peek(cells, position)
        bits = (head >> 1) & 31
        word = word * (head & (row % BLOCK > 0)) + ((1 << bits) | ((head >> 7) & ((1 << bits) - 1)))
        position += 7 + bits
        raw = adjusted = 1
        successors = 0 if top or word == end_word else 1
        if head & 64:
            raw, position = _get_count(cells, position)
            adjusted = raw = raw + 1
            if not top:
                adjusted, position = _get_count(cells, position)
                successors, position = _get_count(cells, position)
                successors -= 1
        entries[row, WORD], entries[row, RAW] = word, raw
        entries[row, ADJUSTED], entries[row, SUCCESSORS] = adjusted, successors
    return True

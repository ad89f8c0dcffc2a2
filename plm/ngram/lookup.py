"""Compiled look-ups in one order of a count store, for many n-grams at once.

A span is a row of two int64: the range of entries that extend one history. Each function takes a
buffer from `new_buffer`, which serves one order and notes whether it turned out to be damaged.
"""

import numpy as np

from plm.jit import jit, kernel
from plm.ngram.checksums import PART_BLOCKS, PackedOrder, is_whole
from plm.ngram.model import EOS
from plm.ngram.packing import BLOCK, SUMS_BLOCK, unpack
from plm.ngram.smoothing import COVERED, DISTINCT, LARGE, SPARE, TOTAL, discount
from plm.ngram.tally import RAW, SUCCESSORS, WORD

_HELD, _FAILED = range(2)  # a buffer's last row: the block that its other rows hold, and whether one failed


def new_buffer() -> np.ndarray:
    """Make a buffer with room for one decoded block, another block's first entry, and a row of flags."""
    buffer = np.zeros((BLOCK + 2, 4), np.int64)
    buffer[-1, _HELD] = -1
    return buffer


def failed(buffer: np.ndarray) -> bool:
    return bool(buffer[-1, _FAILED])


@kernel
def _decode(level: PackedOrder, block: int, rows: np.ndarray, buffer: np.ndarray) -> None:
    """Fill `rows` with a block's first entries, or with zeros if it is damaged."""
    if not (
        is_whole(level, block // PART_BLOCKS)
        and unpack(level.cells, level.index[block, 0], level.top, EOS, rows)
    ):
        buffer[-1, _FAILED] = 1
        for row in range(len(rows)):
            for column in range(4):
                rows[row, column] = 0


@kernel
def _hold(level: PackedOrder, block: int, buffer: np.ndarray) -> None:
    if buffer[-1, _HELD] != block:
        buffer[-1, _HELD] = block
        _decode(level, block, buffer[: min(BLOCK, level.size - block * BLOCK)], buffer)


@kernel
def _seek(level: PackedOrder, start: int, stop: int, word: int, buffer: np.ndarray) -> int:
    """Find the first entry of a span whose word is not below `word`, or return `stop`.

    If its word is `word`, the buffer holds its block.
    """
    if start >= stop:
        return stop
    low, high = start // BLOCK, (stop - 1) // BLOCK
    leap = 1  # the words of a span are sought in rising order, so the next one is often near
    while low < high:
        middle = min(low + leap, (low + high + 1) >> 1)
        _decode(level, middle, buffer[BLOCK : BLOCK + 1], buffer)
        if buffer[BLOCK, WORD] <= word:
            low, leap = middle, min(4 * leap, level.size)
        else:
            high = middle - 1
    _hold(level, low, buffer)
    entry, end = max(start, low * BLOCK), min(stop, (low + 1) * BLOCK)
    while entry < end and buffer[entry - low * BLOCK, WORD] < word:
        entry += 1
    return entry


@kernel
def _is_at(entry: int, stop: int, word: int, buffer: np.ndarray) -> bool:
    return entry < stop and entry // BLOCK == buffer[-1, _HELD] and buffer[entry % BLOCK, WORD] == word


@kernel
def find_entries(
    level: PackedOrder,
    spans: np.ndarray,
    histories: np.ndarray,
    words: np.ndarray,
    buffer: np.ndarray,
    counts: np.ndarray,
    successors: np.ndarray,
) -> None:
    """For sorted pairs of a row of `spans` and a word, write the entry and its span; absent ones stay 0."""
    entry = 0
    for i in range(len(words)):
        if i == 0 or histories[i] != histories[i - 1]:
            entry = spans[histories[i], 0]
        stop = spans[histories[i], 1]
        entry = _seek(level, entry, stop, words[i], buffer)
        if _is_at(entry, stop, words[i], buffer):
            first = level.index[entry // BLOCK, 1]
            for row in range(entry % BLOCK):
                first += buffer[row, SUCCESSORS]
            for column in range(4):
                counts[i, column] = buffer[entry % BLOCK, column]
            successors[i, 0], successors[i, 1] = first, first + counts[i, SUCCESSORS]


@kernel
def _scan(
    level: PackedOrder, start: int, stop: int, column: int, cutoff: int, buffer: np.ndarray, kept: np.ndarray
) -> tuple[int, int]:
    """Tally the kept entries by count; return the counts of all entries and of the dropped ones."""
    total = dropped = 0
    for entry in range(start, stop):
        if entry == start or entry % BLOCK == 0:
            _hold(level, entry // BLOCK, buffer)
        count = buffer[entry % BLOCK, column]
        total += count
        if buffer[entry % BLOCK, RAW] > cutoff:
            kept[max(min(count, LARGE), 0)] += 1
        else:
            dropped += count
    return total, dropped


@jit
def tally_span(
    level: PackedOrder, start: int, stop: int, column: int, cutoff: int, buffer: np.ndarray, kept: np.ndarray
) -> tuple[int, int]:
    """Zero `kept`, and tally as `_scan` does.

    Where the running sums tell what the cutoff drops, only the span's ends are read.
    """
    kept[:] = 0
    low, high = -(-start // SUMS_BLOCK), stop // SUMS_BLOCK
    if low >= high or cutoff >= (LARGE if column == RAW else 1):
        return _scan(level, start, stop, column, cutoff, buffer, kept)
    total, dropped = _scan(level, start, low * SUMS_BLOCK, column, cutoff, buffer, kept)
    more, lost = _scan(level, high * SUMS_BLOCK, stop, column, cutoff, buffer, kept)
    if not (is_whole(level, low) and is_whole(level, high)):
        buffer[-1, _FAILED] = 1
    kind = column - RAW
    kept[LARGE] += (high - low) * SUMS_BLOCK
    for count in range(1, LARGE):
        entries = level.sums[high, kind, count] - level.sums[low, kind, count]
        kept[LARGE] -= entries
        if count > cutoff:
            kept[count] += entries
        else:
            lost += count * entries
    return total + more + level.sums[high, kind, 0] - level.sums[low, kind, 0], dropped + lost


@jit
def sum_spans(
    level: PackedOrder,
    spans: np.ndarray,
    column: int,
    cutoff: int,
    by_count: np.ndarray,
    buffer: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill in each history's sums (see `plm.ngram.smoothing`), but for COVERED."""
    kept = np.empty(LARGE + 1, np.int64)
    for i in range(len(spans)):
        total, dropped = tally_span(level, spans[i, 0], spans[i, 1], column, cutoff, buffer, kept)
        sums[i, TOTAL], sums[i, DISTINCT], sums[i, SPARE] = total, spans[i, 1] - spans[i, 0], dropped
        for count in range(1, LARGE + 1):
            sums[i, SPARE] += kept[count] * by_count[count]


@kernel
def cover_spans(
    level: PackedOrder,
    spans: np.ndarray,
    cutoff: int,
    buffer: np.ndarray,
    lower: PackedOrder,
    lower_spans: np.ndarray,
    lower_by_count: np.ndarray,
    lower_buffer: np.ndarray,
    unigram_counts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill in the COVERED column of `sums`. Unless it is empty, `unigram_counts` stands in for `lower`."""
    for i in range(len(spans)):
        at, stop = lower_spans[i, 0], lower_spans[i, 1]
        for entry in range(spans[i, 0], spans[i, 1]):
            _hold(level, entry // BLOCK, buffer)
            word = buffer[entry % BLOCK, WORD]
            if buffer[entry % BLOCK, RAW] <= cutoff:
                continue
            if 0 <= word < len(unigram_counts):
                count = unigram_counts[word]
            else:
                at = _seek(lower, at, stop, word, lower_buffer)
                count = lower_buffer[at % BLOCK, RAW]
            sums[i, COVERED] += count - discount(lower_by_count, max(count, 0))

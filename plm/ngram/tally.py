"""From sorted windows to the entries of every order, in one pass.

An entry is a row of int64 for one n-gram: its last word; its raw count; its adjusted count; and how many
n-grams of the next order extend it. An order's entries are in the order of their n-grams, so these numbers
of successors make them a prefix tree. Unigrams that never occur have no entry.

The adjusted count is Kneser-Ney's: the number of distinct words on the left, but the raw count at the top
order and for n-grams that start with <s>.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from plm.jit import kernel
from plm.ngram.model import BOS
from plm.ngram.windows import empty_windows

WORD, RAW, ADJUSTED, SUCCESSORS = range(4)
_OPENED = 4  # an entry under way also holds the number of its first window
BATCH = 1 << 14


@kernel
def _note_last(k: int, path: np.ndarray, rank: np.ndarray, last: np.ndarray) -> None:
    """Keep in `last[k]` the greatest n-gram when read backwards: its words' ranks, then its two counts."""
    for j in range(k + 1):
        here = rank[path[k - j, WORD]]
        if here < last[k, j]:
            return
        if here > last[k, j]:
            break
    for j in range(k + 1):
        last[k, j] = rank[path[k - j, WORD]]
    last[k, -2], last[k, -1] = path[k, RAW], path[k, ADJUSTED]


@kernel
def _tally(
    windows: np.ndarray,
    number: int,
    path: np.ndarray,
    seen_left: np.ndarray,
    rank: np.ndarray,
    last: np.ndarray,
    entries: np.ndarray,
    filled: np.ndarray,
    orders: tuple[int, ...],
) -> None:
    """Count sorted windows into the entries of every order.

    `path` holds the entries under way, one per order. `seen_left[w]` is the number of the last window that
    had w on its left.

    `orders` has an item per order. Its length is known when this is compiled, so the loops are unrolled.
    """
    order = len(orders)
    for row in range(len(windows)):
        number += 1
        shared, same = 0, True
        for k in range(order):
            same &= windows[row, k] == path[k, WORD]
            shared += same
        for k in range(order - 1, -1, -1):
            if k < shared:
                break
            if path[k, WORD]:
                if k == order - 1 or path[0, WORD] == BOS:
                    path[k, ADJUSTED] = path[k, RAW]
                if k:
                    path[k - 1, SUCCESSORS] += 1
                if rank[np.uint64(path[k, WORD])] >= last[k, 0]:
                    _note_last(k, path, rank, last)
                for column in range(4):
                    entries[k, np.uint64(filled[k]), column] = path[k, column]
                filled[k] += 1
            path[k, WORD], path[k, _OPENED] = windows[row, k], number
            path[k, RAW] = path[k, ADJUSTED] = path[k, SUCCESSORS] = 0
        left = np.uint64(windows[row, order])
        before = seen_left[left] if left else number
        seen_left[left] = number
        for k in range(order):
            path[k, RAW] += windows[row, order + 1]
            path[k, ADJUSTED] += before < path[k, _OPENED]


class Tally:
    def __init__(self, order: int, rank: np.ndarray) -> None:
        """`rank` (int64, not negative) orders the word ids: <unk>, <s>, </s>, then by first appearance."""
        self._order = order
        self._rank = rank
        self._last = np.full((order, order + 2), -1, np.int64)

    def entries(self, batches: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
        """Yield the next entries of each order. They are overwritten by those that follow."""
        path = np.zeros((self._order, 5), np.int64)
        seen_left = np.zeros(len(self._rank), np.int64)
        entries = np.empty((self._order, BATCH, 4), np.int64)
        number, orders = 0, tuple(range(self._order))
        for windows in self._pieces(batches):
            filled = np.zeros(self._order, np.int64)
            _tally(windows, number, path, seen_left, self._rank, self._last, entries, filled, orders)
            number += len(windows)
            yield [entries[k, :size] for k, size in enumerate(filled)]

    def _pieces(self, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for windows in batches:
            for start in range(0, len(windows), BATCH):
                yield windows[start : start + BATCH]
        yield np.zeros_like(empty_windows(1, self._order))  # closes the entries under way

    def last_suffixes(self) -> list[list[int]]:
        """Raw and adjusted counts of the suffixes, shortest first, of the n-gram that lmplz sorts last."""
        last = self._last
        counts = []
        for k in range(self._order):
            if last[k, 0] < 0 or (last[k, :k] != last[k - 1, :k]).any():
                break
            counts.append(last[k, -2:].tolist())
        return counts

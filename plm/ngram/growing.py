"""Building a prefix tree from unsorted n-grams, order by order, in little more memory than it takes."""

import numpy as np

from plm.jit import kernel
from plm.ngram.intrinsics import prefetch
from plm.ngram.nodes import Nodes, extended, parents, stretches, suffixes
from plm.ngram.pages import grown, release

_GROWTH = 64  # room that is not written costs nothing
_AHEAD = 32  # rows, by which prefetching leads


@kernel
def _place(rows: np.ndarray, children: np.ndarray, first_parent: int) -> None:
    """Fill in `children` from `first_parent` on, and turn each row's parent into the row's own node."""
    for row in range(len(rows)):
        children[np.uint64(rows[row] + 1)] += 1
    start = children[first_parent]
    for node in range(first_parent + 1, len(children)):
        children[node], start = start, start + children[node]
    for row in range(len(rows)):
        after = np.uint64(rows[row] + 1)
        rows[row] = children[after]
        children[after] += 1


@kernel
def _scatter(source: np.ndarray, target: np.ndarray, places: np.ndarray) -> None:
    for row in range(len(places)):
        prefetch(target, np.int64(places[min(row + _AHEAD, len(places) - 1)]))
        target[np.uint64(places[row])] = source[row]


class GrowingTree:
    def __init__(self, logp: np.ndarray, backoff: np.ndarray) -> None:
        """Start with the unigrams' scores."""
        self.sizes = [len(logp)]
        self.has_repeats = False  # whether some n-gram has two nodes
        self._children = np.array([1, 1 + len(logp)], np.int32)
        self._columns = [
            np.arange(-1, len(logp), dtype=np.int32),
            np.insert(logp, 0, 0),
            np.insert(backoff, 0, 0),
        ]
        self._waiting: list[np.ndarray] = []  # the next order's parents, and then its columns
        self._rows = 0

    def add(self, ids: np.ndarray, scores: np.ndarray, most: int) -> np.ndarray:
        """Take n-grams of the next order, with their log-probabilities and maybe their back-off weights.

        The ids are (order, n-grams), and the order has at `most` so many in all. Returns which n-grams were
        left out, since their history is no node.
        """
        history = 1 + ids[0]
        for words in ids[1:-1]:
            history = extended(self._children, self._columns[0], history, words)
        fits = history > 0
        new = [column if fits.all() else column[fits] for column in (history, ids[-1], *scores)]
        start, self._rows = self._rows, self._rows + len(new[0])
        self._waiting = self._waiting or [column[:0] for column in new]
        if self._rows > len(self._waiting[0]):
            self._waiting = [
                grown(column, min(_GROWTH * self._rows, most), start) for column in self._waiting
            ]
        for column, values in zip(self._waiting, new, strict=True):
            column[start : self._rows] = values
        return ~fits

    def close_order(self) -> None:
        """Make nodes of the n-grams that were added."""
        first_parent, first = sum(self.sizes[:-1]) + 1, sum(self.sizes) + 1
        children = self._children = grown(self._children, first + 1)
        places, *waiting = self._waiting or [np.zeros(0, np.int32)]
        _place(places := places[: self._rows], children, first_parent)
        self._columns = [grown(column, first + self._rows) for column in self._columns]
        filled = self._columns[: len(waiting)]
        for source, column in zip(waiting, filled, strict=True):
            _scatter(source.view(np.int32), column.view(np.int32), places)
            release(source, 0)
        del places
        self.sizes.append(self._rows)
        self._waiting, self._rows = [], 0
        for start, stop in stretches(children, first_parent, first):
            own = slice(children[start], children[stop])
            keys = parents(children, start, stop).astype(np.int64) << 32 | self._columns[0][own]
            if (keys[1:] <= keys[:-1]).any():
                order = keys.argsort(kind="stable")
                self.has_repeats |= not np.diff(keys[order]).all()
                for column in filled:
                    column[own] = column[own][order]

    def finish(self) -> Nodes:
        word, logp, backoff = self._columns
        return Nodes(
            self.sizes, word, self._children, suffixes(self.sizes, self._children, word), logp, backoff
        )

"""Text as sorted windows, from which one pass gives the counts of every order.

A window is a row of int32: the `order` words from some position on, padded with 0 after </s>; the word on
their left, or 0; and how often the window occurs.
"""

from collections.abc import Iterator

import numpy as np

from plm.jit import inline, kernel
from plm.ngram.model import BOS, EOS
from plm.ngram.pages import CHUNK

LEFT, COUNT = -2, -1  # columns
USUAL_WIDTH = 6  # at order 4

_PARTS = 5  # each takes a pass over the text


def empty_windows(rows: int, order: int) -> np.ndarray:
    return np.empty((rows, order + 2), np.int32)


@inline
def _copy_words(ids: np.ndarray, position: int, windows: np.ndarray, row: int, column: int) -> None:
    inside = True
    for k in range(column, windows.shape[1] - 2):
        word = ids[np.uint64(position)]
        windows[np.uint64(row), np.uint64(k)] = word * inside
        inside &= word != EOS
        position += inside


@kernel
def fill_windows(ids: np.ndarray, position: int, windows: np.ndarray) -> tuple[int, int]:
    """Write windows from `position` on while they fit; return the next position and the rows written.

    `ids` are whole sentences, each ended by EOS.
    """
    order = windows.shape[1] - 2
    row = 0
    while position < len(ids) and row + 2 <= len(windows):
        opens = position == 0 or ids[position - 1] == EOS
        if opens:  # a sentence's first word also gives the window from <s>
            windows[row, 0], windows[row, order], windows[row, order + 1] = BOS, 0, 1
            _copy_words(ids, position, windows, row, 1)
            row += 1
        _copy_words(ids, position, windows, row, 0)
        windows[row, order], windows[row, order + 1] = BOS if opens else ids[position - 1], 1
        row += 1
        position += 1
    return position, row


@inline
def copy_window(source: np.ndarray, row: int, target: np.ndarray, place: int) -> None:
    if source.shape[1] == USUAL_WIDTH:  # a loop of known length becomes a few moves
        for k in range(USUAL_WIDTH):
            target[np.uint64(place), k] = source[np.uint64(row), k]
    else:
        for k in range(source.shape[1]):
            target[np.uint64(place), k] = source[np.uint64(row), k]


@kernel
def _count_words(windows: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(windows)):
        for k in range(len(counts)):
            counts[k, np.uint64(windows[row, k])] += 1


@kernel
def _sort_by(column: int, source: np.ndarray, target: np.ndarray, places: np.ndarray) -> None:
    """Do one pass of the radix sort.

    `places` must hold each word's count in that column, and is overwritten.
    """
    total = 0
    for word in range(len(places)):
        places[word], total = total, total + places[word]
    for row in range(len(source)):
        digit = np.uint64(source[row, np.uint64(column)])
        place = places[digit]
        places[digit] = place + 1
        copy_window(source, row, target, place)


@kernel
def _largest_word(windows: np.ndarray) -> int:
    largest = 0
    for row in range(len(windows)):
        for k in range(windows.shape[1] - 2):
            largest = max(largest, windows[row, k])
    return largest


def sort_windows(windows: np.ndarray, spare: np.ndarray) -> np.ndarray:
    """A radix sort with a word for a digit. Both arrays are overwritten; one holds the result."""
    spare = spare[: len(windows)]
    counts = np.zeros((windows.shape[1] - 2, _largest_word(windows) + 1), np.int32)
    _count_words(windows, counts)
    for column in reversed(range(len(counts))):
        _sort_by(column, windows, spare, counts[column])
        windows, spare = spare, windows
    return windows


def sorted_windows(ids: np.ndarray, order: int) -> Iterator[np.ndarray]:
    """Yield the sorted windows of whole sentences, in a few parts by first word, which saves memory."""
    counts = np.bincount(ids)
    counts[BOS] = counts[EOS]
    part_of = (np.cumsum(counts) - counts) // max(int(counts.sum()) // _PARTS + 1, CHUNK)
    batch = empty_windows(CHUNK, order)
    for part in sorted(set(part_of[counts > 0].tolist())):
        is_own = part_of == part
        windows, position, filled = empty_windows(counts[is_own].sum(), order), 0, 0
        while position < len(ids):
            position, rows = fill_windows(ids, position, batch)
            own = np.flatnonzero(is_own.take(batch[:rows, 0]))
            windows[filled : filled + len(own)] = batch.take(own, axis=0)
            filled += len(own)
        yield sort_windows(windows, np.empty_like(windows))

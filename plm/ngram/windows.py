"""Text as sorted windows, from which one pass gives the counts of every order.

A window is a row of int32: the `order` words from some position on, padded with 0 after </s>; the word on
their left, or 0; and how often the window occurs.
"""

import numpy as np

from plm.jit import kernel
from plm.ngram.model import BOS, EOS

LEFT, COUNT = -2, -1  # columns


def empty_windows(rows: int, order: int) -> np.ndarray:
    return np.empty((rows, order + 2), np.int32)


@kernel
def fill_windows(ids: np.ndarray, position: int, windows: np.ndarray) -> tuple[int, int]:
    """Write windows from `position` on while they fit; return the next position and the rows written.

    `ids` are whole sentences, each ended by EOS.
    """
    order = windows.shape[1] - 2
    row = 0
    while position < len(ids) and row + 2 <= len(windows):
        opens = position == 0 or ids[position - 1] == EOS
        for skip in range(int(opens), -1, -1):  # a sentence's first word also gives the window from <s>
            windows[row, 0] = BOS
            word = 0
            for k in range(skip, order):
                ended = word == EOS or (word == 0 and k > skip)
                word = 0 if ended else ids[position + k - skip]
                windows[row, k] = word
            windows[row, order] = 0 if skip else BOS if opens else ids[position - 1]
            windows[row, order + 1] = 1
            row += 1
        position += 1
    return position, row


@kernel
def _sort_by(column: int, source: np.ndarray, target: np.ndarray, places: np.ndarray) -> None:
    for row in range(len(source)):
        places[np.uint64(source[row, column] + 1)] += 1
    for k in range(1, len(places)):
        places[k] += places[k - 1]
    for row in range(len(source)):
        word = np.uint64(source[row, column])
        place = np.uint64(places[word])
        places[word] += 1
        for k in range(source.shape[1]):
            target[place, k] = source[row, k]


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
    num_words = _largest_word(windows) + 1
    for column in reversed(range(windows.shape[1] - 2)):
        _sort_by(column, windows, spare, np.zeros(num_words + 1, np.int32))
        windows, spare = spare, windows
    return windows

"""The prefix tree of a lexicon's pronunciations, as flat arrays that compiled code can walk."""

from typing import NamedTuple

import numpy as np

from plm.jit import jit


class PrefixTree(NamedTuple):
    """Nodes are numbered breadth first, and 0 is the root. All arrays are int32."""

    first_child: np.ndarray  # n's children are first_child[n] .. first_child[n + 1] - 1, sorted by phone
    phone: np.ndarray  # the phone that leads to each node; -1 at the root
    parent: np.ndarray  # -1 at the root
    first_entry: np.ndarray  # entries[first_entry[n] : first_entry[n + 1]] end at n, in rising order
    entries: np.ndarray


@jit
def _sort_by_digits(order: np.ndarray, key: np.ndarray) -> None:
    """A radix sort of keys from -1 up. numba's `argsort` is slower, and takes seconds to compile."""
    old_order, old_key = np.empty(len(key), np.int32), np.empty(len(key), np.int32)
    shift, largest = 0, 1
    while largest >> shift:
        places = np.zeros(257, np.int32)
        for i in range(len(key)):
            old_order[i], old_key[i] = order[i], key[i]
            largest |= key[i] + 1
            places[((key[i] + 1) >> shift & 255) + 1] += 1
        for digit in range(256):
            places[digit + 1] += places[digit]
        for i in range(len(key)):
            digit = (old_key[i] + 1) >> shift & 255
            order[places[digit]], key[places[digit]] = old_order[i], old_key[i]
            places[digit] += 1
        shift += 8


@jit
def _sort_by_key(order: np.ndarray, key: np.ndarray, low: int, high: int) -> None:
    """Sort both arrays from `low` to `high` by `key`, keeping equals in order."""
    if high - low > 48:
        _sort_by_digits(order[low:high], key[low:high])
        return
    for i in range(low + 1, high):
        entry, value, j = order[i], key[i], i
        while j > low and key[j - 1] > value:
            order[j], key[j] = order[j - 1], key[j - 1]
            j -= 1
        order[j], key[j] = entry, value


@jit
def _grow(phones: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    count, most = len(offsets) - 1, len(phones) + 2
    first_child, first_entry = np.empty(most, np.int32), np.empty(most, np.int32)
    phone, parent = np.empty(most, np.int32), np.empty(most, np.int32)
    entries, key = np.empty(count, np.int32), np.empty(count, np.int32)
    # order[low[n] : high[n]] are the entries that pass through node n.
    order = np.empty(count, np.int32)
    for i in range(count):
        order[i] = i
    low, high = np.empty(most, np.int32), np.empty(most, np.int32)
    phone[0], parent[0], low[0], high[0] = -1, -1, 0, count
    node, nodes, ended, depth, level_end = 0, 1, 0, 0, 1
    while node < nodes:
        if node == level_end:
            depth, level_end = depth + 1, nodes
        first_child[node], first_entry[node] = nodes, ended
        for i in range(low[node], high[node]):
            place = offsets[order[i]] + depth
            key[i] = phones[place] if place < offsets[order[i] + 1] else -1
        if high[node] - low[node] > 1:
            _sort_by_key(order, key, np.int64(low[node]), np.int64(high[node]))
        previous = -1
        for i in range(low[node], high[node]):
            if key[i] < 0:
                entries[ended] = order[i]
                ended += 1
                continue
            if key[i] != previous:
                previous = key[i]
                phone[nodes], parent[nodes], low[nodes] = previous, node, i
                nodes += 1
            high[nodes - 1] = i + 1
        node += 1
    first_child[nodes], first_entry[nodes] = nodes, ended
    return first_child[: nodes + 1], phone[:nodes], parent[:nodes], first_entry[: nodes + 1], entries


def build_tree(phones: np.ndarray, offsets: np.ndarray) -> PrefixTree:
    """Build the tree in which entry i is `phones[offsets[i] : offsets[i + 1]]`.

    Phones may not be negative. Homophones are all kept.
    """
    arrays = _grow(np.ascontiguousarray(phones, np.int32), np.ascontiguousarray(offsets, np.int64))
    return PrefixTree(*(array.copy() for array in arrays))

"""Putting the search's arcs into the order that a `Lattice` has."""

import numpy as np

from plm.jit import kernel
from plm.search.backtrace import SOURCE, TARGET


@kernel
def _renumber(ends: np.ndarray, order: np.ndarray, count: int) -> None:
    """Replace each state by its rank. Of `order`, which sorts `ends`, only the places below `count` stay."""
    rank, previous, kept = 0, ends[order[0]], 0
    for place in order:
        rank += ends[place] != previous
        previous, ends[place] = ends[place], rank
        if place < count:
            order[kept] = place
            kept += 1


def in_order(whole: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort the arrays of `harvest` by source, and number the states without gaps. `whole` is spoilt.

    No topological sort is needed, since every arc leads to a root that is newer than its source.
    """
    ends, count = whole[SOURCE : TARGET + 1].reshape(-1), whole.shape[1]
    order = ends.argsort(kind="stable")
    _renumber(ends, order, count)
    return whole.take(order[:count], axis=1), scores.take(order[:count], axis=1)

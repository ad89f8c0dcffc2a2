"""Dropping the arcs that no good path uses."""

import numpy as np

from plm.jit import jit
from plm.lattice.build import copy_arcs
from plm.lattice.lattice import Lattice
from plm.lattice.paths import best_completions

_ROUNDING = 1e-9  # nats


def prune(lattice: Lattice, beam: float, max_arcs: int | None = None) -> Lattice:
    """Keep the arcs of paths within `beam` of the best, and of those at most the `max_arcs` best.

    The best path always stays whole, even where it alone has more than `max_arcs` arcs.
    """
    loss = _losses(lattice.source, lattice.target, lattice.total)
    kept = np.flatnonzero(loss <= max(beam, 0.0) + _ROUNDING)
    if max_arcs is not None and len(kept) > max_arcs:
        count = max(max_arcs, int(np.count_nonzero(loss < 0)))
        kept = np.sort(np.argpartition(loss, count - 1)[:count])
    if len(kept) == lattice.num_arcs:
        return lattice
    return copy_arcs(lattice, kept, lattice.source[kept], lattice.target[kept])


@jit
def _losses(source: np.ndarray, target: np.ndarray, total: np.ndarray) -> np.ndarray:
    """How far the best path through each arc lies below the best of all; -1 on that path itself."""
    completion, way = best_completions(source, target, total)
    lost_before, loss = np.empty(len(way), np.float64), np.empty(len(source), np.float64)
    lost_before[:] = np.inf
    lost_before[0] = 0.0
    for arc in range(len(source)):
        extra = completion[source[arc]] - (total[arc] + completion[target[arc]])
        loss[arc] = lost_before[source[arc]] + extra if extra < np.inf else np.inf
        lost_before[target[arc]] = min(lost_before[target[arc]], loss[arc])
    arc = way[0]
    while arc >= 0:
        loss[arc] = -1.0
        arc = way[target[arc]]
    return loss

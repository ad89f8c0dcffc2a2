"""Lattices whose arcs count frames: their times, and joining a word's frames into one arc."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from plm.jit import jit
from plm.lattice.build import make_lattice
from plm.lattice.lattice import Lattice


def with_times(lattice: Lattice, frames: np.ndarray, frame_seconds: float) -> Lattice:
    """Give the arcs times, from their lengths in `frames`. If all are 0, the times stay unknown."""
    if not frames.any():
        return lattice
    elapsed = _elapsed(lattice.source, lattice.target, frames.astype(np.int64), lattice.num_states)
    seconds = (elapsed * frame_seconds).astype(np.float32)
    return replace(lattice, begin=seconds[lattice.source], end=seconds[lattice.target])


def join_chains(lattice: Lattice) -> Lattice:
    """Join each arc with the epsilon arcs that follow it without a branch, but for the sentence end."""
    source, target, final = lattice.source, lattice.target, lattice.num_states - 1
    if not lattice.num_arcs:
        return lattice
    passing = (np.bincount(source, minlength=final + 1) == 1) & (np.bincount(target) == 1)
    follows = passing[source] & (lattice.label == 0) & (target != final)
    order = np.argsort(_chain_heads(source, target, follows, final + 1), kind="stable")
    cuts = np.append(np.flatnonzero(~follows[order]), len(order))
    first, last = order[cuts[:-1]], order[cuts[1:] - 1]

    def summed(column: np.ndarray) -> np.ndarray:
        sums = np.add.reduceat(column[order].astype(np.float64), cuts[:-1])
        return np.where(np.isinf(sums), sums, sums.clip(-3e38, 3e38))  # within float32

    alignment = lattice.alignment
    if alignment is not None:
        ids = alignment[order].tolist()
        alignment = np.array([b"".join(ids[low:high]) for low, high in pairwise(cuts.tolist())], object)
    arrays = source[first], target[last], lattice.label[first], lattice.begin[first], lattice.end[last]
    scores = {name: summed(column) for name, column in lattice.scores.items()}
    return make_lattice(
        lattice.labels, *arrays, scores, summed(lattice.total), start=0, final=final, alignment=alignment
    )


@jit
def _elapsed(source: np.ndarray, target: np.ndarray, frames: np.ndarray, num_states: int) -> np.ndarray:
    elapsed = np.zeros(num_states, np.int64)
    for arc in range(len(source)):
        elapsed[target[arc]] = max(elapsed[target[arc]], elapsed[source[arc]] + frames[arc])
    return elapsed


@jit
def _chain_heads(source: np.ndarray, target: np.ndarray, follows: np.ndarray, num_states: int) -> np.ndarray:
    head, entering = np.zeros(len(source), np.int64), np.zeros(num_states, np.int64)
    for arc in range(len(source)):
        head[arc] = entering[source[arc]] if follows[arc] else arc
        entering[target[arc]] = head[arc]
    return head

"""Cutting a lattice at a time, and joining lattices end to end."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plm.lattice.build import make_lattice
from plm.lattice.lattice import EPSILON, OTHER, Lattice
from plm.lattice.paths import best_completions


def cut_at(lattice: Lattice, seconds: float) -> Lattice:
    """End each path before its first word whose middle is at `seconds` or later.

    The best score that could have followed stays on an epsilon arc, in the column OTHER. So each text
    keeps the score of the best whole path that began with it.
    """
    late = (lattice.label > 0) & (lattice.begin + lattice.end >= 2 * seconds)
    if not late.any():
        return lattice
    completion = best_completions(lattice.source, lattice.target, lattice.total)[0]
    following = lattice.total + completion[lattice.target]
    exits = np.flatnonzero(late)
    exits = exits[np.argsort(-following[exits], kind="stable")]
    exits = exits[np.unique(lattice.source[exits], return_index=True)[1]]  # the best from each state
    arcs = np.concatenate((np.flatnonzero(~late), exits))
    is_exit, final = late[arcs], lattice.num_states - 1
    scores = {name: np.where(is_exit, 0, column[arcs]) for name, column in lattice.scores.items()}
    scores[OTHER] = np.where(is_exit, following[arcs], scores.get(OTHER, 0))
    return make_lattice(
        lattice.labels,
        lattice.source[arcs],
        np.where(is_exit, final, lattice.target[arcs]),
        np.where(is_exit, 0, lattice.label[arcs]),
        np.minimum(lattice.begin[arcs], seconds),
        np.minimum(lattice.end[arcs], seconds),
        scores,
        np.where(is_exit, following[arcs], lattice.total[arcs]),
        start=0,
        final=final,
        weights=lattice.weights,
        doubts=tuple(one for one in lattice.doubts if one.first * one.frame_seconds < seconds),
    )


def within(lattice: Lattice, begin: float, end: float) -> Lattice:
    """Count the times from `begin`, and let none lie outside the stretch up to `end`."""
    first, last = (
        np.clip(times - np.float32(begin), 0, end - begin) for times in (lattice.begin, lattice.end)
    )
    doubts = tuple(one.later(-begin) for one in lattice.doubts)
    return replace(lattice, begin=first.astype(np.float32), end=last.astype(np.float32), doubts=doubts)


def concatenate(lattices: Sequence[Lattice], begins: Sequence[float]) -> Lattice:
    """Return the lattice whose paths pass through all of these in turn. Their times move by `begins`."""
    numbers = {EPSILON: 0}
    labels = [
        np.array([numbers.setdefault(x, len(numbers)) for x in one.labels])[one.label] for one in lattices
    ]
    starts = np.cumsum([0, *(one.num_states - 1 for one in lattices)])
    parts = list(zip(lattices, starts, begins, strict=False))
    names = dict.fromkeys(name for one in lattices for name in one.scores)
    return make_lattice(
        list(numbers),
        np.concatenate([one.source + start for one, start, _ in parts]),
        np.concatenate([one.target + start for one, start, _ in parts]),
        np.concatenate(labels),
        np.concatenate([one.begin + begin for one, _, begin in parts]),
        np.concatenate([one.end + begin for one, _, begin in parts]),
        {n: np.concatenate([one.scores.get(n, np.zeros(one.num_arcs)) for one in lattices]) for n in names},
        np.concatenate([one.total for one in lattices]),
        start=0,
        final=int(starts[-1]),
        partial=lattices[-1].partial,
    )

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
    exits = replace(
        lattice,
        target=np.where(late, lattice.num_states - 1, lattice.target),
        begin=np.minimum(lattice.begin, seconds),
        end=np.minimum(lattice.end, seconds),
        doubts=tuple(one for one in lattice.doubts if one.first * one.frame_seconds < seconds),
    )
    return _bridged(exits, late, lattice.total + completion[lattice.target], lattice.source, partial=False)


def start_at(lattice: Lattice, seconds: float) -> Lattice:
    """Start each path with the words that `cut_at` leaves out, after the best score that could lead there."""
    early = (lattice.label > 0) & (lattice.begin + lattice.end < 2 * seconds)
    if not early.any():
        return lattice
    final, order = lattice.num_states - 1, np.argsort(-lattice.target, kind="stable")
    backwards = final - lattice.target[order], final - lattice.source[order], lattice.total[order]
    approach = best_completions(*backwards)[0][::-1]
    entries = replace(lattice, source=np.where(early, 0, lattice.source))
    return _bridged(entries, early, approach[lattice.source] + lattice.total, lattice.target, lattice.partial)


def _bridged(
    lattice: Lattice, is_bridge: np.ndarray, spanned: np.ndarray, inner_state: np.ndarray, partial: bool
) -> Lattice:
    """Make epsilons of the arcs that bridge a part that is cut off, and keep the best at each inner state."""
    bridges = np.flatnonzero(is_bridge)
    bridges = bridges[np.argsort(-spanned[bridges], kind="stable")]
    bridges = bridges[np.unique(inner_state[bridges], return_index=True)[1]]
    arcs = np.concatenate((np.flatnonzero(~is_bridge), bridges))
    is_bridge, spanned = is_bridge[arcs], spanned[arcs]
    scores = {name: np.where(is_bridge, 0, column[arcs]) for name, column in lattice.scores.items()}
    scores[OTHER] = np.where(is_bridge, spanned, scores.get(OTHER, 0))
    return make_lattice(
        lattice.labels,
        lattice.source[arcs],
        lattice.target[arcs],
        np.where(is_bridge, 0, lattice.label[arcs]),
        lattice.begin[arcs],
        lattice.end[arcs],
        scores,
        np.where(is_bridge, spanned, lattice.total[arcs]),
        start=0,
        final=lattice.num_states - 1,
        partial=partial,
        weights=lattice.weights,
        doubts=lattice.doubts,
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
        weights=lattices[-1].weights,
        doubts=tuple(doubts.later(begin) for one, _, begin in parts for doubts in one.doubts),
    )

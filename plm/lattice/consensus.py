"""Minimum-Bayes-risk decoding: the words with the fewest expected errors, and how sure each is."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from plm.jit import jit
from plm.lattice.lattice import Lattice
from plm.lattice.paths import arc_words, best_completions, best_path
from plm.lattice.posteriors import entry_shares
from plm.lattice.slots import vote
from plm.lattice.word import Word

MAX_ROUNDS = 20  # two or three are usual
PIECE_WORDS = 100  # a longer lattice is cut, about this often, at states that every path passes


def consensus(lattice: Lattice, scale: float = 1.0, *, decode: bool = True) -> list[Word]:
    """Return the words with the fewest expected errors, or with `decode=False` those of the best path.

    A path weighs `exp(scale * its total)`.

    A word takes its pronunciation and times from one arc; where two words overlap, they meet halfway.
    """
    if not lattice.num_arcs:
        return []
    source, target, word = lattice.source, lattice.target, arc_words(lattice)[0]
    path = best_path(lattice)
    decode = bool(decode and lattice.total[path].sum() > -np.inf)
    share = entry_shares(source, target, lattice.total, float(scale))
    position = _positions(source, target, word, share, lattice.total, path)
    path = path[word[path] > 0]
    arcs: list[int] = []
    confidences: list[float] = []
    for first, stop in _pieces(lattice, position):
        start = source[first]
        places = position[start : target[stop - 1] + 1]
        chosen, posteriors = _settle(
            (source[first:stop] - start, target[first:stop] - start, word[first:stop], share[first:stop]),
            places - places[0],
            path[places[0] : places[-1]] - first,
            decode,
        )
        arcs += (chosen + first).tolist()
        confidences += posteriors.tolist()
    labels = [lattice.labels[label] for label in lattice.label[arcs].tolist()]
    begin, end = lattice.begin[arcs].tolist(), lattice.end[arcs].tolist()
    _order_times(begin, end)
    return [
        Word(label.word, first, last, confidence, (), label.pronunciation, label.attached)
        for label, first, last, confidence in zip(labels, begin, end, confidences, strict=True)
    ]


def _pieces(lattice: Lattice, position: np.ndarray) -> Iterator[tuple[int, int]]:
    """Cut a long lattice at states that every path passes. Yields each piece's range of arcs."""
    cuts = [0]
    if position[-1] > PIECE_WORDS:
        reach = np.maximum.accumulate(lattice.target)
        for arc in (np.flatnonzero(lattice.source[1:] == reach[:-1]) + 1).tolist():
            if position[lattice.source[arc]] - position[lattice.source[cuts[-1]]] >= PIECE_WORDS:
                cuts.append(arc)
    return pairwise([*cuts, lattice.num_arcs])


def _settle(
    piece: tuple[np.ndarray, ...], position: np.ndarray, arcs: np.ndarray, decode: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Start from the words of `arcs`, and give each slot to its likeliest word until none changes."""
    source, target, word, share = piece
    for _ in range(MAX_ROUNDS):
        slots = np.zeros(2 * len(arcs) + 2, np.int64)
        slots[2::2] = word[arcs]
        winners, posteriors, likeliest = vote(source, target, word, share, position, slots, decode)
        filled = winners > 0
        if decode:
            arcs = likeliest[filled]
        if np.array_equal(winners, slots):
            break
        position = np.cumsum(filled)[2 * position + (position > 0)]
        position[-1] = len(arcs)
    return arcs, posteriors[filled]


def _order_times(begin: list[float], end: list[float]) -> None:
    for index in range(1, len(begin)):
        if begin[index] < end[index - 1]:
            begin[index] = end[index - 1] = max(begin[index - 1], (begin[index] + end[index - 1]) / 2)
            end[index] = max(end[index], begin[index])


@jit
def _positions(
    source: np.ndarray,
    target: np.ndarray,
    word: np.ndarray,
    share: np.ndarray,
    total: np.ndarray,
    path: np.ndarray,
) -> np.ndarray:
    """Count the words of `path` that lie before each state. The count never falls along an arc.

    A state off the path is placed, in proportion, between where its likeliest detour leaves and returns.
    """
    way = best_completions(source, target, total)[1]
    size = len(way)
    leaves, returns = np.zeros(size, np.int64), np.zeros(size, np.int64)
    since, until = np.zeros(size, np.int64), np.zeros(size, np.int64)  # in words
    on_path, position = np.zeros(size, np.int64), np.zeros(size, np.int64)
    on_path[0] = 1
    for arc in path:
        on_path[target[arc]] = 1
        leaves[target[arc]] = returns[target[arc]] = leaves[source[arc]] + (word[arc] != 0)
    for state in range(size - 1, -1, -1):
        if not on_path[state]:
            arc = way[state]
            returns[state], until[state] = returns[target[arc]], until[target[arc]] + (word[arc] != 0)
    largest_share = np.zeros(size, np.float64)
    for arc in range(len(source)):
        before, after = source[arc], target[arc]
        if not on_path[after] and share[arc] >= largest_share[after]:
            largest_share[after] = share[arc]
            leaves[after], since[after] = leaves[before], since[before] + (word[arc] != 0)
    for arc in range(len(source)):
        before, after = source[arc], target[arc]
        gained = (returns[after] - leaves[after]) * since[after] // max(1, since[after] + until[after])
        position[after] = max(position[after], position[before], leaves[after] + gained)
    return position

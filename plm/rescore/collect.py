"""Listing the n-grams that lattices need."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter

import numpy as np

from plm.jit import int64, jit
from plm.lattice.lattice import Label, Lattice
from plm.ngram.mini import PAD
from plm.ngram.model import BOS, EOS, SPECIAL_WORDS
from plm.rescore.expand import fitted


class Ngrams:
    """Rows of `order` places in `words`. Those of one lattice are distinct."""

    def __init__(self, order: int, word_of: Callable[[Label], str] = attrgetter("word")) -> None:
        self._order, self._word_of = order, word_of
        self._numbers = {word: number for number, word in enumerate(SPECIAL_WORDS)}
        self._rows = [np.empty((0, order), np.int32)]
        self.size = 0

    @property
    def words(self) -> list[str]:
        return list(self._numbers)

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate(self._rows)

    def add(self, lattice: Lattice, max_arcs: int) -> Lattice:
        """Returns the lattice that the rows serve: pruned, if its histories need more than `max_arcs`."""
        numbers = self._numbers
        lattice, (rows,) = fitted(
            lattice,
            lambda label: numbers.setdefault(word, len(numbers)) if (word := self._word_of(label)) else -1,
            partial(_collect, self._order),
            max_arcs,
        )
        self._rows.append(rows)
        self.size += len(rows)
        return lattice


@jit
def _collect(
    order: int, source: np.ndarray, target: np.ndarray, word: np.ndarray, limit: int
) -> tuple[np.ndarray]:
    """Carry every history along every arc; give no rows if that takes more than `limit` steps.

    Word strings are the nodes of a tree. Each has a parent, a last word, a length, and the node that
    lacks its first word, which is the history after a whole n-gram.
    """
    nodes = [(0, PAD, 0, 0)]
    children = {-1: 0}
    final = source[-1] + 1
    latest = np.full(final, -1)  # each state's histories are a linked list
    start = 0
    if order > 1:
        start = _child(nodes, children, 0, BOS)
    histories = [(start, -1)]
    latest[0] = 0
    reached = {-1}
    for arc in range(len(source)):
        state, place = int64(target[arc]), latest[source[arc]]
        while place >= 0:
            node, place = histories[place]
            limit -= 1
            if state == final:
                _child(nodes, children, node, EOS)
                continue
            if word[arc] >= 0:
                node = _child(nodes, children, node, word[arc])
                if nodes[node][2] == order:
                    node = nodes[node][3]
            known = len(reached)
            reached.add(_pair(node, state))
            if len(reached) > known:
                histories.append((node, latest[state]))
                latest[state] = len(histories) - 1
        if limit < 0:
            return (np.empty((0, order), np.int32),)

    is_part = np.zeros(len(nodes), np.bool_)  # a row serves its parts too
    for parent, _, _, shorter in nodes:
        is_part[parent] = is_part[shorter] = True
    whole = np.flatnonzero(~is_part)
    rows = np.full((len(whole), order), PAD, np.int32)
    for row, node in enumerate(whole):
        for column in range(nodes[node][2]):
            rows[row, order - 1 - column] = nodes[node][1]
            node = nodes[node][0]
    return (rows,)


@jit
def _pair(high: int, low: int) -> int:
    """One key for two numbers below 2**31, with both in its low bits, which place it in a hash table."""
    return high << 32 | (low + high * 0x9E3779B1) & 0xFFFFFFFF


@jit
def _child(nodes: list[tuple[int, int, int, int]], children: dict[int, int], node: int, word: int) -> int:
    """The node that adds `word`. It is made if it is new, as are those that lack its first words."""
    first, made = -1, -1
    while True:
        child = children.setdefault(_pair(node, word), len(nodes))
        if made < 0:
            first = child
        else:
            nodes[made] = (nodes[made][0], nodes[made][1], nodes[made][2], child)
        if child < len(nodes):
            return first
        nodes.append((node, int64(word), nodes[node][2] + 1, 0))
        if node == 0:
            return first
        node, made = nodes[node][3], child

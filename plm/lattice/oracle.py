"""How good and how large a lattice is, against a reference."""

from collections.abc import Sequence

import numpy as np

from plm.jit import jit
from plm.lattice.lattice import Lattice
from plm.lattice.paths import arc_words


def oracle_errors(lattice: Lattice, reference: Sequence[str]) -> int:
    """The fewest word errors of any path."""
    word, numbers = arc_words(lattice)
    wanted = np.array([numbers.get(each, -1) for each in reference], np.int64)
    return _fewest_errors(lattice.source, lattice.target, word, wanted, lattice.num_states)


def density(lattices: Sequence[Lattice], references: Sequence[Sequence[str]]) -> float:
    """Word arcs per reference word."""
    return sum(lattice.num_word_arcs for lattice in lattices) / max(1, sum(map(len, references)))


@jit
def _fewest_errors(
    source: np.ndarray, target: np.ndarray, word: np.ndarray, wanted: np.ndarray, num_states: int
) -> int:
    # A state's row holds its fewest errors against each prefix of the reference. It lives only from
    # the first arc into the state to the last arc out, so memory follows the lattice's width.
    size = len(wanted) + 1
    no_row = np.empty(0, np.int32)
    rows = [no_row for _ in range(num_states)]
    rows[0] = np.empty(size, np.int32)
    for place in range(size):
        rows[0][place] = place
    for arc in range(len(source)):
        if len(rows[target[arc]]) == 0:
            rows[target[arc]] = np.empty(size, np.int32)
            rows[target[arc]][:] = size + num_states
        before, after = rows[source[arc]], rows[target[arc]]
        inserted = int(word[arc] != 0)
        errors = before[0] + inserted
        after[0] = min(after[0], errors)
        for place in range(1, size):
            matched = before[place - 1] + (word[arc] != wanted[place - 1])
            errors = min(errors + 1, before[place] + inserted, matched)
            after[place] = min(after[place], errors)
        if arc + 1 == len(source) or source[arc + 1] != source[arc]:
            rows[source[arc]] = no_row
    return rows[-1][-1]

"""The sentence end of a lattice."""

from dataclasses import replace

import numpy as np

from plm.lattice.lattice import Lattice


def with_sentence_end(lattice: Lattice, *, even_if_empty: bool = False) -> Lattice:
    """Make sure that every path ends in an epsilon arc, to carry the sentence end's score."""
    final = lattice.num_states - 1
    ending = lattice.target == final
    if not lattice.label[ending].any() and (lattice.num_arcs or not even_if_empty):
        return lattice

    def extended(column: np.ndarray, value: float = 0) -> np.ndarray:
        return np.append(column, column.dtype.type(value))

    time = lattice.end[ending].max(initial=0)
    return replace(
        lattice,
        source=extended(lattice.source, final),
        target=extended(lattice.target + (ending & (lattice.label == 0)), final + 1),
        label=extended(lattice.label),
        begin=extended(lattice.begin, time),
        end=extended(lattice.end, time),
        scores={name: extended(column) for name, column in lattice.scores.items()},
        total=extended(lattice.total),
        alignment=None if lattice.alignment is None else np.array([*lattice.alignment, b""], object),
    )

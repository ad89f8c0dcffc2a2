"""Putting the search's arcs into the order and the form that a `Lattice` has."""

import numpy as np

from plm.jit import jit
from plm.search.backtrace import (
    BEGIN,
    BONUS,
    END,
    IS_NEW,
    LABEL,
    LM_SCORE,
    PHONE_LM,
    PRIOR,
    SOURCE,
    TARGET,
    TOTAL,
    WORD_LM,
)


@jit
def _number_states(whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each state's rank among those in use, and how many arcs leave earlier states."""
    size = 0
    for arc in range(whole.shape[1]):
        size = max(size, max(whole[SOURCE, arc], whole[TARGET, arc]) + 1)
    ranks, places = np.zeros(size, np.int32), np.zeros(size, np.int32)
    for arc in range(whole.shape[1]):
        ranks[whole[SOURCE, arc]] = ranks[whole[TARGET, arc]] = 1
        places[whole[SOURCE, arc]] += 1
    rank, place = 0, 0
    for state in range(size):
        ranks[state], rank = rank, rank + ranks[state]
        places[state], place = place, place + places[state]
    return ranks, places


@jit
def in_order(
    whole: np.ndarray, scores: np.ndarray, frame_seconds: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort the arrays of `harvest` by source, and number the states without gaps.

    No topological sort is needed, since every arc leads to a root that is newer than its source.

    The first result has the rows SOURCE, TARGET and LABEL. The second, in float32, has the two times in
    seconds; the acoustic, word LM, phone LM and prior scores; the bonus; and 1 for a new word. The third has
    the totals.
    """
    count, (ranks, places) = whole.shape[1], _number_states(whole)
    arcs, columns, total = np.empty((3, count), np.int32), np.empty((8, count), np.float32), np.empty(count)
    for arc in range(count):
        source = whole[SOURCE, arc]
        i = places[source]
        places[source] += 1
        arcs[SOURCE, i], arcs[TARGET, i] = ranks[source], ranks[whole[TARGET, arc]]
        arcs[LABEL, i], total[i] = whole[LABEL, arc], scores[TOTAL, arc]
        columns[0, i], columns[1, i] = whole[BEGIN, arc] * frame_seconds, whole[END, arc] * frame_seconds
        columns[2, i], columns[3, i] = scores[TOTAL, arc] - scores[LM_SCORE, arc], scores[WORD_LM, arc]
        columns[4, i], columns[5, i] = scores[PHONE_LM, arc], scores[PRIOR, arc]
        columns[6, i], columns[7, i] = scores[BONUS, arc], whole[IS_NEW, arc]
    return arcs, columns, total

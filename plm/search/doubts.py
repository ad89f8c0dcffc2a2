"""How unsure an acoustic model was in each frame, which a lattice keeps for its words' confidences."""

import numpy as np

from plm.jit import jit
from plm.lattice.doubts import CHANGE, COLUMNS, NEW_TOKEN, RIVAL, STRAY, Doubts
from plm.text.tokens import Tokens


@jit
def _measure(rows: np.ndarray, blank: int, boundary: int) -> np.ndarray:
    values = np.empty((len(rows), COLUMNS), np.float32)
    for t in range(len(rows)):
        best, second, chance = rows[t].best, rows[t].second, rows[t].p_second
        before = rows[t - 1].best if t else blank
        after = rows[t + 1].best if t + 1 < len(rows) else blank
        # The runner-up spells the same if it only moves the edge between two tokens, or a token and blanks.
        if second == blank:
            is_same = (best == before) != (best == after)
        elif best == blank:
            is_same = (second == before) != (second == after)
        else:
            is_same = (second == before and best == after) or (second == after and best == before)
        is_quiet = best in (blank, boundary)
        values[t, CHANGE] = max(1 - rows[t].p_best - (chance if is_same else 0), 0)
        values[t, RIVAL] = 0 if is_same or blank in (best, second) else chance
        values[t, STRAY] = chance if is_quiet else 1
        values[t, NEW_TOKEN] = not is_quiet and best != before
    return values


def measure_doubts(rows: np.ndarray, tokens: Tokens, frame_seconds: float, first: int = 0) -> Doubts:
    """Measure sparse rows, of which the first is frame `first` of the utterance."""
    boundary = -1 if tokens.boundary is None else tokens.boundary
    return Doubts(_measure(rows, tokens.blank, boundary), first, frame_seconds)

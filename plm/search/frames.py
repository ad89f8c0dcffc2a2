"""From an acoustic model's scores to the rows of probabilities that the search reads."""

import math

import numpy as np

from plm.jit import inline, jit
from plm.lm.simd import quick_exp
from plm.search.options import SearchOptions
from plm.search.vocabulary import UNUSED, Models

# After a row's tokens come two more chances that the frame is blank, for which a boundary counts too: in
# part inside a prefix of the lexicon, where acoustic models often split a long word, and fully between words.
LISTED, BETWEEN, EXTRA_COLUMNS = -2, -1, 2

_LONGEST_RUN = 50  # frames


@inline
def _end_run(run: np.ndarray, state: np.ndarray, rows: np.ndarray, times: np.ndarray, count: int) -> int:
    if not state[1]:
        return count
    for column in range(len(run)):
        rows[count, column] = run[column]
    times[count], state[1] = state[2], 0
    return count + 1


@jit
def _prepare(
    scores: np.ndarray, roles: np.ndarray, blank: int, boundary: int, bonus: float, join: float, quiet: float,
    run: np.ndarray, state: np.ndarray, last: bool,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """`state` holds the frames read so far, the length of the open run of blanks, and its first frame."""
    frames, width = scores.shape
    chances = np.empty((frames, width), np.float32)
    for t in range(frames):
        top = scores[t, 0]
        for token in range(width):
            top = max(top, scores[t, token])
        for token in range(width):
            chances[t, token] = scores[t, token] - top
    flat = chances.reshape(-1)
    for i in range(len(flat)):
        flat[i] = quick_exp(flat[i])

    rows, times = np.empty((frames + 2, width + EXTRA_COLUMNS), np.float32), np.empty(frames + 2, np.int32)
    count = 0
    for t in range(frames):
        row = chances[t]
        silent, spoken, top = np.float32(0), np.float32(0), np.float32(0)
        for token in range(width):
            if roles[token] == UNUSED:  # marks such as <unk> count as blanks
                silent += row[token]
            else:
                spoken += row[token]
                top = max(top, row[token])
        is_quiet = top * bonus < silent * quiet
        if not is_quiet or state[1] == _LONGEST_RUN:
            count = _end_run(run, state, rows, times, count)
        scale, stay = np.float32(bonus / (silent + spoken)), silent / (silent + spoken)
        out = rows[count]
        for token in range(width):
            out[token] = row[token] * scale
        pause = out[boundary] if boundary >= 0 else np.float32(0)
        out[blank], out[LISTED], out[BETWEEN] = stay, stay + pause * join, stay + pause
        if not is_quiet:
            times[count] = state[0]
            count += 1
        elif state[1]:  # a run is one frame, in which a token may stand in for any one of its blanks
            before = run[blank]
            for token in range(width):
                run[token] = run[token] * stay + before * out[token]
            run[blank], run[LISTED], run[BETWEEN] = (
                before * stay,
                run[LISTED] * out[LISTED],
                run[BETWEEN] * out[BETWEEN],
            )
            state[1] += 1
        else:
            for column in range(len(run)):
                run[column] = out[column]
            state[1], state[2] = 1, state[0]
        state[0] += 1
    if last:
        count = _end_run(run, state, rows, times, count)
        for column in range(len(run)):
            rows[count, column] = column == boundary
        rows[count, BETWEEN] = 1
        times[count] = -1
        count += 1
    return rows[:count], times[:count]


class Frames:
    """Prepares one utterance, piece by piece; how it is cut into pieces makes no difference."""

    def __init__(self, models: Models, options: SearchOptions) -> None:
        factors = math.exp(options.blank_cost), math.exp(-options.join_cost), math.exp(-options.blank_run)
        self._state = np.zeros(3, np.int64)
        run = np.empty(len(models.roles) + EXTRA_COLUMNS, np.float32)
        self._arguments = models.roles, models.blank, models.boundary, *factors, run, self._state

    def __len__(self) -> int:
        return int(self._state[0])

    def prepare(self, log_scores: np.ndarray, *, last: bool) -> tuple[np.ndarray, np.ndarray]:
        """The rows, and the frame at which each begins. The last piece ends in a row that closes words."""
        return _prepare(log_scores, *self._arguments, last)

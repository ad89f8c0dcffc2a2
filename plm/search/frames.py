"""Turning an acoustic model's scores into the rows of probabilities that the search reads.

A row has a column for each token, and two more. It stands for one frame, or for a *run*: frames in a row
that are almost surely blank, which the search then reads in one step.
"""

import math
from typing import NamedTuple

import numpy as np

from plm.jit import inline, jit
from plm.lm.simd import copy_row, quick_exp
from plm.search.options import SearchOptions
from plm.search.vocabulary import UNUSED, Models

# The last two columns are the probability of a blank once the boundary token counts as one too. It counts
# in part inside a prefix of the lexicon, where acoustic models often split a long word, and fully between
# words.
LISTED, BETWEEN, EXTRA_COLUMNS = -2, -1, 2

CLOSING_TIME = -1  # the time of the row that is added after the utterance's last frame

_LONGEST_RUN = 50  # frames

# What one piece of an utterance leaves for the next, beside the row of the open run.
_STATE = np.dtype(
    [
        ("frames_read", "i8"),
        ("run_length", "i8"),  # in frames; 0 while no run is open
        ("run_begin", "i8"),  # the open run's first frame
    ]
)


class _Settings(NamedTuple):
    blank: int
    boundary: int  # -1 if there is none
    token_bonus: float  # multiplies the other tokens' probabilities, which is how blanks pay `blank_cost`
    join_share: float  # the share of the boundary's probability that counts towards LISTED
    run_ratio: float  # a frame belongs in a run if its best token has less than this times the blank's


@jit
def _exponentiate(scores: np.ndarray) -> np.ndarray:
    """Return each frame's probabilities, scaled so that the frame's largest is 1."""
    frames, tokens = scores.shape
    masses = np.empty((frames, tokens), np.float32)
    for t in range(frames):
        top = scores[t, 0]
        for token in range(tokens):
            top = max(top, scores[t, token])
        for token in range(tokens):
            masses[t, token] = scores[t, token] - top
    flat = masses.reshape(-1)
    for i in range(len(flat)):  # one long loop, which the compiler vectorises
        flat[i] = quick_exp(flat[i])
    return masses


@inline
def _weigh(frame: np.ndarray, roles: np.ndarray) -> tuple[np.float32, np.float32, np.float32]:
    """Return the masses of the blank, of the whole frame and of its best other token.

    Marks that spell nothing, such as <unk>, count as the blank.
    """
    blank, spoken, best = np.float32(0), np.float32(0), np.float32(0)
    for token in range(len(frame)):
        if roles[token] == UNUSED:
            blank += frame[token]
        else:
            spoken += frame[token]
            best = max(best, frame[token])
    return blank, blank + spoken, best


@inline
def _fill_row(
    row: np.ndarray, frame: np.ndarray, blank_mass: np.float32, total_mass: np.float32, settings: _Settings
) -> None:
    """Normalise one frame into `row`, and fill in its three columns for the blank."""
    scale = np.float32(settings.token_bonus / total_mass)
    for token in range(len(frame)):
        row[token] = frame[token] * scale
    blank = blank_mass / total_mass
    boundary = row[settings.boundary] if settings.boundary >= 0 else np.float32(0)
    row[settings.blank] = blank
    row[LISTED] = blank + boundary * settings.join_share
    row[BETWEEN] = blank + boundary


@inline
def _add_to_run(run: np.ndarray, state: np.void, row: np.ndarray, blank: int) -> None:
    """Add a frame's row to the open run, or open a run with it.

    A run is blank if all its frames are, and it holds a token if one frame does and the others are blank.
    """
    if state["run_length"] == 0:
        copy_row(row, run)
        state["run_begin"] = state["frames_read"]
    else:
        run_blank, row_blank = run[blank], row[blank]
        for token in range(len(run) - EXTRA_COLUMNS):
            run[token] = run[token] * row_blank + run_blank * row[token]
        run[blank] = run_blank * row_blank
        run[LISTED] *= row[LISTED]
        run[BETWEEN] *= row[BETWEEN]
    state["run_length"] += 1


@inline
def _end_run(run: np.ndarray, state: np.void, rows: np.ndarray, times: np.ndarray, count: int) -> int:
    """Put the open run, if there is one, after the first `count` rows. Returns the new count."""
    if state["run_length"] == 0:
        return count
    copy_row(run, rows[count])
    times[count] = state["run_begin"]
    state["run_length"] = 0
    return count + 1


@inline
def _fill_closing_row(row: np.ndarray, boundary: int) -> None:
    """Make `row` a certain boundary, which ends any unfinished word and changes nothing between words."""
    for column in range(len(row)):
        row[column] = 1 if column == boundary else 0
    row[BETWEEN] = 1


@jit
def _prepare(
    scores: np.ndarray,
    roles: np.ndarray,
    settings: _Settings,
    run: np.ndarray,
    states: np.ndarray,
    last: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Do the work of `Frames.prepare`. `run` and the one record in `states` are updated in place."""
    state = states[0]
    frames, tokens = scores.shape
    masses = _exponentiate(scores)

    most_rows = frames + 2  # with a run that the last piece left open, and the closing row
    rows = np.empty((most_rows, tokens + EXTRA_COLUMNS), np.float32)
    times = np.empty(most_rows, np.int32)
    count = 0
    for t in range(frames):
        frame = masses[t]
        blank_mass, total_mass, best_mass = _weigh(frame, roles)
        belongs_in_run = best_mass * settings.token_bonus < blank_mass * settings.run_ratio
        if not belongs_in_run or state["run_length"] == _LONGEST_RUN:
            count = _end_run(run, state, rows, times, count)
        row = rows[count]
        _fill_row(row, frame, blank_mass, total_mass, settings)
        if belongs_in_run:
            _add_to_run(run, state, row, settings.blank)  # the next frame writes over `row`
        else:
            times[count] = state["frames_read"]
            count += 1
        state["frames_read"] += 1
    if last:
        count = _end_run(run, state, rows, times, count)
        _fill_closing_row(rows[count], settings.boundary)
        times[count] = CLOSING_TIME
        count += 1
    return rows[:count], times[:count]


class Frames:
    """Prepares one utterance, piece by piece; how it is cut into pieces makes no difference."""

    def __init__(self, models: Models, options: SearchOptions) -> None:
        self._roles = models.roles
        self._settings = _Settings(
            blank=models.blank,
            boundary=models.boundary,
            token_bonus=math.exp(options.blank_cost),
            join_share=math.exp(-options.join_cost),
            run_ratio=math.exp(-options.blank_run),
        )
        self._run = np.empty(len(models.roles) + EXTRA_COLUMNS, np.float32)
        self._states = np.zeros(1, _STATE)

    def __len__(self) -> int:
        return int(self._states["frames_read"][0])

    def prepare(self, log_scores: np.ndarray, *, last: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows, and the frame at which each begins. The last piece ends in the closing row."""
        return _prepare(log_scores, self._roles, self._settings, self._run, self._states, last)

"""Turning sparse rows into the steps that the search takes.

A step stands for one frame, or for a *run*: frames in a row that are almost surely blank. Its tokens are
listed in `space.heard`, and `space.chances` has their probabilities, with 0 for every other token.
"""

from typing import Any

import numpy as np

from plm.jit import inline, int64
from plm.search.breaks import UNUSED
from plm.search.nodes import SearchState, at
from plm.search.scores import SearchParams
from plm.search.vocabulary import Models

_LONGEST_RUN = 50  # frames


@inline
def clear_step(space: SearchState) -> None:
    step = space.step[0]
    for i in range(step.tokens):
        space.chances[np.uint64(at(space.heard, i))] = 0
    step.tokens, step.frames, step.blank, step.listed, step.between = 0, 0, 1.0, 1.0, 1.0


@inline
def _weigh(models: Models, row: Any) -> tuple[np.float64, np.float32]:
    """Return the probabilities of the blank and of the best other token.

    Marks that spell nothing, such as <unk>, count as the blank.
    """
    blank, best = np.float64(row.p_blank), np.float32(0)
    for i in range(row["count"]):
        token, chance = at(row.tokens, i), at(row.p, i)
        if at(models.roles, token) != UNUSED:
            best = max(best, chance)
        elif token != models.blank:
            blank += chance
    return blank, best


@inline
def _add_frame(models: Models, params: SearchParams, space: SearchState, row: Any, blank: float) -> None:
    """Add a frame to the step, whose tokens' probabilities are kept as multiples of its blank's for now.

    A run is blank if all its frames are, and it holds a token if one frame does and the others are blank.
    """
    step, scale = space.step[0], params.token_bonus / blank
    count = step.tokens
    for i in range(row["count"]):
        token = np.uint64(at(row.tokens, i))
        if models.roles[token] != UNUSED:
            space.heard[np.uint64(count)] = token
            count += space.chances[token] == 0
            space.chances[token] += at(row.p, i) * scale
    boundary = row.p_boundary * params.token_bonus if models.boundary >= 0 else 0.0
    step.blank *= blank
    step.listed *= blank + boundary * params.join_share
    step.between *= blank + boundary
    step.tokens, step.frames, step.end = count, step.frames + 1, step.end + 1


@inline
def next_step(
    models: Models, params: SearchParams, space: SearchState, rows: np.ndarray, t: int, last: bool
) -> tuple[int, bool]:
    """Read rows from `t` into the step. Returns the first that is left, and whether the step is whole.

    A run that reaches the end of `rows` stays open unless they are the `last`, so it makes no difference how
    an utterance is cut into pieces.
    """
    step, is_whole = space.step[0], False
    while t < len(rows) and not is_whole:
        blank, best = _weigh(models, at(rows, t))
        is_quiet = best * params.token_bonus < blank * params.run_ratio
        if is_quiet or not step.frames:
            _add_frame(models, params, space, at(rows, t), blank)
            t += 1
        is_whole = not is_quiet or step.frames == _LONGEST_RUN
    is_whole = is_whole or (last and step.frames > 0)
    if is_whole:
        for i in range(step.tokens):
            space.chances[np.uint64(at(space.heard, i))] *= step.blank
    return int64(t), is_whole


@inline
def closing_step(models: Models, space: SearchState) -> None:
    """Make the step a certain boundary, which ends any unfinished word and changes nothing between words."""
    step = space.step[0]
    step.blank, step.listed = 0.0, 0.0
    if models.boundary >= 0:
        space.heard[0], space.chances[models.boundary], step.tokens = models.boundary, 1.0, 1

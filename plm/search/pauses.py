"""Where an utterance's segments end: at pauses, and the longer a segment has lasted, the shorter the pause.

The rule reads only each frame's likeliest token, so neither the weights nor the cutting of a stream move it.
"""

import math
from functools import lru_cache

import numpy as np

from plm.jit import kernel
from plm.search.breaks import UNUSED, may_follow
from plm.search.vocabulary import Models
from plm.text.pieces import ends_inside_character
from plm.text.tokens import Tokens

# All are in seconds here, and in frames in a _STATE record.
_LIMITS = {
    "pause": 1.0,  # this long without a letter, phone or piece ends a segment
    "short_pause": 0.3,
    "long": 20.0,  # a segment of this age ends at a short pause
    "too_long": 40.0,  # one of this age ends between any two words
    "longest": 80.0,  # and one of this age ends at once
    "silence": 5.0,  # the longest segment without speech
}

_CUT = 3  # bytes of an unfinished character, at most

_STATE = np.dtype(
    [
        *((name, "i8") for name in _LIMITS),
        ("age", "i8"),  # frames since the segment's speech began; 0 until it does
        ("quiet", "i8"),  # the segment's frames since its last spoken one
        ("token", "i8"),  # the last frame's likeliest
    ]
)


@lru_cache(8)
def _first_state(frame_seconds: float) -> np.ndarray:
    frames = (math.ceil(min(seconds / frame_seconds, 1 << 62)) for seconds in _LIMITS.values())
    return np.array([(*frames, 0, 0, 0)], _STATE)


@kernel
def _find_end(states: np.ndarray, rows: np.ndarray, roles: np.ndarray, boundary: int) -> int:
    state = states[0]
    for t in range(len(rows)):
        token = rows[t].best
        is_new = token != state.token and boundary < 0 and roles[token] != UNUSED
        is_between_words = state.token == boundary or (
            is_new and may_follow(roles[state.token], roles[token], True)
        )
        needed = state.short_pause if state.age >= state.long else state.pause if state.age else state.silence
        if state.quiet >= needed or state.age >= (state.too_long if is_between_words else state.longest):
            state.age, state.quiet = 0, 0
            return t
        is_spoken = roles[token] != UNUSED and token != boundary
        state.age += is_spoken or state.age > 0
        state.quiet, state.token = 0 if is_spoken else state.quiet + 1, token
    return len(rows)


class Pauses:
    """Follows one utterance's rows."""

    def __init__(self, models: Models, tokens: Tokens, frame_seconds: float) -> None:
        self._models, self._tokens, self._states = models, tokens, _first_state(frame_seconds).copy()
        self._last, self._written = tokens.blank, ""  # the likeliest token, and the end of what those write
        self._is_overdue = False  # an end has been passed over, and no byte has come since

    def find_end(self, rows: np.ndarray) -> int:
        """Read rows until a segment ends, and return how many that took. If it goes on, that is all.

        An end that would fall between the bytes of a character is passed over, once for each token.
        """
        done = 0
        while True:
            end = done + _find_end(self._states, rows[done:], self._models.roles, self._models.boundary)
            is_cut = self._tokens.cut_characters and self._cuts_character(rows["best"][done:end])
            if end == len(rows) or not is_cut:
                return end
            done, self._is_overdue = end, True

    def _cuts_character(self, best: np.ndarray) -> bool:
        """Read more frames' likeliest tokens, and tell whether their text now ends inside a character."""
        best = np.append(self._last, best)
        new = best[1:][(best[1:] != best[:-1]) & (self._models.roles[best[1:]] != UNUSED)]
        self._last, self._is_overdue = best[-1], self._is_overdue and not len(new)
        self._written = self._written[-_CUT:] + "".join(self._tokens.texts[token] for token in new[-_CUT:])
        return ends_inside_character(self._written) and not self._is_overdue

    def restart(self) -> None:
        """Begin a new segment here."""
        self._states["age"] = self._states["quiet"] = 0

    @property
    def is_quiet(self) -> bool:
        """This is true after a short pause."""
        return bool(self._states["quiet"][0] >= self._states["short_pause"][0])

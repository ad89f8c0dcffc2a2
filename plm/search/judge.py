"""Weights that follow the utterance, and when the search takes new ones.

A judge is asked only at fixed places: at each segment's end, and after each `STRETCH_SECONDS` without one.
So a stream takes the same weights as one call, however it is cut.
"""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from plm.lattice.weights import Weights
from plm.search.breaks import UNUSED
from plm.search.scores import SearchParams

STRETCH_SECONDS = 20.0

Weighing = tuple[SearchParams, Weights]  # the search's form, and what it stands for
Release = tuple[np.ndarray, bool, Weighing]  # rows to search, whether they end a segment, and their weights


class Judge(Protocol):
    """Chooses one utterance's weights from its sparse rows."""

    def read(self, rows: np.ndarray) -> None:
        """Take the rows from one fixed place to the next, of which there may be none."""

    def params(self) -> Weighing:
        """Choose from all rows so far, which may hold no speech. `SearchSetup.weighing` makes the pair."""


class Judged:
    """Hands rows on to the search, with the weights to search them under.

    Until the judge has read `stretch` rows, rows are held back until it has read them too. Later ones pass
    at once, under the weights of the last fixed place. It never reads a stretch of blanks between others.
    """

    def __init__(self, new_judge: Callable[[], Judge], stretch: int, roles: np.ndarray) -> None:
        self._new_judge, self._stretch, self._roles = new_judge, stretch, roles
        self._judge = new_judge()
        self._opening: list[np.ndarray] = []  # the stretches that were held back
        self._rows: list[np.ndarray] = []  # since the last fixed place
        self._unread = 0
        self._weighing: Weighing | None = None  # None while rows are held back

    @property
    def is_holding(self) -> bool:
        return self._weighing is None and self._unread > 0

    def held(self) -> np.ndarray:
        if len(self._rows) > 1:
            self._rows = [np.concatenate(self._rows)]
        return self._rows[0]

    def guess(self, rows: np.ndarray) -> Weighing:
        """Return the weights for some held rows, were they the last. Nothing changes."""
        judge = self._new_judge()
        for stretch in [*self._opening, rows]:
            judge.read(stretch)
        return judge.params()

    def release(self, rows: np.ndarray, *, ends: bool, last: bool) -> Iterator[Release]:
        """Take rows of one segment, and yield those that can now be searched.

        ends: the segment ends with them. last: so does the utterance.
        """
        while len(rows) > (room := self._stretch - self._unread):
            yield from self._take(rows[:room], False)
            yield from self._ask(False, False)
            rows = rows[room:]
        yield from self._take(rows, ends)
        if ends and not (last and self._weighing):
            yield from self._ask(True, last)

    def _take(self, rows: np.ndarray, ends: bool) -> Iterator[Release]:
        if len(rows) or not self._rows:
            self._rows.append(rows)
            self._unread += len(rows)
        if self._weighing:
            yield rows, ends, self._weighing

    def _ask(self, ends: bool, last: bool) -> Iterator[Release]:
        rows = self.held()
        self._rows, self._unread = [], 0
        is_heard = last or (self._roles[rows["best"]] != UNUSED).any()
        if is_heard:
            self._judge.read(rows)
        weighing = self._judge.params()
        if self._weighing is None:
            yield rows, ends, weighing
            if is_heard:
                self._opening.append(rows)
        if sum(map(len, self._opening)) >= self._stretch:
            self._weighing = weighing

"""What pauses, the ends of segments and changes of speaker tell of the breaks between words."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plm.annotations.document import Segment
from plm.writing.marks import Break

_EDGES = (0.1, 0.2, 0.35, 0.55, 0.8, 1.2)  # seconds, between the classes of pause
# The shares of those classes: inside an utterance at each kind of break, and between two utterances.
_USUAL = np.array(
    [
        [0.75, 0.15, 0.05, 0.025, 0.015, 0.007, 0.003],
        [0.25, 0.15, 0.2, 0.2, 0.13, 0.05, 0.02],
        [0.03, 0.07, 0.1, 0.25, 0.25, 0.17, 0.13],
    ]
)
_BETWEEN = np.array([0.005, 0.01, 0.025, 0.13, 0.17, 0.23, 0.43])
_TRUST = 10.0  # a usual share counts as this many observations

INSIDE, END, TURN = range(3)  # where a gap is: in a segment, at its end, or where another voice then speaks


class Gap(NamedTuple):
    """What follows a word."""

    place: int
    pause: float  # in seconds


@dataclass(frozen=True)
class Timing:
    """Each table has a row of shares for each kind of break."""

    places: list[list[float]]
    pauses: list[list[float]]  # inside an utterance

    def __post_init__(self) -> None:
        for table, shape in ((self.places, (len(Break), 3)), (self.pauses, _USUAL.shape)):
            if not (np.array(table, float).reshape(shape) > 0).all():
                raise ValueError("a share is not positive")

    @classmethod
    def learn(cls, places: Iterable[tuple[Break, int]], pauses: Iterable[tuple[Break, float]]) -> Self:
        at, paused = np.zeros((len(Break), 3)), _TRUST * _USUAL
        for kind, place in places:
            at[kind, place] += 1
        for kind, pause in pauses:
            paused[kind, bisect_right(_EDGES, pause)] += 1
        # Until the transcripts show more, a turn tells what any end of a segment does.
        ends = at[:, END:].sum(axis=1)
        ending = (ends + np.array([0.01, 0.1, 0.5])) / (at.sum(axis=1) + 1)
        rate = (at[:, TURN].sum() + 1) / (ends.sum() + 2)
        turning = np.minimum(rate * (at[:, TURN] + _TRUST) / (rate * ends + _TRUST), 0.99)
        turning = turning if at[:, TURN].any() else np.full(len(Break), rate)
        shares = np.array([1 - ending, ending * (1 - turning), ending * turning]).T
        return cls(shares.tolist(), (paused / paused.sum(axis=1, keepdims=True)).tolist())

    def scores(self, gaps: Sequence[Gap], *, her_segments: bool) -> np.ndarray:
        """Return the (gaps, breaks) log-likelihoods.

        A segment that plm cut may end inside an utterance or hold several, so then only its pauses tell.
        """
        place = np.array([gap.place for gap in gaps])
        pause = np.searchsorted(_EDGES, [gap.pause for gap in gaps], side="right")
        places = np.array(self.places).T
        inside = places[INSIDE] * np.array(self.pauses).T[pause]
        if her_segments:
            return np.log(np.where((place == INSIDE)[:, None], inside, places[place]))
        either = inside + places[END:].sum(axis=0) * _BETWEEN[pause, None]
        return np.log(np.where((place == TURN)[:, None], places[TURN], either))


def voices(segments: Sequence[Segment]) -> list[list[tuple[int, bool]]]:
    """List each voice's segments in order of time: its index, and whether another voice speaks next."""
    order = sorted(range(len(segments)), key=lambda number: segments[number].begin)
    keys = [(segments[n].speaker, segments[n].channel, segments[n].tier) for n in order]
    found: dict[object, list[tuple[int, bool]]] = {}
    for place, (number, key) in enumerate(zip(order, keys, strict=True)):
        is_turn = place + 1 < len(order) and keys[place + 1] != key
        found.setdefault(key, []).append((number, is_turn))
    return list(found.values())

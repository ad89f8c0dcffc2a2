"""Stretches of time: how much they share, and which of many lie at a place."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple, Protocol

_MARGIN_SECONDS = 0.5


class Span(Protocol):
    @property
    def begin(self) -> float: ...

    @property
    def end(self) -> float: ...


class Stretch(NamedTuple):
    begin: float
    end: float


def shared_seconds(one: Span, other: Span) -> float:
    return max(min(one.end, other.end) - max(one.begin, other.begin), 0.0)


def mostly_inside(inner: Span, outer: Span) -> bool:
    return shared_seconds(inner, outer) > (inner.end - inner.begin) / 2


def are_one_stretch(one: Span, other: Span) -> bool:
    """Whether they share more than their margins."""
    return (
        shared_seconds(one, other) > _MARGIN_SECONDS or mostly_inside(one, other) or mostly_inside(other, one)
    )


def milliseconds(span: Span) -> tuple[int, int]:
    return round(1000 * span.begin), round(1000 * span.end)


class Timeline[T: Span]:
    def __init__(self, spans: Iterable[T]) -> None:
        self.spans = sorted(spans, key=lambda span: (span.begin, span.end))
        self._begins = [span.begin for span in self.spans]
        self._reached = list(accumulate((span.end for span in self.spans), max))

    def places(self, span: Span) -> range:
        """Return the places in `spans` from the first that overlaps `span` to the last."""
        return range(bisect_right(self._reached, span.begin), bisect_left(self._begins, span.end))

    def at(self, span: Span) -> list[T]:
        """Return those that overlap `span`, in order."""
        return [self.spans[place] for place in self.places(span) if self.spans[place].end > span.begin]

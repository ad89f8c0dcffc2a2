"""Decoding speech whose frames arrive in pieces."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from plm.errors import InputError
from plm.lattice.build import concatenate
from plm.lattice.lattice import Label, Lattice
from plm.lattice.word import Word, stretches
from plm.pipeline.hot_words import HotWords
from plm.pipeline.settings import Settings
from plm.pipeline.transcript import Transcript
from plm.search.relist import WordsMaker
from plm.search.run import UtteranceSearch
from plm.search.sparse import ROW


class Update(NamedTuple):
    """What is new in a stream. The settled words of all updates, in order, are the final words."""

    settled: list[Word]  # their times and confidences may still move until their segment ends
    tentative: list[Word]  # these follow, and replace the last update's
    segments: list[Transcript]  # those that have ended; their words are among the settled ones so far


class _SoFar(Transcript):
    """Segments as one transcript. Each has kept its words, so a long stream is not worked through again."""

    _segments: Sequence[Transcript]

    def __init__(self, segments: Sequence[Transcript]) -> None:
        vars(self).update(_segments=segments, settings=segments[-1].settings)

    @cached_property
    def lattice(self) -> Lattice:  # type: ignore[override]
        return replace(concatenate([segment.lattice for segment in self._segments]), partial=True)

    @cached_property
    def words(self) -> list[Word]:
        return [word for segment in self._segments for word in segment.words]

    @cached_property
    def text(self) -> str:
        spoken = (segment for segment in self._segments if segment.text)
        return " ".join(stretches(Label(one.text, (), one.words[0].attached) for one in spoken))

    @property
    def partial(self) -> bool:
        return True


class Stream:
    """Speech of any length, read piece by piece. `finish` gives what one call on all the frames would."""

    def __init__(
        self,
        run: UtteranceSearch,
        settings: Settings,
        as_rows: Callable[[Any], np.ndarray],
        words_maker: Callable[[HotWords | None, Any], WordsMaker],
    ) -> None:
        self._run, self._is_finished = run, False
        self._settings, self._as_rows, self._words_maker = settings, as_rows, words_maker
        self._segments: list[Transcript] = []
        self._open: Transcript | None = None  # the open segment, if no frames came since it was made
        self._told_segments = self._told_words = 0  # the words are those after these segments

    def _running(self) -> UtteranceSearch:
        if self._is_finished:
            raise InputError("the stream is finished; start another")
        self._open = None
        return self._run

    def _ended(self) -> list[Transcript]:
        self._segments += [
            Transcript(one, self._settings) for one in self._run.segments[len(self._segments) :]
        ]
        return self._segments

    def _open_segment(self) -> Transcript:
        self._open = self._open or Transcript(self._running().open_segment(), self._settings)
        return self._open

    def feed(self, scores: ArrayLike) -> None:
        self._running().read(self._as_rows(scores))

    def set_words(self, *, hot_words: HotWords | None = None, new_words: Any = None) -> None:
        """Replace both lists for the frames still to come. Words that have ended keep their scores."""
        run, make = self._running(), self._words_maker(hot_words, new_words)
        make({})  # so that a fault in the lists is reported here
        run.set_words(make)

    def end_segment(self) -> None:
        """Settle all words as a pause would, for a caller who knows that the speaker has stopped."""
        self._running().end_segment(np.empty(0, ROW))

    def so_far(self) -> Transcript:
        """Return all words so far, the tentative ones too. The transcript is marked `partial`."""
        return _SoFar([*self._ended(), self._open_segment()])

    def update(self) -> Update:
        """Return what is new since the last update. After `finish`, that is the rest."""
        segments = self._ended()[self._told_segments :]
        ended = [word for segment in segments for word in segment.words]
        words = [] if self._is_finished else self._open_segment().words
        # A vote among paths may change any word of its segment.
        count = 0 if self._is_finished or self._settings.consensus else self._run.count_settled()
        settled = (ended + words[:count])[self._told_words :]
        self._told_segments, self._told_words = len(self._segments), count
        return Update(settled, words[count:], [segment for segment in segments if segment.words])

    def finish(self) -> Transcript:
        run, self._is_finished = self._running(), True
        return Transcript(run.finish(np.empty(0, ROW)), self._settings)

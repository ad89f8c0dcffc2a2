"""Knowing an utterance again in a later state of its corpus.

An utterance is known by its sound file's content and its times, which survive a new name, folder or
transcript. If that file is gone, as after a change of format, it is known by its words or its recording's id.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from plm.corpora.corpus import Record

Digest = Callable[[Path], str | None]

_SAME_SECONDS = 0.1  # encoders pad a file by less than this


class Utterance(NamedTuple):
    audio: str  # the digest of the sound file
    recording: str
    start: float
    end: float
    text: str
    split: str

    @classmethod
    def of_row(cls, row: Sequence[Any]) -> Self:
        audio, recording, start, end, text, split = row
        return cls(str(audio), str(recording), float(start), float(end), str(text), str(split))

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def lasts_as_long_as(self, other: "Utterance") -> bool:
        return abs(self.seconds - other.seconds) < _SAME_SECONDS


def identify(
    recordings: Iterable[Record], supervisions: Iterable[Record], split: str, digest: Digest
) -> dict[str, Utterance]:
    """Describe each supervision, by its id."""
    files, digest = {one["id"]: Path(one["sources"][0]["source"]) for one in recordings}, cache(digest)
    found = {}
    for one in supervisions:
        name, start = one["recording_id"], one["start"]
        audio, end = digest(files[name]) or "", start + one["duration"]
        found[one["id"]] = Utterance(audio, name, start, end, one.get("text") or "", split)
    return found


class _Timeline:
    """The utterances of one recording."""

    def __init__(self, utterances: Sequence[Utterance]) -> None:
        self._utterances = utterances
        self._starts, self._ends = np.array([(one.start, one.end) for one in utterances]).T

    def matches(self, new: Utterance) -> list[Utterance]:
        """Return those that are most like `new`, of all that share half of its time or of theirs."""
        lengths = self._ends - self._starts
        shared = np.minimum(self._ends, new.end) - np.maximum(self._starts, new.start)
        scores = {}
        for index in np.flatnonzero(2 * shared >= np.minimum(lengths, new.seconds)).tolist():
            one, likeness = self._utterances[index], shared[index] / max(lengths[index], new.seconds)
            scores[one] = one.text == new.text, likeness, one.recording == new.recording
        best = max(scores.values(), default=None)
        return [one for one, score in scores.items() if score == best]


def match(now: Sequence[Utterance], earlier: Sequence[Utterance]) -> Iterator[list[Utterance]]:
    """Yield the `earlier` utterances that each of `now` stands for."""
    present = {one.audio for one in now}
    gone = [one for one in earlier if one.audio not in present]
    by_audio, by_name = (
        {label: _Timeline(group) for label, group in _grouped(utterances, field).items()}
        for utterances, field in ((earlier, "audio"), (gone, "recording"))
    )
    by_text = _grouped(gone, "text")
    for new in now:
        if new.audio in by_audio:
            yield by_audio[new.audio].matches(new)
        elif said := [one for one in by_text.get(new.text, ()) if one.lasts_as_long_as(new)]:
            yield [one for one in said if one.recording == new.recording] or said
        else:
            yield by_name[new.recording].matches(new) if new.recording in by_name else []


def _grouped(utterances: Iterable[Utterance], field: str) -> dict[str, list[Utterance]]:
    groups = defaultdict(list)
    for one in utterances:
        groups[getattr(one, field)].append(one)
    return groups

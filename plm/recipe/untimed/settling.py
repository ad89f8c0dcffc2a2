"""Keeping an earlier alignment's edges, since encoded frames are stored by the content of their samples."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from plm.corpora.corpus import Record
from plm.errors import InputError
from plm.recipe.untimed.files import read_alignment

_NEAR_SECONDS = 0.25
_SLACK_SECONDS = 0.04  # by which two models differ on where a word begins or ends


class Edges:
    def __init__(self, records: Iterable[Record]) -> None:
        self._spans = defaultdict(list)
        for record in records:
            self._spans[record["recording_id"]].append((record["start"], record["duration"]))

    @classmethod
    def of_alignment(cls, folder: Path) -> Self:
        try:
            return cls(read_alignment(folder).supervisions.values())
        except InputError:  # it is damaged, and about to be replaced
            return cls(())

    def settle(self, record: Record) -> Record:
        """Give an utterance the times of an earlier one that lies close by and holds all its words."""
        first, last = record["alignment"]["word"][0], record["alignment"]["word"][-1]
        begin, end = record["start"], record["start"] + record["duration"]
        for start, duration in self._spans.get(record["recording_id"], ()):
            is_near = max(abs(start - begin), abs(start + duration - end)) <= _NEAR_SECONDS
            spare = min(first[1] - start, start + duration - last[1] - last[2])
            if is_near and spare >= -_SLACK_SECONDS:
                return record | {"start": start, "duration": duration}
        return record

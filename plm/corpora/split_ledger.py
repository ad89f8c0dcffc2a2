"""The split that each utterance of an experiment was given, so that it never moves to another.

An utterance is known by its sound file's content and its times, which survive a new name, folder or
transcript. If that file is gone, as after a change of format, it is known by its words or its recording's id.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plm.corpora.corpus import Corpus, Record
from plm.corpora.splits import SplitOptions
from plm.errors import InputError
from plm.files.formats import Format

LEDGER = Format("list of splits", 1)

_SAME_SECONDS = 0.1  # encoders pad a file by less than this


class _Entry(NamedTuple):
    audio: str  # the digest of the sound file
    recording: str
    start: float
    end: float
    text: str
    split: str

    def lasts_as_long_as(self, other: "_Entry") -> bool:
        return abs((self.end - self.start) - (other.end - other.start)) < _SAME_SECONDS


class _Timeline:
    """The entries of one recording."""

    def __init__(self, entries: Sequence[_Entry]) -> None:
        self._entries = entries
        self._starts, self._ends = np.array([(one.start, one.end) for one in entries]).T

    def matches(self, new: _Entry) -> list[_Entry]:
        """Return the entries that are most like `new`, of those that share half of its time or of theirs."""
        lengths, length = self._ends - self._starts, new.end - new.start
        shared = np.minimum(self._ends, new.end) - np.maximum(self._starts, new.start)
        scores = {}
        for index in np.flatnonzero(2 * shared >= np.minimum(lengths, length)).tolist():
            one, likeness = self._entries[index], shared[index] / max(lengths[index], length)
            scores[one] = one.text == new.text, likeness, one.recording == new.recording
        best = max(scores.values(), default=None)
        return [one for one, score in scores.items() if score == best]


class SplitLedger:
    """A ledger that was written under other options counts as empty, since the user wants other sets."""

    def __init__(self, path: Path, options: SplitOptions, digest: Callable[[Path], str | None]) -> None:
        self._path, self._digest = path, cache(digest)
        self._options = {field.name: getattr(options, field.name) for field in fields(SplitOptions)}
        self._entries: list[_Entry] = []
        if path.exists():
            stored = LEDGER.read(path)
            try:
                if all(self._options[name] == value for name, value in stored["options"].items()):
                    self._entries = [
                        _Entry(str(audio), str(recording), float(start), float(end), str(text), str(split))
                        for audio, recording, start, end, text, split in stored["utterances"]
                    ]
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                raise InputError(f"{path}: damaged; remove it, and it is made again") from error

    def recall(self, corpus: Corpus) -> dict[str, str]:
        """Return the earlier split of each utterance that had one, by its id."""
        now = [self._entry(corpus.recordings, one, "") for one in corpus.supervisions.values()]
        found = ({one.split for one in entries} for entries in self._match(now))
        return {
            key: names.pop() for key, names in zip(corpus.supervisions, found, strict=True) if len(names) == 1
        }

    def write(self, splits: Mapping[str, Sequence[Sequence[Record]]]) -> None:
        """Store each split's recordings and supervisions. Utterances that left stay, as they may return."""
        now = []
        for name, (recordings, supervisions) in splits.items():
            by_id = {one["id"]: one for one in recordings}
            now += [self._entry(by_id, one, name) for one in supervisions]
        replaced = {one for entries in self._match(now) for one in entries}
        self._entries = [*now, *(one for one in self._entries if one not in replaced)]
        LEDGER.write(self._path, options=self._options, utterances=self._entries)

    def _entry(self, recordings: Mapping[str, Record], record: Record, split: str) -> _Entry:
        name, start = record["recording_id"], record["start"]
        audio = self._digest(Path(recordings[name]["sources"][0]["source"])) or ""
        return _Entry(audio, name, start, start + record["duration"], record["text"], split)

    def _match(self, now: Sequence[_Entry]) -> Iterator[list[_Entry]]:
        """Yield the earlier entries that each of these stands for."""
        present = {one.audio for one in now}
        gone = [one for one in self._entries if one.audio not in present]
        by_audio, by_name = (
            {label: _Timeline(group) for label, group in _grouped(entries, field).items()}
            for entries, field in ((self._entries, "audio"), (gone, "recording"))
        )
        by_text = _grouped(gone, "text")
        for new in now:
            if new.audio in by_audio:
                yield by_audio[new.audio].matches(new)
            elif said := [one for one in by_text.get(new.text, ()) if one.lasts_as_long_as(new)]:
                yield [one for one in said if one.recording == new.recording] or said
            else:
                yield by_name[new.recording].matches(new) if new.recording in by_name else []


def _grouped(entries: Iterable[_Entry], field: str) -> dict[str, list[_Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[getattr(entry, field)].append(entry)
    return groups

"""Drawing dev and test sets from a corpus, by whole sessions, speakers or sentences.

These groups are drawn in the order of their hashes, so the order of files makes no difference, and a larger
corpus draws nearly the same ones. An utterance whose split is known already keeps it.
"""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import regex

from plm.corpora.corpus import Record
from plm.errors import InputError

log = logging.getLogger(__name__)

_Key = Callable[[Record], str | None]  # names an utterance's group; one with no group stays in train
_Groups = dict[str, list[Record]]

_SLACK = 1.1  # a set may pass its quota by this factor, in words or in time, so that its last group is whole
_LEAST = 0.5  # of its quota: a smaller set is too small
_ENOUGH_SPEAKERS = 6


@dataclass(frozen=True)
class SplitOptions:
    held_out: float = 0.1  # the share of the words for each split that is not given
    held_out_max_hours: float = 1.0  # the most speech for each
    held_out_max_seconds: float = 30.0  # longer utterances stay in train
    held_out_min_words: int = 1  # and so do shorter sentences
    keep_speakers_apart: bool = False  # hold out whole speakers even if they are few or large
    session: str = ""  # a regular expression that finds, in a recording's id, a name to hold out whole

    def __post_init__(self) -> None:
        if not 0 < self.held_out < 0.5:
            raise InputError(f"held_out is {self.held_out}; give a share between 0 and 0.5")
        if not self.held_out_max_hours > 0:
            raise InputError(f"held_out_max_hours is {self.held_out_max_hours}; give a positive number")
        if self.session and self.keep_speakers_apart:
            raise InputError("session and keep_speakers_apart each say what to hold out whole; keep one")
        try:
            regex.compile(self.session)
        except regex.error as error:
            raise InputError(f"session {self.session!r}: not a regular expression: {error}") from error

    @property
    def groups(self) -> str:
        """Name what a corpus needs several of, for a message."""
        if self.session:
            return f"sessions (recordings whose ids match {self.session!r})"
        return "named speakers" if self.keep_speakers_apart else "different sentences"


@dataclass(frozen=True)
class _Size:
    words: float = 0
    seconds: float = 0

    @classmethod
    def of(cls, records: Collection[Record]) -> Self:
        return cls(sum(len(one["text"].split()) for one in records), sum(one["duration"] for one in records))

    def __add__(self, other: "_Size") -> "_Size":
        return _Size(self.words + other.words, self.seconds + other.seconds)

    def fits(self, quota: "_Size") -> bool:
        return self.words <= _SLACK * quota.words and self.seconds <= _SLACK * quota.seconds

    def is_enough(self, quota: "_Size") -> bool:
        return self.words >= _LEAST * quota.words


def draw_splits(
    pool: Sequence[Record],
    names: Sequence[str],
    options: SplitOptions,
    known: Mapping[str, str],
    barred: Collection[str] = (),
) -> dict[str, list[Record]]:
    """Divide `pool` among train and the sets in `names`.

    `known` gives the splits of earlier utterances, by id. The sentences in `barred` are not drawn.
    """
    drawing = _Drawing(pool, options, {key: one for key, one in known.items() if one in ("train", *names)})
    key = drawing.choose_key(names)
    drawing.follow(key)
    for number, name in enumerate(names):
        drawing.fill(name, number, key, barred)
    return {name: drawing.members(name) for name in ("train", *names)}


class _Drawing:
    def __init__(self, pool: Sequence[Record], options: SplitOptions, known: dict[str, str]) -> None:
        self._pool, self._options, self._placed = pool, options, known
        whole = _Size.of(pool)
        self._share = min(options.held_out, 3600 * options.held_out_max_hours / whole.seconds)
        self._quota = _Size(self._share * whole.words, self._share * whole.seconds)

    def members(self, name: str) -> list[Record]:
        return [one for one in self._pool if self._placed.get(one["id"], "train") == name]

    def choose_key(self, names: Sequence[str]) -> _Key:
        if self._options.session:
            return self._session
        if self._options.keep_speakers_apart or self._can_part_speakers(names):
            return _speaker
        return _sentence

    def follow(self, key: _Key) -> None:
        """Put new utterances with the rest of their group."""
        for group in _grouped(self._pool, key).values():
            if splits := self._splits_of(group):
                for one in group:
                    self._placed.setdefault(one["id"], min(splits) if len(splits) == 1 else "train")

    def fill(self, name: str, number: int, key: _Key, barred: Collection[str]) -> None:
        """Draw a set that is empty, or add new groups to one that the corpus has outgrown."""
        size = _Size.of(self.members(name))
        if size.is_enough(self._quota):
            return
        rest = self.members("train")
        groups = _grouped(rest, key)
        if key is _sentence:
            groups = {text: group for text, group in groups.items() if text not in barred}
        fit = {text: group for text, group in groups.items() if key is not _sentence or self._is_fit(group)}
        if size.words:
            # New sentences give only their share, or the set would be mostly of the latest recordings.
            new = {
                label: group
                for label, group in fit.items()
                if not self._splits_of(group)
                and (key is not _sentence or _rank(label) // self._share == number)
            }
            drawn = _draw(new, self._quota, size)
        else:
            drawn = _draw(fit, self._quota) or _draw(groups, self._quota) or _smallest(fit or groups)
        held = [one["id"] for label in drawn for one in groups[label]]
        if len(held) < len(rest):
            self._placed |= dict.fromkeys(held, name)

    def _can_part_speakers(self, names: Sequence[str]) -> bool:
        """Whether each set is, or can be, of whole speakers, and within its quota."""
        speakers = _grouped(self._pool, _speaker)
        if len(speakers) < _ENOUGH_SPEAKERS or any(
            len(self._splits_of(one)) > 1 for one in speakers.values()
        ):
            return False
        for name in names:
            labels = [label for label, group in speakers.items() if self._splits_of(group) == {name}]
            if not (labels or self.members(name)):
                free = {k: group for k, group in speakers.items() if self._splits_of(group) <= {"train"}}
                labels = _draw(free, self._quota)
            whole = [one for label in labels for one in speakers.pop(label)]
            size, earlier = _Size.of(whole), self.members(name)
            if not whole or not (earlier or size.is_enough(self._quota)):
                return False
            if len(whole) > len(earlier) and not size.fits(self._quota):
                log.warning(
                    "%s: its speakers have more new speech than it can take, so that goes to train; "
                    "keep_speakers_apart = true would hold it all out",
                    name,
                )
                return False
        return True

    def _splits_of(self, group: Iterable[Record]) -> set[str]:
        return {self._placed[one["id"]] for one in group if one["id"] in self._placed}

    def _session(self, record: Record) -> str | None:
        match = regex.search(self._options.session, record["recording_id"])
        return match[match.lastindex or 0] if match else None

    def _is_fit(self, group: Sequence[Record]) -> bool:
        return len(group[0]["text"].split()) >= self._options.held_out_min_words and all(
            one["duration"] <= self._options.held_out_max_seconds for one in group
        )


def _speaker(record: Record) -> str | None:
    return record.get("speaker")


def _sentence(record: Record) -> str | None:
    return str(record["text"])


def _grouped(records: Iterable[Record], key: _Key) -> _Groups:
    groups = defaultdict(list)
    for record in records:
        if (label := key(record)) is not None:
            groups[label].append(record)
    return dict(groups)


def _draw(groups: _Groups, quota: _Size, held: _Size | None = None) -> list[str]:
    """Name groups that bring what is `held` up to the quota, passing over those that are too large."""
    drawn, held = [], held or _Size()
    for label in sorted(groups, key=_rank):
        if held.words >= quota.words:
            break
        if (larger := held + _Size.of(groups[label])).fits(quota):
            drawn.append(label)
            held = larger
    return drawn


def _smallest(groups: _Groups) -> list[str]:
    return sorted(groups, key=lambda label: (_Size.of(groups[label]).words, _rank(label)))[:1]


def _rank(label: str) -> float:
    """Return a number from 0 to 1 that depends on the label alone."""
    return int.from_bytes(hashlib.sha256(label.encode()).digest()[:8]) / 2**64

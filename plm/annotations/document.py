"""The timed document: what was said in a recording, when, and by whom. Times are in seconds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

from plm.lattice.lattice import Lattice
from plm.lattice.word import Phone, Word


class Alternative(NamedTuple):
    """Another text that the recogniser considered for a whole segment."""

    text: str
    score: float  # a natural log: its best path's score less that of the best path of all


class Passage(NamedTuple):
    """A verse or sentence as written."""

    text: str
    name: str = ""  # such as a verse's number


@dataclass(frozen=True)
class Segment:
    """A stretch of one speaker's speech. `text` is all that was said, and `words` are those with times."""

    begin: float
    end: float
    text: str = ""
    words: tuple[Word, ...] = ()
    speaker: str = ""
    channel: int | None = None  # counted from 0; None if the channels were mixed, or it is not known
    tier: str = ""
    alternatives: tuple[Alternative, ...] = ()  # the best first
    checked: bool | None = None  # False for a guess, True once edited or marked; None if plm had no part
    timed: bool = True  # if not, its place in the recording is unknown, and `begin` and `end` are 0
    # The aligner sets these three.
    doubt: float | None = None
    fault: str = ""  # why it is of no use for training
    passage: Passage | None = None  # the whole sentence or verse that it is a part of
    # The transcriber sets this one, and no file holds it. Its times count from `begin`.
    lattice: Lattice | None = field(default=None, compare=False, repr=False)

    def shifted(self, seconds: float) -> Self:
        """Return the segment with `seconds` added to each of its times."""
        if not (seconds and self.timed):
            return self

        def times(one: Segment | Word | Phone) -> tuple[float, float]:
            return round(one.begin + seconds, 8), round(one.end + seconds, 8)

        words = tuple(
            Word(
                w.word,
                *times(w),
                w.confidence,
                tuple(Phone(p.phone, *times(p)) for p in w.phones),
                w.pronunciation,
                w.attached,
            )
            for w in self.words
        )
        begin, end = times(self)
        return replace(self, begin=begin, end=end, words=words)


# What plm made a tier for: its transcript, that one's words and the like, or marks. A person's tier has none.
Role = Literal["", "drafts", "details", "marks"]


class Tier(NamedTuple):
    name: str
    speaker: str = ""  # ELAN's participant
    root: str = ""  # in ELAN, the independent tier that it hangs from, or is
    repeats: str = ""  # in Praat, its name in the file if an earlier tier has that too
    role: Role = ""  # the readers of ELAN and Praat give it


class Media(NamedTuple):
    """A recording that an ELAN file links to."""

    places: tuple[str, ...]  # where the recording was, as paths with `/`
    offset: float = 0.0  # the time in the recording that the annotations call zero


@dataclass(frozen=True)
class Document:
    segments: list[Segment]
    duration: float = 0.0  # of the recording; 0 if it is not known
    id: str = ""
    audio: str = ""  # the recording's path, if it is known
    tiers: tuple[Tier, ...] = ()  # in their order, the empty ones too
    media: tuple[Media, ...] = ()  # only `read_tiers` gives these
    point_tiers: tuple[str, ...] = ()  # the names of a TextGrid's, which are not read

    @property
    def words(self) -> list[Word]:
        return [word for segment in self.segments for word in segment.words]

    @property
    def phones(self) -> list[Phone]:
        return [phone for word in self.words for phone in word.phones]

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments if segment.text)

    @property
    def transcripts(self) -> list[Segment]:
        """The segments, but for those on plm's tiers of details and marks."""
        helpers = {tier.name for tier in self.tiers if tier.role in ("details", "marks")}
        return [segment for segment in self.segments if segment.tier not in helpers]

    def in_time_order(self) -> list[Segment]:
        """Return the segments that have times, by their beginnings."""
        return sorted((one for one in self.segments if one.timed), key=lambda one: one.begin)

    def on_tier(self, name: str, others: Iterable[str] = ()) -> Self:
        """Return the document with all its segments on one tier. The `others` are written even if empty."""
        segments = [replace(segment, tier=name) for segment in self.segments]
        return replace(self, segments=segments, tiers=tuple(map(Tier, (name, *others))))

    def __str__(self) -> str:
        return self.text


class Alignment(Document):
    """A document whose text was known. Its segments hold all of that text, in order."""

    @property
    def utterances(self) -> list[Segment]:
        return self.segments

    @property
    def kept(self) -> list[Segment]:
        """The utterances that are fit for training."""
        return [utterance for utterance in self.segments if not utterance.fault]


def fit_spans(spans: Sequence[tuple[float, float]], begin: float, end: float) -> list[tuple[float, float]]:
    """Move the spans into whole milliseconds between `begin` and `end`, in order and each of some length."""
    reached, high, placed = round(1000 * begin), round(1000 * end), []
    for number, span in enumerate(spans):
        latest = high - (len(spans) - 1 - number)
        first = min(max(round(1000 * span[0]), reached), latest - 1)
        reached = min(max(round(1000 * span[1]), first + 1), latest)
        placed.append((first / 1000, reached / 1000))
    return placed

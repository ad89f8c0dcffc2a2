"""Which annotations of an ELAN or Praat file a person has checked, and the marks that let a file say so.

A mark is `no` or `yes`, with the fingerprint of the annotation that it is about. Praat keeps only tiers and
labels, so there the marks of `tx` are the labels of `tx checked`. ELAN keeps them in its header, where they
outlast any tier. In both, a person marks a draft as right by typing `yes` on `tx checked`.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from plm.annotations.document import Segment
from plm.annotations.drafts import CODE, Fingerprint, digest_of, is_recut, letters_of
from plm.annotations.spans import Timeline, milliseconds, mostly_inside, shared_seconds

_YES = re.compile(r"(?:(?:yes|y|ok|x|\+|✓)[\s.!]*)++", re.IGNORECASE)
_NO = re.compile(r"(?:(?:yes|no)\s*)++", re.IGNORECASE)  # as when a `yes` is merged with a `no`
_MARKS_TIER = re.compile(r"(.+) checked(?: \d+)?")
_OWN = "yours"  # labels what a person wrote before a draft that is like it
UNIQUE_LENGTH = 20  # characters; a text this long is the same draft wherever it has been moved


class Mark(NamedTuple):
    tier: str  # the name that the annotation's tier had then
    begin: float
    end: float
    checked: bool | None  # as a segment's
    of: Fingerprint | None = None  # a person's mark has none, and is about whatever lies at its times

    @property
    def label(self) -> str:
        answer = {True: "yes", False: "no", None: _OWN}[self.checked]
        return f"{answer} {self.of.code}" if self.of else answer


def marks_in(label: str, tier: str, begin: float = 0.0, end: float = 0.0) -> list[Mark]:
    """Read a label, which may be several that were merged. What is not a plain yes is a no."""
    codes = list(CODE.finditer(label))
    if _YES.fullmatch(CODE.sub("", label).strip()):
        answers: list[bool | None] = [True] * len(codes)
        typed = [] if codes else [Mark(tier, begin, end, True)]
    else:
        starts = [0, *(code.end() for code in codes)]
        words = (label[start : code.start()] for start, code in zip(starts, codes, strict=False))
        answers = [None if word == _OWN else bool(_YES.fullmatch(word)) for word in map(str.strip, words)]
        typed = [] if codes else [Mark(tier, begin, end, False)]
    prints = map(Fingerprint.from_code, codes)
    return typed + [
        Mark(tier, one.begin, one.end, answer, one if answer is False else one.settled())
        for one, answer in zip(prints, answers, strict=True)
    ]


def marked_tier(name: str, labels: Sequence[str]) -> str | None:
    """Return the tier that this one holds the marks of, if it is such a tier."""
    named = _MARKS_TIER.fullmatch(name)
    if any(map(CODE.search, labels)):
        return named[1] if named else name
    answers = sum(bool(_YES.fullmatch(label) or _NO.fullmatch(label)) for label in labels)
    return named[1] if named and 2 * answers >= len(labels) else None


def marks_for(segments: Iterable[Segment], *, wary: bool = False) -> list[Mark]:
    """Return the marks by which a file with these annotations is read back with the same `checked`.

    A person's own annotation needs one only where a draft happens to have the same words. If `wary`, so does
    one that would look like a part of a draft, should drafts ever be copied to its tier.
    """
    segments = list(segments)
    marks = [_mark(one) for one in segments if one.checked is not None]
    if not (marks and any(one.checked is None and one.text for one in segments)):
        return marks
    verdicts = zip(segments, judge(segments, marks, wary=wary), strict=True)
    return marks + [_mark(one) for one, found in verdicts if one.checked is None and found is False]


def _mark(segment: Segment) -> Mark:
    whole = Fingerprint.of(segment)
    fingerprint = whole if segment.checked is False else whole.settled()
    return Mark(segment.tier, segment.begin, segment.end, segment.checked, fingerprint)


class _TierMarks:
    """The marks that were made for one tier, which may since have been renamed or copied."""

    def __init__(
        self,
        name: str,
        marks: Sequence[Mark],
        tiers: Mapping[str, list["_Text"]],
        marked: Collection[str],
        suspects: Collection[str],
    ) -> None:
        self.all = Timeline(marks)
        self._typed = Timeline(mark for mark in marks if not mark.of)
        self._drafts = Timeline(mark.of for mark in marks if mark.of and not mark.checked)
        self._right = Timeline(mark.of for mark in marks if mark.of and mark.checked)
        exact = {(milliseconds(one), one.digest) for one in self._drafts.spans}
        copies = {
            tier
            for tier, texts in tiers.items()
            if any(one.segment.text and (milliseconds(one.segment), one.digest) in exact for one in texts)
        }
        self.own = {name} if name in tiers else copies or tiers.keys() - marked
        self.holders = {*self.own, *copies, *suspects}
        # The tier may have been deleted, and then a person's other tiers are not what became of it.
        spans = set(map(milliseconds, marks))
        self.edited = {
            tier
            for tier in self.own
            if tier == name or any(milliseconds(one.segment) in spans for one in tiers[tier])
        }
        texts = [one for tier in self.holders for one in tiers[tier]]
        found = {draft for one in texts for draft in self._same(self._drafts, one)}
        self._moved = defaultdict(list)  # as when all the annotations are shifted
        for draft in set(self._drafts.spans) - found:
            self._moved[draft.digest].append(draft)

    @staticmethod
    def _same(prints: Timeline[Fingerprint], text: "_Text") -> list[Fingerprint]:
        near = prints.at(text.segment) if text.segment.timed else prints.spans
        return [one for one in near if one.digest == text.digest]

    def vouches_for(self, text: "_Text") -> bool:
        return text.segment.tier in self.own and bool(self._same(self._right, text))

    def says_yes(self, segment: Segment) -> bool:
        """Whether a person's marks cover most of it, and no part of it is still marked `no`."""
        typed = self._typed.at(segment)
        covered = sum(shared_seconds(mark, segment) for mark in typed if mark.checked)
        yeses = Timeline(mark for mark in typed if mark.checked)
        return covered > (segment.end - segment.begin) / 2 and not any(
            mostly_inside(mark, segment) and not any(mostly_inside(mark, yes) for yes in yeses.at(mark))
            for mark in self.all.at(segment)
            if not mark.checked
        )

    def finds_draft(self, text: "_Text") -> bool:
        segment = text.segment
        if self._same(self._drafts, text):
            return bool(segment.text) or segment.tier in self.own
        if not segment.text:
            return False
        if any(
            draft.length >= UNIQUE_LENGTH
            or abs(draft.end - draft.begin - segment.end + segment.begin) < 0.002
            for draft in self._moved.get(text.digest, ())
            if segment.tier in self.holders
        ):
            return True
        if segment.tier not in self.holders:
            return False
        return is_recut(segment, self.fingerprints_at(segment))

    def fingerprints_at(self, segment: Segment) -> list[Fingerprint]:
        return [mark.of for mark in self.all.at(segment) if mark.of]

    def says_no(self, segment: Segment) -> bool:
        refused = (mark for mark in self._typed.at(segment) if not mark.checked)
        return any(mostly_inside(mark, segment) or mostly_inside(segment, mark) for mark in refused)


class _Text(NamedTuple):
    segment: Segment
    digest: str


def judge(segments: Sequence[Segment], marks: Iterable[Mark], *, wary: bool = False) -> list[bool | None]:
    """Say of each annotation whether it is checked, or None if it is a person's own.

    If `wary`, any tier may hold parts of drafts.
    """
    by_tier, persons = defaultdict[str, list[Mark]](list), defaultdict[str, list[Mark]](list)
    for mark in marks:
        mark = mark._replace(begin=round(mark.begin, 3), end=round(mark.end, 3))
        (persons[mark.of.digest] if mark.of and mark.checked is None else by_tier[mark.tier]).append(mark)
    if not by_tier:
        return [None] * len(segments)
    # Fingerprints have whole milliseconds, so finer times would overlap those of their neighbours.
    rounded = (replace(one, begin=round(one.begin, 3), end=round(one.end, 3)) for one in segments)
    texts = [_Text(one, digest_of(letters_of(one.text))) for one in rounded]
    marked = {name for name, own in by_tier.items() if any(mark.of for mark in own)}
    tiers: dict[str, list[_Text]] = {one.tier: [] for one in segments}
    earlier = {digest: Timeline(own) for digest, own in persons.items()}

    def came_first(text: _Text) -> bool:
        tier, same = (
            text.segment.tier,
            earlier[text.digest].at(text.segment) if text.digest in earlier else (),
        )
        return any(mark.tier == tier or not (mark.tier in tiers or tier in marked) for mark in same)

    are_first = list(map(came_first, texts))
    for text in (text for text, is_first in zip(texts, are_first, strict=True) if not is_first):
        tiers[text.segment.tier].append(text)
    records = [_TierMarks(name, own, tiers, marked, tiers if wary else ()) for name, own in by_tier.items()]
    return [
        None if is_first else _verdict(text, records) for text, is_first in zip(texts, are_first, strict=True)
    ]


def _verdict(text: _Text, records: Collection[_TierMarks]) -> bool | None:
    segment = text.segment
    own = [record for record in records if segment.tier in record.own]
    if any(record.vouches_for(text) or record.says_yes(segment) for record in own):
        return True
    sources = [record for record in records if record.finds_draft(text)]
    if sources:
        return all(record.says_yes(segment) for record in sources)
    # Where the fingerprints were lost, as when ELAN exports a TextGrid, no edit can be seen.
    if not any(record.fingerprints_at(segment) for record in own) and any(
        one.says_no(segment) for one in own
    ):
        return False
    is_edited = any(segment.tier in record.edited and record.all.at(segment) for record in own)
    return True if segment.text and is_edited else None

"""Which tiers of an ELAN or Praat file plm wrote, and which of their annotations are still its guesses.

Marks say that. Where a tier has none, as in the files of release 0.3, its tier of words shows what was
guessed. Where that is gone too, no edit can be seen, and all of the tier is unchecked.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice, pairwise

from plm.annotations.document import Document, Role, Segment, Tier
from plm.annotations.drafts import letters_of
from plm.annotations.marks import Mark, judge, marked_tier, marks_in
from plm.annotations.spans import Timeline, milliseconds, mostly_inside
from plm.annotations.tiers import CHECKED, DETAILS, ShortNames, detail_name, is_aligned_tier, is_default_tier

SEGMENT_TYPE, WORD_TYPE, NOTE_TYPE = "plm segment", "plm word", "plm note"  # ELAN's linguistic types

_CONFIDENCE = re.compile(r"[01]\.\d\d")
_ALTERNATIVES = re.compile(r".*\((?:-\d+|0)\.\d{3}\)", re.DOTALL)
_PAUSE_SECONDS = 0.5  # words that are further apart may have been two segments'

_Tiers = Mapping[str, list[Segment]]  # the annotations that have text, by their tiers' names


@dataclass(frozen=True)
class Clues:
    """What a file tells beyond its tiers. All but the first are ELAN's."""

    is_recent: bool = False  # it is not of release 0.3, so a draft need not be spelt as its words are
    marks: Mapping[str, Sequence[Mark]] | None = None  # in its header, by tier
    types: Mapping[str, str] = field(default_factory=dict)  # of each tier
    cut_words: Collection[tuple[int, int]] = ()  # the milliseconds of those whose neighbours are gone


def with_authorship(document: Document, short: ShortNames, clues: Clues) -> Document:
    """Give each tier its `role`, and each annotation its `checked`."""
    on_tier: dict[str, list[Segment]] = {tier.name: [] for tier in document.tiers}
    for segment in (one for one in document.segments if one.text):
        on_tier[segment.tier].append(segment)
    marks, roles = _marks(document.tiers, on_tier, clues)
    recorded = {*(clues.marks or ()), *(mark.tier for mark in marks if mark.of and mark.checked is not None)}
    words = _written_tiers(document.tiers, on_tier, clues, recorded)
    renamed = _details_by_content(on_tier)
    if "words" in renamed.values() and not (recorded or any(words.values())):  # their tier's name is lost
        words[""] = [one for name, kind in renamed.items() if kind == "words" for one in on_tier[name]]
    aligned = {name for name in (*on_tier, *words) if is_aligned_tier(name) and "phones" in on_tier}
    details = {detail_name(name, detail, short) for name in aligned for detail in DETAILS}
    details |= {f"{name} {detail}" for name in words for detail in DETAILS}
    for name in on_tier.keys() - roles.keys():
        if name in details or name in renamed or clues.types.get(name) == WORD_TYPE:
            roles[name] = "details"
        elif name in words and name not in aligned:
            roles[name] = "drafts"
    transcripts = {name: on_tier[name] for name in on_tier if roles.get(name) not in ("marks", "details")}
    verdicts: dict[int, bool | None] = {}
    for name in words.keys() - aligned - recorded:
        is_recent = clues.is_recent or f"{name} alternatives" in on_tier
        for segment, checked in _by_words(name, words[name], transcripts, clues.cut_words, is_recent):
            verdicts[id(segment)] = checked and verdicts.get(id(segment), True)
    segments = [one for one in document.segments if one.tier in transcripts]
    for segment, verdict in zip(segments, judge(segments, marks), strict=True):
        if verdict is not None:
            verdicts[id(segment)] = verdict
    return replace(
        document,
        segments=[
            replace(one, checked=verdicts[id(one)]) if id(one) in verdicts else one
            for one in document.segments
        ],
        tiers=tuple(tier._replace(role=roles.get(tier.name, "")) for tier in document.tiers),
    )


def _marks(tiers: Sequence[Tier], on_tier: _Tiers, clues: Clues) -> tuple[list[Mark], dict[str, Role]]:
    """Return all of the file's marks, and the role of the tiers that hold some."""
    marks = [mark for own in (clues.marks or {}).values() for mark in own]
    roles: dict[str, Role] = {}
    for tier in tiers:
        labels = on_tier[tier.name]
        is_note = labels and clues.types.get(tier.name) == NOTE_TYPE and not marked_tier(tier.name, [])
        name = f"{tier.root} {CHECKED}" if is_note else tier.repeats or tier.name  # it may have been renamed
        if marked := marked_tier(name, [one.text for one in labels]):
            roles[tier.name] = "marks"
            if marked not in on_tier and tier.root not in ("", tier.name):  # that tier has been renamed
                marked = tier.root
            marks += (mark for one in labels for mark in marks_in(one.text, marked, one.begin, one.end))
    return marks, roles


def _written_tiers(
    tiers: Sequence[Tier], on_tier: _Tiers, clues: Clues, recorded: Collection[str]
) -> dict[str, list[Segment]]:
    """Return the names that plm's tiers have or once had, each with its words."""
    written, words = set(), dict[str, list[Segment]]()
    for tier in tiers:
        own = on_tier[tier.name]
        are_numbers = _all_match(_CONFIDENCE, own)
        stem, _, detail = tier.name.rpartition(" ")
        if clues.types.get(tier.name) == WORD_TYPE and tier.root != tier.name:
            written.add(tier.root)
            if not are_numbers:
                words.setdefault(tier.root, own)
        elif detail in DETAILS and (is_default_tier(stem) or (detail == "confidence" and are_numbers)):
            written.add(stem)
        elif is_default_tier(tier.name):
            written.add(tier.name)
        elif detail == "words" and stem in on_tier and not clues.types and _are_rounded(own, all):
            written.update([stem] if clues.is_recent or stem not in recorded else [])
    if not (written or recorded) and clues.marks is None:
        # A person's later tiers may look the same, as ELAN offers no other type.
        alike = (
            name
            for name, own in on_tier.items()
            if clues.types.get(name) == SEGMENT_TYPE or (clues.is_recent and _are_rounded(own, any))
        )
        written.update(islice(alike, 1))
    return {name: words.get(name) or on_tier.get(f"{name} words", []) for name in written}


def _details_by_content(on_tier: _Tiers) -> dict[str, str]:
    """Return the kind of each tier of details, whatever it is called now. Words precede their confidences."""
    kinds = {name: "alternatives" for name, own in on_tier.items() if _all_match(_ALTERNATIVES, own)}
    for before, name in pairwise(on_tier):
        if _all_match(_CONFIDENCE, on_tier[name]):
            spans = set(map(milliseconds, on_tier[name]))
            if 2 * sum(milliseconds(one) in spans for one in on_tier[before]) > len(spans):
                kinds |= {before: "words", name: "confidence"}
    return kinds


def _all_match(pattern: re.Pattern[str], segments: Sequence[Segment]) -> bool:
    return bool(segments) and all(pattern.fullmatch(one.text) for one in segments)


def _are_rounded(segments: Sequence[Segment], how_many: Callable[[Iterable[bool]], bool]) -> bool:
    """plm's times are whole milliseconds, and those that a person sets in Praat are not."""
    return bool(segments) and how_many(0 < one.end == round(one.end, 3) for one in segments)


def _by_words(
    name: str, words: Sequence[Segment], tiers: _Tiers, cut: Collection[tuple[int, int]], is_recent: bool
) -> Iterator[tuple[Segment, bool]]:
    """Judge the annotations of the tier `name`, and of any tier that may be a copy of it."""
    spans, guessed = set(map(milliseconds, tiers.get(name, ()))), _Words(words, cut)
    for tier, segments in tiers.items():
        if tier == name and not words:
            yield from ((segment, False) for segment in segments)
        elif not spans or not spans.isdisjoint(map(milliseconds, segments)):
            for segment, is_guess in guessed.find(segments):
                is_drafted = (tier == name or not spans) and bool(guessed.timeline.at(segment))
                if is_guess or (is_drafted and is_recent):
                    yield segment, False
                elif is_drafted:
                    yield segment, True


class _Words:
    """What the recogniser wrote on a tier, as one run of letters."""

    def __init__(self, words: Sequence[Segment], cut: Collection[tuple[int, int]]) -> None:
        self.timeline, self._cut = Timeline(word for word in words if word.text), cut
        letters = [letters_of(word.text) for word in self.timeline.spans]
        self._letters, self._starts = "".join(letters), [0, *accumulate(map(len, letters))]

    def find(self, segments: Sequence[Segment]) -> Iterator[tuple[Segment, bool]]:
        """Say of each annotation of a tier whether it is a guess."""
        by_end = {milliseconds(one)[1]: one for one in segments}
        begins = {milliseconds(one)[0] for one in segments}
        for segment in segments:
            begin, end = milliseconds(segment)
            if near := self.timeline.places(segment):
                is_run = self._is_run(segment, near, meets=(begin in by_end, end in begins))
                yield segment, is_run or self._lost_words(segment, near)
            else:  # ELAN drops the words of the second half of an annotation that is split
                yield segment, begin in by_end and self._is_cut(self.timeline.places(by_end[begin]))

    def _is_run(self, segment: Segment, near: range, meets: tuple[bool, bool]) -> bool:
        """Its words that the text lacks were deleted, unless they may be those of a neighbour."""
        inside = [place for place in near if mostly_inside(self.timeline.spans[place], segment)] or near
        first, stop = self._starts[inside[0]], self._starts[inside[-1] + 1]
        letters = letters_of(segment.text)
        limit = self._starts[near.stop] + len(letters) - 1
        start = max(self._starts[near.start] - len(letters), -1)
        while (start := self._letters.find(letters, start + 1, limit)) >= 0:
            end = start + len(letters)
            if (start <= first or meets[0] or self._is_pause(start)) and (
                end >= stop or meets[1] or self._is_pause(end)
            ):
                return True
        return False

    def _is_pause(self, place: int) -> bool:
        after, words = bisect_left(self._starts, place), self.timeline.spans
        is_between = self._starts[after] == place and 0 < after < len(words)
        return is_between and words[after].begin - words[after - 1].end >= _PAUSE_SECONDS

    def _lost_words(self, segment: Segment, near: range) -> bool:
        """ELAN drops the words that a moved boundary leaves outside, and then the text seems added to."""
        left = self._letters[self._starts[near.start] : self._starts[near.stop]]
        return self._is_cut(near) and left in letters_of(segment.text)

    def _is_cut(self, near: range) -> bool:
        return any(milliseconds(self.timeline.spans[place]) in self._cut for place in near)

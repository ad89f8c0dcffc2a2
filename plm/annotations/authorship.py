"""Which tiers of an ELAN or Praat file plm wrote, and which of their annotations are still its guesses.

Marks say that. Where a tier has none, as in the files of release 0.3, its tier of words shows what was
guessed. Where that is gone too, no edit can be seen, and all of the tier is unchecked.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from plm.annotations.document import Document, Role, Segment, Tier
from plm.annotations.drafts import letters_of
from plm.annotations.marks import Mark, judge, marked_tier, marks_in
from plm.annotations.spans import Timeline, milliseconds, mostly_inside
from plm.annotations.tiers import DETAILS, ShortNames, detail_name, is_aligned_tier, is_default_tier

SEGMENT_TYPE, WORD_TYPE = "plm segment", "plm word"  # ELAN's linguistic types

_CONFIDENCE = re.compile(r"[01]\.\d\d")
_PAUSE_SECONDS = 0.5  # words that are further apart may have been two segments'


@dataclass(frozen=True)
class ElanClues:
    """What an ELAN file tells beyond its tiers."""

    marks: Mapping[str, Sequence[Mark]] | None = None  # in its header, by tier
    types: Mapping[str, str] = field(default_factory=dict)  # of each tier
    cut_words: Collection[tuple[int, int]] = ()  # the milliseconds of those whose neighbours are gone


def with_authorship(document: Document, short: ShortNames, clues: ElanClues | None = None) -> Document:
    """Give each tier its `role`, and each annotation its `checked`."""
    clues = clues or ElanClues()
    on_tier: dict[str, list[Segment]] = {tier.name: [] for tier in document.tiers}
    for segment in document.segments:
        on_tier[segment.tier].append(segment)
    marks = defaultdict(list, {name: list(own) for name, own in (clues.marks or {}).items()})
    roles: dict[str, Role] = {}
    for tier in document.tiers:
        labels = [one for one in on_tier[tier.name] if one.text]
        if marked := marked_tier(tier.repeats or tier.name, [one.text for one in labels]):
            roles[tier.name] = "marks"
            marks[marked] += (
                mark for one in labels for mark in marks_in(one.text, marked, one.begin, one.end)
            )
    written, words = _written_tiers(document.tiers, on_tier, clues)
    aligned = {name for name in (*on_tier, *written) if is_aligned_tier(name) and "phones" in on_tier}
    details = {detail_name(name, detail, short) for name in {*written, *aligned} for detail in DETAILS}
    details |= {f"{name} {detail}" for name in written for detail in DETAILS}
    for name in on_tier.keys() - roles.keys():
        if name in details or clues.types.get(name) == WORD_TYPE:
            roles[name] = "details"
        elif name in written - aligned:
            roles[name] = "drafts"
    texts = [one for one in document.segments if roles.get(one.tier) not in ("marks", "details")]
    verdicts = dict(
        zip(map(id, texts), judge(texts, (m for own in marks.values() for m in own)), strict=True)
    )
    for name in written - aligned - marks.keys():
        for segment, checked in _by_words(name, words.get(name, []), texts, clues.cut_words):
            if verdicts[id(segment)] is None:
                verdicts[id(segment)] = checked
    return replace(
        document,
        segments=[
            one if (checked := verdicts.get(id(one))) is None else replace(one, checked=checked)
            for one in document.segments
        ],
        tiers=tuple(tier._replace(role=roles.get(tier.name, "")) for tier in document.tiers),
    )


def _written_tiers(
    tiers: Sequence[Tier], on_tier: Mapping[str, list[Segment]], clues: ElanClues
) -> tuple[set[str], dict[str, list[Segment]]]:
    """Return the names that plm's tiers have or once had, and the words of each."""
    written, words = set(), {}
    for tier in tiers:
        texts = [one.text for one in on_tier[tier.name] if one.text]
        are_numbers = bool(texts) and all(map(_CONFIDENCE.fullmatch, texts))
        stem, _, detail = tier.name.rpartition(" ")
        if clues.types.get(tier.name) == WORD_TYPE and tier.root != tier.name:
            written.add(tier.root)
            if not are_numbers:
                words.setdefault(tier.root, on_tier[tier.name])
        elif detail in DETAILS and (is_default_tier(stem) or (detail == "confidence" and are_numbers)):
            written.add(stem)
        elif is_default_tier(tier.name):
            written.add(tier.name)
    if clues.marks is None and not written:
        # A person's later tiers may have that type too, since ELAN offers no other.
        written.update([name for name, kind in clues.types.items() if kind == SEGMENT_TYPE][:1])
    return written, {name: words.get(name) or on_tier.get(f"{name} words", []) for name in written}


def _by_words(
    name: str, words: Sequence[Segment], texts: Sequence[Segment], cut: Collection[tuple[int, int]]
) -> Iterator[tuple[Segment, bool]]:
    """Judge the annotations of the tier `name`, and of any tier that may be a copy of it."""
    tiers = defaultdict(list)
    for segment in texts:
        if segment.text:
            tiers[segment.tier].append(segment)
    if not any(word.text for word in words):
        yield from ((segment, False) for segment in tiers.get(name, ()))
        return
    spans, guessed = set(map(milliseconds, tiers.get(name, ()))), _Words(words, cut)
    for tier, segments in tiers.items():
        if not spans or not spans.isdisjoint(map(milliseconds, segments)):
            for segment, is_guess in guessed.find(segments):
                if is_guess or (tier == name and guessed.timeline.at(segment)):
                    yield segment, not is_guess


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

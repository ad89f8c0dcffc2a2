"""A document as the tiers of ELAN and Praat, and back.

The annotations of one tier have one speaker, and do not overlap. What a segment holds beside its text goes
on tiers of details, which are named after its own: `plm words` holds the words of `plm`.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from plm.annotations.document import Alternative, Document, Segment, Tier, fit_spans
from plm.lattice.word import Phone, Word

DEFAULT_TIER = "plm"
UTTERANCES = "utterances"  # the aligner's tier, some of whose details have short names

WORD_DETAILS = ("words", "confidence", "phones")
CHECKED = "checked"
SEGMENT_DETAILS = (CHECKED, "alternatives", "fault")  # each has the times of its segment
DETAILS = (*WORD_DETAILS, *SEGMENT_DETAILS)

_ALTERNATIVE = re.compile(r"(?:^| )\((-?\d+(?:\.\d+)?)\)(?: \|(?= )|\Z)")  # the score that ends each
_NUMBERED_UTTERANCES = re.compile(rf"{UTTERANCES}(?=( \d+)?(@|\Z))")
_ALIGNED = re.compile(rf"(?:{UTTERANCES}|dropped)(?: \d+)?(?:@.*)?")
_DEFAULT = re.compile(rf"{DEFAULT_TIER}(?: \d+)?(?:@.*)?")

ShortNames = Mapping[str, str]  # what a detail of UTTERANCES is called in a format


class Annotation(NamedTuple):
    begin: float
    end: float
    text: str


class Layer(NamedTuple):
    """A tier to write, with its details."""

    name: str
    speaker: str
    segments: list[Segment]  # as they are written: on this tier, in whole milliseconds
    details: dict[str, list[Annotation]]  # by their kind, in the order of DETAILS

    @property
    def intervals(self) -> list[Annotation]:
        return [Annotation(one.begin, one.end, one.text) for one in self.segments]


def detail_name(tier: str, detail: str, short: ShortNames) -> str:
    if detail in short and _NUMBERED_UTTERANCES.match(tier):
        return short[detail] + tier.removeprefix(UTTERANCES)
    return f"{tier} {detail}"


def is_default_tier(name: str) -> bool:
    """Whether the transcriber gives a tier that name by default, as it does `plm`, `plm 2` and `plm@Ana`."""
    return bool(_DEFAULT.fullmatch(name))


def is_aligned_tier(name: str) -> bool:
    """Whether the aligner gives a tier that name."""
    return bool(_ALIGNED.fullmatch(name))


def speaker_in(tier: str) -> str:
    """Return the speaker that a tier's name gives, as in `tx@Ana`."""
    return tier.partition("@")[2]


def lay_out(document: Document, short: ShortNames, *, has_participants: bool) -> list[Layer]:
    """Give each speaker a tier, and one more wherever their segments overlap.

    A speaker's name goes into the tier's name, unless the format has participants and the tier has only one.
    """
    by_tier: dict[str, dict[str, list[Segment]]] = {tier.name: {} for tier in document.tiers}
    for segment in document.in_time_order():
        by_tier.setdefault(segment.tier or DEFAULT_TIER, {}).setdefault(segment.speaker, []).append(segment)
    layers, taken = [], set[str]()
    for tier, by_speaker in by_tier.items():
        for speaker, segments in by_speaker.items():
            stem, at, named = tier.partition("@")
            if not (has_participants and speaker and len(by_speaker) == 1):
                at, named = ("@", speaker) if speaker else (at, named)
            names = (f"{stem}{'' if n == 1 else f' {n}'}{at}{named}" for n in count(1))
            for apart in _without_overlap(segments):
                details = _all_details(apart)
                for name in names:
                    needed = {name, *(detail_name(name, detail, short) for detail in details)}
                    if taken.isdisjoint(needed):
                        break
                taken |= needed
                layers.append(Layer(name, speaker, [replace(one, tier=name) for one in apart], details))
    empty = [tier for tier in document.tiers if not by_tier[tier.name] and tier.name not in taken]
    return layers + [Layer(tier.name, tier.speaker, [], {}) for tier in empty]


def _without_overlap(segments: Sequence[Segment]) -> list[list[Segment]]:
    """Praat has no interval without length, so a segment lasts at least a millisecond for each word."""
    layers: list[list[Segment]] = []
    for one in segments:
        begin = round(max(one.begin, 0), 3)
        one = replace(one, begin=begin, end=round(max(one.end, begin + max(len(one.words), 1) / 1000), 3))
        free = next((layer for layer in layers if layer[-1].end <= one.begin), None)
        if free is None:
            layers.append(free := [])
        free.append(one)
    return layers


def _all_details(segments: Sequence[Segment]) -> dict[str, list[Annotation]]:
    details = defaultdict(list)
    for segment in segments:
        for detail, interval in _details(segment):
            details[detail].append(interval)
    return {detail: details[detail] for detail in DETAILS if detail in details}


def _details(segment: Segment) -> Iterator[tuple[str, Annotation]]:
    whole = segment.begin, segment.end
    for word, span in zip(segment.words, fit_spans([w[1:3] for w in segment.words], *whole), strict=True):
        yield "words", Annotation(*span, word.word)
        if word.confidence is not None:
            yield "confidence", Annotation(*span, f"{word.confidence:.2f}")
        if len(word.phones) <= round(1000 * (span[1] - span[0])):
            for phone, times in zip(word.phones, fit_spans([p[1:] for p in word.phones], *span), strict=True):
                yield "phones", Annotation(*times, phone.phone)
    if segment.checked is not None:
        yield CHECKED, Annotation(*whole, "yes" if segment.checked else "no")
    if segment.alternatives:
        listed = " | ".join(f"{text} ({score:.3f})".lstrip() for text, score in segment.alternatives)
        yield "alternatives", Annotation(*whole, listed)
    if segment.fault:
        yield "fault", Annotation(*whole, segment.fault)


def fold_details(document: Document, short: ShortNames) -> Document:
    """Move the tiers of details into the segments that they describe.

    A tier that only has the name of one, and does not fit those segments, stays a tier of its own.
    """
    on_tier: dict[str, list[Segment]] = {tier.name: [] for tier in document.tiers if tier.role != "marks"}
    for segment in document.segments:
        on_tier.get(segment.tier, []).append(segment)
    for name in list(on_tier):
        for detail in (one for one in DETAILS if one != CHECKED):
            other = detail_name(name, detail, short)
            if name in on_tier and other in on_tier:
                try:
                    on_tier[name] = _folded(on_tier[name], detail, on_tier[other])
                except ValueError:
                    continue
                del on_tier[other]
    tiers: tuple[Tier, ...] = tuple(tier for tier in document.tiers if tier.name in on_tier)
    return replace(document, segments=[one for tier in on_tier.values() for one in tier], tiers=tiers)


def _inside(outer: Sequence[Segment | Word], inner: Sequence[Segment]) -> list[list[Segment]]:
    """Return the annotations whose middles lie in each of `outer`; raise ValueError if one lies in none."""
    order = sorted((one.begin, one.end, place) for place, one in enumerate(outer))
    groups: list[list[Segment]] = [[] for _ in outer]
    for one in sorted((one for one in inner if one.text), key=lambda one: one.begin):
        middle = (one.begin + one.end) / 2
        after = bisect_right(order, middle, key=lambda span: span[0])
        if not (one.timed and after and middle <= order[after - 1][1]):
            raise ValueError("the annotation belongs to nothing")
        groups[order[after - 1][2]].append(one)
    return groups


def _folded(segments: Sequence[Segment], detail: str, annotations: Sequence[Segment]) -> list[Segment]:
    pairs = zip(segments, _inside(segments, annotations), strict=True)
    return [_with_detail(segment, detail, inner) if inner else segment for segment, inner in pairs]


def _with_detail(segment: Segment, detail: str, inner: Sequence[Segment]) -> Segment:
    text = " ".join(one.text for one in inner)
    match detail:
        case "words":
            return replace(segment, words=tuple(Word(one.text, one.begin, one.end) for one in inner))
        case "fault":
            return replace(segment, fault=text)
        case "alternatives":
            *parts, rest = _ALTERNATIVE.split(text)
            if rest:
                raise ValueError("an alternative has no score")
            listed = map(Alternative, map(str.strip, parts[::2]), map(float, parts[1::2]))
            return replace(segment, alternatives=tuple(listed))
    words = []
    for word, within in zip(segment.words, _inside(segment.words, inner), strict=True):
        if within and detail == "confidence":
            (annotation,) = within
            if not 0 <= (confidence := float(annotation.text)) <= 1:
                raise ValueError("the number is not a confidence")
            word = word._replace(confidence=confidence)
        elif within:
            phones = tuple(Phone(one.text, one.begin, one.end) for one in within)
            word = word._replace(phones=phones, pronunciation=tuple(one.text for one in within))
        words.append(word)
    return replace(segment, words=tuple(words))

"""The marks in an ELAN file's header, and its other clues to what plm wrote.

ELAN keeps a property that it does not know, whatever is done to the tiers.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from unicodedata import normalize

from lxml import etree

from plm.annotations.authorship import WORD_TYPE, Clues
from plm.annotations.document import Segment
from plm.annotations.marks import Mark, marked_tier, marks_for, marks_in
from plm.annotations.spans import Timeline, milliseconds, mostly_inside

LAST_ID = "lastUsedAnnotationId"  # ELAN numbers its next annotation from this property

_NAME, _VERSION = "plm marks", 1
_PROPERTY = f"HEADER/PROPERTY[@NAME='{_NAME}']"


def write_marks(root: etree._Element, segments: Iterable[Segment], own_tiers: Iterable[str] = ()) -> None:
    """Record which annotations are checked. `segments` are all that the file has, at the times it gives.

    `own_tiers` are tiers that plm is adding. Listing them keeps them from being taken for unmarked drafts.
    """
    segments = list(segments)
    drafts = Timeline(one for one in segments if one.checked is False)
    for label, mark in _labels(root):  # a `yes` was about what lay there earlier, which is recorded below
        if mark.checked and any(
            one.tier == mark.tier and mostly_inside(one, mark) for one in drafts.at(mark)
        ):
            label.text = "no"
    labels: dict[str, list[str]] = {normalize("NFC", name): [] for name in (*(_read(root) or ()), *own_tiers)}
    for mark in marks_for(segments, wary=True):
        labels.setdefault(normalize("NFC", mark.tier), []).append(mark.label)
    if (element := root.find(_PROPERTY)) is None:
        header = root.findall("HEADER")[0]
        element = etree.SubElement(header, "PROPERTY", NAME=_NAME)
        if (previous := element.getprevious()) is not None:
            element.tail, previous.tail = previous.tail, header.text
    element.text = json.dumps({"version": _VERSION, "tiers": {k: " ".join(v) for k, v in labels.items()}})


def show_marks(root: etree._Element, segments: Iterable[Segment]) -> None:
    """Change `no` to `yes` under each annotation that is checked."""
    checked = {(one.tier, milliseconds(one)) for one in segments if one.checked}
    for label, mark in _labels(root):
        if label.text == "no" and (mark.tier, milliseconds(mark)) in checked:
            label.text = "yes"


def _labels(root: etree._Element) -> Iterator[tuple[etree._Element, Mark]]:
    """Yield each label that a person may have typed on a tier of marks, and what it says."""
    times, tiers = _times(root), {_name(tier): tier for tier in root.iterfind("TIER")}
    by_id = {one.get("ANNOTATION_ID"): one for one in root.iterfind("TIER/ANNOTATION/*")}
    for name, tier in tiers.items():
        labels = [one for one in tier.iterfind("ANNOTATION/*/ANNOTATION_VALUE") if one.text]
        if not (marked := marked_tier(name, [one.text or "" for one in labels])):
            continue
        if marked not in tiers:
            marked = normalize("NFC", tier.get("PARENT_REF", marked))
        for label in labels:
            timed = next(label.iterancestors())
            for _ in tiers:  # a reference leads one tier up
                timed = by_id.get(timed.get("ANNOTATION_REF", ""), timed)
            begin, end = (time / 1000 for time in _span(timed, times))
            yield from ((label, one) for one in marks_in(label.text or "", marked, begin, end) if not one.of)


def read_clues(root: etree._Element) -> Clues:
    """Raise ValueError if the marks cannot be read, since all drafts would then pass for checked."""
    types = {_name(tier): tier.get("LINGUISTIC_TYPE_REF", "").rstrip("+") for tier in root.iterfind("TIER")}
    words = _words(root)
    numbers = {_number(word.get("ANNOTATION_ID")) for word in words}
    is_recent = 2 * sum(number + 1 in numbers for number in numbers) > len(numbers)
    return Clues(is_recent, _read(root), types, _cut_words(root, words) if words and not is_recent else ())


def _read(root: etree._Element) -> dict[str, list[Mark]] | None:
    marks: dict[str, list[Mark]] | None = None
    for element in root.iterfind(_PROPERTY):
        marks = marks or {}
        try:
            data = json.loads(element.text or "")
            version, tiers = data["version"], data["tiers"].items()
            for name, labels in tiers if version == _VERSION else ():
                marks.setdefault(name, []).extend(mark for mark in marks_in(labels, name) if mark.of)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"its property {_NAME!r} cannot be read") from error
        if version != _VERSION:
            raise ValueError(f"a later release of plm wrote its property {_NAME!r}")
    return marks


def _words(root: etree._Element) -> list[etree._Element]:
    """Return the annotations on plm's tiers of words, without their confidences."""
    tiers = [one for one in root.iterfind("TIER") if one.get("LINGUISTIC_TYPE_REF", "").startswith(WORD_TYPE)]
    names = {tier.get("TIER_ID") for tier in tiers}
    upper = (tier for tier in tiers if tier.get("PARENT_REF") not in names)
    return [word for tier in upper for word in tier.iterfind("ANNOTATION/ALIGNABLE_ANNOTATION")]


def _cut_words(root: etree._Element, words: Iterable[etree._Element]) -> set[tuple[int, int]]:
    """Release 0.3 numbered a segment, and then each word and its confidence, so a lost word leaves a gap."""
    present, cut = set(map(_number, root.xpath("//@ANNOTATION_ID"))), set()
    last, times = _number(root.findtext(f"HEADER/PROPERTY[@NAME='{LAST_ID}']")), _times(root)
    for word in words:
        own = _number(word.get("ANNOTATION_ID"))
        if present.isdisjoint((own - 1, own - 2)) or (own + 2 <= last and own + 2 not in present):
            cut.add(_span(word, times))
    return cut


def _name(tier: etree._Element) -> str:
    return normalize("NFC", tier.get("TIER_ID", ""))


def _number(text: str | None) -> int:
    """Read a time, or an annotation's id."""
    digits = (text or "").strip().removeprefix("a")
    return int(digits) if digits.isdecimal() and len(digits) < 18 else -1


def _times(root: etree._Element) -> dict[str | None, int]:
    return {one.get("TIME_SLOT_ID"): _number(one.get("TIME_VALUE")) for one in root.iterfind("*/TIME_SLOT")}


def _span(annotation: etree._Element, times: Mapping[str | None, int]) -> tuple[int, int]:
    return times.get(annotation.get("TIME_SLOT_REF1"), -1), times.get(annotation.get("TIME_SLOT_REF2"), -1)

"""The marks in an ELAN file's header, and its other clues to what plm wrote.

ELAN keeps a property that it does not know, whatever is done to the tiers.
"""

import json
from collections.abc import Iterable
from unicodedata import normalize

from lxml import etree

from plm.annotations.authorship import WORD_TYPE, ElanClues
from plm.annotations.document import Segment
from plm.annotations.marks import Mark, marks_for, marks_in

LAST_ID = "lastUsedAnnotationId"  # ELAN numbers its next annotation from this property

_NAME, _VERSION = "plm marks", 1
_PROPERTY = f"HEADER/PROPERTY[@NAME='{_NAME}']"


def write_marks(root: etree._Element, segments: Iterable[Segment], own_tiers: Iterable[str] = ()) -> None:
    """Record which annotations are checked. `segments` are all that the file has, at the times it gives.

    `own_tiers` are tiers that plm is adding. Listing them keeps them from being taken for unmarked drafts.
    """
    labels: dict[str, list[str]] = {normalize("NFC", name): [] for name in (*(_read(root) or ()), *own_tiers)}
    for mark in marks_for(segments):
        labels.setdefault(normalize("NFC", mark.tier), []).append(mark.label)
    if (element := root.find(_PROPERTY)) is None:
        (header,) = root.findall("HEADER")[:1]
        element = etree.SubElement(header, "PROPERTY", NAME=_NAME)
        if (previous := element.getprevious()) is not None:
            element.tail, previous.tail = previous.tail, header.text
    element.text = json.dumps({"version": _VERSION, "tiers": {k: " ".join(v) for k, v in labels.items()}})


def read_clues(root: etree._Element) -> ElanClues:
    """Raise ValueError if the marks cannot be read, since all drafts would then pass for checked."""
    types = {
        normalize("NFC", tier.get("TIER_ID", "")): tier.get("LINGUISTIC_TYPE_REF", "").rstrip("+")
        for tier in root.iterfind("TIER")
    }
    return ElanClues(_read(root), types, _cut_words(root) if WORD_TYPE in types.values() else ())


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


def _cut_words(root: etree._Element) -> set[tuple[int, int]]:
    """Release 0.3 numbered a segment, and then each word and its confidence, so a lost word leaves a gap."""

    def number(text: str | None) -> int:
        digits = (text or "").strip().removeprefix("a")
        return int(digits) if digits.isdecimal() and len(digits) < 18 else -1

    present = set(map(number, root.xpath("//@ANNOTATION_ID")))
    last = number(root.findtext(f"HEADER/PROPERTY[@NAME='{LAST_ID}']"))
    times = {one.get("TIME_SLOT_ID"): number(one.get("TIME_VALUE")) for one in root.iterfind("*/TIME_SLOT")}
    tiers = [one for one in root.iterfind("TIER") if one.get("LINGUISTIC_TYPE_REF", "").startswith(WORD_TYPE)]
    names, cut = {tier.get("TIER_ID") for tier in tiers}, set()
    for tier in (tier for tier in tiers if tier.get("PARENT_REF") not in names):
        for word in tier.iterfind("ANNOTATION/ALIGNABLE_ANNOTATION"):
            own = number(word.get("ANNOTATION_ID"))
            if present.isdisjoint((own - 1, own - 2)) or (own + 2 <= last and own + 2 not in present):
                cut.add(
                    (times.get(word.get("TIME_SLOT_REF1"), -1), times.get(word.get("TIME_SLOT_REF2"), -1))
                )
    return cut

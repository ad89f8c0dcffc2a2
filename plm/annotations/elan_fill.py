"""The empty annotations of an ELAN file, and writing into them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from unicodedata import normalize

from lxml import etree

from plm.annotations.document import Segment
from plm.annotations.elan import read_with_ids
from plm.annotations.elan_edit import SYMBOLIC, annotation_ids, relink
from plm.annotations.elan_marks import write_marks
from plm.annotations.purposes import is_no_transcript
from plm.annotations.xml_patch import XmlPatch
from plm.files.xml import NOT_XML


class ElanFile:
    """`document` is what `read_tiers` gives, and its names of tiers are the ones used here."""

    def __init__(self, path: Path) -> None:
        self._path, self._patch = path, XmlPatch(path, "HEADER/MEDIA_DESCRIPTOR")
        self.original, root = self._patch.original, self._patch.root
        self.document, ids = read_with_ids(path)
        self._on_tier = defaultdict(list)
        for segment, keys in zip(self.document.segments, ids, strict=True):
            self._on_tier[segment.tier].append((segment, keys))
        self._elements = {one.get("ANNOTATION_ID"): one for one in root.iterfind("TIER/ANNOTATION/*")}
        self._tiers = {normalize("NFC", one.get("TIER_ID", "")): one for one in root.iterfind("TIER")}
        types = {one.get("LINGUISTIC_TYPE_ID"): one.attrib for one in root.iterfind("LINGUISTIC_TYPE")}
        self._types = {
            k: dict(types.get(one.get("LINGUISTIC_TYPE_REF"), {})) for k, one in self._tiers.items()
        }

    @property
    def with_vocabulary(self) -> set[str]:
        """The tiers whose values must come from a controlled vocabulary."""
        return {name for name, kind in self._types.items() if kind.get("CONTROLLED_VOCABULARY_REF")}

    @property
    def other_tiers(self) -> set[str]:
        """The tiers that seem to hold something other than transcripts."""
        kinds = {name: kind.get("LINGUISTIC_TYPE_ID", "") for name, kind in self._types.items()}
        return {name for name, kind in kinds.items() if is_no_transcript(name, kind)} | self.with_vocabulary

    def blanks(self, tier: str) -> list[Segment]:
        """Return a tier's empty annotations. Subdivisions without times are one, if all are empty."""
        empty = [segment for segment, _ in self._on_tier[tier] if not segment.text]
        return empty + [segment for segment, _, child in self._cells(tier) if child is None]

    def _cells(self, tier: str) -> Iterator[tuple[Segment, str, etree._Element | None]]:
        """Yield the times, id and child of each annotation that `tier` is associated with.

        ELAN shows a missing child as an empty cell, and makes it only once something is typed there.
        """
        if self._types[tier].get("CONSTRAINTS") == SYMBOLIC:
            children = {one.get("ANNOTATION_REF"): one for one in self._tiers[tier].iterfind("ANNOTATION/*")}
            for parent, keys in self._on_tier[normalize("NFC", self._tiers[tier].get("PARENT_REF", ""))]:
                if len(keys) == 1:
                    yield replace(parent, text="", tier=tier, checked=None), keys[0], children.get(keys[0])

    def link_copy(self, copy: Path, recordings: Sequence[Path]) -> None:
        """Make what `edited` returns find its recordings from the place of `copy`."""
        relink(self._patch.root, self._path, copy, recordings)

    def edited(self, segments: Iterable[Segment], drafts: Sequence[Segment] = ()) -> bytes:
        """Return the file with `drafts` in its blanks, and with marks for them and `segments`.

        `segments` are the file's transcripts, each with the `checked` that it is to have.
        """
        drafts = [replace(one, text=NOT_XML.sub("\ufffd", one.text)) for one in drafts]
        by_place, fresh = {place_of(one): one for one in drafts}, annotation_ids(self._patch.root)
        for tier in dict.fromkeys(one.tier for one in drafts):
            for segment, keys in self._on_tier[tier]:
                if not segment.text and (draft := by_place.get(place_of(segment))):
                    for key, text in zip(keys, _divided(draft, len(keys)), strict=False):
                        _value_of(self._elements[key]).text = text
            previous = None
            for segment, parent, child in self._cells(tier):
                if child is None and (draft := by_place.get(place_of(segment))):
                    child = self._add(tier, previous, ANNOTATION_ID=next(fresh), ANNOTATION_REF=parent)
                    _value_of(child).text = draft.text
                previous = previous if child is None else child.getparent()
        if drafts:
            write_marks(self._patch.root, [*segments, *drafts])
        return self._patch.data()

    def _add(self, tier: str, previous: etree._Element | None, **links: str) -> etree._Element:
        outer = etree.Element("ANNOTATION")
        if previous is None:
            self._tiers[tier].insert(0, outer)
        else:
            previous.addnext(outer)
        return etree.SubElement(outer, "REF_ANNOTATION", links)


def place_of(segment: Segment) -> tuple[str, float, float]:
    return segment.tier, segment.begin, segment.end


def _value_of(annotation: etree._Element) -> etree._Element:
    value = annotation.find("ANNOTATION_VALUE")
    return etree.SubElement(annotation, "ANNOTATION_VALUE") if value is None else value


def _divided(draft: Segment, parts: int) -> list[str]:
    """Cut a text at its longest pauses, into at most so many parts."""
    words, timed = draft.text.split(" "), draft.words
    if len(timed) == len(words):
        places = sorted(range(1, len(words)), key=lambda at: timed[at - 1].end - timed[at].begin)[: parts - 1]
    else:
        places = list({number * len(words) // parts for number in range(parts)} - {0})
    return [" ".join(words[first:stop]) for first, stop in pairwise([0, *sorted(places), len(words)])]

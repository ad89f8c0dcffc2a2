"""Reading ELAN's annotation files. No entity is expanded and nothing is fetched."""

import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

from lxml import etree
from pympi.Elan import Eaf

from plm.annotations.authorship import with_authorship
from plm.annotations.document import Document, Media, Segment, Tier
from plm.annotations.elan_marks import read_clues
from plm.annotations.tiers import speaker_in
from plm.annotations.unnamed import is_unnamed
from plm.errors import InputError
from plm.files.xml import read_xml

SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
MAX_TIER_DEPTH = 50
SHORT_NAMES = {"phones": "phones"}
# They are two searches, since the time that a union takes grows with the square of the file.
_IDS_WITHOUT_DIGITS = tuple(
    f"{ids}[. != '' and translate(., '0123456789', '') = .]"
    for ids in ("*/TIME_SLOT/@TIME_SLOT_ID", "TIER/ANNOTATION/*/@*")
)
_NUMBER = " 0"
_UNUSED = ("LICENSE", "PROPERTY", "CONSTRAINT", "CONTROLLED_VOCABULARY", "LOCALE", "EXTERNAL_REF")


def read_tiers(path: Path) -> Document:
    """Read each annotation of every tier as a segment, with the times that ELAN shows."""
    return read_with_ids(path)[0]


def read_with_ids(path: Path) -> tuple[Document, list[list[str]]]:
    """Give the ids of each segment's annotations too. Subdivisions without times are one segment."""
    root = _parse(path)
    try:
        clues = read_clues(root)
        eaf = _load(root)
        if eaf.header.get("TIME_UNITS", "milliseconds") != "milliseconds":
            raise ValueError("its times are not in milliseconds")
        sound_first = sorted(eaf.media_descriptors, key=lambda m: "audio" not in m.get("MIME_TYPE", ""))
        media = [linked_media(descriptor) for descriptor in sound_first]
        if older := eaf.header.get("MEDIA_FILE"):
            media.append(linked_media({"MEDIA_URL": older}))
        read = [_tier(eaf, name) for name in eaf.tiers]
        segments = [segment for _, on_tier in read for segment, _ in on_tier]
        document = Document(segments, tiers=tuple(tier for tier, _ in read), media=tuple(media))
    except (KeyError, ValueError, IndexError, OverflowError) as error:
        raise InputError(
            f"{path}: a damaged ELAN file ({_cause(error)}); open it in ELAN and save it"
        ) from error
    ids = [[key.removesuffix(_NUMBER) for key in keys] for _, on_tier in read for _, keys in on_tier]
    return with_authorship(document, SHORT_NAMES, clues), ids


def on_recording(document: Document, path: Path) -> Document:
    """Name the first recording that the file at `path` links to, and count the times from its start."""
    if not document.media:
        return document
    places, offset = document.media[0]
    paths = [os.path.normpath(path.parent / place) for place in places] or [""]
    audio = next(filter(os.path.isfile, paths), paths[0])
    return replace(
        document, segments=[one.shifted(offset) for one in document.segments], audio=audio, media=()
    )


def _cause(error: Exception) -> str:
    cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    return " ".join(cause.split())[:200]


def _parse(path: Path) -> etree._Element:
    root = read_xml(path)
    if root.tag != "ANNOTATION_DOCUMENT":
        raise InputError(f"{path}: not an ELAN file, since it has no <ANNOTATION_DOCUMENT>")
    return root


def _load(root: etree._Element) -> Eaf:
    etree.strip_elements(root, *_UNUSED)  # pympi demands attributes of these that other programs leave out
    root.set(SCHEMA, "")
    for ids in _IDS_WITHOUT_DIGITS:
        for key in root.xpath(ids):  # pympi takes a number from each
            key.getparent().set(key.attrname, key + _NUMBER)
    with tempfile.TemporaryDirectory() as folder:  # pympi reads only from a path, with no guard
        (checked := Path(folder, "checked.eaf")).write_bytes(etree.tostring(root, encoding="utf-8"))
        try:
            return Eaf(checked, suppress_version_warning=True)
        except Exception as error:  # pympi raises a bare one
            raise ValueError(_cause(error)) from error


def linked_media(descriptor: dict[str, str]) -> Media:
    urls = [descriptor.get(name, "").replace("\\", "/") for name in ("RELATIVE_MEDIA_URL", "MEDIA_URL")]
    paths = [re.sub(r"^file:(/+(?=\.\.?/|[A-Za-z]:)|/*(?=/))?", "", url) for url in urls if url]
    places = (place for path in paths for place in (path, unquote(path)))  # ELAN itself escapes nothing
    return Media(tuple(dict.fromkeys(places)), int(descriptor.get("TIME_ORIGIN") or 0) / 1000)


def _tier(eaf: Eaf, name: str) -> tuple[Tier, list[tuple[Segment, list[str]]]]:
    lineage = [name]
    while parent := eaf.tiers[lineage[-1]][2].get("PARENT_REF"):
        if parent in lineage:
            raise ValueError(f"the tier {parent} is its own parent")
        if len(lineage) == MAX_TIER_DEPTH:
            raise ValueError(f"tiers may be nested {MAX_TIER_DEPTH} deep")
        lineage.append(parent)
    participants = (eaf.tiers[tier][2].get("PARTICIPANT", "").strip() for tier in lineage)
    # A person who names one of plm's speakers may change the tier's name alone.
    speaker = min(filter(None, (*participants, speaker_in(name))), key=is_unnamed, default="")
    timed = next((i for i, tier in enumerate(lineage) if eaf.tiers[tier][0]), len(lineage) - 1)
    spans = eaf.tiers[lineage[timed]][0]
    under = {key: [key] for key in spans}  # what lies under each timed annotation, a tier further each time
    for tier in reversed(lineage[:timed]):
        children = _children(eaf.tiers[tier][1])
        under = {key: [child for one in keys for child in children[one]] for key, keys in under.items()}
    values = {key: entry[1] for key, entry in eaf.tiers[name][1].items()} | {
        key: entry[2] for key, entry in eaf.tiers[name][0].items()
    }
    found, segments = Tier(normalize("NFC", name), speaker, lineage[-1]), []
    for run in _timed_runs(spans, eaf.timeslots):
        if ids := [child for key in run for child in under[key]]:
            begin, end = eaf.timeslots[spans[run[0]][0]], eaf.timeslots[spans[run[-1]][1]]
            has_times = begin is not None and end is not None
            begin, end = (begin / 1000, end / 1000) if has_times else (0.0, 0.0)
            text = " ".join(map(values.pop, ids)).strip()
            segments.append(
                (Segment(begin, end, text, speaker=speaker, tier=found.name, timed=has_times), ids)
            )
    for key, text in values.items():  # their parents are gone
        segments.append(
            (Segment(0.0, 0.0, text.strip(), speaker=speaker, tier=found.name, timed=False), [key])
        )
    return found, segments


def _children(references: dict[str, tuple]) -> defaultdict[str, list[str]]:
    """Return each annotation's children in their order, which need not be the file's."""
    following = {previous: key for key, (_, _, previous, _) in references.items() if previous in references}
    children = defaultdict(list)
    for first, (parent, _, previous, _) in references.items():
        key = None if previous in references else first
        while key:
            children[parent].append(key)
            key = following.pop(key, None)
    if sum(map(len, children.values())) != len(references):
        raise ValueError("the order of a subdivided annotation is broken")
    return children


def _timed_runs(spans: dict[str, tuple], times: dict[str, int | None]) -> Iterator[list[str]]:
    """Yield runs of annotations that meet at slots without a time."""
    following = {start: key for key, (start, *_) in spans.items() if times[start] is None}
    ends = {end for _, end, *_ in spans.values()}
    for key, (start, end, *_) in spans.items():
        if times[start] is not None or start not in ends:
            run = [key]
            while end in following:
                run.append(following.pop(end))
                end = spans[run[-1]][1]
            yield run

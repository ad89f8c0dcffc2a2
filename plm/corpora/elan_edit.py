"""Adding a transcript's tiers to an ELAN file, new or old. The XML is edited, so nothing in it is lost."""

import logging
import mimetypes
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from lxml import etree

from plm.corpora.elan import SCHEMA, linked_media
from plm.errors import InputError
from plm.files.xml import read_xml

log = logging.getLogger(__name__)

_ORDER = ("HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "LANGUAGE", "CONSTRAINT")
# What follows the chosen name, each tier lying under the one before. Confidences have times of their own,
# since pympi cannot read a symbolic tier under a dependent one.
_SUFFIXES = ("", " words", " confidence")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # it has no escape for them
_LAST_ID = "lastUsedAnnotationId"  # ELAN numbers its next annotation from this property


class TimedWord(NamedTuple):
    begin: float
    end: float
    text: str
    confidence: float


Utterance = tuple[float, float, Sequence[TimedWord]]


def new_document(audio: Path, folder: Path) -> etree._Element:
    """With no tiers, and linked to a recording as seen from the folder where it will be kept."""
    root = etree.Element(
        "ANNOTATION_DOCUMENT",
        AUTHOR="",
        DATE=datetime.now(UTC).isoformat(timespec="seconds"),
        FORMAT="3.0",
        VERSION="3.0",
    )
    root.set(SCHEMA, "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
    header = _insert(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    audio = audio.parent.resolve() / audio.name
    kind = "audio/x-wav" if audio.suffix.lower() == ".wav" else mimetypes.guess_type(audio.name)[0]
    links = {"MEDIA_URL": f"file:///{audio.as_posix().removeprefix('/')}", "MIME_TYPE": kind or "audio/*"}
    if audio.anchor == folder.resolve().anchor:
        relative = Path(os.path.relpath(audio, folder.resolve())).as_posix()
        links["RELATIVE_MEDIA_URL"] = relative if relative.startswith("../") else f"./{relative}"
    try:
        etree.SubElement(header, "MEDIA_DESCRIPTOR", links)
    except ValueError as error:
        raise InputError(f"{audio}: ELAN cannot link to a file with this name; rename it") from error
    etree.SubElement(header, "PROPERTY", NAME=_LAST_ID).text = "0"
    return root


def open_document(path: Path, tier: str) -> etree._Element:
    """An existing file, if the tier can be added to it."""
    root = read_xml(path, comments=True)
    if root.tag != "ANNOTATION_DOCUMENT" or (header := root.find("HEADER")) is None:
        raise InputError(f"{path}: not an ELAN file, since it has no <ANNOTATION_DOCUMENT> with a <HEADER>")
    if header.get("TIME_UNITS", "milliseconds") != "milliseconds":
        raise InputError(f"{path}: its times are not in milliseconds; open it in ELAN and save it")
    taken = {normalize("NFC", one.get("TIER_ID", "")) for one in root.iterfind("TIER")}
    for suffix in _SUFFIXES:
        if normalize("NFC", tier + suffix) in taken:
            raise InputError(f"{path}: has a tier {tier + suffix!r} already; choose another name with --tier")
    return root


def time_origin(root: etree._Element, path: Path, audio: Path) -> float:
    """The time in the recording that the document at `path` calls zero."""
    try:
        media = [linked_media(dict(one.attrib)) for one in root.iterfind("HEADER/MEDIA_DESCRIPTOR")]
    except ValueError as error:
        raise InputError(f"{path}: a TIME_ORIGIN is not a number; open it in ELAN and save it") from error
    for part in ("name", "stem"):
        wanted = normalize("NFC", getattr(audio, part)).casefold()
        for one in media:
            if any(normalize("NFC", getattr(Path(p), part)).casefold() == wanted for p in one.places):
                return one.offset
    if media:
        log.warning("%s: is not linked to %s; check that the new tier is in step", path, audio.name)
    return media[0].offset if len(media) == 1 else 0.0


class _Pen:
    """Writes time slots and annotations under ids that the document does not have yet."""

    def __init__(self, root: etree._Element, origin: float) -> None:
        slots = root.find("TIME_ORDER")
        slots = _insert(root, "TIME_ORDER") if slots is None else slots
        counter = root.find(f"HEADER/PROPERTY[@NAME='{_LAST_ID}']")
        self._slot_ids = _fresh("ts", root.xpath("//@TIME_SLOT_ID"))
        last = "" if counter is None else f"a{(counter.text or '').strip()}"
        self._ids = _fresh("a", [last, *root.xpath("//@ANNOTATION_ID")])
        self._slots, self._counter, self._origin = slots, counter, origin
        self._times: dict[str, int] = {}

    def _slot(self, seconds: float) -> str:
        self._times[key := next(self._slot_ids)] = max(round(1000 * (seconds - self._origin)), 0)
        return key

    def annotate(self, tier: etree._Element, text: str, begin: float, end: float) -> None:
        links = {
            "ANNOTATION_ID": next(self._ids),
            "TIME_SLOT_REF1": self._slot(begin),
            "TIME_SLOT_REF2": self._slot(end),
        }
        inner = etree.SubElement(etree.SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", links)
        etree.SubElement(inner, "ANNOTATION_VALUE").text = _NOT_XML.sub("\ufffd", text)
        if self._counter is not None:
            self._counter.text = links["ANNOTATION_ID"][1:]

    def finish(self, tiers: Iterable[etree._Element]) -> None:
        for key, time in sorted(self._times.items(), key=lambda item: item[1]):
            _append(self._slots, etree.Element("TIME_SLOT", TIME_SLOT_ID=key, TIME_VALUE=str(time)))
        for tier in tiers:
            etree.indent(tier, "    ", level=1)


def add_tiers(root: etree._Element, name: str, utterances: Iterable[Utterance], origin: float = 0.0) -> None:
    """A tier of utterances, with their words under it and each word's confidence under those."""
    if _NOT_XML.search(name):
        raise InputError(f"{name!r}: an ELAN tier's name cannot hold a control character; choose another")
    pen = _Pen(root, origin)
    tiers: list[etree._Element] = []
    for suffix in _SUFFIXES:
        parent = {"PARENT_REF": tiers[-1].get("TIER_ID")} if tiers else {}
        kind = _linguistic_type(root, *(("plm word", "Included_In") if tiers else ("plm segment", None)))
        tiers.append(_insert(root, "TIER", LINGUISTIC_TYPE_REF=kind, TIER_ID=name + suffix, **parent))

    for begin, end, heard in utterances:
        if words := [word for word in heard if round(1000 * (word.end - origin)) > 0]:
            pen.annotate(tiers[0], " ".join(word.text for word in words), begin, end)
            for word in words:
                pen.annotate(tiers[1], word.text, word.begin, word.end)
                pen.annotate(tiers[2], f"{word.confidence:.2f}", word.begin, word.end)
    pen.finish(tiers)


def add_plain_tier(root: etree._Element, name: str, intervals: Iterable[tuple[float, float, str]]) -> None:
    pen, kind = _Pen(root, 0.0), _linguistic_type(root, "plm segment", None)
    tier = _insert(root, "TIER", LINGUISTIC_TYPE_REF=kind, TIER_ID=name)
    for begin, end, text in intervals:
        pen.annotate(tier, text, begin, end)
    pen.finish([tier])


def serialise(root: etree._Element) -> str:
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{etree.tostring(root.getroottree(), encoding=str)}\n'


def _fresh(prefix: str, taken: Iterable[str]) -> Iterator[str]:
    numbers = (key.removeprefix(prefix) for key in taken)
    highest = max((int(number) for number in numbers if number.isdecimal() and len(number) < 18), default=0)
    return (f"{prefix}{number}" for number in count(highest + 1))


def _linguistic_type(root: etree._Element, name: str, constraint: str | None) -> str:
    """The id of a type with this constraint, which is added unless an earlier run added it."""
    if constraint and root.find(f"CONSTRAINT[@STEREOTYPE='{constraint}']") is None:
        _insert(root, "CONSTRAINT", DESCRIPTION=constraint.replace("_", " "), STEREOTYPE=constraint)
    while (old := root.find(f"LINGUISTIC_TYPE[@LINGUISTIC_TYPE_ID='{name}']")) is not None:
        if old.get("CONSTRAINTS") == constraint:
            return name
        name += "+"
    _insert(
        root,
        "LINGUISTIC_TYPE",
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID=name,
        TIME_ALIGNABLE="true",
        **({"CONSTRAINTS": constraint} if constraint else {}),
    )
    return name


def _insert(root: etree._Element, tag: str, **attributes: str) -> etree._Element:
    """A new child of the document, where the schema wants it."""
    element, earlier = etree.Element(tag, attributes), _ORDER[: _ORDER.index(tag) + 1]
    place = max((i + 1 for i, child in enumerate(root) if child.tag in earlier), default=0)
    root.insert(place, element)
    if place:
        element.tail, root[place - 1].tail = root[place - 1].tail, "\n    "
    else:
        root.text, element.tail = "\n    ", "\n"
    return element


def _append(parent: etree._Element, element: etree._Element) -> None:
    parent.append(element)
    element.tail = "\n    "
    if (previous := element.getprevious()) is None:
        parent.text = "\n        "
    else:
        previous.tail = "\n        "

"""Adding a document's tiers to an ELAN file, new or old. The XML is edited, so nothing in it is lost."""

import logging
import mimetypes
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, count
from pathlib import Path
from unicodedata import normalize

from lxml import etree

from plm.annotations.authorship import NOTE_TYPE, SEGMENT_TYPE, WORD_TYPE
from plm.annotations.document import Document, Media, Segment
from plm.annotations.elan import SCHEMA, SHORT_NAMES, linked_media, read_tiers
from plm.annotations.elan_marks import LAST_ID, write_marks
from plm.annotations.pairing import word_starts
from plm.annotations.tiers import DETAILS, SEGMENT_DETAILS, Annotation, Layer, detail_name, lay_out
from plm.errors import InputError
from plm.files.xml import NOT_XML, read_xml
from plm.text.unspaced import join_words

log = logging.getLogger(__name__)

_ORDER = ("HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "LANGUAGE", "CONSTRAINT")
_MEDIA = "MEDIA_DESCRIPTOR"
SYMBOLIC = "Symbolic_Association"
_TAKEN = "has a tier {!r} already; choose another name with --tier"


def eaf_text(document: Document, folder: Path) -> str:
    """Return a new file, which is linked to the recording as seen from the folder where it will be kept."""
    root = _new_file(document.audio, folder)
    _add_tiers(root, document)
    return _serialise(root)


def eaf_text_with(document: Document, base: Path, copy: Path | None = None) -> str:
    """Return the file `base` with the document's tiers added. What precedes its time origin is left out.

    `copy` is where it will be kept, if not in place of `base`.
    """
    root = _open_file(base)
    relink(root, base, copy or base, [Path(document.audio)] if document.audio else [])
    before = read_tiers(base)
    origin = time_origin(before.media, base, Path(document.audio))
    segments = [_from_zero(one.shifted(-origin)) for one in document.in_time_order()]
    try:
        _add_tiers(root, replace(document, segments=[one for one in segments if one]), before.transcripts)
    except InputError as error:
        raise InputError(f"{base}: {error}") from error
    return _serialise(root)


def check_tier_is_free(base: Path, tier: str) -> None:
    """Refuse a file that cannot take this tier and its details, before there is anything to add."""
    taken = _tier_names(_open_file(base))
    speakers = sorted(name for name in taken if name.startswith(normalize("NFC", f"{tier}@")))
    for name in (tier, *speakers, *(detail_name(tier, detail, SHORT_NAMES) for detail in DETAILS)):
        if normalize("NFC", name) in taken:
            raise InputError(f"{base}: {_TAKEN.format(name)}")


def _from_zero(segment: Segment) -> Segment | None:
    words = tuple(word for word in segment.words if round(1000 * word.end) > 0)
    if len(words) == len(segment.words):
        return segment if round(1000 * segment.end) > 0 else None
    start = word_starts(segment.text, [word.word for word in segment.words]).get(
        len(segment.words) - len(words)
    )
    text = segment.text[start:] if start else join_words(word.word for word in words)
    return replace(segment, text=text, words=words, alternatives=()) if words else None


def _new_file(audio: str, folder: Path) -> etree._Element:
    root = etree.Element(
        "ANNOTATION_DOCUMENT",
        AUTHOR="",
        DATE=datetime.now(UTC).isoformat(timespec="seconds"),
        FORMAT="3.0",
        VERSION="3.0",
    )
    root.set(SCHEMA, "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
    header = _insert(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if audio:
        _link(etree.SubElement(header, _MEDIA), Path(audio), folder)
    etree.SubElement(header, "PROPERTY", NAME=LAST_ID).text = "0"
    return root


def relink(root: etree._Element, original: Path, copy: Path, recordings: Sequence[Path] = ()) -> None:
    """Link a copy in another folder to the files of its original. `recordings` are known to be among them."""
    if copy.parent.resolve() == original.parent.resolve():
        return
    descriptors = root.findall(f"HEADER/{_MEDIA}")
    if recordings and not descriptors and not root.xpath("HEADER[@MEDIA_FILE != '']"):
        root.findall("HEADER")[0].insert(0, new := etree.Element(_MEDIA))
        descriptors.append(new)
    for descriptor in descriptors:
        places = list(map(Path, linked_media(dict(descriptor.attrib)).places))
        stems = {one.stem for one in places}
        heard = (one for one in recordings if len(descriptors) == 1 or one.stem in stems)
        near = (original.parent / one for place in places for one in (place, place.name))
        if found := next(filter(os.path.isfile, chain(near, heard)), None):
            _link(descriptor, found, copy.parent)


def _link(descriptor: etree._Element, audio: Path, folder: Path) -> None:
    audio = audio.parent.resolve() / audio.name
    kind = "audio/x-wav" if audio.suffix.lower() == ".wav" else mimetypes.guess_type(audio.name)[0]
    links = {"MEDIA_URL": f"file:///{audio.as_posix().removeprefix('/')}", "MIME_TYPE": kind or "audio/*"}
    if descriptor.get("MEDIA_URL", "").endswith(audio.suffix) and descriptor.get("MIME_TYPE"):
        del links["MIME_TYPE"]
    if audio.anchor == folder.resolve().anchor:
        relative = Path(os.path.relpath(audio, folder.resolve())).as_posix()
        links["RELATIVE_MEDIA_URL"] = relative if relative.startswith("../") else f"./{relative}"
    try:
        descriptor.attrib.update(links)
    except ValueError as error:
        raise InputError(f"{audio}: ELAN cannot link to a file with this name; rename it") from error


def _open_file(path: Path) -> etree._Element:
    """Read an existing file, with its comments."""
    root = read_xml(path, comments=True)
    if root.tag != "ANNOTATION_DOCUMENT" or (header := root.find("HEADER")) is None:
        raise InputError(f"{path}: not an ELAN file, since it has no <ANNOTATION_DOCUMENT> with a <HEADER>")
    if header.get("TIME_UNITS", "milliseconds") != "milliseconds":
        raise InputError(f"{path}: its times are not in milliseconds; open it in ELAN and save it")
    return root


def _tier_names(root: etree._Element) -> set[str]:
    return {normalize("NFC", one.get("TIER_ID", "")) for one in root.iterfind("TIER")}


def time_origin(media: Sequence[Media], path: Path, audio: Path) -> float:
    """Return the time in the recording that the file at `path`, which links to `media`, calls zero."""
    for part in ("name", "stem"):
        wanted = normalize("NFC", getattr(audio, part)).casefold()
        for one in media:
            if any(normalize("NFC", getattr(Path(p), part)).casefold() == wanted for p in one.places):
                return one.offset
    if media:
        log.warning("%s: is not linked to %s; check that the new text is in step", path, audio.name)
    return media[0].offset if len(media) == 1 else 0.0


def annotation_ids(root: etree._Element) -> Iterator[str]:
    """Yield ids that the document does not have yet, and move ELAN's counter of them on."""
    counter = root.find(f"HEADER/PROPERTY[@NAME='{LAST_ID}']")
    last = "" if counter is None else f"a{(counter.text or '').strip()}"
    for key in _fresh("a", [last, *root.xpath("//@ANNOTATION_ID")]):
        if counter is not None:
            counter.text = key[1:]
        yield key


class _Pen:
    """Writes time slots and annotations under ids that the document does not have yet."""

    def __init__(self, root: etree._Element) -> None:
        slots = root.find("TIME_ORDER")
        slots = _insert(root, "TIME_ORDER") if slots is None else slots
        self._slot_ids = _fresh("ts", root.xpath("//@TIME_SLOT_ID"))
        self._slots, self._ids = slots, annotation_ids(root)
        self._times: dict[str, int] = {}

    def _slot(self, seconds: float) -> str:
        self._times[key := next(self._slot_ids)] = round(1000 * seconds)
        return key

    def annotate(self, tier: etree._Element, interval: Annotation) -> str:
        """Add an annotation with times of its own, and return its id."""
        slots = {"TIME_SLOT_REF1": self._slot(interval.begin), "TIME_SLOT_REF2": self._slot(interval.end)}
        return self._write(tier, "ALIGNABLE_ANNOTATION", slots, interval.text)

    def attach(self, tier: etree._Element, parent: str, text: str) -> None:
        """Add an annotation that follows its parent wherever that is moved."""
        self._write(tier, "REF_ANNOTATION", {"ANNOTATION_REF": parent}, text)

    def _write(self, tier: etree._Element, tag: str, links: dict[str, str], text: str) -> str:
        key = next(self._ids)
        inner = etree.SubElement(etree.SubElement(tier, "ANNOTATION"), tag, {"ANNOTATION_ID": key} | links)
        etree.SubElement(inner, "ANNOTATION_VALUE").text = NOT_XML.sub("\ufffd", text)
        return key

    def finish(self) -> None:
        """Merge the new slots in by time, since ELAN places a slot without a time by its neighbours."""
        timed = ((old, old.get("TIME_VALUE", "").strip()) for old in self._slots.findall("TIME_SLOT"))
        later = ((old, float(time)) for old, time in timed if time.isdecimal())
        following = next(later, None)
        for key, time in sorted(self._times.items(), key=lambda item: item[1]):
            while following and following[1] <= time:
                following = next(later, None)
            slot = etree.Element("TIME_SLOT", TIME_SLOT_ID=key, TIME_VALUE=str(time))
            if following:
                slot.tail = "\n        "
                following[0].addprevious(slot)
            else:
                _append(self._slots, slot)


def _add_tiers(root: etree._Element, document: Document, present: Iterable[Segment] = ()) -> None:
    pen, taken = _Pen(root), _tier_names(root)

    def new_tier(name: str, layer: Layer, kind: tuple[str, str | None], parent: str = "") -> etree._Element:
        if NOT_XML.search(name):
            raise InputError(f"{name!r}: an ELAN tier's name cannot hold a control character; choose another")
        if normalize("NFC", name) in taken:
            raise InputError(_TAKEN.format(name))
        optional = {"PARENT_REF": parent, "PARTICIPANT": NOT_XML.sub("\ufffd", layer.speaker)}
        given = {key: value for key, value in optional.items() if value}
        tiers.append(
            _insert(root, "TIER", LINGUISTIC_TYPE_REF=_linguistic_type(root, *kind), TIER_ID=name, **given)
        )
        return tiers[-1]

    tiers: list[etree._Element] = []
    layers = lay_out(document, SHORT_NAMES, has_participants=True)
    added = (one for layer in layers for one in layer.segments)
    write_marks(root, [*present, *added], (layer.name for layer in layers if layer.segments))
    for layer in layers:
        tier = new_tier(layer.name, layer, (SEGMENT_TYPE, None))
        ids = {interval.begin: pen.annotate(tier, interval) for interval in layer.intervals}
        for detail, intervals in layer.details.items():
            name = detail_name(layer.name, detail, SHORT_NAMES)
            if detail in SEGMENT_DETAILS:
                tier = new_tier(name, layer, (NOTE_TYPE, SYMBOLIC), layer.name)
                for interval in intervals:
                    pen.attach(tier, ids[interval.begin], interval.text)
                continue
            # Confidences have their own times, since pympi reads no symbolic tier under a dependent one.
            parent = layer.name if detail == "words" else detail_name(layer.name, "words", SHORT_NAMES)
            tier = new_tier(name, layer, (WORD_TYPE, "Included_In"), parent)
            for interval in intervals:
                pen.annotate(tier, interval)
    pen.finish()
    for tier in tiers:
        etree.indent(tier, "    ", level=1)


def _serialise(root: etree._Element) -> str:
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
        TIME_ALIGNABLE="false" if constraint == SYMBOLIC else "true",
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

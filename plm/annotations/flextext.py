"""FLEx's interlinear texts. Only the baseline is read and written, with its times and speakers.

A draft has a note that says so. FLEx exports notes only while it shows them, but always keeps a phrase's
GUID, so both hold the digest of what was guessed.
"""

import os
import re
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote, urlparse

import regex
from lxml import etree

from plm.annotations.document import Document, Segment
from plm.annotations.drafts import digest_of, letters_of
from plm.annotations.purposes import baseline
from plm.annotations.xml_patch import XmlPatch
from plm.errors import InputError
from plm.files.names import readable
from plm.files.xml import NOT_XML, read_xml, xml_text
from plm.text.writing_systems import UNLISTED, check_writing_system

_NOTE = re.compile(r"plm checked: *(.*?) *\(([0-9a-f]{8})\)")
_YES = ("yes", "y", "ok", "x", "+", "✓")
_GUID_MARK = "-d4af-4750-"  # follows the digest in a draft's GUID
_FORCED_BREAK = "§"  # FLEx puts it after a phrase that has no full stop
_MOST_PARTS = 50  # into which FLEx may have cut one draft, at its sentence ends
# Apostrophes and hyphens may be letters, and FLEx parses the words again by the writing system's own rules.
_TOKEN = regex.compile(r"(?V1)([\p{P}--['’\-]]*)(.*?)([\p{P}--['’\-]]*)")
_OPENING = regex.compile(r"[\p{Ps}\p{Pi}¿¡]+")


def read_flextext(path: Path) -> list[Document]:
    """Read each text of the file, with a segment for each phrase."""
    root = read_xml(path)
    if not (texts := list(root.iter("interlinear-text"))):
        raise InputError(f"{path}: not a FLEx text, since it has no <interlinear-text>")
    return list(map(_document, texts))


def _document(text: etree._Element) -> Document:
    declared = {one.get("lang"): one.get("vernacular") for one in text.iterfind("languages/language")}
    vernacular = {lang for lang, flag in declared.items() if flag in ("true", "1")}
    foreign = {lang for lang in declared if lang and vernacular and lang not in vernacular}
    segments: list[Segment] = []
    for phrases in text.iterfind("paragraphs/paragraph/phrases"):
        own = phrases.findall("*")  # FLEx 8 called a phrase <word>
        lines = [" ".join(_line(one, foreign).replace(_FORCED_BREAK, " ").split()) for one in own]
        segments += map(_segment, own, lines, _verdicts(own, lines))
    location = next(iter(text.xpath("media-files/media/@location")), "")
    if location.startswith("file:"):
        location = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(urlparse(location).path))
    return Document(segments, id=_value(text.find("item[@type='title']")), audio=str(location))


def _value(item: etree._Element | None) -> str:
    """An item is either text or runs of it, between which the white space is only layout."""
    if item is None:
        return ""
    return "".join(run.text or "" for run in item) if len(item) else item.text or ""


def _line(phrase: etree._Element, foreign: set[str]) -> str:
    """The first writing system of a phrase or word is the baseline's."""
    for item in phrase.iterfind("item[@type='txt']"):
        if item.get("lang") not in foreign and _value(item).strip():
            return _value(item)
    line, is_open = "", True
    for word in phrase.iterfind("words/word"):
        if items := word.xpath("item[@type='txt' or @type='punct']"):
            value, is_mark = _value(items[0]).strip(), items[0].get("type") == "punct"
        else:
            parts = word.xpath("morphemes/morph/item[@type='txt'][1]")
            value, is_mark = "".join(_value(part).strip().strip("-=") for part in parts), False
        opens = is_mark and bool(_OPENING.fullmatch(value))
        follows = is_mark and not opens and not any(map(str.isalnum, value))
        line += value if is_open or follows else f" {value}"
        is_open = opens
    return line


def _verdicts(phrases: Sequence[etree._Element], lines: Sequence[str]) -> list[bool | None]:
    """Say of each phrase of a paragraph whether it is checked."""
    answers: dict[str, bool] = {}
    marked = []
    for phrase in phrases:
        guid = phrase.get("guid", "").lower()
        notes = _NOTE.findall(" ".join(map(_value, phrase.iterfind("item[@type='note']"))))
        if is_draft := guid[8:].startswith(_GUID_MARK):
            answers.setdefault(guid[:8], False)
        answers |= {digest: answer.casefold() in _YES for answer, digest in notes}
        marked.append(is_draft or bool(notes))
    verdicts: list[bool | None] = [True if one else None for one in marked]
    runs = [
        (answer, first, stop)
        for first in range(len(lines) if answers else 0)
        for stop in range(first + 1, min(first + _MOST_PARTS, len(lines)) + 1)
        if (answer := answers.get(_digest("".join(lines[first:stop])))) is not None
    ]
    for answer, first, stop in sorted(runs):  # a yes has the last word
        verdicts[first:stop] = [answer] * (stop - first)
    return verdicts


def _digest(line: str) -> str:
    return digest_of(letters_of(line.replace(_FORCED_BREAK, "")))


def flextext_with_marks(path: Path, documents: Sequence[Document]) -> bytes:
    """Return the file with a `yes` for each draft that its `documents` now call checked."""
    patch = XmlPatch(path)
    for text, document in zip(patch.root.iter("interlinear-text"), documents, strict=True):
        phrases = text.findall("paragraphs/paragraph/phrases/*")
        for phrase, old, new in zip(phrases, _document(text).segments, document.segments, strict=True):
            if old.checked is False and new.checked:
                label = f"plm checked: yes ({_digest(new.text)})"
                notes = phrase.iterfind("item[@type='note']")
                if (
                    note := next((one for one in notes if one.text == label.replace("yes", "no")), None)
                ) is None:
                    _add_item(phrase, "note", "en", label)
                else:
                    note.text = label
    return patch.data()


def _segment(phrase: etree._Element, line: str, checked: bool | None) -> Segment:
    times = [phrase.get(f"{edge}-time-offset", "").strip() for edge in ("begin", "end")]
    timed = all(time.isdecimal() and len(time) < 18 for time in times)
    begin, end = (int(time) / 1000 if timed else 0.0 for time in times)
    return Segment(begin, end, line, speaker=phrase.get("speaker", ""), checked=checked, timed=timed)


def flextext_text(document: Document, writing_system: str = "") -> str:
    """Each segment is a paragraph, since FLEx would add a `§` between two phrases that lack full stops."""
    lang, media = check_writing_system(writing_system or UNLISTED), str(uuid.uuid4())
    root = etree.Element("document", version="2")
    text = etree.SubElement(root, "interlinear-text")
    _add_item(text, "title", "en", readable(document.id))
    paragraphs = etree.SubElement(text, "paragraphs")
    segments = sorted(baseline(document), key=lambda one: (not one.timed, one.begin))
    for segment in segments:
        _add_phrase(
            etree.SubElement(etree.SubElement(paragraphs, "paragraph"), "phrases"), segment, lang, media
        )
    languages = etree.SubElement(text, "languages")
    etree.SubElement(languages, "language", lang=lang, vernacular="true")
    if lang != "en":
        etree.SubElement(languages, "language", lang="en")
    location = Path(os.path.abspath(document.audio)).as_uri() if document.audio else ""  # noqa: PTH100
    files = etree.SubElement(text, "media-files", {"offset-type": "milliseconds"})
    etree.SubElement(files, "media", guid=media, location=location)
    return xml_text(root)


def _add_phrase(parent: etree._Element, segment: Segment, lang: str, media: str) -> None:
    """FLEx keeps the times and the speaker only of a phrase that names a media file."""
    line = " ".join(NOT_XML.sub("\ufffd", segment.text).split())
    digest, guid = _digest(line), str(uuid.uuid4())
    is_draft = segment.checked is False
    phrase = etree.SubElement(parent, "phrase", guid=digest + _GUID_MARK + guid[19:] if is_draft else guid)
    phrase.set("media-file", media)
    if segment.timed:
        phrase.set("begin-time-offset", str(max(round(1000 * segment.begin), 0)))
        phrase.set("end-time-offset", str(max(round(1000 * segment.end), 0)))
    if segment.speaker:
        phrase.set("speaker", NOT_XML.sub("\ufffd", segment.speaker))
    _add_item(phrase, "txt", lang, line)
    words = etree.SubElement(phrase, "words")
    for kind, token in _tokens(line):
        _add_item(etree.SubElement(words, "word"), kind, lang, token)
    if is_draft:
        _add_item(phrase, "note", "en", f"plm checked: no ({digest})")


def _tokens(line: str) -> Iterator[tuple[str, str]]:
    for parts in filter(None, map(_TOKEN.fullmatch, line.split())):
        yield from (pair for pair in zip(("punct", "txt", "punct"), parts.groups(), strict=True) if pair[1])


def _add_item(parent: etree._Element, kind: str, lang: str, value: str) -> None:
    etree.SubElement(parent, "item", type=kind, lang=lang).text = NOT_XML.sub("\ufffd", value)

"""Bibles in XML, told apart by their root element. No entity is expanded and nothing is fetched."""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import TypeAlias

from lxml import etree

from plm.corpora.bibles.markup import GAP, MAX_BYTES
from plm.corpora.bibles.usfm import PERIPHERAL_BOOKS, Role, role_of
from plm.files.xml import read_xml


class Verse(Enum):
    WHOLE = auto()  # the element holds a verse
    START = auto()  # a verse runs from here
    END = auto()  # no verse runs past here


Element: TypeAlias = etree._Element
Classify = Callable[[str, Element], Role | Verse]

_ROOT = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[.*?\]\s*)?>)*+<(?:\w+:)?(\w+)", re.DOTALL
)
_OSIS_PERIPHERAL = {"front", "back", "glossary", "introduction", "preface", "colophon", "index", "titlePage"}


def _osis(tag: str, element: Element) -> Role | Verse:
    if tag == "verse":
        if element.get("eID"):
            return Verse.END
        return Verse.WHOLE if len(element) or element.text else Verse.START
    if tag in ("note", "header", "figure", "rdg", "index") or element.get("type") in _OSIS_PERIPHERAL:
        return Role.NOTE
    if tag in ("title", "speaker", "head"):
        return Role.HEADING
    if tag == "chapter" or element.get("type") == "book":
        return Verse.END
    return Role.BLOCK if tag in ("p", "l", "lg", "lb", "div", "item", "cell", "milestone") else Role.INLINE


def _usx(tag: str, element: Element) -> Role | Verse:
    if tag == "verse":
        return Verse.END if element.get("eid") else Verse.START
    if tag in ("chapter", "book"):
        return Verse.END
    if tag in ("note", "figure", "sidebar"):
        return Role.NOTE
    role = role_of(element.get("style", ""))
    return Role.BLOCK if role is Role.INLINE and tag in ("para", "cell", "optbreak") else role


def _usfx(tag: str, element: Element) -> Role | Verse:
    if tag == "v":
        return Verse.START
    if tag == "book" and PERIPHERAL_BOOKS.match(element.get("id", "")):
        return Role.NOTE
    if tag in ("ve", "c", "book"):
        return Verse.END
    return Role.BLOCK if tag == "optionalLineBreak" else role_of(element.get("sfm", tag))


def _ces(tag: str, element: Element) -> Role | Verse:
    if tag == "seg" and element.get("type", "verse") == "verse":
        return Verse.WHOLE
    return Role.NOTE if tag == "note" else Role.INLINE


def _nested(tag: str, element: Element) -> Role | Verse:
    """Zefania, Beblia and their like: books hold chapters, which hold verses."""
    tag = tag.lower()
    if tag in ("vers", "verse", "v"):
        return Verse.WHOLE
    if tag in ("note", "xref", "div", "caption", "remark", "prolog", "media", "sup", "title"):
        return Role.NOTE
    return Role.BLOCK if tag == "br" else Role.INLINE


_FORMATS: dict[str, Classify] = {
    "osis": _osis,
    "usx": _usx,
    "usfx": _usfx,
    "cesdoc": _ces,
    "xmlbible": _nested,
    "bible": _nested,
    "versefile": _nested,
}


def root_name(head: str) -> str:
    match = _ROOT.match(head)
    return match[1] if match else ""


def recognises(head: str) -> bool:
    return root_name(head).lower() in _FORMATS


def read_verses(path: Path) -> list[str]:
    root = read_xml(path, MAX_BYTES)
    if any(PERIPHERAL_BOOKS.match(book.get("code", "")) for book in root.iterfind("book")):
        return []
    verses: list[list[str]] = []
    in_verse = False
    for piece in _pieces(root, _FORMATS[_name(root).lower()]):
        if isinstance(piece, str):
            if in_verse:
                verses[-1].append(piece)
        elif in_verse := piece is Verse.START:
            verses.append([])
    return ["".join(verse) for verse in verses]


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _pieces(element: Element, classify: Classify) -> Iterator[str | Verse]:
    """The text under an element that is no note or heading, and where verses start and end."""
    if element.text:
        yield element.text
    touching = False  # the last child was a tagged word with nothing after it
    for child in element:
        tag = _name(child)
        kind = classify(tag, child)
        if touching and tag in ("w", "gr", "GRAM"):
            yield " "
        touching = tag in ("w", "gr", "GRAM") and not child.tail
        if kind is Role.NOTE:
            yield GAP
        elif kind is Role.HEADING:  # from a verse number on, as in a Psalm's title, it is a verse
            inside = list(_pieces(child, classify))
            yield from (" ", *inside[inside.index(Verse.START) :], " ") if Verse.START in inside else " "
        elif kind is Role.INLINE:
            yield from _pieces(child, classify)
        elif kind is Role.BLOCK:
            yield " "
            yield from _pieces(child, classify)
            yield " "
        elif kind is Verse.START:
            yield kind
        else:
            yield Verse.START if kind is Verse.WHOLE else Verse.END
            yield from _pieces(child, classify)
            yield Verse.END
        if child.tail:
            yield child.tail

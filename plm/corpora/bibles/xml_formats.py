"""Bibles in XML, told apart by their root element. No entity is expanded and nothing is fetched."""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from lxml import etree

from plm.corpora.bibles.markup import GAP, HEADINGS, NOTES, OUTSIDE_VERSES, PERIPHERAL, leave_out_words
from plm.corpora.bibles.usfm import PERIPHERAL_BOOKS, Role, role_of
from plm.corpora.bibles.verse import Verse
from plm.files.accounting import Tally
from plm.files.xml import read_xml


class Edge(Enum):
    WHOLE = auto()  # the element holds a verse
    START = auto()  # a verse runs from here
    END = auto()  # no verse runs past here


class _Aside(NamedTuple):
    reason: str
    text: str


type Element = etree._Element
Classify = Callable[[str, Element], Role | Edge]

_ROOT = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[.*?\]\s*)?>)*+<(?:\w+:)?(\w+)", re.DOTALL
)
_LABELS = ("osisID", "code", "bnumber", "cnumber", "vnumber", "number", "num", "n", "v", "id", "name", "sID")
_OSIS_PERIPHERAL = {"front", "back", "glossary", "introduction", "preface", "colophon", "index", "titlePage"}


def _osis(tag: str, element: Element) -> Role | Edge:
    if tag == "verse":
        if element.get("eID"):
            return Edge.END
        return Edge.WHOLE if len(element) or element.text else Edge.START
    if tag in ("note", "header", "figure", "rdg", "index") or element.get("type") in _OSIS_PERIPHERAL:
        return Role.NOTE
    if tag in ("title", "speaker", "head"):
        return Role.HEADING
    if tag == "chapter" or element.get("type") == "book":
        return Edge.END
    return Role.BLOCK if tag in ("p", "l", "lg", "lb", "div", "item", "cell", "milestone") else Role.INLINE


def _usx(tag: str, element: Element) -> Role | Edge:
    if tag == "verse":
        return Edge.END if element.get("eid") else Edge.START
    if tag in ("chapter", "book"):
        return Edge.END
    if tag in ("note", "figure", "sidebar"):
        return Role.NOTE
    role = role_of(element.get("style", ""))
    return Role.BLOCK if role is Role.INLINE and tag in ("para", "cell", "optbreak") else role


def _usfx(tag: str, element: Element) -> Role | Edge:
    if tag == "v":
        return Edge.START
    if tag == "book" and PERIPHERAL_BOOKS.match(element.get("id", "")):
        return Role.NOTE
    if tag in ("ve", "c", "book"):
        return Edge.END
    return Role.BLOCK if tag == "optionalLineBreak" else role_of(element.get("sfm", tag))


def _ces(tag: str, element: Element) -> Role | Edge:
    if tag == "seg" and element.get("type", "verse") == "verse":
        return Edge.WHOLE
    return Role.NOTE if tag == "note" else Role.INLINE


def _nested(tag: str, element: Element) -> Role | Edge:
    """Classify an element of Zefania, Beblia or their like, where books hold chapters, which hold verses."""
    tag = tag.lower()
    if tag in ("vers", "verse", "v"):
        return Edge.WHOLE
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


def read_verses(path: Path, tally: Tally) -> list[Verse]:
    root = read_xml(path)
    if any(PERIPHERAL_BOOKS.match(book.get("code", "")) for book in root.iterfind("book")):
        leave_out_words(tally, PERIPHERAL, _all_text(root), path.name)
        return []
    verses: list[list[str]] = []
    starts: list[Element] = []
    asides: list[tuple[_Aside, int]] = []  # each with the number of verses that start before it
    text = outside = list[str]()  # where the next piece goes
    for piece in chain(_pieces(root, _FORMATS[_name(root).lower()]), [Edge.END]):
        if isinstance(piece, str):
            text.append(piece)
        elif isinstance(piece, _Aside):
            asides.append((piece, len(verses)))
        elif not isinstance(piece, Edge):
            starts.append(piece)
        else:
            if (passage := "".join(outside)).strip():
                asides.append((_Aside(OUTSIDE_VERSES, passage), len(verses)))
            outside.clear()
            text = outside
            if piece is Edge.START:
                verses.append(text := [])
    references = _references(root, set(starts))
    for (reason, passage), count in asides:
        leave_out_words(tally, reason, passage, references[starts[count - 1]] if count else "")
    return [Verse("".join(verse), references[start]) for verse, start in zip(verses, starts, strict=True)]


def _references(root: Element, verses: set[Element]) -> dict[Element, str]:
    """Each verse's own full reference, or else its number after those of the last book and chapter."""
    references, book, chapter = {}, "", ""
    for element in root.iter(etree.Element):
        if element in verses:
            number = (_label(element).split() or [""])[0]
            place = f"{element.get('b', book)} {element.get('c', chapter)}:{number}"
            references[element] = number if number.count(".") > 1 else place
        elif (tag := _name(element).lower()) in ("book", "biblebook", "b"):
            book = _label(element) or book
        elif tag in ("chapter", "c"):
            chapter = _label(element) or chapter
    return references


def _all_text(element: Element) -> str:
    return " ".join(element.itertext())


def _label(element: Element) -> str:
    return next(filter(None, map(element.get, _LABELS)), "")


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _pieces(element: Element, classify: Classify) -> Iterator[str | _Aside | Edge | Element]:
    """Yield the text, with notes and headings set aside, and the edges of verses.

    Each start is followed by its element.
    """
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
            yield from (GAP, _Aside(NOTES if tag != "book" else PERIPHERAL, _all_text(child)))
        elif kind is Role.HEADING:  # from a verse number on, as in a Psalm's title, it is a verse
            inside = list(_pieces(child, classify))
            start = inside.index(Edge.START) if Edge.START in inside else len(inside)
            yield _Aside(HEADINGS, "".join(piece for piece in inside[:start] if isinstance(piece, str)))
            yield from (piece for piece in inside[:start] if isinstance(piece, _Aside))
            yield from (" ", *inside[start:], " ")
        elif kind is Role.INLINE:
            yield from _pieces(child, classify)
        elif kind is Role.BLOCK:
            yield " "
            yield from _pieces(child, classify)
            yield " "
        elif kind is Edge.START:
            yield from (kind, child, _Aside("verse numbers with letters", _all_text(child)))
        else:
            yield from (Edge.START, child) if kind is Edge.WHOLE else (Edge.END,)
            yield from _pieces(child, classify)
            yield Edge.END
        if child.tail:
            yield child.tail

"""Writing an edited XML file back with every byte that was not edited as it was.

A serialiser would change line ends, quotes, character references and the layout of attributes.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from lxml import etree

from plm.annotations.source_text import Edit, SourceText
from plm.errors import InputError
from plm.files.lines import read_bytes
from plm.files.xml import parse_xml

_MARKUP = re.compile(
    r"<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|<!(?:[^>\[\"']|\"[^\"]*\"|'[^']*')*+[>\[]"
    r"|(?P<end></[^>]*>)|(?P<start><(?:[^>\"']|\"[^\"]*\"|'[^']*')*+>)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"([^\s=]+)\s*=\s*(\"[^\"]*\"|'[^']*')")


class _Place(NamedTuple):
    """Where an element lies in the file's text."""

    begin: int
    content_begin: int
    content_end: int
    end: int  # for an element that is one tag, the three are the same
    text: str | None  # as it was parsed


class XmlPatch:
    """Set the `text` of elements under `root`, or add elements, and then take `data()`.

    The attributes of the elements at the path `watched` may be set too.
    """

    def __init__(self, path: Path, watched: str = "") -> None:
        self.original = read_bytes(path)
        self.root = parse_xml(self.original, path)
        try:
            self._source = SourceText(self.original, self.root.getroottree().docinfo.encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path}: cannot be edited in its encoding; save it as UTF-8") from error
        self._text = self._source.text
        self._places = dict(self._find_places())
        self._watched = {one: dict(one.attrib) for one in self.root.iterfind(watched)} if watched else {}
        self._newline = self._source.newline

    def _find_places(self) -> Iterator[tuple[etree._Element, _Place]]:
        elements = self.root.iter(etree.Element)
        opened: list[tuple[etree._Element, re.Match[str]]] = []
        for tag in _MARKUP.finditer(self._text):
            if tag["end"]:
                element, start = opened.pop()
                yield element, _Place(start.start(), start.end(), tag.start(), tag.end(), element.text)
            elif tag["start"] and tag[0].endswith("/>"):
                yield next(elements), _Place(tag.start(), tag.end(), tag.end(), tag.end(), None)
            elif tag["start"]:
                opened.append((next(elements), tag))

    def _attributes(self, element: etree._Element) -> Iterator[Edit]:
        place, new = self._places[element], dict(element.attrib)
        at = place.begin + len(f"<{element.tag}")
        for found in _ATTRIBUTE.finditer(self._text, place.begin, place.content_begin):
            at = found.end()
            if found[1] in new and (value := new.pop(found[1])) != self._watched[element][found[1]]:
                yield *found.span(2), quoteattr(value)
        yield (
            at,
            at,
            "".join(f" {name}={quoteattr(new[name])}" for name in new if name not in self._watched[element]),
        )

    def data(self) -> bytes:
        return self._source.spliced(self._edits())

    def _edits(self) -> Iterator[Edit]:
        for element in self._watched:
            yield from self._attributes(element)
        for element, place in self._places.items():
            has_old = any(child in self._places for child in element)
            if has_old:
                yield from self._additions(element)
            elif len(element):
                inner = "".join(self._markup(child, self._indent(place) + "    ") for child in element)
                yield self._filled(element, inner + self._newline + self._indent(place), keep=True)
            elif element.text != place.text:
                yield self._filled(element, escape(element.text or ""), keep=not (place.text or "").strip())

    def _additions(self, parent: etree._Element) -> Iterator[Edit]:
        """A new child follows the old one before it, and is indented as the old ones are."""
        indent = self._indent(
            next(self._places[child] for child in reversed(parent) if child in self._places)
        )
        after = self._places[parent].content_begin
        for child in parent:
            if child in self._places:
                after = self._places[child].end
            else:
                yield after, after, self._markup(child, indent)

    def _filled(self, element: etree._Element, content: str, *, keep: bool) -> Edit:
        """With `keep`, the comments that it holds stay."""
        place = self._places[element]
        if place.content_end == place.end:
            name = re.split(r"[\s/]", self._text[place.begin + 1 : place.end], maxsplit=1)[0]
            return place.end - len("/>"), place.end, f">{content}</{name}>"
        old = self._text[place.content_begin : place.content_end]
        return place.content_begin, place.content_end, (old.strip() if keep else "") + content

    def _indent(self, place: _Place) -> str:
        before = self._text[max(place.begin - 100, 0) : place.begin]
        return before[len(before.rstrip(" \t")) :]

    def _markup(self, element: etree._Element, indent: str) -> str:
        """Write a new element on lines of its own."""
        apart = etree.fromstring(etree.tostring(element, with_tail=False))
        etree.cleanup_namespaces(apart)
        etree.indent(apart, "    ")
        lines = re.sub(r">\n(?= *<)", f">{self._newline}{indent}", etree.tostring(apart, encoding=str))
        return self._newline + indent + lines

"""Bibles in XML, told apart by their root element. No entity is expanded and nothing is fetched."""

from collections.abc import Callable, Iterator
from pathlib import Path

import regex
from lxml import etree

from plm.errors import InputError
from plm.files.lines import open_bytes

MAX_BYTES = 1 << 28

_XML_START = regex.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!DOCTYPE|!--|cesDoc)")


def _ces_verses(root: etree._Element) -> Iterator[str]:
    etree.strip_elements(root, "{*}note", with_tail=False)
    for segment in root.iter("{*}seg"):
        if segment.get("type", "verse") == "verse":
            yield "".join(segment.itertext())


VERSES_BY_ROOT: dict[str, Callable[[etree._Element], Iterator[str]]] = {"cesDoc": _ces_verses}


def recognises(path: Path) -> bool:
    if not path.is_file():
        return False
    with open_bytes(path) as file:
        return ".xml" in map(str.lower, path.suffixes[-2:]) or bool(_XML_START.match(file.read(256)))


def read_verses(path: Path) -> Iterator[str]:
    with open_bytes(path) as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: an XML Bible may hold {MAX_BYTES >> 20} MB; split it by book")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path}: not well-formed XML: {' '.join(error.msg.split())}") from error
    for entity in root.iter(etree.Entity):
        raise InputError(f"{path}: the entity {entity.text} is not expanded; write its text in its place")
    name = etree.QName(root).localname
    if name not in VERSES_BY_ROOT:
        known = ", ".join(f"<{root}>" for root in VERSES_BY_ROOT)
        raise InputError(f"{path}: XML under <{name}> is not read, only {known}; export it as plain text")
    return VERSES_BY_ROOT[name](root)

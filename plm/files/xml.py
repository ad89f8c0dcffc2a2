"""Reading users' XML, without expanding entities or fetching anything, and writing new files."""

import codecs
import re
from pathlib import Path

from lxml import etree

from plm.errors import InputError
from plm.files.lines import read_bytes

NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # it has no escape for them


def read_xml(path: Path, *, comments: bool = False) -> etree._Element:
    """Return the file's root element. Entities are refused, and so are elements nested over 256 deep."""
    return parse_xml(read_bytes(path), path, comments=comments)


def parse_xml(data: bytes, path: Path, *, comments: bool = False) -> etree._Element:
    """Do the same for the bytes of the file at `path`."""
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=not comments, remove_pis=not comments
    )
    try:
        root = etree.fromstring(data.removeprefix(codecs.BOM_UTF8).lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path}: not well-formed XML: {' '.join(error.msg.split())}") from error
    for entity in root.iter(etree.Entity):
        raise InputError(f"{path}: the entity {entity.text} is not expanded; write its text in its place")
    declarations = root.getroottree().docinfo.internalDTD  # a parser expands those in attributes regardless
    if declarations is not None and declarations.entities():
        raise InputError(f"{path}: XML entities are not expanded; write their text in their place")
    return root


def xml_text(root: etree._Element) -> str:
    """Return the text of a new, indented file."""
    etree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{etree.tostring(root, encoding=str)}\n'

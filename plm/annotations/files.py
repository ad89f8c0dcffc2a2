"""Reading and writing a document in any format."""

import logging
from dataclasses import replace
from pathlib import Path

from plm.annotations import elan, elan_edit, json_format, nist, subtitles, textgrid
from plm.annotations.document import Document
from plm.annotations.names import SUFFIXES, check_format, format_of, uncompressed
from plm.annotations.tiers import fold_details
from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.files.ids import file_id

log = logging.getLogger(__name__)

_READERS = {
    "json": json_format.read_json_documents,
    "ctm": nist.read_ctm,
    "rttm": nist.read_rttm,
    "srt": lambda path: [subtitles.read_srt(path)],
    "vtt": lambda path: [subtitles.read_vtt(path)],
    "eaf": lambda path: [fold_details(elan.on_recording(elan.read_tiers(path), path), elan.SHORT_NAMES)],
    "textgrid": lambda path: [fold_details(textgrid.read_tiers(path), textgrid.SHORT_NAMES)],
}
_WRITERS = {
    "text": lambda document: "".join(f"{' '.join(one.text.split())}\n" for one in document.segments),
    "json": json_format.json_text,
    "ctm": nist.ctm_text,
    "rttm": nist.rttm_text,
    "srt": subtitles.srt_text,
    "vtt": subtitles.vtt_text,
    "textgrid": textgrid.textgrid_text,
}


def read_documents(path: str | Path, format: str | None = None) -> list[Document]:
    """Read each recording's document from a file, whose suffix gives the format unless it is named."""
    path = Path(path)
    if (format := _chosen(path, format)) not in _READERS:
        raise InputError(f"{path}: plain text has no times; `plm align` finds them")
    return [replace(one, id=one.id or file_id(uncompressed(path))) for one in _READERS[format](path)]


def read_document(path: str | Path, format: str | None = None) -> Document:
    """Read a file that holds one recording."""
    documents = read_documents(path, format)
    if len(documents) > 1:
        raise InputError(f"{path}: holds {len(documents)} recordings; read it with read_documents")
    return documents[0] if documents else Document([], id=file_id(uncompressed(Path(path))))


def render(document: Document, format: str, folder: Path = Path()) -> str:
    """Return the text of a file that will be kept in `folder`, from which ELAN finds the recording."""
    check_format(format)
    return elan_edit.eaf_text(document, folder) if format == "eaf" else _WRITERS[format](document)


def write_document(document: Document, path: str | Path, format: str | None = None) -> None:
    """Write or replace a file, whose suffix gives the format unless it is named."""
    path = Path(path)
    format = _chosen(path, format)
    if format not in ("json", "text") and (untimed := sum(not one.timed for one in document.segments)):
        log.warning("%s: %d segments have no times, and are left out; JSON holds them", path, untimed)
    text = render(replace(document, id=document.id or file_id(uncompressed(path))), format, path.parent)
    with atomic_write(path) as file:
        file.write(text)


def _chosen(path: Path, format: str | None) -> str:
    if not (format := format or format_of(uncompressed(path))):
        raise InputError(f"{path}: the name must end in one of {', '.join(SUFFIXES.values())}")
    check_format(format)
    return format

"""Reading and writing a document in any format."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from plm.annotations import elan, elan_edit, flextext, json_format, nist, subtitles, textgrid
from plm.annotations.document import Document, Segment
from plm.annotations.elan_fill import ElanFile
from plm.annotations.names import SUFFIXES, WITH_MARKS, check_format, format_of, uncompressed
from plm.annotations.purposes import baseline, list_tiers, matching_tiers
from plm.annotations.tiers import fold_details
from plm.audio.files import is_audio
from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.files.draft_texts import note_draft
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
    "flextext": flextext.read_flextext,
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


def read_in_own_times(path: Path) -> Document:
    """Read an ELAN or Praat file with the times that it shows, which a media offset sets apart."""
    module = elan if _chosen(path, None) == "eaf" else textgrid
    return fold_details(module.read_tiers(path), module.SHORT_NAMES)


def render(document: Document, format: str, folder: Path = Path(), *, writing_system: str = "") -> str:
    """Return the text of a file that will be kept in `folder`, from which ELAN finds the recording."""
    check_format(format)
    if format == "flextext":
        return flextext.flextext_text(document, writing_system)
    return elan_edit.eaf_text(document, folder) if format == "eaf" else _WRITERS[format](document)


def write_document(
    document: Document, path: str | Path, format: str | None = None, *, writing_system: str = ""
) -> None:
    """Write or replace a file, whose suffix gives the format unless it is named.

    `writing_system` is the code of the baseline's in a FLEx text.
    """
    path = Path(path)
    format = _chosen(path, format)
    if format not in ("json", "text", "flextext") and (
        untimed := sum(not one.timed for one in document.segments)
    ):
        log.warning("%s: %d segments have no times, and are left out; JSON holds them", path, untimed)
    named = replace(document, id=document.id or file_id(uncompressed(path)))
    text = render(named, format, path.parent, writing_system=writing_system)
    with atomic_write(path) as file:
        file.write(text)


def read_baseline(
    path: Path, patterns: Sequence[str] = (), is_language: Callable[[str], bool] = lambda _: False
) -> tuple[Document, list[Segment]]:
    """Return a file's document, and those of its segments that are no translations, glosses or notes."""
    document = read_document(path)
    others = ElanFile(path).other_tiers if _chosen(path, None) == "eaf" else ()
    named = {tier.name for tier in document.tiers if is_language(tier.name)}
    try:
        return document, baseline(document, patterns, named, others)
    except InputError as error:
        how = 'name those to take with --tier, or in a recipe with columns = ["NAME"]'
        raise InputError(f"{path}: {error}; {how}") from error


def convert(source: Path, target: Path, *, tiers: Sequence[str] = (), writing_system: str = "") -> None:
    """Write a file in the format of `target`. A FLEx text takes the baseline, and others every tier."""
    document, format = read_document(source), _chosen(target, None)
    if not document.audio:
        beside = (one for one in sorted(source.parent.iterdir()) if one.stem == source.stem and is_audio(one))
        document = replace(document, audio=str(next(beside, "")))
    chosen = set()
    for pattern in tiers:
        if not (found := matching_tiers(document.tiers, pattern, ())):
            listed = list_tiers(document, document.tiers)
            raise InputError(f"{source}: no tier is like {pattern!r}; its tiers are {listed}")
        chosen |= {tier.name for tier in found}
    if format == "flextext":
        document = replace(document, segments=read_baseline(source, tiers)[1], tiers=())
    if tiers:
        segments = [one for one in document.segments if one.tier in chosen]
        document = replace(
            document, segments=segments, tiers=tuple(t for t in document.tiers if t.name in chosen)
        )
    write_document(document, target, writing_system=writing_system)
    if format not in WITH_MARKS and (drafts := [one for one in document.segments if one.checked is False]):
        log.warning(
            "%s: %d segments are unchecked drafts, which this format cannot show", target, len(drafts)
        )
        note_draft(
            render(replace(document, segments=drafts), format),
            Path(document.audio or source),
            target.suffix,
            target,
        )


def _chosen(path: Path, format: str | None) -> str:
    if not (format := format or format_of(uncompressed(path))):
        raise InputError(f"{path}: the name must end in one of {', '.join(SUFFIXES.values())}")
    check_format(format)
    return format

"""Marking drafts as right, in a document or in its file."""

import glob
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from plm.annotations import elan
from plm.annotations.document import Document, Segment
from plm.annotations.elan_marks import show_marks, write_marks
from plm.annotations.flextext import flextext_with_marks, read_flextext
from plm.annotations.json_format import json_text, read_json_documents
from plm.annotations.lost_marks import note_marks
from plm.annotations.names import SUFFIXES, format_of
from plm.annotations.spans import Stretch, mostly_inside
from plm.annotations.textgrid_edit import TextGridFile
from plm.annotations.xml_patch import XmlPatch
from plm.audio.files import is_audio
from plm.errors import InputError
from plm.files.atomic import atomic_path
from plm.files.draft_texts import is_draft, note_checked
from plm.files.guard import claim
from plm.files.lines import read_bytes, read_text

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choice:
    """The annotations to mark. By default that is all of them."""

    tiers: tuple[str, ...] = ()  # names or glob patterns
    stretches: tuple[Stretch, ...] = ()  # most of an annotation must lie in one

    def __call__(self, segment: Segment) -> bool:
        patterns = (normalize("NFC", pattern) for pattern in self.tiers)
        is_on_tier = any(segment.tier == one or fnmatchcase(segment.tier, one) for one in patterns)
        is_in_time = any(mostly_inside(segment, stretch) for stretch in self.stretches)
        return (is_on_tier or not self.tiers) and (is_in_time or not self.stretches)


class Marked(NamedTuple):
    marked: int
    unchecked: int  # those that are left


def marked(document: Document, chosen: Callable[[Segment], bool]) -> Document:
    """Return the document with the chosen drafts checked."""
    segments = [
        replace(one, checked=True) if one.checked is False and chosen(one) else one
        for one in document.segments
    ]
    return replace(document, segments=segments)


def mark_file(path: Path, chosen: Callable[[Segment], bool] = Choice()) -> Marked:
    """Mark the chosen drafts in place. Only the marks change, and a file with none to mark is not written."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name the files whose drafts are right")
    if not (format := format_of(path)):
        raise InputError(f"{path}: the name must end in one of {', '.join(SUFFIXES.values())}")
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    original = read_bytes(path)
    if format in _EDITORS:
        before, write = _EDITORS[format](path)
        after = [marked(document, chosen) for document in before]
        counts = Marked(_unchecked(before) - _unchecked(after), _unchecked(after))
        if counts.marked:
            _save(path, original, write(after))
            if format == "textgrid":
                note_marks(path, after[0].transcripts)
        elif counts.unchecked:
            log.warning("%s: none of its drafts is chosen; they are %s", path, _describe_drafts(after))
        return counts
    if chosen != Choice():
        raise InputError(f"{path}: such a file can only be marked whole")
    text, audio = read_text(path), filter(is_audio, path.parent.glob(f"{glob.escape(path.stem)}.*"))
    if not any(is_draft(text, path, one) for one in (None, *audio)):
        return Marked(0, 0)
    _save(path, original, original + b"\n")  # so that an experiment reads it again
    note_checked(text, path)
    return Marked(1, 0)


def _drafts(documents: Sequence[Document]) -> list[Segment]:
    return [one for document in documents for one in document.segments if one.checked is False and one.text]


def _describe_drafts(documents: Sequence[Document]) -> str:
    drafts = _drafts(documents)
    tiers = ", ".join(map(repr, dict.fromkeys(one.tier for one in drafts if one.tier)))
    times = f"between {min(one.begin for one in drafts):g} and {max(one.end for one in drafts):g} s"
    return f"on {tiers}, {times}" if tiers else times


def _unchecked(documents: Sequence[Document]) -> int:
    return len(_drafts(documents))


_Opened = tuple[list[Document], Callable[[Sequence[Document]], bytes]]


def _open_elan(path: Path) -> _Opened:
    def write(documents: Sequence[Document]) -> bytes:
        patch = XmlPatch(path)
        write_marks(patch.root, documents[0].transcripts)
        show_marks(patch.root, documents[0].transcripts)
        return patch.data()

    return [elan.read_tiers(path)], write


def _open_textgrid(path: Path) -> _Opened:
    file = TextGridFile(path)
    return [file.document], lambda documents: file.edited(documents[0].transcripts)


def _open_flextext(path: Path) -> _Opened:
    return read_flextext(path), lambda documents: flextext_with_marks(path, documents)


def _open_json(path: Path) -> _Opened:
    return read_json_documents(path), lambda documents: "".join(map(json_text, documents)).encode()


_EDITORS = {"eaf": _open_elan, "textgrid": _open_textgrid, "flextext": _open_flextext, "json": _open_json}


def _save(path: Path, original: bytes, data: bytes) -> None:
    if not os.access(path, os.W_OK):
        raise InputError(f"{path}: is read-only")
    claim(path, force=True, in_place=True)
    with atomic_path(path) as aside:
        aside.write_bytes(data)
        if read_bytes(path) != original:
            raise InputError(f"{path}: was saved by another program meanwhile; close it there, and try again")

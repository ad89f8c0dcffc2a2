"""ELAN, Praat and FLEx files as text: what was said, without translations, glosses or unchecked drafts."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from plm.annotations.names import ANNOTATED, WITH_TIERS, format_of, uncompressed
from plm.corpora.columns import Wanted
from plm.files.accounting import Tally
from plm.files.folders import find_files
from plm.files.lines import open_bytes

if TYPE_CHECKING:
    from plm.annotations.document import Segment

_IGNORED = "%ignore%"  # SayMore's label of a stretch that is not to be transcribed


def is_annotated(path: Path) -> bool:
    """FLEx also exports its texts as `.xml`."""
    if uncompressed(path).suffix.lower() == ".xml" and path.is_file():
        with open_bytes(path) as file:
            return b"<interlinear-text" in file.read(4096)
    return format_of(uncompressed(path)) in ANNOTATED


def annotated_files(source: Path) -> list[Path]:
    return list(filter(is_annotated, find_files(source) if source.is_dir() else [source]))


def read_annotated(paths: Iterable[Path], wanted: Wanted, tally: Tally) -> Iterator[str]:
    """A file that repeats another, as an export of it does, is read once."""
    seen = set()
    for path in paths:
        lines = []
        for segment in _segments(path, wanted, tally):
            if segment.checked is False:
                tally.leave_out("unchecked drafts", segment.text, path.name)
            elif segment.text != _IGNORED:
                lines.append(" ".join(segment.text.split()))
        if lines and tuple(lines) in seen:
            tally.leave_out("copies of other files", path.name)
        else:
            seen.add(tuple(lines))
            yield from lines


def _segments(path: Path, wanted: Wanted, tally: Tally) -> list["Segment"]:
    from plm.annotations.flextext import read_flextext

    if format_of(uncompressed(path)) not in WITH_TIERS:
        return [one for text in read_flextext(path) for one in text.segments if one.text]
    from plm.annotations.files import read_baseline  # here, since the light install lacks its readers

    document, segments = read_baseline(path, wanted.names, partial(wanted.is_language, by_code=False))
    taken = {one.tier for one in segments}
    for one in document.transcripts:
        if one.text and one.tier not in taken:
            tally.leave_out("annotations on other tiers", one.tier, path.name)
    return segments

"""Praat's TextGrids, long or short, in UTF-8 or the UTF-16 that Praat writes."""

import codecs
import re
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace
from itertools import count
from pathlib import Path
from unicodedata import normalize

from praatio.utilities.errors import PraatioException
from praatio.utilities.textgrid_io import getTextgridAsStr, parseTextgridStr

from plm.annotations.authorship import Clues, with_authorship
from plm.annotations.document import Document, Segment, Tier
from plm.annotations.lost_marks import with_noted_marks
from plm.annotations.marks import marks_for
from plm.annotations.tiers import (
    CHECKED,
    DEFAULT_TIER,
    Annotation,
    Layer,
    detail_name,
    is_aligned_tier,
    is_default_tier,
    lay_out,
    speaker_in,
)
from plm.annotations.trigraphs import from_trigraphs, with_plain_backslashes
from plm.errors import InputError
from plm.files.lines import read_bytes, read_text

SHORT_NAMES = {"words": "words", "phones": "phones", "fault": "dropped"}

NO_TEXT = "[no-text]"  # labels a speaker's turn that has none, since an empty interval is a gap
# Seconds that are added to the length of a file of drafts, which is then known though its marks are deleted.
_SIGNATURE = 3.7e-9

# A TextGrid is a run of strings and numbers; all else, such as `xmin =`, `[1]` and `! notes`, is comment.
VALUE = re.compile(r'("(?:[^"]|"")*+")|![^\r\n]*|(?<![^\s=])(-?\.?\d[\d.eE+-]*+)(?!\S)')


def read_tiers(path: Path) -> Document:
    """Read each interval that has text as a segment."""
    values = [string or number for string, number in VALUE.findall(_read(path)) if string or number]
    if values[1:2] != ['"TextGrid"']:
        raise InputError(f"{path}: not a TextGrid in text form; in Praat, use Save as text file")
    # The short form, since praatio's reader of the long one loses signs, exponents and some point tiers.
    short = "\n".join(['"ooTextFile short"', values[1], "", *values[2:], ""])
    try:
        tiers = parseTextgridStr(short, includeEmptyIntervals=True)["tiers"] if values[5:] else []
        sizes = (5 + len(t["entries"]) * (3 if t["class"] == "IntervalTier" else 2) for t in tiers)
        place = 5
        for size, tier in zip(sizes, tiers, strict=True):
            if int(values[place + 4]) != len(tier["entries"]):
                raise ValueError(f"the tier {tier['name'][:60]!r} is cut short")
            place += size
        if len(tiers) != int(values[4]):
            raise ValueError("a tier is missing")
        document = _document([tier for tier in tiers if tier["class"] == "IntervalTier"], float(values[3]))
        points = (_shown(tier["name"]) for tier in tiers if tier["class"] != "IntervalTier")
        document = replace(document, point_tiers=tuple(points))
    except (PraatioException, ValueError, IndexError, OverflowError) as error:
        raise InputError(f"{path}: a damaged TextGrid ({error}); open it in Praat and save it") from error
    if has_drafts := _is_signed(document.duration):
        document = replace(document, duration=round(document.duration, 6))
    return with_noted_marks(with_authorship(document, SHORT_NAMES, Clues(is_recent=has_drafts)), path)


def _is_signed(duration: float) -> bool:
    return abs(duration % 1e-6 - _SIGNATURE) < 5e-11


def _read(path: Path) -> str:
    data = read_bytes(path)
    if not data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE)):
        return read_text(path)
    try:
        return data.decode("utf-16")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: the UTF-16 text is cut short or damaged; save it again") from error


def _shown(name: str) -> str:
    return normalize("NFC", from_trigraphs(name))


def _document(tiers: list[dict], duration: float) -> Document:
    """Praat lets tiers have the same name. The later ones are numbered here."""
    names = [_shown(tier["name"]) for tier in tiers]
    found: dict[str, Tier] = {}
    segments = []
    for written, tier in zip(names, tiers, strict=True):
        numbered = (f"{number} {written}" for number in count(len(found) + 1))
        name = next(one for one in numbered if one not in (*found, *names)) if written in found else written
        found[name] = Tier(name, speaker_in(name), repeats="" if name == written else written)
        segments += [
            Segment(
                float(begin),
                round(float(end), 6) if float(end) == duration and _is_signed(duration) else float(end),
                "" if text == NO_TEXT else from_trigraphs(text),
                speaker=speaker_in(name),
                tier=name,
            )
            for begin, end, text in tier["entries"]
            if text
        ]
    return Document(segments, duration, tiers=tuple(found.values()))


def mark_tiers(segments: Iterable[Segment], taken: Container[str] = ()) -> dict[str, list[Annotation]]:
    """Return the tiers that record which annotations are checked. `segments` are all that the file has.

    They take the place of the file's tiers of marks. `taken` are the names of its other tiers.
    """
    tiers = defaultdict(list)
    for mark in sorted(marks_for(segments), key=lambda mark: mark.begin):
        names = (f"{mark.tier} {CHECKED}{f' {number}' if number > 1 else ''}" for number in count(1))
        name = next(name for name in names if name not in taken)
        tiers[name].append(Annotation(mark.begin, mark.end, mark.label))
    return dict(tiers)


def _to_mark(layer: Layer) -> list[Segment]:
    """On a tier that looks like the transcriber's, a text with no mark would pass for a draft."""
    is_aligned = is_aligned_tier(layer.name) and "phones" in layer.details
    if is_aligned or not (is_default_tier(layer.name) or "words" in layer.details):
        return layer.segments
    return [replace(one, checked=one.checked is not False) for one in layer.segments]


def textgrid_text(document: Document) -> str:
    tiers, layers = {}, lay_out(document, SHORT_NAMES, has_participants=False)
    marks = mark_tiers((one for layer in layers for one in _to_mark(layer)), {one.name for one in layers})
    for layer in layers:
        tiers[layer.name] = [
            one if one.text.strip() else one._replace(text=NO_TEXT) for one in layer.intervals
        ]
        tiers |= {detail_name(layer.name, kind, SHORT_NAMES): rows for kind, rows in layer.details.items()}
    tiers = tiers | marks or {DEFAULT_TIER: []}  # Praat opens no TextGrid without a tier
    end = max(document.duration, 0.001, *(rows[-1].end for rows in tiers.values() if rows))
    has_drafts = any(one.checked is False for one in document.segments)
    span = {"xmin": 0, "xmax": round(end, 6) + _SIGNATURE if has_drafts else end}
    grid = [
        {
            "class": "IntervalTier",
            "name": with_plain_backslashes(name),
            "entries": [one._replace(text=with_plain_backslashes(one.text)) for one in rows],
            **span,
        }
        for name, rows in tiers.items()
    ]
    return getTextgridAsStr(span | {"tiers": grid}, "long_textgrid", includeBlankSpaces=True)

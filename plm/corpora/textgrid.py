"""Praat's TextGrids, long or short, in UTF-8 or the UTF-16 that Praat writes."""

import codecs
import re
from pathlib import Path
from unicodedata import normalize

from praatio.utilities.errors import PraatioException
from praatio.utilities.textgrid_io import parseTextgridStr

from plm.corpora.tiers import Annotation, Document, Tier
from plm.errors import InputError
from plm.files.lines import read_bytes, read_text

# A TextGrid is a run of strings and numbers; all else, such as `xmin =`, `[1]` and `! notes`, is comment.
_VALUE = re.compile(r'("(?:[^"]|"")*+")|![^\n]*|(?<![^\s=])(-?\.?\d[\d.eE+-]*+)(?!\S)')


def read_document(path: Path) -> Document:
    values = [string or number for string, number in _VALUE.findall(_read(path)) if string or number]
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
        return Document(path, [_tier(tier) for tier in tiers if tier["class"] == "IntervalTier"])
    except (PraatioException, ValueError, IndexError, OverflowError) as error:
        raise InputError(f"{path}: a damaged TextGrid ({error}); open it in Praat and save it") from error


def _read(path: Path) -> str:
    data = read_bytes(path)
    if not data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE)):
        return read_text(path)
    try:
        return data.decode("utf-16")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: the UTF-16 text is cut short or damaged; save it again") from error


def _tier(tier: dict) -> Tier:
    annotations = [Annotation(float(start), float(end), text) for start, end, text in tier["entries"] if text]
    return Tier(normalize("NFC", tier["name"]), annotations)

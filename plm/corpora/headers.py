"""Telling a table from prose, and finding its header."""

from pathlib import Path

import regex

from plm.corpora.columns import (
    ASIDE_HEADING,
    TEXT_HEADING,
    WORD_HEADING,
    Wanted,
    names_a_language,
    plain_heading,
)
from plm.files.cells import guess_separator, is_dashed

USUAL_HEADING = regex.compile(f"{TEXT_HEADING.pattern}|{WORD_HEADING.pattern}")
IPA_HEADING = regex.compile(r"pron|ph|phones|phonemes|segments|.*\b(ipa|pronunciations?|phone[tm]ics?)\b.*")
VARIANTS_HEADING = regex.compile(r"variants?( forms?)?|va|alternates?|alternatives?")
TYPE_HEADING = regex.compile(r"morph(eme)? type|type|pos|ps|part of speech|category")

_HEADER_ROWS = 10  # titles may stand above it


def has_table_suffix(path: Path) -> bool:
    return not {".csv", ".tsv"}.isdisjoint(map(str.lower, path.suffixes))


def is_delimited(path: Path, lines: list[str]) -> bool:
    """Whether the lines are cut into cells. The commas of prose have a space after them."""
    lines = [line for line in lines if line.strip()]
    if (separator := guess_separator(lines)) == "\t" or is_dashed(lines) or has_table_suffix(path):
        return True
    heads = {match[0] for line in lines if (match := regex.match(rf"[^\s\d]+{separator} ", line))}
    if separator and len(heads) > max(0.9 * len(lines), 3):  # no prose starts each line with one new word
        return True
    tight = regex.compile(rf'{separator}(?:[\p{{L}}/\[]|"\S)')
    return bool(separator) and 2 * sum(tight.search(line) is not None for line in lines) >= len(lines)


def find_header(rows: list[list[str]], wanted: Wanted, *, in_prose: bool = False) -> list[str] | None:
    """Find the row of headings. One known name is enough in the first row, or in the first under a title.

    `in_prose` says that the rows may be no table's, so that all of two or more names must be known.
    """
    width = max(map(len, rows), default=0)
    for index, row in enumerate(rows[:_HEADER_ROWS]):
        names = [cell for cell in row[:100] if cell]
        if len(names) < min(width, 2) or any(len(name) > 60 for name in names):
            continue
        known = sum(_is_known(name, wanted) for name in names)
        is_first = all(sum(map(bool, above)) < len(names) for above in rows[:index])
        if known >= (max(2, len(names)) if in_prose else 1 if is_first else 2):
            return row
    return None


def _is_known(heading: str, wanted: Wanted) -> bool:
    if wanted.is_named(heading) and not heading.isdecimal():
        return True
    if len(name := plain_heading(heading)) < 3 or name.count(" ") > 2:
        return name in ("lx", "ph")
    kinds = USUAL_HEADING, IPA_HEADING, VARIANTS_HEADING, TYPE_HEADING, ASIDE_HEADING
    is_language = wanted.is_language(name, by_code=False) or names_a_language(name)
    return (
        any(kind.fullmatch(name) for kind in kinds)
        or name == wanted.lang
        or (is_language and not heading.islower())
    )

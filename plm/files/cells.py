"""Cutting a table's lines into cells.

Python's `csv` parses each row. It is given one row at a time, so that a stray quote spoils no other.
"""

import csv
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from itertools import chain, islice, tee
from pathlib import Path
from typing import NamedTuple

from plm.files.accounting import Tally
from plm.files.lines import MAX_LINE_CHARACTERS, read_lines
from plm.files.workbooks import NumberedCells, is_workbook, read_workbook

log = logging.getLogger(__name__)

MAX_ROW_LINES = 50  # a quoted cell may hold line breaks

_SAMPLE_LINES = 1000
_COMMENT = re.compile(r"#(?![\t;,])|```")  # a lone # heads a column of numbers
_DASH = re.compile(r"(?<! ) +[-–—=|:] +|[:=] +|(?<=\w)\|(?=\w)")
_DASHED = re.compile(rf"[^\s\d,;]+?(?:{_DASH.pattern})\S")
# `na`, `nan` and `todo` are words.
_PLACEHOLDER = re.compile(r"\W*(?:(?i:n/a|n\.a\.|tbd)|TBA|TBC|TODO|NULL|NaN|#[A-Z/0]+[!?])\W*")

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))  # a cell may hold a whole lattice

NumberedLines = Iterable[tuple[int, str]]
IsOneRow = Callable[[list[str], list[str]], bool]  # from some lines, and the cells that they make together


class Sheet(NamedTuple):
    name: str  # empty for a text file
    rows: Iterable[NumberedCells]

    def place(self, number: int) -> str:
        return f"{self.name} row {number}" if self.name else f"line {number}"


def is_placeholder(cell: str) -> bool:
    """Whether a cell only stands for something missing, as `n/a`, `TBD` and a formula's `#REF!` do."""
    return len(cell) < 20 and _PLACEHOLDER.fullmatch(cell) is not None


def split_cells(text: str, separator: str) -> list[str] | None:
    """Return the cells of one row without their quotes, or None if a quote is out of place."""
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True)) or [""]
    except csv.Error:
        unpadded = re.sub(rf'" ++(?={re.escape(separator)}|\Z)', '"', text)
        if unpadded != text:  # csv allows spaces before a quoted cell, but not after it
            return split_cells(unpadded, separator)
        # Tab-separated files are mostly written with no quoting, so there such a quote is only text.
        return text.split("\t") if separator == "\t" and "\n" not in text else None


def has_width(width: int, separator: str) -> IsOneRow:
    """Make the test of whether several lines are one row, for a table of known width.

    It fails if two of the lines could each be a row, since two stray quotes would swallow all between them.
    """
    return lambda lines, cells: (
        len(cells) == width and sum(line.count(separator) == width - 1 for line in lines) <= 1
    )


def split_rows(
    lines: NumberedLines, separator: str, is_one_row: IsOneRow
) -> Iterator[tuple[int, str, list[str] | None]]:
    """Yield each row's first line number, its text, and its cells as `split_cells` gives them.

    A line with an open quote is joined to those up to the closing one only if `is_one_row` agrees.
    """
    (rest,) = tee(lines, 1)  # which can be copied, to look ahead
    for number, line in rest:
        cells = None
        if line.count('"') % 2:
            parts = [line]
            for _, following in islice(copy(rest), MAX_ROW_LINES - 1):
                parts.append(following)
                if following.count('"') % 2:
                    break
            whole = "\n".join(parts)
            if (joined := split_cells(whole, separator)) and is_one_row(parts, joined):
                line, cells = whole, joined
                for _ in parts[1:]:
                    next(rest)
        yield number, line, cells or split_cells(line, separator)


def guess_rows(lines: NumberedLines) -> list[NumberedCells]:
    return list(stream_rows(lines, Tally()))


def stream_rows(lines: NumberedLines, tally: Tally) -> Iterator[NumberedCells]:
    """Read a list that a person keeps. Comments, spaces round cells and empty cells at the end are dropped.

    The separator is whichever of tab, semicolon and comma is in most lines. If none is in half of them,
    each line is cut at its first spaces.
    """
    rest = _uncommented(lines, tally)
    head = list(islice(rest, _SAMPLE_LINES))
    numbered = chain(head, rest)
    sample = [line for _, line in head if line.strip()]
    if is_dashed(sample):
        yield from ((n, _DASH.split(line.strip(), maxsplit=1)) for n, line in numbered if line.strip())
        return
    if not (separator := guess_separator(sample)):
        yield from ((number, line.strip().split(None, 1)) for number, line in numbered if line.strip())
        return
    width = 1 + Counter(line.count(separator) for line in sample if separator in line).most_common(1)[0][0]
    # Between two stray quotes stand whole rows. In a cell of two lines, a space follows each comma.
    row_start = re.compile(rf'[^{separator}"]*{separator}(?! )')
    is_one_row: IsOneRow = (
        has_width(width, separator)
        if separator == "\t"
        else lambda parts, _: not any(map(row_start.match, parts[1:]))
    )
    for number, line, found in split_rows(numbered, separator, is_one_row):
        cells = [cell.strip() for cell in found or line.split(separator)]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith("sep="):
            yield number, cells


def is_dashed(lines: list[str]) -> bool:
    """Whether it is a list like `word - gloss` or `word: gloss`, and no dialogue, where names repeat."""
    heads = [line.partition(" ")[0] for line in lines if _DASHED.match(line)]
    return len(heads) > 0.8 * len(lines) and len(set(heads)) > max(0.7 * len(heads), 2)


def guess_separator(lines: list[str]) -> str:
    """Return whichever of tab, semicolon and comma is in most lines, if it is in half of them."""
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;,"}
    separator = max(counts, key=counts.__getitem__)
    return separator if 0 < len(lines) <= 2 * counts[separator] else ""


def _uncommented(lines: NumberedLines, tally: Tally) -> Iterator[tuple[int, str]]:
    for number, line in lines:
        if _COMMENT.match(line):
            tally.leave_out("comments", line, f"line {number}")
        else:
            yield number, unicodedata.normalize("NFC", line)


def read_sheets(path: Path) -> list[Sheet]:
    """Read a workbook's sheets, with their cells in NFC."""
    return [
        Sheet(name, [(n, [unicodedata.normalize("NFC", cell) for cell in cells]) for n, cells in rows])
        for name, rows in read_workbook(path).items()
    ]


def read_rows(path: Path) -> list[NumberedCells]:
    """Read a text file as `stream_rows` does, or those sheets of a workbook that have two columns or more."""
    if not is_workbook(path):
        return guess_rows(read_lines(path))
    rows: list[NumberedCells] = []
    for name, found in read_sheets(path):
        own = [(number, cells) for number, cells in found if not _COMMENT.match(cells[0])]
        if 2 * sum(len(cells) > 1 for _, cells in own) < len(own):
            log.info("%s: the sheet %r holds no table, and is left out", path, name)
        else:
            headers = [cells for _, cells in rows[:3]]
            rows += [(number, cells) for number, cells in own if cells not in headers]
    return rows

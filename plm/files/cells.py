"""Cutting a table's lines into cells.

Python's `csv` parses each row. It is given one row at a time, so that a stray quote spoils no other.
"""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from itertools import islice, tee
from pathlib import Path

from plm.files.lines import MAX_LINE_CHARACTERS, read_lines

MAX_ROW_LINES = 50  # a quoted cell may hold line breaks

_SAMPLE_LINES = 1000

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))  # a cell may hold a whole lattice

NumberedLines = Iterable[tuple[int, str]]
NumberedCells = tuple[int, list[str]]
IsOneRow = Callable[[list[str], list[str]], bool]  # from some lines, and the cells that they make together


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
    """Read a list that a person keeps. Comments, spaces round cells and empty cells at the end are dropped.

    The separator is whichever of tab, semicolon and comma is in most lines. If none is in half of them,
    each line is cut at its first spaces.
    """
    numbered = [
        (n, unicodedata.normalize("NFC", line)) for n, line in lines if not line.startswith(("#", "```"))
    ]
    sample = [line for _, line in numbered[:_SAMPLE_LINES] if line.strip()]
    counts = {mark: sum(mark in line for line in sample) for mark in "\t;,"}
    separator = max(counts, key=counts.__getitem__)
    if not sample or 2 * counts[separator] < len(sample):
        return [(number, line.strip().split(None, 1)) for number, line in numbered if line.strip()]
    width = 1 + Counter(line.count(separator) for line in sample if separator in line).most_common(1)[0][0]
    is_one_row = has_width(width, separator) if separator == "\t" else lambda _lines, _cells: True
    rows = []
    for number, line, found in split_rows(numbered, separator, is_one_row):
        cells = [cell.strip() for cell in found or line.split(separator)]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith("sep="):
            rows.append((number, cells))
    return rows


def read_rows(path: Path) -> list[NumberedCells]:
    return guess_rows(read_lines(path))

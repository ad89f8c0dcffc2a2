"""Cutting a table's lines into cells, as spreadsheets quote them, where a stray quote spoils no other row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import cache
from itertools import islice, tee
from pathlib import Path

from plm.files.lines import read_lines

MAX_ROW_LINES = 50  # a quoted cell may hold line breaks

_SAMPLE_LINES = 1000

NumberedLines = Iterable[tuple[int, str]]
NumberedCells = tuple[int, list[str]]
IsOneRow = Callable[[list[str], list[str]], bool]  # from some lines, and the cells that they make together


@cache
def _cell(separator: str) -> re.Pattern[str]:
    mark, quoted = re.escape(separator), r'"((?:[^"]++|"")*+)"'
    if separator == "\t":  # such files are mostly written with no quoting, so an unpaired quote is only text
        return re.compile(rf"(?: *+{quoted} *+|([^\t\n]*+))(\t|\Z)")
    return re.compile(rf'(?:[ \t]*+{quoted}[ \t]*+|(?![ \t]*+")([^{mark}\n]*+))({mark}|\Z)')


def split_cells(text: str, separator: str) -> list[str] | None:
    """The cells without their quotes, but with any spaces. None if a quote is out of place."""
    if '"' not in text:
        return text.split(separator)
    cells, position, pattern = [], 0, _cell(separator)
    while cell := pattern.match(text, position):
        quoted, plain, more = cell.groups()
        cells.append(plain if quoted is None else quoted.replace('""', '"'))
        if not more:
            return cells
        position = cell.end()
    return None


def has_width(width: int, separator: str) -> IsOneRow:
    """For a table of known width. Two stray quotes would make one cell of all the rows between them."""
    return lambda lines, cells: (
        len(cells) == width and sum(line.count(separator) == width - 1 for line in lines) <= 1
    )


def split_rows(
    lines: NumberedLines, separator: str, is_one_row: IsOneRow
) -> Iterator[tuple[int, str, list[str] | None]]:
    """Each row's first line after its number, and its cells as `split_cells` gives them."""
    (rest,) = tee(lines, 1)  # which can be copied, to look ahead
    for number, line in rest:
        cells = None
        if line.count('"') % 2:
            parts = [line]
            for _, following in islice(copy(rest), MAX_ROW_LINES - 1):
                parts.append(following)
                if following.count('"') % 2:
                    break
            if (joined := split_cells("\n".join(parts), separator)) and is_one_row(parts, joined):
                cells = joined
                for _ in parts[1:]:
                    next(rest)
        yield number, line, cells or split_cells(line, separator)


def guess_rows(lines: NumberedLines) -> list[NumberedCells]:
    """The rows of a list that a person keeps, without comments, spaces round cells or empty cells at the end.

    The separator is the one in most lines; with none in half of them, the first run of spaces is.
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

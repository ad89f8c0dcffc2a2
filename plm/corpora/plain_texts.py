"""A text that is no Bible: its lines, or the cells in one column of a table."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import regex

from plm.corpora.columns import (
    ASIDE_HEADING,
    HOW_TO_NAME,
    LETTER,
    TEXT_HEADING,
    WORD_HEADING,
    Columns,
    Wanted,
    cell_in,
    names_a_language,
    plain_heading,
    wanted_sheets,
)
from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.cells import Sheet, guess_rows, guess_separator, is_placeholder, stream_rows
from plm.files.lines import read_lines
from plm.files.workbooks import is_workbook

_SAMPLE_ROWS = 200
_HEADER_ROWS = 10  # titles may stand above it
_USUAL = regex.compile(f"{TEXT_HEADING.pattern}|{WORD_HEADING.pattern}")


def read_plain(path: Path, wanted: Wanted, tally: Tally) -> Iterator[str]:
    if is_workbook(path):
        texts = _read_workbook(path, wanted, tally)
    else:
        rest = read_lines(path)
        head = list(islice(rest, _SAMPLE_ROWS)) if path.is_file() else []  # a pipe is always plain text
        if any(line.startswith("\\lx ") for _, line in head):
            raise InputError(f"{path}: is a Toolbox dictionary, and no text; give it as a dictionary")
        if _is_table(path, head, wanted):
            texts = _read_column(path, Sheet("", stream_rows(chain(head, rest), tally)), wanted, tally)
        else:
            texts = chain(head, rest)
    for number, text in texts:
        # `<range>` marks a joined verse in eBible's corpus.
        if len(text) < 20 and (text.strip() == "<range>" or is_placeholder(text)):
            tally.leave_out("placeholders", text, f"line {number}")
        else:
            yield text


def _read_workbook(path: Path, wanted: Wanted, tally: Tally) -> Iterator[tuple[int, str]]:
    """Sheets that are alike go on from each other; nothing says what one without a header holds."""
    sheets = wanted_sheets(
        path, lambda sheet: _header([cells for _, cells in sheet.rows], wanted) or [], wanted, tally
    )
    headed = [(sheet, header) for sheet, header in sheets if header]
    are_alike = len(headed) == len(sheets) and all(header == headed[0][1] for _, header in headed)
    if len(sheets) > 1 and not (are_alike or wanted.is_named(sheets[0][0].name)):
        names = ", ".join(repr(sheet.name) for sheet, _ in sheets)
        raise InputError(f"{path}: has the sheets {names}; name those to take {HOW_TO_NAME}")
    for sheet, _ in sheets:
        yield from _read_column(f"{path}, sheet {sheet.name!r}", sheet, wanted, tally)


def _header(rows: list[list[str]], wanted: Wanted) -> list[str] | None:
    """Find a row of short names, among which is a usual heading or a language's name."""
    for index, row in enumerate(rows[:_HEADER_ROWS]):
        names = list(map(plain_heading, row[:100]))
        if (len(row) == 1 and (index or any(len(other) > 1 for other in rows))) or any(
            name.count(" ") > 3 for name in names
        ):
            continue
        if any(map(wanted.is_named, row)) or any(_USUAL.fullmatch(name) and name != "t" for name in names):
            return row
        known = [
            ASIDE_HEADING.fullmatch(name) or wanted.is_language(name) or names_a_language(name)
            for name in names
        ]
        if len(row) > 1 and sum(map(bool, known)) >= (2 if index else 1):
            return row
    return None


def _is_table(path: Path, head: list[tuple[int, str]], wanted: Wanted) -> bool:
    """Prose has commas too, so they part columns only under a header. Tabs do if they part two texts."""
    lines = [line for _, line in head if line.strip()]
    if not (separator := guess_separator(lines)):
        return False
    rows = [cells for _, cells in guess_rows(head)]
    is_named = not {".csv", ".tsv"}.isdisjoint(map(str.lower, path.suffixes))
    if separator != "\t" and not is_named:
        tight = sum(
            bool(regex.search(rf"{separator}(?![\s\d\p{{P}}])|{separator}\"\S", line)) for line in lines
        )
        if 2 * tight < len(lines):
            return False
    if header := _header(rows, wanted):
        return len(header) > 1
    texts = sum(
        sum(bool(LETTER.search(c)) and not regex.fullmatch(r"\S*[\d_]\S*", c) for c in row) > 1
        for row in rows
    )
    return separator == "\t" and texts > 0.8 * len(rows)


def _read_column(source: str | Path, sheet: Sheet, wanted: Wanted, tally: Tally) -> Iterator[tuple[int, str]]:
    rest = iter(sheet.rows)
    head = list(islice(rest, _SAMPLE_ROWS))
    rows = [cells for _, cells in head]
    header = _header(rows, wanted) or []
    start = rows.index(header) + 1 if header else 0
    for number, cells in head[: max(start - 1, 0)]:
        tally.leave_out("titles", " ".join(cells), sheet.place(number))
    columns = Columns(source, header, rows[start:])
    width = len(header) or max(map(len, rows))
    chosen = columns.choose(range(width), wanted, _USUAL) or 0
    for number, cells in chain(head[start:], rest):
        if cells != header:
            columns.leave_out_rest(cells, [chosen], sheet.place(number), tally)
            yield number, cell_in(cells, chosen)

"""A text that is no Bible: its lines, or the cells in one column of a table."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from plm.corpora.columns import (
    HOW_TO_NAME,
    LETTER,
    Columns,
    Wanted,
    cell_in,
    is_id,
    wanted_sheets,
)
from plm.corpora.headers import USUAL_HEADING, find_header, is_delimited
from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.cells import Sheet, guess_rows, guess_separator, is_dashed, is_placeholder, stream_rows
from plm.files.lines import read_lines
from plm.files.workbooks import is_workbook

_SAMPLE_ROWS = 200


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
        path, lambda sheet: find_header([cells for _, cells in sheet.rows], wanted) or [], wanted, tally
    )
    headed = [(sheet, header) for sheet, header in sheets if header]
    are_alike = len(headed) == len(sheets) and all(header == headed[0][1] for _, header in headed)
    if len(sheets) > 1 and not (are_alike or wanted.is_named(sheets[0][0].name)):
        names = ", ".join(repr(sheet.name) for sheet, _ in sheets)
        raise InputError(f"{path}: has the sheets {names}; name those to take {HOW_TO_NAME}")
    for sheet, _ in sheets:
        yield from _read_column(f"{path}, sheet {sheet.name!r}", sheet, wanted, tally)


def _is_table(path: Path, head: list[tuple[int, str]], wanted: Wanted) -> bool:
    """Whether it has a header, or else two texts side by side, as a word and its gloss are."""
    lines = [line for _, line in head if line.strip()]
    if not is_delimited(path, lines):
        return False
    rows = [cells for _, cells in guess_rows(head)]
    if not (separator := guess_separator(lines)) and not is_dashed(lines):
        return False
    if find_header(rows, wanted):
        return True
    pairs = [row for row in rows if sum(map(_is_text, row)) > 1]
    if separator != "\t":  # prose with commas has phrases, and any number of them
        pairs = [row for row in pairs if " " not in row[0] and len(row) == len(rows[-1])]
    return len(pairs) > 0.8 * len(rows)


def _is_text(cell: str) -> bool:
    return LETTER.search(cell) is not None and not is_id(cell)


def _read_column(source: str | Path, sheet: Sheet, wanted: Wanted, tally: Tally) -> Iterator[tuple[int, str]]:
    rest = iter(sheet.rows)
    head = list(islice(rest, _SAMPLE_ROWS))
    rows = [cells for _, cells in head]
    header = find_header(rows, wanted) or []
    start = rows.index(header) + 1 if header else 0
    for number, cells in head[: max(start - 1, 0)]:
        tally.leave_out("titles", " ".join(cells), sheet.place(number))
    columns = Columns(source, header, rows[start:])
    width = len(header) or max(map(len, rows))
    chosen = columns.choose(range(width), wanted, USUAL_HEADING) or 0
    for number, cells in chain(head[start:], rest):
        if cells != header:
            columns.leave_out_rest(cells, [chosen], sheet.place(number), tally)
            yield number, cell_in(cells, chosen)

"""Streaming a CSV, TSV or workbook table whose header names its columns, where a bad row spoils no other."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from plm.errors import InputError, collect_faults
from plm.files.cells import has_width, split_cells, split_rows
from plm.files.lines import read_lines
from plm.files.workbooks import NumberedCells, is_workbook, read_workbook

_HEADER_LINES = 20  # titles may stand above the header

_Lines = Iterator[tuple[int, str]]


class Row(NamedTuple):
    place: str  # the file, the line and any id, to start a message
    line: int
    cells: dict[str, str]  # by the caller's names for the columns


@dataclass(frozen=True)
class CsvTable:
    path: str | Path
    separator: str
    header: list[str]
    columns: dict[str, int]  # where each of the caller's columns is, if the table has it
    lines: _Lines  # those under the header

    def rows(self, faults: list[str] | None = None, *, optional: Collection[str] = ()) -> Iterator[Row]:
        """Yield the rows; they can be read only once. With `faults`, a bad row is noted there and skipped.

        A row may end before its `optional` columns.
        """
        width = len(self.header)
        least = 1 + max(column for name, column in self.columns.items() if name not in optional)
        for number, line, found in split_rows(self.lines, self.separator, has_width(width, self.separator)):
            cells = None if found is None else [cell.strip() for cell in found]
            if cells == self.header or (cells is not None and not any(cells)):
                continue
            with collect_faults(faults):
                yield self._row(number, line, cells, least)

    def _row(self, number: int, line: str, cells: list[str] | None, least: int) -> Row:
        place = self._place(number, cells or line.split(self.separator, len(self.header)))
        if cells is None:
            raise InputError(f'{place}: a quote is unclosed or out of place; inside quotes, write " as ""')
        if len(cells) < least or any(cells[len(self.header) :]):
            raise InputError(
                f"{place}: expected {len(self.header)} columns, found {len(cells)}; "
                f"fill them all, and put quotes around a cell that holds {self.separator!r}"
            )
        return Row(place, number, {name: cells[i] for name, i in self.columns.items() if i < len(cells)})

    def _place(self, number: int, cells: list[str]) -> str:
        column = self.columns.get("id", len(cells))
        key = cells[column].strip('" ') if column < len(cells) else ""
        return f"{self.path}:{number}: id {key[:60]!r}" if key else f"{self.path}:{number}"


def find_table(
    path: str | Path, lines: _Lines, names: Mapping[str, Sequence[str]], needed: Collection[str]
) -> CsvTable | None:
    """Find the table in a file's numbered lines. Returns None if no header names a `needed` column.

    `names` gives each column's possible headings, best first, in lower case and with `_` between words.
    """
    lines = ((number, line.removeprefix("\ufeff")) for number, line in lines)
    for _, line in islice(lines, _HEADER_LINES):
        tables = []
        for separator in "\t,;":
            header = [cell.strip() for cell in split_cells(line[:10_000], separator) or ()]
            headings = [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in header]
            columns = {
                name: headings.index(choice)
                for name, choices in names.items()
                for choice in reversed(choices)
                if choice in headings
            }
            if not columns.keys().isdisjoint(needed):
                tables.append(CsvTable(path, separator, header, columns, lines))
        if tables:
            return max(tables, key=lambda table: len(table.columns))
    return None


def open_table(
    path: str | Path, names: Mapping[str, Sequence[str]], needed: Collection[str]
) -> CsvTable | None:
    """Find the table of a text file, or of the one sheet of a workbook that has it, as `find_table` does."""
    if not is_workbook(Path(path)):
        return find_table(path, read_lines(path), names, needed)
    tables = {
        name: table
        for name, rows in read_workbook(Path(path)).items()
        if (table := find_table(path, _as_lines(rows), names, needed))
    }
    if len(tables) > 1:  # such as train and test, which must not be mixed
        raise InputError(
            f"{path}: the sheets {', '.join(tables)} each hold a table; "
            "hide all but one, or save each as a file of its own"
        )
    return next(iter(tables.values()), None)


def _as_lines(rows: list[NumberedCells]) -> _Lines:
    width = max(len(cells) for _, cells in rows)
    for number, cells in rows:
        csv.writer(line := io.StringIO(), delimiter="\t").writerow(cells + [""] * (width - len(cells)))
        yield number, line.getvalue().removesuffix("\r\n")

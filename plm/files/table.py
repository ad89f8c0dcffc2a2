"""Streaming a CSV or TSV table whose header names its columns, where one bad row spoils no other."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import islice, tee
from pathlib import Path
from typing import NamedTuple

from plm.errors import InputError, passing

MAX_ROW_LINES = 50  # a quoted cell may hold line breaks

_HEADER_LINES = 20  # titles may stand above the header
_QUOTED = r'"((?:[^"]++|"")*+)"'
_CELLS = {
    # Tab-separated files are mostly written with no quoting, so there an unpaired quote is only text.
    "\t": re.compile(rf" *+(?:{_QUOTED} *+|([^\t\n]*+))(\t|\Z)"),
    ",": re.compile(rf'[ \t]*+(?:{_QUOTED}[ \t]*+|(?!")([^,\n]*+))(,|\Z)'),
    ";": re.compile(rf'[ \t]*+(?:{_QUOTED}[ \t]*+|(?!")([^;\n]*+))(;|\Z)'),
}

_Lines = Iterator[tuple[int, str]]


class Row(NamedTuple):
    place: str  # the file, the line and any id, to start a message
    line: int
    cells: dict[str, str]  # by the caller's names for the columns


@dataclass(frozen=True)
class Table:
    path: str | Path
    separator: str
    header: list[str]
    columns: dict[str, int]  # where each of the caller's columns is, if the table has it
    lines: _Lines  # those under the header

    def rows(self, faults: list[str] | None = None) -> Iterator[Row]:
        """One pass. With `faults`, a bad row is described there and passed."""
        (lines,) = tee(self.lines, 1)
        for number, line in lines:
            cells = self._broken_row(line, lines) or _split(line, self.separator)
            if cells == self.header or (cells is not None and not any(cells)):
                continue
            with passing(faults):
                yield self._row(number, line, cells)

    def _broken_row(self, first: str, lines: _Lines) -> list[str] | None:
        """The cells of a row that goes on over the next lines, which are then taken from `lines`."""
        if first.count('"') % 2 == 0:
            return None
        parts = [first]
        for _, line in islice(copy(lines), MAX_ROW_LINES - 1):
            parts.append(line)
            if line.count('"') % 2:
                break
        # Two stray quotes would make one cell of all the rows between them.
        whole = sum(part.count(self.separator) == len(self.header) - 1 for part in parts)
        cells = _split("\n".join(parts), self.separator)
        if whole > 1 or cells is None or len(cells) != len(self.header):
            return None
        for _ in parts[1:]:
            next(lines)
        return cells

    def _row(self, number: int, line: str, cells: list[str] | None) -> Row:
        place, known = f"{self.path}:{number}", cells or line.split(self.separator, len(self.header))
        if key := known[self.columns.get("id", len(known)) :][:1]:
            place += f": id {name[:60]!r}" if (name := key[0].strip('" ')) else ""
        if cells is None:
            raise InputError(f'{place}: a quote is unclosed or out of place; inside quotes, write " as ""')
        if len(cells) <= max(self.columns.values()) or any(cells[len(self.header) :]):
            raise InputError(
                f"{place}: expected {len(self.header)} columns, found {len(cells)}; "
                f"fill them all, and put quotes around a cell that holds {self.separator!r}"
            )
        return Row(place, number, {name: cells[column] for name, column in self.columns.items()})


def find_table(
    path: str | Path, lines: _Lines, names: Mapping[str, Sequence[str]], needed: Collection[str]
) -> Table | None:
    """The table in a file's numbered lines, or None if no header names one of the `needed` columns.

    `names` gives each column's possible headings, best first, in lower case and with `_` between words.
    """
    lines = ((number, line.removeprefix("\ufeff")) for number, line in lines)
    for _, line in islice(lines, _HEADER_LINES):
        tables = []
        for separator in _CELLS:
            header = _split(line[:10_000], separator) or []
            headings = [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in header]
            columns = {
                name: headings.index(choice)
                for name, choices in names.items()
                for choice in reversed(choices)
                if choice in headings
            }
            if not columns.keys().isdisjoint(needed):
                tables.append(Table(path, separator, header, columns, lines))
        if tables:
            return max(tables, key=lambda table: len(table.columns))
    return None


def _split(text: str, separator: str) -> list[str] | None:
    """None if a quote is out of place."""
    cells, position = [], 0
    while cell := _CELLS[separator].match(text, position):
        quoted, plain, more = cell.groups()
        cells.append((plain if quoted is None else quoted.replace('""', '"')).strip())
        if not more:
            return cells
        position = cell.end()
    return None

"""Tab-separated tables that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from plm.files.atomic import atomic_write

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")  # some spreadsheets trim a cell, or read wide signs


def write_sheet(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    with atomic_write(path) as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: str | float) -> str | float:
    if not isinstance(value, str):
        return value
    value = re.sub(r"\r\n?", "\n", value)  # csv may leave a lone carriage return unquoted, which ends a row
    return f"'{value}" if _FORMULA.match(value) else value

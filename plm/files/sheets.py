"""Tab-separated tables that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from plm.files.atomic import atomic_write

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_sheet(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    with atomic_write(path) as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(header)
        for row in rows:
            writer.writerow(
                f"'{x}" if isinstance(x, str) and x.startswith(_FORMULA_STARTS) else x for x in row
            )

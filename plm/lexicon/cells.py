"""Rows of a table as people save it: commas, semicolons, tabs or spaces."""

import csv
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from plm.errors import InputError
from plm.files.lines import read_lines

Row = tuple[int, list[str]]  # a line's number, and its cells without the empty ones at the end


def split_rows(lines: Iterable[tuple[int, str]], path: Path) -> list[Row]:
    """The separator is the one in most lines; with none in half of them, the first run of spaces is."""
    numbered = [
        (n, unicodedata.normalize("NFC", line)) for n, line in lines if not line.startswith(("#", "```"))
    ]
    sample = [line for _, line in numbered[:1000] if line.strip()]
    counts = {mark: sum(mark in line for line in sample) for mark in "\t;,"}
    separator = max(counts, key=counts.__getitem__)
    if 2 * counts[separator] < len(sample):
        return [(number, line.strip().split(None, 1)) for number, line in numbered if line.strip()]
    reader = csv.reader((line + "\n" for _, line in numbered), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not cells[0].startswith("sep="):
                rows.append((numbered[reader.line_num - 1][0], cells))
    except csv.Error as error:
        raise InputError(f"{path}:{numbered[reader.line_num - 1][0]}: {error}; check its quotes") from error
    return rows


def read_rows(path: Path) -> list[Row]:
    return split_rows(read_lines(path), path)

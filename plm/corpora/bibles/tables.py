"""Verses in a table, which is a text file or the sheets of a workbook."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from plm.corpora.bibles.markup import HEADINGS, leave_out_words, runs_on, strip_markup
from plm.corpora.bibles.table_layout import (
    SAMPLE_ROWS,
    Layout,
    find_layout,
    find_text_layout,
    text_rows,
    verse_number,
)
from plm.corpora.bibles.translations import one_translation
from plm.corpora.bibles.verse import Verse
from plm.corpora.columns import LETTER, TEXT_HEADING, Columns, Wanted, cell_in, wanted_sheets
from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.cells import NumberedCells, Sheet, is_placeholder, read_sheets
from plm.files.lines import read_text
from plm.files.workbooks import is_workbook

_HEADING_CELL = re.compile(r"(section )?head(ing|er)?|(sub)?title|section|intro\w*|\\?(s|mt|ms)\d?", re.I)
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_DATE = re.compile(
    r"\d+[-/.]\d+[-/.]\d{4}|\d{4}-\d\d-\d\d|\d+[-. ]+[^\W\d]{3,}\.?(-\d+)?|[^\W\d]{3,}[-. ]+\d+"
)
_SAMPLE_CHARACTERS = 1 << 16
_MOST_TRANSLATIONS = 20  # that one column may name


def recognises(head: str) -> bool:
    return find_text_layout(head) is not None


def recognises_workbook(path: Path) -> bool:
    return any(map(_sheet_layout, read_sheets(path)))


def _sheet_layout(sheet: Sheet) -> Layout | None:
    return find_layout([cells for _, cells in list(sheet.rows)[:SAMPLE_ROWS]])


def read_verses(path: Path, tally: Tally, wanted: Wanted) -> list[Verse]:
    if not is_workbook(path):
        source = read_text(path)
        if not (layout := find_text_layout(source[:_SAMPLE_CHARACTERS])):
            raise InputError(
                f"{path}: no column of verses found; add a header such as book,chapter,verse,text"
            )
        return _read_sheet(path, Sheet("", text_rows(source, layout)), layout, wanted, tally)
    sheets = wanted_sheets(path, _sheet_layout, wanted, tally)
    parts = {
        sheet.name: _read_sheet(f"{path}, sheet {sheet.name!r}", sheet, layout, wanted, tally)
        for sheet, layout in sheets
    }
    return one_translation(path, parts, wanted, tally)


def _read_sheet(
    source: str | Path, sheet: Sheet, layout: Layout, wanted: Wanted, tally: Tally
) -> list[Verse]:
    rows = list(_body(sheet, layout, tally))
    columns = Columns(source, layout.header, [cells for _, cells in rows if len(cells) > 1])
    width = layout.width or max(map(len, [layout.header, *columns.rows]))
    own = {layout.verse, *layout.place}
    among = [column for column in range(layout.first_text, width) if column not in own]
    if (text := columns.choose(among, wanted, TEXT_HEADING, may_be_source=True)) is None:
        text = among[0] if among else width
    found: list[tuple[list[str], str, list[str]]] = []  # each verse's pieces, its reference and its row
    references = _References(layout, sheet.name)
    for number, cells in rows:
        place, piece, label = sheet.place(number), cell_in(cells, text), cell_in(cells, layout.verse).strip()
        if len(cells) <= max(text, layout.verse) and not re.search(r"\d", label):
            line = layout.separator.join(cells) if layout.separator else " ".join(cells)
            if found and text == width - 1 == among[0] and runs_on(found[-1][0][-1], line):
                found[-1][0].append(line)
            else:
                leave_out_words(tally, "rows with no verse", line, place)
        elif any(cells[width:]):
            reason = f"rows with over {width} cells; put quotes around a text that holds {layout.separator!r}"
            tally.leave_out(reason, layout.separator.join(cells), place)
        elif _HEADING_CELL.fullmatch(label):
            leave_out_words(tally, HEADINGS, " ".join(filter(None, cells[layout.first_text :])), place)
        else:
            reference, goes_on = references.of(cells)
            if not goes_on or not found:
                found.append(([piece], reference, cells))
            elif is_placeholder(piece):
                tally.leave_out("placeholders", piece, place)
            else:
                found[-1][0].append(piece)
            columns.leave_out_rest(
                cells, {text, *own} if re.search(r"\d", label) else {text, *layout.place}, place, tally
            )
    parts: defaultdict[str, list[Verse]] = defaultdict(list)
    names = _translations_column(found, [column for column in range(width) if column not in {text, *own}])
    for pieces, reference, cells in found:
        verse = Verse(strip_markup(" ".join(pieces), tally, reference), reference)
        parts["" if names is None else cell_in(cells, names)].append(verse)
    return one_translation(source, parts, wanted, tally)


def _body(sheet: Sheet, layout: Layout, tally: Tally) -> Iterator[NumberedCells]:
    """Yield the rows under the header, but for comments and the header's repeats."""
    header, started = [cell.strip() for cell in layout.header if cell.strip()], False
    for number, cells in sheet.rows:
        if not (filled := [cell.strip() for cell in cells if cell.strip()]):
            continue
        started = started or (not header and bool(re.search(r"\d", cell_in(cells, layout.verse))))
        if filled == header:
            started = True
        elif not started or (cells[0].startswith(("#", "//")) and not is_placeholder(cells[0])):
            leave_out_words(tally, "titles and comments", " ".join(filled), sheet.place(number))
        else:
            yield number, cells


class _References:
    """Gives each row its reference. An empty cell, as merged ones leave, repeats the one above it."""

    def __init__(self, layout: Layout, sheet: str) -> None:
        self._layout = layout
        self._place = [""] * len(layout.place)
        self._book = [sheet] if sheet and layout.is_numbered and len(layout.place) == 1 else []
        self._verse, self._last = "0", 0  # the verse's cell as it is read, and its last number

    def of(self, cells: list[str]) -> tuple[str, bool]:
        """Return a row's reference, and whether the row goes on with the verse before it."""
        layout, label = self._layout, cell_in(cells, self._layout.verse).strip()
        place = [cell_in(cells, c).strip() or old for c, old in zip(layout.place, self._place, strict=True)]
        goes_on = place == self._place and not label
        if place != self._place:
            self._place, self._verse, self._last = place, "0", 0
        if label.isdecimal() and len(label) < 9:
            self._verse, self._last = label, int(label)
        elif label and layout.is_numbered:
            self._verse, self._last = self._mended(label)
        elif verse_number(label) is not None:
            self._verse = label.removesuffix(":00")
        return " ".join([*self._book, *place, self._verse]), goes_on

    def _mended(self, label: str) -> tuple[str, int]:
        """Read `6 - 7`, `10 a`, or the date `02-Mar` that a spreadsheet makes of `2-3`."""
        numbers = [int(digits) % 1000 for digits in re.findall(r"\d{1,4}", label[:50])]
        if _DATE.fullmatch(label):
            numbers += [n for n, month in enumerate(_MONTHS, 1) if month in label.lower()]
            first = self._last + 1
            numbers = [first, min((n for n in numbers if first < n < first + 12), default=first)]
        first, last = (numbers[0], numbers[-1]) if numbers else (self._last + 1,) * 2
        part = re.fullmatch(r"\d+ ?([a-f])", label)
        return f"{first}-{last}" if last > first else f"{first}{part[1] if part else ''}", last


def _translations_column(found: list[tuple[list[str], str, list[str]]], among: list[int]) -> int | None:
    """Where most verses come twice, find the column that tells the translations apart."""
    counts = Counter(reference for _, reference, _ in found)
    if 2 * sum(count > 1 for count in counts.values()) > len(counts):
        for column in among:
            names = {cell_in(cells, column) for *_, cells in found}
            pairs = {(cell_in(cells, column), reference) for _, reference, cells in found}
            is_name = len(names) <= min(_MOST_TRANSLATIONS, len(counts)) and all(map(LETTER.search, names))
            if is_name and len(pairs) > 0.9 * len(found):
                return column
    return None

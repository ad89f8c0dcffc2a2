"""Where a table has its verses: with or without a header, parted by tabs, pipes, semicolons or commas."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from plm.corpora.bibles.references import REFERENCE, count_like_verses, sample
from plm.corpora.columns import LETTER, TEXT_HEADING, WORD_HEADING, cell_in, plain_heading
from plm.files.cells import NumberedCells, split_cells, split_rows

SAMPLE_ROWS = 200

_VERSE_HEADING = re.compile(r"(orig )?verse?s? ?(id|number|num|no|nr)?|v|v?ref|reference")
_BOOK_HEADING, _CHAPTER_HEADING = re.compile(r"(orig )?book.*|b"), re.compile(r"(orig )?chap.*|ch?")
_NUMBER = re.compile(r"\s*(\d{1,8})(?: ?[a-f]| ?[-–—.,] ?\d+)*\s*")
_HEADER_ROWS = 20  # titles may stand above it
_KEPT = "\0"  # stands for a separator that is the text's own


@dataclass(frozen=True)
class Layout:
    verse: int  # the column of the verse's number or reference
    is_numbered: bool  # that column holds bare numbers, and not references
    place: tuple[int, ...]  # the columns of book and chapter
    header: list[str]  # empty if there is none
    first_text: int = 0  # no column before it holds the text
    separator: str = ""  # of a text file
    width: int = 0  # of a text file's rows, where the text may hold the separator


def verse_number(cell: str) -> int | None:
    if match := _NUMBER.fullmatch(cell):
        return int(match[1])
    reference = REFERENCE.fullmatch(cell.strip().removesuffix(":00"))  # a spreadsheet takes 1:5 for a time
    return int(reference["verse"]) if reference else None


def find_layout(rows: list[list[str]]) -> Layout | None:
    return _from_header(rows) or _from_content(rows)


def find_text_layout(head: str) -> Layout | None:
    lines = list(enumerate(sample(head)))
    tables = {separator: list(_split(lines, separator)) for separator in "\t|;,"}
    for find in (_from_header, _from_content):
        for separator, rows in tables.items():
            if layout := find([cells for _, _, cells in rows]):
                layout = replace(layout, separator=separator)
                return replace(layout, width=_width(layout, rows))
    return None


def text_rows(source: str, layout: Layout) -> Iterator[NumberedCells]:
    """Cut a text into rows. In one with too many cells, the text was never quoted."""
    for number, line, cells in _split(enumerate(source.split("\n"), 1), layout.separator):
        if layout.width and any(cells[layout.width :]):
            tight = _tight_cells(line, layout.separator)
            if len(tight) == layout.width:
                cells = tight
            elif layout.width == 1 + max(layout.verse + 1, *(column + 1 for column in layout.place), 0):
                cells = [*cells[: layout.width - 1], line.split(layout.separator, layout.width - 1)[-1]]
        yield number, cells


def _split(lines: Iterable[tuple[int, str]], separator: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each row's number, text and cells. Quotes that break CSV's rules are the text's own."""
    # Speech that opens in one verse and closes in a later one looks like a single quoted field.
    verse_start = re.compile(rf".{{0,40}}\d{re.escape(separator)}|{re.escape(separator)}{{2}}")
    rows = split_rows(lines, separator, lambda row, _: not any(map(verse_start.match, row[1:])))
    return ((number, line, cells or _with_stray_quote(line, separator)) for number, line, cells in rows)


def _with_stray_quote(line: str, separator: str) -> list[str]:
    mark = re.escape(separator)
    cells = re.findall(rf'(?:^|{mark})(?:"([^"]*)"(?={mark}|$)|([^{mark}]*))', line)
    return [quoted or bare for quoted, bare in cells]


def _tight_cells(line: str, separator: str) -> list[str]:
    """Cut a row only at separators with no space after them, since those in prose have one."""
    line = re.sub(rf"{re.escape(separator)}(?=\s|[\"”’»](?:\s|$))", _KEPT, line)
    cells = split_cells(line, separator) or _with_stray_quote(line, separator)
    return [cell.replace(_KEPT, separator) for cell in cells]


def _width(layout: Layout, rows: list[tuple[int, str, list[str]]]) -> int:
    if layout.separator == "\t":
        return 0
    if layout.header:
        return len(layout.header)
    body = [
        (line, cells) for _, line, cells in rows if verse_number(cell_in(cells, layout.verse)) is not None
    ]
    widths = {len(cells) for _, cells in body}
    if len(widths) == 1 and len(body) >= 5:
        return widths.pop()
    tight = Counter(len(_tight_cells(line, layout.separator)) for line, _ in body).most_common(1)[0][0]
    return tight if tight > layout.verse + 1 else min(filter((layout.verse + 1).__lt__, widths), default=0)


def _count(cells: list[str]) -> bool:
    """Whether the cells count like verses, where a bridge such as `6-7` counts for all its verses."""
    numbers: list[int] = []
    for cell in cells:
        first, bridge = verse_number(cell) or 0, re.search(r"[-–—,] ?(\d{1,3})\s*$", cell)
        numbers += range(first, max(first, min(int(bridge[1]), first + 9) if bridge else 0) + 1)
    return count_like_verses(numbers)


def _is_numbered(cells: list[str]) -> bool:
    return 2 * sum(
        bool(_NUMBER.fullmatch(cell)) and not re.search(r"\.|\d{7}", cell) for cell in cells
    ) >= len(cells)


def _from_header(rows: list[list[str]]) -> Layout | None:
    for index, row in enumerate(rows[:_HEADER_ROWS]):
        names = list(map(plain_heading, row[:100]))
        named = [column for column, name in enumerate(names) if _VERSE_HEADING.fullmatch(name)]
        for verse in sorted(named, key=lambda column: names[column].endswith("id")):
            below = (cell_in(cells, verse) for cells in rows[index + 1 :])
            if not (cells := [cell for cell in below if verse_number(cell)]):
                continue
            kinds = ([*filter(kind.fullmatch, names)] for kind in (_BOOK_HEADING, _CHAPTER_HEADING))
            place = tuple(names.index(found[0]) for found in kinds if found)
            is_numbered = _is_numbered(cells)
            is_sure = len(place) == 2 or any(map(TEXT_HEADING.fullmatch, names))
            is_likely = _count(cells) or not _NUMBER.fullmatch(cells[0])
            if is_sure or (is_likely and not any(map(WORD_HEADING.fullmatch, names))):
                return Layout(verse, is_numbered, place or _before(verse, is_numbered, cells), row)
    return None


def _before(verse: int, is_numbered: bool, cells: list[str]) -> tuple[int, ...]:
    """The columns that complete a verse's reference, if they are not named."""
    is_whole = LETTER.search(cells[0]) or re.search(r"\d{7}", cells[0])
    return tuple(range(max(verse - (2 if is_numbered else 0 if is_whole else 1), 0), verse))


def _from_content(rows: list[list[str]]) -> Layout | None:
    """Look for a column that counts like verses: references, or numbers after those of chapters."""
    for verse in reversed(range(min(8, max(map(len, rows), default=0) - 1))):
        body = [row for row in rows if len(row) > verse + 1 and verse_number(row[verse]) is not None]
        continued = sum(len(row) > verse + 1 and not row[verse].strip() for row in rows)
        cells = [row[verse] for row in body]
        if len(body) < 0.6 * (len(rows) - continued):
            continue
        if not _count(cells):
            continue
        is_numbered = _is_numbered(cells)
        chapters = [row[verse - 1] for row in body if verse and row[verse - 1].strip()]
        if (
            _NUMBER.fullmatch(cells[0])
            and len(cells[0]) < 7
            and not (chapters and all(map(_NUMBER.fullmatch, chapters)))
        ):
            continue
        rest = "".join(cell for row in body for cell in row[verse + 1 :])
        if LETTER.search(rest) or not rest.strip():
            above = (
                row for row in rows[: rows.index(body[0])] if not re.search(r"\d", "".join(row[: verse + 1]))
            )
            header = max(above, key=lambda row: sum(map(bool, row)), default=[])
            header = header if any(header[verse + 1 :]) else []
            return Layout(verse, is_numbered, _before(verse, is_numbered, cells), header, verse + 1)
    return None

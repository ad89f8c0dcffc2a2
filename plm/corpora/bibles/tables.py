"""Verses in a table, with or without a header: fields parted by tabs, pipes, semicolons or commas."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from plm.corpora.bibles.markup import strip_markup
from plm.corpora.bibles.references import REFERENCE, count_like_verses, sample
from plm.corpora.bibles.verse import Verse
from plm.errors import InputError
from plm.files.cells import split_rows
from plm.files.lines import read_text

_TEXT_NAME = re.compile(r"(verse|scripture)?[ _]?text|t|sentence|content|scripture", re.IGNORECASE)
_VERSE_NAME = re.compile(r"(orig_)?verse?[ _]?(id|number|num|no|nr)?|v|v?ref|reference", re.IGNORECASE)
_PLACE_NAMES = (
    re.compile(r"(orig_)?book.*|b", re.IGNORECASE),
    re.compile(r"(orig_)?chap.*|c", re.IGNORECASE),
)
_LETTER = re.compile(r"[^\W\d_]")
_NUMBER = re.compile(r"\s*(\d{1,8})(?:[a-f]|[-–.,]\d+)*\s*")
_SAMPLE_CHARACTERS = 1 << 16


@dataclass(frozen=True)
class _Layout:
    separator: str
    width: int
    verse: int  # the column of the verse's number or reference
    text: int
    place: tuple[int, ...] = ()  # the columns of book and chapter, if a header names them


def _rows(lines: list[str], separator: str) -> list[tuple[str, list[str]]]:
    """Return each row's text and its cells. Quotes that break CSV's rules are the text's own."""
    # Speech that opens in one verse and closes in a later one looks like a single quoted field.
    verse_start = re.compile(rf".{{0,40}}\d{re.escape(separator)}")
    rows = split_rows(enumerate(lines), separator, lambda row, _: not any(map(verse_start.match, row[1:])))
    return [(line, cells or line.split(separator)) for _, line, cells in rows]


def _verse_number(field: str) -> int | None:
    if match := _NUMBER.fullmatch(field):
        return int(match[1])
    reference = REFERENCE.fullmatch(field.strip())
    return int(reference["verse"]) if reference else None


def _from_header(rows: list[list[str]], separator: str) -> _Layout | None:
    for index, row in enumerate(rows[:10]):
        verses = [i for i, name in enumerate(row) if _VERSE_NAME.fullmatch(name.strip())]
        texts = [i for i, name in enumerate(row) if _TEXT_NAME.fullmatch(name.strip())]
        named = [[i for i, name in enumerate(row) if kind.fullmatch(name.strip())] for kind in _PLACE_NAMES]
        for verse in verses if texts else []:
            if any(_verse_number(below[verse]) for below in rows[index + 1 :] if len(below) > verse):
                return _Layout(separator, len(row), verse, texts[0], tuple(one[0] for one in named if one))
    return None


def _from_content(rows: list[list[str]], separator: str) -> _Layout | None:
    """Look for a column that counts like verses: references, or numbers after those of chapters."""
    for verse in reversed(range(min(8, max(map(len, rows), default=0) - 1))):
        body = [row for row in rows if len(row) > verse + 1 and _verse_number(row[verse]) is not None]
        numbers = [_verse_number(row[verse]) or 0 for row in body]
        if len(body) < 0.6 * len(rows) or not count_like_verses(numbers):
            continue
        named = not _NUMBER.fullmatch(body[0][verse]) or len(body[0][verse]) >= 7
        if named or (verse and all(_NUMBER.fullmatch(row[verse - 1]) for row in body)):
            letters: Counter[int] = Counter()
            for row in body:
                letters.update({i: len(_LETTER.findall(row[i])) for i in range(verse + 1, len(row))})
            text = letters.most_common(1)[0][0]
            width = len(body[0])
            if separator in ",;" and any(len(row) != width for row in body):  # the text is not quoted
                text = min((i for i in letters if letters[i]), default=text)
                width = text + 1
            if letters[text] or not any(field.strip() for row in body for field in row[verse + 1 :]):
                return _Layout(separator, width, verse, text)
    return None


def _layout(head: str) -> _Layout | None:
    lines = sample(head)
    tables = {separator: [row for _, row in _rows(lines, separator)] for separator in "\t|;,"}
    layouts = (find(rows, key) for find in (_from_header, _from_content) for key, rows in tables.items())
    return next(filter(None, layouts), None)


def recognises(head: str) -> bool:
    return _layout(head) is not None


def read_verses(path: Path) -> Iterator[Verse]:
    source = read_text(path)
    layout = _layout(source[:_SAMPLE_CHARACTERS])
    if layout is None:
        raise InputError(f"{path}: no column of verses found; add a header such as book,chapter,verse,text")
    for line, row in _rows(source.split("\n"), layout.separator):
        if len(row) > max(layout.verse, layout.text) and _verse_number(row[layout.verse]) is not None:
            text = row[layout.text]
            if layout.text >= layout.width - 1 and any(row[layout.text + 1 :]):  # the text was never quoted
                text = line.split(layout.separator, layout.text)[-1]
            yield Verse(strip_markup(text), _reference(row, layout))


def _reference(row: list[str], layout: _Layout) -> str:
    verse = row[layout.verse].strip()
    if len(verse) >= 7 or not verse[:1].isdecimal():
        return verse
    columns = layout.place or range(
        max(layout.verse - (2 if _NUMBER.fullmatch(verse) else 1), 0), layout.verse
    )
    return " ".join([*(row[column] for column in columns if column < len(row)), verse])

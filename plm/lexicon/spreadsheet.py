"""Dictionaries in a table, which is a text file or the sheets of a workbook."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import regex

from plm.corpora.columns import (
    ANY,
    ASIDE_HEADING,
    LETTER,
    TEXT_HEADING,
    WORD_HEADING,
    Columns,
    Wanted,
    cell_in,
    plain_heading,
    wanted_sheets,
)
from plm.corpora.headers import IPA_HEADING, TYPE_HEADING, VARIANTS_HEADING, find_header, is_delimited
from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.cells import (
    Sheet,
    guess_rows,
    guess_separator,
    is_dashed,
    is_placeholder,
    read_sheets,
    stream_rows,
)
from plm.files.lines import read_lines
from plm.files.workbooks import is_workbook
from plm.lexicon.entries import Lexicon
from plm.lexicon.headwords import AFFIXES, Entry, is_bound, lexicon_of
from plm.lexicon.notation import PLACEHOLDERS, is_remark, likeness

_SAMPLE_ROWS = 200
_IPA_LETTER = regex.compile(r"[\u0250-\u02ffŋθðβ\u0361]|^[/\[]|^\S{1,2}( \S{1,2})+$")
_ONE_WORD = regex.compile(r"[^\s\d]+( *\(.*\))?")
_NO_VARIANT = regex.compile(r"[Nn]one|NA|nil|same")

Rows = list[list[str]]


def recognises(path: Path, wanted: Wanted) -> bool:
    """Whether it is a dictionary by its header, or else is a workbook or .csv that starts with words."""
    if is_workbook(path):
        samples = ([cells for _, cells in islice(sheet.rows, _SAMPLE_ROWS)] for sheet in read_sheets(path))
        return any(_is_dictionary(rows, find_header(rows, wanted), may_lack_header=True) for rows in samples)
    lines, rows = _head(path)
    header = find_header(rows, wanted, in_prose=not is_delimited(path, lines))
    return _is_dictionary(rows, header, may_lack_header=".csv" in map(str.lower, path.suffixes))


def is_word_list(path: Path) -> bool:
    """Whether a file with no header has a word on each line, and after it cells or remarks in brackets."""
    lines, rows = _head(path)
    if is_delimited(path, lines):
        has_ipa = 2 * sum(cell_in(row, 1).startswith("/") for row in rows) > len(rows)
        return not find_header(rows, ANY) and (has_ipa or _holds_words(rows, 0, share=0.7))
    alone = [[line.strip()] for line in lines]
    return any("(" in line for line in lines) and _holds_words(alone, 0, share=0.9)


def _head(path: Path) -> tuple[list[str], Rows]:
    head = list(islice(read_lines(path), _SAMPLE_ROWS))
    return [line for _, line in head if line.strip()], [cells for _, cells in guess_rows(head)]


def _is_dictionary(rows: Rows, header: list[str] | None, *, may_lack_header: bool) -> bool:
    if not header:
        return may_lack_header and _holds_words(rows, 0)
    names = list(map(plain_heading, header))
    if any(WORD_HEADING.fullmatch(name) or IPA_HEADING.fullmatch(name) for name in names):
        return True
    body = rows[rows.index(header) + 1 :]
    return not any(map(TEXT_HEADING.fullmatch, names)) and any(
        _holds_words(body, c) for c in range(len(header))
    )


def _holds_words(rows: Rows, column: int, share: float = 0.5) -> bool:
    cells = [cell_in(row, column) for row in rows]
    words = [cell for cell in cells if len(cell) < 200 and _ONE_WORD.fullmatch(cell) and LETTER.search(cell)]
    return len(words) > share * len(rows) and 2 * len(set(cells)) > len(rows)


def read(path: Path, tally: Tally, wanted: Wanted, letters: str = "") -> Lexicon:
    if not is_workbook(path):
        lines, rows = _head(path)
        sheet = Sheet("", stream_rows(read_lines(path), tally))
        is_cut = guess_separator(lines) or find_header(rows, wanted, in_prose=True) or is_dashed(lines)
        if not is_cut and _holds_words([[line.strip()] for line in lines], 0):  # one column
            sheet = Sheet("", [(number, [" ".join(cells)]) for number, cells in sheet.rows])
        return lexicon_of(_entries(path, sheet, wanted, tally), tally, letters)
    samples = {
        sheet.name: [cells for _, cells in islice(sheet.rows, _SAMPLE_ROWS)] for sheet in read_sheets(path)
    }
    headed = [
        name
        for name, rows in samples.items()
        if _is_dictionary(rows, find_header(rows, wanted), may_lack_header=False)
    ]
    fitting = headed or [name for name, rows in samples.items() if _holds_words(rows, 0)] or samples
    sheets = wanted_sheets(path, lambda sheet: sheet.name in fitting or None, wanted, tally)
    entries = (_entries(f"{path}, sheet {sheet.name!r}", sheet, wanted, tally) for sheet, _ in sheets)
    return lexicon_of(chain.from_iterable(entries), tally, letters)


def _entries(source: str | Path, sheet: Sheet, wanted: Wanted, tally: Tally) -> Iterator[Entry]:
    numbered = list(sheet.rows)
    rows = [cells for _, cells in numbered]
    header = find_header(rows, wanted) or []
    start = rows.index(header) + 1 if header else 0
    table = Columns(source, header, rows[start:])
    columns = _named_columns(table, wanted) if header else _guessed_columns(table, wanted)
    titles = max(start - 1, 0)
    if not header and "ipa" in columns and is_remark(rows[0][0], cell_in(rows[0], columns["ipa"])):
        start = titles = 1  # a header in another language
    for number, cells in numbered[:titles]:
        tally.leave_out("titles", " ".join(cells), sheet.place(number))
    for number, cells in numbered[start:]:
        if cells == header:
            continue
        place, fields = (
            sheet.place(number),
            {kind: cell_in(cells, column) for kind, column in columns.items()},
        )
        if is_bound(fields.get("type", "")):
            tally.leave_out(AFFIXES, " ".join(cells), place)
            continue
        table.leave_out_rest(
            cells, (column for kind, column in columns.items() if kind != "type"), place, tally
        )
        yield Entry(fields["word"], [fields.get("ipa", "")], place)
        if _NO_VARIANT.fullmatch(variants := fields.get("variants", "")):
            tally.leave_out(PLACEHOLDERS, variants, place)
        elif variants:
            yield Entry(variants, [], place)


def _named_columns(table: Columns, wanted: Wanted) -> dict[str, int]:
    names = list(map(plain_heading, table.headings))
    columns, others = {}, set()
    for kind, heading in (("ipa", IPA_HEADING), ("variants", VARIANTS_HEADING), ("type", TYPE_HEADING)):
        found = [
            c for c, name in enumerate(names) if heading.fullmatch(name) and not ASIDE_HEADING.search(name)
        ]
        others.update(found)
        if found:
            columns[kind] = max(found, key=lambda column: wanted.is_language(table.headings[column]))
    # Of a lexeme and a citation form the first is taken, but two columns named `word` are two languages.
    forms = [column for column, name in enumerate(names) if WORD_HEADING.fullmatch(name)]
    others.update(c for c in forms if names[c] != names[forms[0]] and not wanted.is_named(table.headings[c]))
    if (
        word := table.choose((c for c in range(len(names)) if c not in others), wanted, WORD_HEADING)
    ) is None:
        raise InputError(f"{table.source}: has no column of words; name it `word` in the header")
    return columns | {"word": word}


def _guessed_columns(table: Columns, wanted: Wanted) -> dict[str, int]:
    width = min(max(map(len, table.rows), default=0), 100)
    named = [column for column in range(width) if str(column + 1) in wanted.names]
    cells = {column: _filled(table, column) for column in range(width)}
    word, *others = named[:1] + [column for column in cells if cells[column] and column not in named[:1]] or [
        0
    ]
    for column in others:
        pairs = [
            (cell_in(row, word), row[column])
            for row in table.rows[:_SAMPLE_ROWS]
            if cell_in(row, column) in cells[column]
        ]
        marked = sum(
            bool(_IPA_LETTER.search(text)) or likeness(headword, text) > 0.8 for headword, text in pairs
        )
        if pairs and 2 * marked >= len(pairs):
            return {"word": word, "ipa": column}
    if others and not named:
        raise InputError(
            f"{table.source}: its second column may hold glosses or pronunciations; add a header that names "
            f"the columns, such as word,gloss or word,pronunciation, "
            f"or take the words alone with --column {word + 1}"
        )
    return {"word": word}


def _filled(table: Columns, column: int) -> set[str]:
    cells = (cell_in(row, column) for row in table.rows)
    return {cell for cell in cells if LETTER.search(cell) and not is_placeholder(cell)}

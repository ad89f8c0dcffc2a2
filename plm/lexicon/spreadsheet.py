"""Dictionaries in CSV or TSV, whose header says what each column holds."""

from itertools import islice
from pathlib import Path

import regex

from plm.errors import InputError
from plm.files.cells import NumberedCells, guess_rows, read_rows
from plm.files.lines import read_lines
from plm.lexicon.entries import Lexicon
from plm.lexicon.headwords import add_entry, is_bound

_COLUMNS = {
    "word": r"(head ?)?words?|lexeme( form)?|lx|lemma|entry|form|spelling|orthography|citation( form)?",
    "ipa": r"pronunciations?|pron|ipa|ph|phones|phonemes|phone[tm]ic( form)?",
    "variants": r"variants?( forms?)?|va|alternates?|alternatives?",
    "type": r"morph(eme)? type|type|pos|ps|part of speech|category",
}
_IPA_LETTER = regex.compile(r"[\u0250-\u02ffŋθðβ\u0361]|^[/\[]|^\S{1,2}( \S{1,2})+$")


def recognises(path: Path) -> bool:
    """Whether the file is a dictionary table: by its header, or else by a .csv name and a column of words."""
    rows = guess_rows(islice(read_lines(path), 200))
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if header := _header(rows):
        return "ipa" in header[1] or bool(suffixes & {".csv", ".tsv"})
    words = sum(bool(regex.fullmatch(r"[^\s\d]+", cells[0])) for _, cells in rows)
    return (
        ".csv" in suffixes and 2 * words > len(rows) and 2 * len({cells[0] for _, cells in rows}) > len(rows)
    )


def read(path: Path) -> Lexicon:
    rows = read_rows(path)
    start, columns = _header(rows) or (0, _guess_columns(rows, path))
    entries = [
        {kind: cells[column] for kind, column in columns.items() if column < len(cells)}
        for _, cells in rows[start:]
        if cells != rows[start - 1][1] or not start
    ]
    given = [entry["ipa"] for entry in entries if entry.get("ipa") and " " not in entry.get("word", "")]
    spaced = 2 * sum(any(" " in part.strip() for part in regex.split("[,;/~]", ipa)) for ipa in given) > len(
        given
    )
    lexicon: Lexicon = {}
    for entry in entries:
        if not is_bound(entry.get("type", "")):
            ipa = entry.get("ipa", "")
            ipa = regex.sub("[,;/~]|$", r" \g<0>", ipa) if spaced else ipa  # a lone `ai` is one phone
            add_entry(lexicon, entry.get("word", ""), [ipa], spaced=spaced)
            add_entry(lexicon, entry.get("variants", ""))
    return lexicon


def _header(rows: list[NumberedCells]) -> tuple[int, dict[str, int]] | None:
    """Find the header, which may be under titles.

    Returns the index of the next row, and each kind's column.
    """
    for place, (_, cells) in enumerate(rows[:10]):
        names = [regex.sub(r"\(.*\)|[\W_]+", " ", cell[:100].lower()).strip() for cell in cells[:1000]]
        columns = {
            kind: column
            for column, name in reversed(list(enumerate(names)))
            for kind, pattern in _COLUMNS.items()
            if regex.fullmatch(pattern, name)
        }
        if "word" in columns and (not place or len(columns) > 1 or len(cells) > len(rows[0][1])):
            return place + 1, columns
    return None


def _guess_columns(rows: list[NumberedCells], path: Path) -> dict[str, int]:
    second = [cells[1] for _, cells in rows if len(cells) > 1]
    if not second:
        return {"word": 0}
    if 2 * sum(bool(_IPA_LETTER.search(cell)) for cell in second) < len(second):
        raise InputError(
            f"{path}: its second column may hold glosses or pronunciations; "
            "add a header that names the columns, such as word,gloss or word,pronunciation"
        )
    return {"word": 0, "ipa": 1}

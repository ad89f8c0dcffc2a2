"""A Babel pack's lexicon: tab-separated `word [romanisation] pronunciation …`, in X-SAMPA."""

import csv
import logging
import unicodedata
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path

import regex

from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.cells import NumberedCells, split_cells
from plm.files.lines import read_lines
from plm.lexicon.entries import Lexicon
from plm.lexicon.libraries import data_folder
from plm.lexicon.notation import without_asides

log = logging.getLogger(__name__)

_NOT_A_PHONE = regex.compile(r'[.#"%]|_\w+')  # boundaries, stress, and a syllable's tone
_AFFRICATE = regex.compile(r"^([tdk])(?=[szʃʒɕʑɬɮx])")
_LATIN = regex.compile(r"\p{Latin}")
# PanPhon's table lacks these.
_MORE_SYMBOLS = {"_j": "ʲ", "_~": "\u0303", "_=": "\u0329", "=\\": "ǂ", "v\\": "ʋ", "_": "\u0361"}
_MORE_SYMBOLS["dz`"] = "ɖ͡ʐ"  # which it has as tz`


def recognises(path: Path) -> bool:
    """Whether the lines end in a column of ASCII phones, and many mark syllables or stress there."""
    rows = [columns for _, columns in islice(_rows(path), 1000)]
    last = [row[-1] for row in rows if len(row) > 1 and row[-1].isascii()]
    marked = sum(bool(regex.search(r'\S [.#] \S|(^| )["%] \S', column)) for column in last)
    tokens = " ".join(last).split()
    short = sum(map(len, tokens)) < 2 * len(tokens)  # unlike the words of numbered sentences
    return short and len(last) > 0.9 * len(rows) and marked > 0.3 * len(rows)


def read(path: Path, tally: Tally) -> Lexicon:
    """Read the lexicon.

    Each X-SAMPA token becomes one IPA phone; any other stays as it is, with a warning.
    """
    rows = list(_rows(path))
    first = 2 if _is_romanised([columns for _, columns in rows]) else 1
    lexicon: Lexicon = {}
    unknown: set[str] = set()
    for number, columns in rows:
        if len(columns) <= first:
            raise InputError(f"{path}:{number}: {columns[0][:60]!r} has no pronunciation after a tab")
        leave_out = partial(tally.leave_out, place=f"line {number}")
        if first == 2:
            leave_out("romanisations", columns[1])
        variants = lexicon.setdefault(unicodedata.normalize("NFC", columns[0]), [])
        for column in columns[first:]:
            tokens = [t for t in without_asides(column, leave_out).split() if not _NOT_A_PHONE.fullmatch(t)]
            unknown.update(token for token in tokens if not to_ipa(token))
            if tokens and (phones := tuple(to_ipa(token) or token for token in tokens)) not in variants:
                variants.append(phones)
    if unknown:
        log.warning("%s: not X-SAMPA, and kept as written: %s", path, " ".join(sorted(unknown)[:40]))
    return lexicon


def _rows(path: Path) -> Iterator[NumberedCells]:
    for number, line in read_lines(path):
        line = line.replace('\t" ', "\t% ")  # that is a stress mark, and opens no quoted cell
        if columns := [cell.strip() for cell in split_cells(line, "\t") or () if cell.strip()]:
            yield number, columns


def _is_romanised(rows: list[list[str]]) -> bool:
    """Whether the second column is a romanisation, as in packs of scripts other than Latin.

    The number of columns does not tell, since variants are columns too.
    """
    romanised = sum(len(row) > 1 and " " not in row[1] and not _LATIN.search(row[0]) for row in rows)
    return romanised > len(rows) / 2


@cache
def to_ipa(token: str) -> str | None:
    """Convert one X-SAMPA phone to IPA, or return None if part of it is not X-SAMPA."""
    symbols, pattern = _symbols()
    pieces = pattern.findall(token)
    if "".join(pieces) != token:
        return None
    ipa = _AFFRICATE.sub("\\1\u0361", "".join(symbols[piece] for piece in pieces))
    return unicodedata.normalize("NFC", ipa)


@cache
def _symbols() -> tuple[dict[str, str], regex.Pattern[str]]:
    with (data_folder("panphon") / "ipa-xsampa.csv").open(encoding="utf-8") as file:
        table = {row["X-SAMPA"]: row["IPA"] for row in reversed(list(csv.DictReader(file)))}
    table |= _MORE_SYMBOLS
    return table, regex.compile("|".join(map(regex.escape, sorted(table, key=len, reverse=True))))

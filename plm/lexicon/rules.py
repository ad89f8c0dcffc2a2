"""Spelling by table: a user's own rules from letters to phones, or the letters themselves."""

import logging
import unicodedata
from collections.abc import Callable, Mapping
from itertools import takewhile
from pathlib import Path

import regex

from plm.errors import InputError
from plm.files.cells import NumberedCells, read_rows
from plm.lexicon.entries import Pronunciation
from plm.lexicon.ipa import read_phones
from plm.text.normalise import Normaliser

log = logging.getLogger(__name__)

Speller = Callable[[str], tuple[Pronunciation, list[str]]]  # a word's phones, and its unmapped characters

_HEADING = regex.compile(r"[a-z]{5}|\b(orth|phon|from|ipa|rules?)\b", regex.I)
_PHONES_HEADING = regex.compile(r"ipa|phon\w*|pron\w*|sounds?", regex.I)
_SILENT = ("∅", "-", "0")


def read_rule_table(path: Path, normaliser: Normaliser) -> dict[str, str]:
    """Read rows of letters and then phones, unless a header says the reverse. Further columns are notes."""

    def is_heading(row: NumberedCells) -> bool:
        return any(map(_HEADING.search, row[1][:2]))

    rules: dict[str, str] = {}
    rows = read_rows(path)
    headings = list(takewhile(is_heading, rows))
    is_reversed = bool(headings and _PHONES_HEADING.fullmatch(headings[-1][1][0]))
    for number, cells in rows[len(headings) :]:
        written, *rest = [*cells, ""][1::-1] if is_reversed else cells
        letters, ipa = normaliser.fold(written), rest[0] if rest and rest[0] not in _SILENT else ""
        if len(letters.split()) != 1:
            raise InputError(f"{path}:{number}: expected letters and then their phones, as in ch,t͡ʃ")
        if rules.setdefault(letters, ipa) != ipa:
            raise InputError(
                f"{path}:{number}: {written!r} has the rule {rules[letters]!r} already; keep one"
            )
    if not any(rules.values()):
        raise InputError(f"{path}: holds no rules; write letters and then their phones, as in ch,t͡ʃ")
    return rules


def table_speller(rules: Mapping[str, str], silent: set[str], tone_marks: str) -> Speller:
    """Make a G2P that applies the longest rule first.

    A tone mark that no rule takes stays on the phone before it.
    """
    table = {unicodedata.normalize("NFD", letters): read_phones(ipa) for letters, ipa in rules.items()}
    pattern = regex.compile("|".join([*map(regex.escape, sorted(table, key=len, reverse=True)), "."]))

    def spell(word: str) -> tuple[Pronunciation, list[str]]:
        phones: list[str] = []
        written = unicodedata.normalize("NFD", word)
        for match in pattern.finditer(written):
            if match[0] in table:
                phones += table[match[0]]
            elif match[0] in tone_marks and phones:
                phones[-1] = unicodedata.normalize("NFC", phones[-1] + match[0])
            elif match[0] not in silent:
                start = match.start() - bool(unicodedata.combining(match[0]) and match.start())
                return (), [unicodedata.normalize("NFC", written[start : match.end()])]
        return tuple(phones), []

    return spell


def split_letters(word: str) -> Pronunciation:
    """Cut a word into characters, each with its combining marks."""
    return tuple(regex.findall(r".\p{M}*", word))


def letter_speller(normaliser: Normaliser, silent: set[str]) -> Speller:
    """Make a G2P whose units are the alphabet's letters with their tone marks.

    With no alphabet, any letter is a unit, with the marks on it.
    """
    if not normaliser.alphabet:
        return lambda word: (tuple(u for u in split_letters(word) if u not in silent), [])
    units = {letter: f"{letter} " for letter in (*normaliser.alphabet, *normaliser.letter_marks)}
    return table_speller(units, silent, normaliser.tone_characters)

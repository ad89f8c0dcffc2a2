"""Spelling by table: a user's own rules from letters to phones, or the letters themselves."""

import logging
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import regex

from plm.errors import InputError
from plm.files.cells import NumberedCells, read_rows
from plm.lexicon.entries import Pronunciation
from plm.lexicon.ipa import read_phones
from plm.text.normalise import APOSTROPHE_LETTER, Normaliser

log = logging.getLogger(__name__)

Spelt = tuple[Pronunciation, list[str]]  # a word's phones, and its unmapped characters
Speller = Callable[[str], Spelt]

_HEADING = regex.compile(r"[a-z]{5}|\b(orth|phon|from|ipa|rules?)\b", regex.I)
_PHONES_HEADING = regex.compile(r"ipa|phon\w*|pron\w*|sounds?", regex.I)
_SILENT = ("∅", "-", "0")


@dataclass(frozen=True)
class Rules:
    """A way to pronounce words."""

    name: str  # as in "pronounced by …"
    spell: Speller
    spellings: Sequence[str] = ()  # the letters and digraphs that it lists
    in_letters: bool = False  # its units are letters, and not phones
    notes: Sequence[str] = ()  # what the user should know of how it was chosen


def odd_letters(normaliser: Normaliser) -> str:
    """List the punctuation, digits and capitals that the orthography counts as letters or their parts."""
    in_alphabet = regex.findall(r"[\p{N}\p{P}\p{S}]", "".join(normaliser.alphabet))
    found = dict.fromkeys([*normaliser.letter_marks, *sorted(normaliser.letter_capitals), *in_alphabet])
    return "".join(one for one in found if one not in normaliser.silent_marks + normaliser.tone_characters)


def with_tone(phones: list[str], tone: str) -> list[str]:
    """Put a tone on the last phone, or before the first as a unit of its own."""
    last = "".join(phones[-1:])
    base = last.rstrip("˥˦˧˨˩") if unicodedata.combining(tone[0]) else last  # an accent sits on a letter
    return [*phones[:-1], unicodedata.normalize("NFC", base + tone + last[len(base) :])]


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


def table_speller(rules: Mapping[str, str], silent: str, tone_marks: str) -> Speller:
    """Make a G2P of rules from letters to IPA."""
    return _longest_first({letters: read_phones(ipa) for letters, ipa in rules.items()}, silent, tone_marks)


def table_rules(rules: Mapping[str, str], normaliser: Normaliser) -> Rules:
    """Make a G2P of a user's rules. An odd letter that they lack is a unit of its own."""
    units: dict[str, Pronunciation] = {letter: (letter,) for letter in odd_letters(normaliser)}
    units |= {letters: read_phones(ipa) for letters, ipa in rules.items()}
    spell = _longest_first(units, normaliser.silent_marks, normaliser.tone_characters)
    return Rules("the rule table", spell, list(units))


def _longest_first(units: Mapping[str, Pronunciation], silent: str, tone_marks: str) -> Speller:
    """Make a G2P that applies the longest rule first.

    A tone mark that no rule takes stays on the phone before it.
    """
    table = {unicodedata.normalize("NFD", letters): phones for letters, phones in units.items()}
    pattern = regex.compile("|".join([*map(regex.escape, sorted(table, key=len, reverse=True)), "."]))

    def spell(word: str) -> Spelt:
        phones: list[str] = []
        written = unicodedata.normalize("NFD", word)
        for match in pattern.finditer(written):
            if match[0] in table:
                phones += table[match[0]]
            elif match[0] in tone_marks:
                phones = with_tone(phones, match[0])
            elif match[0] not in silent:
                start = match.start() - bool(unicodedata.combining(match[0]) and match.start())
                return (), [unicodedata.normalize("NFC", written[start : match.end()])]
        return tuple(phones), []

    return spell


def split_letters(word: str) -> Pronunciation:
    """Cut a word into characters, each with its combining marks."""
    return tuple(regex.findall(r".\p{M}*", word))


def letter_rules(normaliser: Normaliser) -> Rules:
    """Make a G2P whose units are the alphabet's letters with their tone marks.

    With no alphabet, any letter is a unit, with the marks on it.
    """
    silent = normaliser.silent_marks
    letters = [*normaliser.alphabet, *odd_letters(normaliser)]

    edge = "'" if "'" in letters else APOSTROPHE_LETTER  # a word keeps ʼ at its edges, but it is one sound

    def spell(word: str) -> Spelt:
        word = word.replace(APOSTROPHE_LETTER, edge)
        return tuple(unit for unit in split_letters(word) if unit not in silent), []

    by_alphabet = _longest_first({one: (one,) for one in letters}, silent, normaliser.tone_characters)
    return Rules("their letters", by_alphabet if normaliser.alphabet else spell, letters, in_letters=True)

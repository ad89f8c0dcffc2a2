"""Pronunciations from spelling: Epitran's rules, or plain letters for a language that has none."""

import importlib.util
import logging
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import regex

from plm.errors import InputError
from plm.lexicon.entries import Lexicon, Pronunciation
from plm.lexicon.ipa import split_phones
from plm.text.normalise import APOSTROPHE_LETTER, Normaliser, has_digits

log = logging.getLogger(__name__)

MAX_WORD_CHARACTERS = 200

_JOINERS = "'-\u200c\u200d"  # silent, unless the rules or the orthography make letters of them
_EPITRAN_LANGUAGE = {"swh": "swa", "khk": "mon", "fil": "tgl", "azj": "aze", "pes": "fas", "zsm": "msa"}
_LOAN_LETTERS = {  # common in names and loans, but not in Epitran's tables
    "ceb-Latn": {"f": "p", "v": "b", "z": "s", "qu": "k", "q": "k", "x": "ks", "ñ": "nj"},
    "ces-Latn": {"w": "v"},
    "swa-Latn": {"c": "k", "q": "k", "x": "ks"},
    "tur-Latn": {"â": "a", "î": "i", "û": "u"},
}

Speller = Callable[[str], tuple[Pronunciation, list[str]]]  # a word's phones, and its unmapped characters


@dataclass(frozen=True)
class G2pOptions:
    method: str = "auto"  # "epitran", "letters", a table's name such as "kaz-Cyrl-bab"; auto tries Epitran
    rules: Mapping[str, str] = field(default_factory=dict)  # spelling to IPA, over Epitran's: {"ç": "s"}


def pronounce(words: Iterable[str], normaliser: Normaliser, options: G2pOptions | None = None) -> Lexicon:
    """The lexicon of normalised `words`. Those that cannot be pronounced are left out and reported."""
    types = sorted(set(words))
    if not types:
        return {}
    spell = _speller(types, normaliser, options or G2pOptions())
    lexicon: Lexicon = {}
    left_out: defaultdict[str, list[str]] = defaultdict(list)
    for word in types:
        if len(word) > MAX_WORD_CHARACTERS:
            left_out[f"over {MAX_WORD_CHARACTERS} characters"].append(word[:20] + "…")
        elif has_digits(word):
            left_out["digits"].append(word)
        else:
            phones, unmapped = spell(word)
            if unmapped:
                left_out[f"no rule for {unmapped[0]!r} (U+{ord(unmapped[0]):04X})"].append(word)
            elif not phones:
                left_out["only silent letters"].append(word)
            else:
                lexicon[word] = [phones]
    for reason, lost in sorted(left_out.items(), key=lambda item: -len(item[1])):
        log.warning("left out %d of the words: %s, as in %s", len(lost), reason, ", ".join(lost[:5]))
    return lexicon


def _speller(words: Collection[str], normaliser: Normaliser, options: G2pOptions) -> Speller:
    silent = set(_JOINERS) - set(normaliser.letter_marks)
    table = None if options.method == "letters" else _choose_table(words, normaliser.lang, options.method)
    if table:
        log.info("pronouncing %d words by Epitran's %s rules", len(words), table)
        return _epitran_speller(table, {**_LOAN_LETTERS.get(table, {}), **options.rules}, silent)
    if options.rules:
        raise InputError("G2P rules add to Epitran's, but plain letters are in use; remove the rules")
    return lambda word: (tuple(unit for unit in regex.findall(r".\p{M}*", word) if unit not in silent), [])


def _choose_table(words: Collection[str], lang: str, method: str) -> str | None:
    """The language's plainest table for the script that most of the letters are in."""
    package = importlib.util.find_spec("epitran")  # importing it takes a while
    assert package and package.origin
    tables = [path.stem for path in Path(package.origin).parent.glob("data/map/*.csv")]
    if method in tables:
        return method
    if method not in ("auto", "epitran"):
        raise InputError(
            f"G2P {method!r}: choose auto, epitran, letters, or an Epitran table such as swa-Latn"
        )
    name = regex.compile(rf"{_EPITRAN_LANGUAGE.get(lang, lang)}-[A-Z][a-z]{{3}}(-\w+)?")
    if candidates := sorted(filter(name.fullmatch, tables), key=lambda table: (len(table), table)):
        letters = "".join(words)
        return max(candidates, key=lambda table: len(regex.findall(rf"\p{{Script={table[4:8]}}}", letters)))
    if method == "epitran":
        raise InputError(f"Epitran has no rules for {lang}; check the ISO 639-3 code, or choose letters")
    log.warning("Epitran has no rules for %s, so each letter is a unit", lang)
    return None


def _load_epitran(table: str) -> Any:
    guard = logging.NullHandler()  # keeps Epitran's import from setting up the program's logging
    logging.root.addHandler(guard)
    try:
        from epitran.exceptions import DatafileError, MappingError
        from epitran.simple import SimpleEpitran
    finally:
        logging.root.removeHandler(guard)
    try:
        return SimpleEpitran(table)
    except (DatafileError, MappingError, regex.error) as error:
        raise InputError(
            f"Epitran cannot load its {table} rules; choose another table, or letters"
        ) from error


def _epitran_speller(table: str, rules: Mapping[str, str], silent: set[str]) -> Speller:
    epitran = _load_epitran(table)
    for spelling in list(epitran.g2p):  # normalised words have one apostrophe, and tables have several
        epitran.g2p.setdefault(regex.sub("[’ʼ]", "'", spelling), epitran.g2p[spelling])
    for spelling, ipa in rules.items():
        epitran.g2p[unicodedata.normalize("NFD", spelling.lower())] = [unicodedata.normalize("NFD", ipa)]
    spellings = sorted(filter(None, epitran.g2p), key=len, reverse=True)
    epitran.regexp = regex.compile("|".join(map(regex.escape, spellings)))

    def spell(word: str) -> tuple[Pronunciation, list[str]]:
        passed: list[str] = []

        def keep(piece: tuple[str, bool]) -> bool:
            text, mapped = piece
            if not mapped:
                passed.append(text)
            return mapped or text not in silent

        word = word.replace(APOSTROPHE_LETTER, "'")
        if epitran.contains_korean_syllables(word):
            from jamo import h2j, j2hcj

            word = j2hcj(h2j(word))
        ipa = epitran.general_trans(word, keep)
        # Rules that run before the table may write IPA, and those after it may deal with a letter.
        written, spoken = (unicodedata.normalize("NFD", text) for text in (word, ipa))
        return split_phones(ipa), [c for c in passed if c in written and c in spoken and c not in silent]

    return spell

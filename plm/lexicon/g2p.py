"""Pronunciations from spelling: Epitran's rules, a user's own, plain letters, or sentencepiece units."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import regex

from plm.errors import InputError
from plm.lexicon.entries import Lexicon, Pronunciation
from plm.lexicon.ipa import split_phones
from plm.lexicon.lang_dir import phones_of
from plm.lexicon.libraries import data_folder, load_epitran
from plm.lexicon.pieces import piece_speller
from plm.lexicon.rules import Speller, letter_speller, read_rule_table, table_speller
from plm.text.normalise import APOSTROPHE_LETTER, Normaliser

log = logging.getLogger(__name__)

MAX_WORD_CHARACTERS = 200

_REASONS_SHOWN = 20
_ENOUGH_TO_LEARN = 200  # dictionary words

_JOINERS = "'-\u200c\u200d"  # silent, unless the rules or the orthography make letters of them
_EPITRAN_LANGUAGE = {  # other codes for the languages that it has
    "als": "sqi", "arb": "ara", "azj": "aze", "ekk": "est", "fil": "tgl", "gaz": "orm", "khk": "mon",
    "lvs": "lav", "nep": "npi", "ory": "ori", "pes": "fas", "swh": "swa", "uzn": "uzb", "zlm": "msa",
    "zsm": "msa",
}  # fmt: skip
_ADDED_RULES = {  # mostly letters that are common in names and loans, but not in Epitran's tables
    # Epitran rewrites a word's first alif before its table is read, and so parts it from a hamza or madda.
    "ara-Arab": {"a\u0654": "ʔa", "a\u0655": "ʔi", "a\u0653": "ʔaː"},
    "ckb-Arab": {"i\u0654": "a", "i\u0655": "i", "i\u0653": "a"},
    "ceb-Latn": {"f": "p", "v": "b", "z": "s", "qu": "k", "q": "k", "x": "ks", "ñ": "nj"},
    "ces-Latn": {"w": "v"},
    "jav-Latn": {"é": "e", "è": "ɛ"},
    "kaz-Cyrl": {"ъ": "", "ь": ""},
    "kaz-Cyrl-bab": {"і": "ɘ"},  # the table has only the Latin i, which normalised words lack
    "swa-Latn": {"c": "k", "q": "k", "x": "ks"},
    "tur-Latn": {"â": "a", "î": "i", "û": "u", "q": "k", "w": "v", "x": "ks"},
}


@dataclass(frozen=True)
class G2pOptions:
    method: str = "auto"  # or epitran, a table such as kaz-Cyrl-bab, letters, analogy, sentencepiece
    rules: Mapping[str, str] = field(default_factory=dict)  # spelling to IPA, over Epitran's: {"ç": "s"}
    rule_table: Path | None = None  # all the rules or, with Epitran named as the method, more of them
    pieces: int = 100  # how many sentencepiece units to learn
    piece_model: Path | None = None  # sentencepiece units that are learnt already

    def __post_init__(self) -> None:
        if not 1 <= self.pieces <= 100_000:
            raise InputError(f"pieces must be from 1 to 100000, not {self.pieces}")
        if self.piece_model and self.method not in ("auto", "sentencepiece"):
            raise InputError(f"a sentencepiece model does not go with the method {self.method}; remove one")
        if (self.rules or self.rule_table) and (self.in_pieces or self.method in ("letters", "analogy")):
            raise InputError("G2P rules do not go with letters, analogy or sentencepiece; remove the rules")

    @property
    def in_pieces(self) -> bool:
        return self.method == "sentencepiece" or self.piece_model is not None


def pronounce(
    words: Iterable[str],
    normaliser: Normaliser,
    options: G2pOptions | None = None,
    dictionary: Lexicon | None = None,
) -> Lexicon:
    """The lexicon of normalised `words`. Those that cannot be pronounced are left out and reported.

    The dictionary's pronunciations win, except over sentencepiece units.
    """
    options, wanted = options or G2pOptions(), set(words)
    known = {} if options.in_pieces else {word: given for word, given in (dictionary or {}).items() if given}
    lexicon = {word: known[word] for word in sorted(wanted & known.keys())}
    if not (types := sorted(wanted - known.keys())):
        return lexicon
    spell = _speller(types, normaliser, options, known)
    toneless = normaliser.tones == "silent" and not options.in_pieces
    left_out: defaultdict[str, list[str]] = defaultdict(list)
    for word in types:
        if len(word) > MAX_WORD_CHARACTERS:
            left_out[f"over {MAX_WORD_CHARACTERS} characters"].append(word[:20] + "…")
        elif normaliser.is_number(word):
            left_out["digits"].append(word)
        else:
            phones, unmapped = spell(normaliser.without_tones(word) if toneless else word)
            if unmapped:
                left_out[f"no rule for {unmapped[0]!r} (U+{ord(unmapped[0][-1]):04X})"].append(word)
            elif not phones:
                left_out["only silent letters"].append(word)
            else:
                lexicon[word] = [phones]
    reasons = sorted(left_out.items(), key=lambda item: -len(item[1]))
    if rare := reasons[_REASONS_SHOWN:]:
        reasons[_REASONS_SHOWN:] = [(f"{len(rare)} rarer reasons", [w for _, lost in rare for w in lost])]
    for reason, lost in reasons:
        log.warning("left out %d of the words: %s, as in %s", len(lost), reason, ", ".join(lost[:5]))
    return lexicon


def _speller(words: Collection[str], normaliser: Normaliser, options: G2pOptions, known: Lexicon) -> Speller:
    if options.in_pieces:
        if not options.piece_model:
            raise InputError("sentencepiece units need a piece_model; `train_pieces` makes one")
        return piece_speller(options.piece_model)
    if options.method == "analogy":
        return _analogy_speller(known)
    spell = _rule_speller(words, normaliser, options)
    sample = sorted(known)[:: len(known) // 500 + 1]
    ours = {phone for word in sample for phone in spell(word)[0]}
    theirs = [phone for word in sample for phone in known[word][0]]
    if 2 * sum(phone in ours for phone in theirs) < len(theirs):
        if options == G2pOptions() and len(known) >= _ENOUGH_TO_LEARN:
            log.warning("the dictionary has a phone set of its own, so other words follow it by analogy")
            return _analogy_speller(known)
        log.warning("most of the dictionary's phones are not the G2P's; give a rule table in its phones")
    return spell


def _analogy_speller(known: Lexicon) -> Speller:
    from plm.lexicon.spelling import Analogy  # here, since it loads the compiler

    if not known:
        raise InputError("G2P by analogy learns from a dictionary with pronunciations; give one")
    words, phones = sorted(known), phones_of(known)
    analogy = Analogy(words, [known[word][0] for word in words])

    def spell(word: str) -> tuple[Pronunciation, list[str]]:
        found = tuple(phone for phone in analogy(word) if phone in phones or phone not in _JOINERS)
        return found, [phone for phone in found if phone not in phones]

    return spell


def _rule_speller(words: Collection[str], normaliser: Normaliser, options: G2pOptions) -> Speller:
    silent = set(_JOINERS) - set(normaliser.letter_marks)
    rules = read_rule_table(options.rule_table, normaliser) if options.rule_table else {}
    rules |= {normaliser.fold(letters): ipa for letters, ipa in options.rules.items()}
    if options.rule_table and options.method == "auto":
        return table_speller(rules, silent, normaliser.tone_characters)
    table = None if options.method == "letters" else _choose_table(words, normaliser.lang, options.method)
    if table:
        log.info("pronouncing %d words by Epitran's %s rules", len(words), table)
        rules = _ADDED_RULES.get(table, {}) | rules
        return _epitran_speller(table, tuple(rules.items()), frozenset(silent))
    if rules:
        raise InputError("G2P rules add to Epitran's, which has none here; put every rule in a rule table")
    return letter_speller(normaliser, silent)


def _choose_table(words: Collection[str], lang: str, method: str) -> str | None:
    """Choose the language's plainest Epitran table for the script that most of the letters are in."""
    tables = [path.stem for path in data_folder("epitran").glob("map/*.csv")]
    if method in tables:
        return method
    if method not in ("auto", "epitran"):
        raise InputError(
            f"G2P {method!r}: choose auto, epitran, letters, analogy, sentencepiece, "
            "or an Epitran table such as swa-Latn"
        )
    name = regex.compile(rf"{_EPITRAN_LANGUAGE.get(lang, lang)}-[A-Z][a-z]{{3}}(-\w+)?")
    if candidates := sorted(filter(name.fullmatch, tables), key=lambda table: (len(table), table)):
        letters = "".join(words)
        return max(candidates, key=lambda table: len(regex.findall(rf"\p{{Script={table[4:8]}}}", letters)))
    if method == "epitran":
        raise InputError(f"Epitran has no rules for {lang}; check the ISO 639-3 code, or choose letters")
    log.warning("Epitran has no rules for %s, so each letter is a unit", lang)
    return None


@cache  # an aligner asks again for every segment
def _epitran_speller(table: str, rules: tuple[tuple[str, str], ...], silent: frozenset[str]) -> Speller:
    epitran = load_epitran(table)
    for spelling in list(epitran.g2p):  # tables have other apostrophes, stray spaces and direction marks
        plain = regex.sub(r"[\s\p{Bidi_Control}]", "", regex.sub("[’ʼ]", "'", spelling))
        epitran.g2p.setdefault(plain, epitran.g2p[spelling])
    for spelling, ipa in rules:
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

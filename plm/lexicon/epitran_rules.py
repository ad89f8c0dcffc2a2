"""Pronouncing by one of Epitran's tables, and finding sounds for the characters that it lacks."""

import csv
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache

import regex

from plm.lexicon.epitran_tables import all_tables, script_of
from plm.lexicon.ipa import split_phones
from plm.lexicon.libraries import data_folder, load_epitran
from plm.lexicon.rules import Rules, Spelt, odd_letters, with_tone
from plm.text.normalise import APOSTROPHE_LETTER, Normaliser

_NATIVE = 0.001  # of the running words; a rarer accent or special Latin letter comes with foreign names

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
    "tgl-Latn": {f"-{vowel}": f"ʔ{vowel}" for vowel in "aeiou"},  # pag-asa
    "tur-Latn": {"â": "a", "î": "i", "û": "u", "q": "k", "w": "v", "x": "ks"},
}
_AS_TYPED = str.maketrans("’ʼӀӏ", "''іі")  # few keyboards have the Caucasian palochka
_GLOTTAL = "'ʼʻꞌ"
_ACCENTS = "\u0300\u0301"  # tones, in a language whose table writes tones
_SCRIPT_TONES = "\u0e48\u0e49\u0e4a\u0e4b\u0ec8\u0ec9\u0eca\u0ecb"  # Thai's and Lao's, which the tables drop
_WITH_NAMES = regex.compile(r"(?![a-z])[\p{Ll}&&\p{Latin}]|[\u0300-\u036f]", regex.V1)
_AFTER_VOWEL = regex.compile(r"(?<=^|[aeiouyæøœɐɑɒɔəɘɛɜɤɨɪɯɵʉʊʌʏ][\p{M}\p{Sk}ː]*)ʼ")
_DIACRITIC = regex.compile(r"[\u02b0-\u036f\u1dc0-\u1dff\ua700-\ua721]|(?=\p{Lm})\p{Latin}")  # of IPA
_NOT_IPA = regex.compile(r"[[\p{L}\p{M}]--[\p{Latin}\p{Greek}\u02b0-\u036f\u1dc0-\u1dff]]", regex.V1)
_PRIVATE_USE = 0xF0000


class _Table:
    """One of Epitran's tables with its rules for contexts, suited to an orthography.

    The `silent` characters are not said, unless it has a rule for them.
    """

    def __init__(self, name: str, rules: tuple[tuple[str, str], ...], capitals: str, silent: str) -> None:
        self._epitran = epitran = load_epitran(name)
        self._silent = silent
        # Epitran would put capitals in lower case, and its rules use some for their own ends.
        self._hide = {ord(letter): _PRIVATE_USE + number for number, letter in enumerate(capitals)}
        self._show = {hidden: letter for letter, hidden in self._hide.items()}

        # Tables have a 0 for silence, dotted circles, stray spaces and direction marks.
        table = {spelling: regex.sub("^0$|◌", "", ipa) for spelling, (ipa,) in epitran.g2p.items()}
        for spelling, ipa in list(table.items()):
            table.setdefault(regex.sub(r"[\s\p{Bidi_Control}]", "", spelling.translate(_AS_TYPED)), ipa)
        table |= {_nfd(spelling).translate(self._hide): _nfd(ipa) for spelling, ipa in rules}
        self.spellings = sorted(filter(None, table), key=len, reverse=True)
        self._g = "g" if "g" in table.values() and "ɡ" not in table.values() else "ɡ"
        self._script = script_of(name)
        epitran.g2p = {spelling: [ipa] for spelling, ipa in table.items()}
        epitran.regexp = regex.compile("|".join(map(regex.escape, self.spellings)))
        self.writes_tones = any(regex.search("[˥-˩]", ipa) for ipa in table.values())

    def __call__(self, word: str) -> tuple[str, list[str]]:
        """Give a word's IPA in NFD, and its gaps, which are the characters in it that no rule dealt with."""
        passed: set[str] = set()
        silent = self._silent.replace("'", "") if APOSTROPHE_LETTER in word else self._silent

        def keep(piece: tuple[str, bool]) -> bool:
            text, mapped = piece
            if not mapped:
                passed.add(text.translate(self._show))
            return mapped or text not in silent

        word = unicodedata.normalize("NFC", word.replace(APOSTROPHE_LETTER, "'"))
        if self._epitran.contains_korean_syllables(word):
            from jamo import h2j, j2hcj

            word = j2hcj(h2j(word))
        written = _nfd(word)
        ipa = _nfd(self._epitran.general_trans(written.translate(self._hide), keep)).translate(self._show)
        # Rules that run before the table may write IPA, and those after it may deal with a letter.
        left = passed.intersection(ipa).difference(silent)
        return ipa, sorted((c for c in left if c in written or _NOT_IPA.match(c)), key=ipa.index)

    def sound_of(self, gap: str) -> str | None:
        """Find IPA for a character that the table lacks, if it is of the table's script."""
        if gap in _GLOTTAL:
            return "ʼ"
        if _DIACRITIC.match(gap):
            return gap
        if self._script == "Latn" and (gap == "g" or self._epitran.ft.seg_known(gap)):
            return self._g if gap == "g" else gap
        is_own = regex.match(rf"\p{{Script_Extensions={self._script}}}", gap)
        return _usual_sounds(self._script).get(gap) if is_own else None


_load_table = lru_cache(maxsize=8)(_Table)  # a recipe asks again for every text


class _Speller:
    """A table with its gaps filled, and with the tones and odd letters that it drops put back."""

    def __init__(
        self, name: str, rules: Mapping[str, str], normaliser: Normaliser, text: Counter[str]
    ) -> None:
        self._odd = odd = odd_letters(normaliser)
        capitals = "".join(letter for letter in odd if letter != letter.lower())
        self.table = _load_table(name, tuple(rules.items()), capitals, normaliser.silent_marks)
        self._tones = (
            normaliser.tone_characters + _SCRIPT_TONES + (_ACCENTS if self.table.writes_tones else "")
        )
        self._declared = _nfd("".join(normaliser.alphabet))
        self._glottalised = [letter for letter in normaliser.alphabet if "'" in letter]  # such as t'
        self._kept = frozenset(odd + self._tones + APOSTROPHE_LETTER).difference(rules)
        units = regex.sub(r"[\p{M}']", "", odd + self._tones)
        self._unit = (
            regex.compile(rf"([{regex.escape(units, special_only=False)}]\p{{M}}*)") if units else None
        )
        self._transcribe, self.fill = cache(self.table), cache(self._fill)
        self._least = _NATIVE * text.total()
        self.uses: Counter[str] = Counter()
        for word, count in text.items():
            for gap in self._transcribe(self._marked(word))[1]:
                self.uses[gap] += count

    def __call__(self, word: str) -> Spelt:
        word = self._marked(word)
        phones, lacking = self._spell(word)
        if lacking or self._kept.isdisjoint(word):
            return phones, lacking
        restored = list(phones)
        for place, mark in reversed(list(enumerate(word))):
            if mark in self._kept and self._spell(word[:place] + word[place + 1 :])[0] == phones:
                before = min(len(self._spell(word[:place])[0]), len(phones))
                restored[:before] = self._with_mark(restored[:before], mark)
        return tuple(restored), []

    def _marked(self, word: str) -> str:
        """Put a word in NFD, with the apostrophes of the alphabet's digraphs as letters."""
        for letter in self._glottalised:
            word = word.replace(letter, letter.replace("'", APOSTROPHE_LETTER))
        return _nfd(word)

    def _fill(self, gap: str) -> str | None:
        if gap in self._tones or (gap in self._odd and gap not in _GLOTTAL):
            return gap
        may_be_foreign = _WITH_NAMES.match(gap) and gap not in self._declared
        return None if may_be_foreign and self.uses[gap] <= self._least else self.table.sound_of(gap)

    def _spell(self, word: str) -> Spelt:
        ipa, gaps = self._transcribe(word)
        if not gaps:
            return split_phones(ipa), []
        if lacking := [gap for gap in gaps if self.fill(gap) is None]:
            return (), lacking
        ipa = ipa.translate({ord(gap): self.fill(gap) for gap in gaps})
        if any(gap in _GLOTTAL for gap in gaps):
            ipa = _AFTER_VOWEL.sub("ʔ", ipa)
        phones: list[str] = []
        for number, part in enumerate(self._unit.split(ipa) if self._unit else [ipa]):
            phones = self._with_mark(phones, part) if number % 2 else [*phones, *split_phones(part)]
        return tuple(phones), []

    def _with_mark(self, phones: list[str], mark: str) -> list[str]:
        """Add a tone or an odd letter. An apostrophe makes a consonant ejective, and a colon lengthens."""
        if mark in self._tones or (phones and mark == ":"):
            return with_tone(phones, mark if mark in self._tones else "ː")
        if mark in _GLOTTAL:
            return [*phones[:-1], *split_phones(_AFTER_VOWEL.sub("ʔ", _nfd("".join(phones[-1:]) + "ʼ")))]
        return [*phones, unicodedata.normalize("NFC", mark)]


def epitran_rules(name: str, added: Mapping[str, str], normaliser: Normaliser, text: Counter[str]) -> Rules:
    """Make a G2P of a table and the `added` rules. `text` shows which accents are the language's own."""
    spell = _Speller(name, _ADDED_RULES.get(name, {}) | dict(added), normaliser, text)
    fills = {gap: spell.fill(gap) for gap, _ in spell.uses.most_common()}
    guesses = " ".join(f"{gap}={ipa}" for gap, ipa in fills.items() if ipa not in (None, gap))
    notes = [f"{name} lacks some letters, so these rules were added: {guesses}"] if guesses else []
    return Rules(f"Epitran's {name} rules", spell, spell.table.spellings, notes=notes)


@cache
def _usual_sounds(script: str) -> dict[str, str]:
    """Give each letter of a script the sound that it has in most languages. Silence does not count."""
    heard: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name in all_tables():
        if script_of(name) == script:
            with (data_folder("epitran") / "map" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
                for row in csv.reader(file):
                    if len(row) == 2 and len(letter := row[0].strip()) == 1 and _is_ipa(ipa := _nfd(row[1])):
                        heard[letter].setdefault(name[:3], ipa.strip())
    return {letter: Counter(sounds.values()).most_common(1)[0][0] for letter, sounds in heard.items()}


def _is_ipa(text: str) -> bool:
    return bool(text.strip()) and not (_NOT_IPA.search(text) or regex.search(r"[\p{Lu}\p{N}\p{P}]", text))


def _nfd(text: str) -> str:
    return unicodedata.normalize("NFD", text)

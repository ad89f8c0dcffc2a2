"""What an apostrophe stands for in typed IPA: stress, an ejective or a glottal stop."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import regex

from plm.lexicon.ipa import VOWEL

_EJECTIVE = "ʼ"
_APOSTROPHE = regex.compile("['’‘`´′ʹʼʻ]")
_VELAR_NASAL = regex.compile(f"(?i)n ?g ?{_APOSTROPHE.pattern}")  # as Swahili and its neighbours spell it
_OBSTRUENT = regex.compile("[ptkqcsxfθχʃɬʈɕʂɸçʦʧƛǀǁǂǃʘ]")  # those that may be ejective
_CLEAR_SHARE = 0.1  # of the pronunciations with an apostrophe, to show a habit


@dataclass(frozen=True)
class Apostrophes:
    """Where one dictionary puts the apostrophes that can only mark stress."""

    before_syllables: bool = False  # as in m'toto
    before_vowels: bool = False  # as in mt'oto

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> "Apostrophes":
        """Work it out from headwords and their pronunciations."""
        marked = syllables = vowels = 0
        for headword, ipa in pairs:
            if _APOSTROPHE.search(ipa) and not _APOSTROPHE.search(headword):
                marked += 1
                for before, after in _neighbours(ipa):
                    if _is_consonant(before) and VOWEL.match(after):
                        vowels += not _OBSTRUENT.match(before)
                    elif not _OBSTRUENT.match(before):
                        syllables += 1
        return cls(syllables > _CLEAR_SHARE * marked, vowels > _CLEAR_SHARE * marked)

    def as_ipa(self, headword: str, ipa: str) -> str:
        """Write each apostrophe as IPA does: `ˈ`, `ʼ` or `ʔ`."""
        if not _APOSTROPHE.search(ipa):
            return ipa
        if _VELAR_NASAL.search(headword):
            headword, ipa = _VELAR_NASAL.sub("ŋ", headword), _VELAR_NASAL.sub("ŋ", ipa)
        neighbours, spelt = _neighbours(ipa), set(_neighbours(headword.lower()))

        def meaning(typed: regex.Match[str]) -> str:
            before, after = next(neighbours)
            if _is_consonant(before):
                is_ejective = typed[0] == _EJECTIVE or self._is_ejective(headword, spelt, before, after)
                return _EJECTIVE if is_ejective else "ˈ"
            # It is a glottal stop if the spelling has one in such a place.
            is_spelt = _kinds(before, after) in {_kinds(*pair) for pair in spelt}
            return "ʔ" if is_spelt and "ʔ" not in ipa else "ˈ"

        return regex.sub(f" +(?={_EJECTIVE})", "", _APOSTROPHE.sub(meaning, ipa))

    def _is_ejective(self, headword: str, spelt: set[tuple[str, str]], before: str, after: str) -> bool:
        if not _OBSTRUENT.match(before):
            return any(left == before for left, _ in spelt)  # a glottalised sonorant
        if not after or any(_is_consonant(left) for left, _ in spelt):
            return True
        if VOWEL.match(after):
            return not self.before_vowels
        return not (self.before_syllables or regex.search(r"\p{Latin}", headword))


def _is_consonant(letter: str) -> bool:
    return bool(letter) and not VOWEL.match(letter)


def _kinds(*letters: str) -> tuple[str, ...]:
    return tuple(letter and ("C" if _is_consonant(letter) else "V") for letter in letters)


def _neighbours(text: str) -> Iterator[tuple[str, str]]:
    """Yield the letters before and after each apostrophe. At an edge of a word or syllable, one is empty."""
    text = unicodedata.normalize("NFD", _APOSTROPHE.sub("'", text))
    letters = regex.sub(r"[^\p{L}']", " ", regex.sub(r"[\p{M}\p{Lm}\p{Sk}\p{N}\s:]", "", text))
    for at in (at for at, character in enumerate(letters) if character == "'"):
        yield letters[max(at - 1, 0) : at].strip(" '"), letters[at + 1 : at + 2].strip(" '")

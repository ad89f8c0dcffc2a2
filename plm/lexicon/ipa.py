"""Cutting IPA into phones."""

import unicodedata

import regex

from plm.lexicon.entries import Pronunciation

VOWEL = regex.compile("[aeiouyæøœɐɑɒɔəɘɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏ]", regex.I)

_PROSODY = regex.compile(r"[ˈˌ.‿\s]")
# A letter with its diacritics and modifiers; a tie bar joins two, and a raised nasal belongs to the next.
_PHONE = regex.compile(r"[ᵐⁿᵑᶬᶮ]?.(?:[\u0361\u035c].|[\p{M}\p{Sk}:]|(?![ᵐⁿᵑᶬᶮ].)[\p{Lm}ˀˤ])*")


def split_phones(ipa: str) -> Pronunciation:
    """Cut running IPA into phones: `tʰaːt͡ʃa` gives four. Stress and syllable marks are dropped."""
    return tuple(unicodedata.normalize("NFC", phone) for phone in _PHONE.findall(_PROSODY.sub("", ipa)))


def read_phones(text: str) -> Pronunciation:
    """Phones as a user writes them: between spaces if there is one, or else as running IPA."""
    if " " not in text:
        return split_phones(text)
    return tuple(
        filter(None, (_PROSODY.sub("", p).strip("[]") for p in unicodedata.normalize("NFC", text).split()))
    )

"""The one normalisation, for texts, transcripts, lexicons and scoring."""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal

import regex

from plm.errors import InputError

APOSTROPHE_LETTER = "ʼ"  # a letter to Unicode, so it is never a quotation mark

TRANSCRIPTS, BIBLE, DICTIONARY = "transcripts", "bible", "dictionary"  # the usual sources

_DOTLESS_I = frozenset({"azb", "aze", "azj", "crh", "gag", "tur"})
_HYPHEN_IN_WORDS = frozenset({"ceb", "fil", "hil", "ilo", "tgl"})  # where it spells a glottal stop

_VARIANTS = str.maketrans(
    dict.fromkeys("’‘`´′", "'") | dict.fromkeys("‐‑", "-") | {"İ": "i", "\u200b": " ", "ـ": ""}
)
_INVISIBLE = regex.compile(r"[\p{Cf}\ufe00-\ufe0f--\u200b-\u200d]", regex.V1)
_TYPOGRAPHIC = regex.compile(r"[\ufb00-\ufdff\ufe70-\ufefc\uff01-\uff5e]+")  # ligatures, wide forms
_INNER_APOSTROPHE = regex.compile(r"(?<=[\p{L}\p{M}])ʼ(?=\p{L})")
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])[\u0300-\u036f]+|(?<=\p{Cyrillic})[\u0300\u0301]")
_DIGIT = regex.compile(r"\p{N}")
_LETTER_OR_DIGIT = regex.compile(r"[\p{L}\p{N}]")
_CYRILLIC = regex.compile(r"\p{Cyrillic}")
_LATIN = regex.compile(r"\p{Latin}")
_LOOK_ALIKES = str.maketrans("aceiopxyəh", "асеіорхуәһ")


@dataclass(frozen=True)
class SourceRules:
    """The replacements that one source of text needs, beside those for all sources."""

    replacements: Mapping[str, str] = field(default_factory=dict)
    respellings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Normaliser:
    """Call it on a line to get its words, in lower case and NFC, without punctuation."""

    lang: str  # ISO 639-3
    marks: str = ""  # punctuation that this orthography uses as letters, such as "':"
    strip_accents: bool = False  # from Latin and Greek letters (ñ too); stress marks from Cyrillic
    replacements: Mapping[str, str] = field(default_factory=dict)  # of whole words: {"1": "uno"}
    respellings: Mapping[str, str] = field(default_factory=dict)  # inside words: {"ɛ": "ε"}
    letters: str = ""  # the alphabet with its digraphs, between spaces: "a b ch ng'"
    tone_marks: str = ""  # alone or on any letter: "á à"
    tones: Literal["keep", "silent", "drop"] = "keep"  # silent ones are written, but are not in the units
    writing_system: str = ""  # the one to take from a LIFT dictionary; by default its commonest
    sources: Mapping[str, SourceRules] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not regex.fullmatch("[a-z]{3}", self.lang):
            raise InputError(f"language {self.lang!r}: give its three-letter ISO 639-3 code, such as swa")
        if any(mark.isspace() for mark in self.marks):
            raise InputError(f"marks {self.marks!r}: write them together, with no spaces")
        if not all(map(self.fold, self.respellings)):
            raise InputError("respellings: one has nothing on its left side; remove it")
        for word in self.replacements:
            if len(self._split(word)) != 1:
                raise InputError(f"replacements: {word!r} is not one word; replace whole words one at a time")
        if self.tones != "keep" and not self.tone_characters:
            raise InputError(f'tones = "{self.tones}" needs tone_marks, such as "á à"')
        if self.tones != "drop" and _DIGIT.search(self.tone_characters):
            raise InputError('tone_marks: digits need tones = "drop"; to keep them, respell them as accents')
        for source in self.sources:
            self.for_source(source)

    def for_source(self, source: str | None) -> "Normaliser":
        """Return the normaliser for one source, with its own replacements and no other source's.

        None stands for text that has had all its replacements already.
        """
        if source is None:
            return replace(self, replacements={}, respellings={}, sources={})
        own = self.sources.get(source, SourceRules())
        return replace(
            self,
            replacements={**self.replacements, **own.replacements},
            respellings={**self.respellings, **own.respellings},
            sources={},
        )

    def __call__(self, line: str) -> list[str]:
        words = self._split(line)
        if not self.replacements:
            return words
        return [new for word in words for new in self._replacements.get(word, (word,))]

    def is_number(self, word: str) -> bool:
        """Tell whether a normalised word has a digit that is neither a letter nor a tone.

        It then has no pronunciation, since nobody can tell how it was read.
        """
        return _DIGIT.search(word) is not None

    def has_number(self, text: str) -> bool:
        """Tell whether any word of a normalised text is a number."""
        return _DIGIT.search(text) is not None and any(map(self.is_number, text.split()))

    @cached_property
    def letter_marks(self) -> str:
        """`marks` as they are spelt in normalised words."""
        alone = regex.findall(
            r"(?<![^\s,])[^\p{L}\p{M}\p{N}\s,](?![^\s,])|(?<![^\s,])ʼ(?![^\s,])", self.letters
        )
        return "".join([self.marks, *alone]).translate(_VARIANTS).replace(APOSTROPHE_LETTER, "'")

    @cached_property
    def alphabet(self) -> list[str]:
        """`letters` as they are spelt in normalised words, longest first."""
        letters = self.fold(self.letters).replace(",", " ").split()
        return sorted(dict.fromkeys(letters), key=len, reverse=True)

    @cached_property
    def tone_characters(self) -> str:
        """`tone_marks` without the letters that carry them."""
        return regex.sub(r"[\p{Ll}\p{Lu}\p{Lo}\s,◌]", "", unicodedata.normalize("NFD", self.tone_marks))

    def without_tones(self, text: str) -> str:
        if not self.tone_characters:
            return text
        return unicodedata.normalize("NFC", self._tone.sub("", unicodedata.normalize("NFD", text)))

    @cached_property
    def _tone(self) -> regex.Pattern[str]:
        return regex.compile(
            rf"(?<=[\p{{L}}\p{{M}}])[{regex.escape(self.tone_characters, special_only=False)}]+"
        )

    def fold(self, text: str) -> str:
        """Spell the letters of `text` as normalised words do, without making any replacement."""
        if not text.isascii():
            text = _TYPOGRAPHIC.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
            text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
        if self.lang in _DOTLESS_I:
            text = text.replace("I", "ı")
        text = text.translate(_VARIANTS).lower()
        if APOSTROPHE_LETTER in text:
            is_letter = "'" in self.letter_marks
            text = text.replace(APOSTROPHE_LETTER, "'") if is_letter else _INNER_APOSTROPHE.sub("'", text)
        return unicodedata.normalize("NFC", text)

    def _split(self, line: str) -> list[str]:
        text = self.fold(line)
        if self.respellings:
            text = unicodedata.normalize("NFC", self._respell(text))
        if self.tones == "drop":
            text = self.without_tones(text)
        if self.strip_accents and not text.isascii():
            text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text)))
        words: list[str] = self._word.findall(text)
        if self.letter_marks:
            words = [word for word in words if _LETTER_OR_DIGIT.search(word)]
        if not text.isascii() and _CYRILLIC.search(text) and _LATIN.search(text):
            words = [_mend_cyrillic(word) for word in words]
        return words

    @cached_property
    def _word(self) -> regex.Pattern[str]:
        letters = r"\p{L}\p{N}" + regex.escape(self.letter_marks, special_only=False)
        marks = r"\p{M}" + regex.escape(self.tone_characters, special_only=False)
        run = rf"[{letters}][{letters}{marks}]*"
        if punctuated := [letter for letter in self.alphabet if regex.search(r"[\p{P}\p{S}]", letter)]:
            whole = "|".join(map(regex.escape, punctuated))  # such as ng', even at a word's edge
            run = rf"(?:{whole}|[{letters}])(?:{whole}|[{letters}{marks}])*+"
        joiners = r"'\u200c\u200d" + (r"\-" if self.lang in _HYPHEN_IN_WORDS else "")
        return regex.compile(rf"{run}(?:(?:[{joiners}]|(?<=\d)[.,:/](?=\d)){run})*")

    @cached_property
    def _respell(self) -> Callable[[str], str]:
        table = {self.fold(old): self.fold(new) for old, new in self.respellings.items()}
        longest_first = regex.compile("|".join(map(regex.escape, sorted(table, key=len, reverse=True))))
        return partial(longest_first.sub, lambda match: table[match[0]])

    @cached_property
    def _replacements(self) -> dict[str, list[str]]:
        return {self._split(old)[0]: self._split(new) for old, new in self.replacements.items()}


def _mend_cyrillic(word: str) -> str:
    """Replace Latin look-alikes, such as `i` or `o`, that a typist put inside a Cyrillic word."""
    mended = word.translate(_LOOK_ALIKES)
    return mended if _CYRILLIC.search(word) and not _LATIN.search(mended) else word

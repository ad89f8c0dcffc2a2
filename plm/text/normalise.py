"""The one normalisation, for texts, transcripts, lexicons and scoring."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property, lru_cache, partial
from typing import Any, Literal

import regex

from plm.errors import InputError
from plm.text.quotations import without_colon_before_quotation, without_single_quotes
from plm.text.unspaced import TSHEG, WordCutter, has_unspaced, join_words

APOSTROPHE_LETTER = "ʼ"  # a letter to Unicode, so it is never a quotation mark
GLOTTAL_LETTERS = "ʻꞌꞋ"  # the ʻokina and the saltillo, for which typists often put an apostrophe

TRANSCRIPTS, BIBLE, DICTIONARY = "transcripts", "bible", "dictionary"  # the usual sources
UNDETERMINED = "und"  # ISO's code where the language is not known

_DOTLESS_I = frozenset({"azb", "aze", "azj", "crh", "gag", "tur"})
_HYPHEN_IN_WORDS = frozenset({"ceb", "fil", "hil", "ilo", "tgl"})  # where it spells a glottal stop

_VARIANTS = dict.fromkeys("’‘`´′", "'") | dict.fromkeys("‐‑", "-") | {"İ": "i", "\u200b": " ", "ـ": ""}
_LATER_VARIANTS = dict.fromkeys("՛՜՞", "") | {"༌": TSHEG}  # Armenian puts its ? and ! inside a word
# Word rules 1 lack these.
_LATER_FIELDS = ("apostrophes", "glottal_letter", "joiners", "clicks", "digits", "capitals", "words")
_ZERO_MORPH = regex.compile(r"[-=][Ø∅](?![\p{L}\p{M}])|(?<![\p{L}\p{M}])[Ø∅][-=]")
_ACCENT_KEYS = "`´′"  # typed for an apostrophe, unless the orthography tells them from it
_INVISIBLE = regex.compile(r"[\p{Cf}\ufe00-\ufe0f--\u200b-\u200d]", regex.V1)
_TYPOGRAPHIC = regex.compile(r"[\ufb00-\ufdff\ufe70-\ufefc\uff01-\uff5e]+")  # ligatures, wide forms
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])[\u0300-\u036f]+|(?<=\p{Cyrillic})[\u0300\u0301]")
_DIGIT = regex.compile(r"\p{N}")
_LETTER = regex.compile(r"\p{L}")
_LETTER_OR_DIGIT = regex.compile(r"[\p{L}\p{N}]")
_CYRILLIC = regex.compile(r"\p{Cyrillic}")
_LATIN = regex.compile(r"\p{Latin}")
_LOOK_ALIKES = str.maketrans("aceiopxyəh", "асеіорхуәһ")

# Words follow Unicode's rules (UAX #29). Its letters include tone letters and the like, to which these add
# the Chinese tone corners. A full stop, colon or underscore parts letters, as it does for most typists.
_SIGN = r"[[\p{Word_Break=ALetter}\ua700-\ua707]--[\p{L}\p{M}\p{N}\p{So}¸]]"
_MID_LETTERS = "·՟״‧‿"  # its MidLetter marks but the colons, and the tie


@dataclass(frozen=True)
class SourceRules:
    """The replacements that one source of text needs, beside those for all sources."""

    replacements: Mapping[str, str] = field(default_factory=dict)
    respellings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Normaliser:
    """An orthography. Call it on a line to get its words, in lower case and NFC, without punctuation.

    A field that is None is an open question, which `plm.text.conventions` answers from a corpus.
    """

    lang: str  # ISO 639-3
    marks: str | None = None  # punctuation that this orthography uses as letters, such as "':"
    strip_accents: bool = False  # from Latin and Greek letters (ñ too); stress marks from Cyrillic
    replacements: Mapping[str, str] = field(default_factory=dict)  # of whole words: {"1": "uno"}
    respellings: Mapping[str, str] = field(default_factory=dict)  # inside words: {"ɛ": "ε"}
    letters: str = ""  # the alphabet with its digraphs, between spaces: "a b ch ng'"
    tone_marks: str = ""  # alone or on any letter: "á à"
    tones: Literal["keep", "silent", "drop"] = "keep"  # silent ones are written, but are not in the units
    writing_system: str = ""  # the one to take from a LIFT dictionary; by default its commonest
    sources: Mapping[str, SourceRules] = field(default_factory=dict)
    # Where an apostrophe is a letter. The last three include the inside of a word.
    apostrophes: Literal["silent", "inner", "final", "initial", "anywhere"] | None = None
    joiners: str | None = None  # they stay inside a word, and are not said: "-="
    digits: str | None = None  # those that are letters or, if `tone_marks` has them too, tones: "7"
    clicks: str | None = None  # punctuation that is a letter only before a letter: "!|"
    glottal_letter: Literal["", "'", "ʻ", "ꞌ"] | None = None  # the three are one letter, and are written so
    capitals: str | None = None  # those that are letters of their own: "NS"
    words: tuple[str, ...] = ()  # what a script without spaces is cut into
    spaces: bool = False  # such a script has spaces here, so nothing is cut or joined
    word_rules: Literal[1, 2] | None = None  # 1 gives the words that release 0.3.0 gave

    def __post_init__(self) -> None:
        if not regex.fullmatch("[a-z]{3}", self.lang):
            raise InputError(f"language {self.lang!r}: give its three-letter ISO 639-3 code, such as swa")
        for name, fits, kind in (
            ("marks", r"\S*", "them"),
            ("joiners", r"[\p{P}\p{S}]*", "punctuation marks"),
            ("clicks", r"[\p{P}\p{S}]*", "punctuation marks"),
            ("digits", r"\p{N}*", "digits"),
            ("capitals", r"\p{Lu}*", "capital letters"),
        ):
            if not regex.fullmatch(fits, value := getattr(self, name) or ""):
                raise InputError(f"{name} {value!r}: write {kind} together, with no spaces")
        if self._is_early and (later := [name for name in _LATER_FIELDS if getattr(self, name)]):
            raise InputError(f"{later[0]} does not go with the word rules of 0.3.0; set word_rules = 2")
        if not all(map(self.fold, self.respellings)):
            raise InputError("respellings: one has nothing on its left side; remove it")
        for word in self.replacements:
            if len(self.stretches(word)) != 1:
                raise InputError(f"replacements: {word!r} is not one word; replace whole words one at a time")
        if self.tones != "keep" and not self.tone_characters:
            raise InputError(f'tones = "{self.tones}" needs tone_marks, such as "á à"')
        for source in self.sources:
            self.for_source(source)

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets the fields, and compiles its own patterns."""
        return {option.name: getattr(self, option.name) for option in fields(self)}

    def as_table(self) -> dict[str, Any]:
        """Return the fields as a file holds them."""
        table = asdict(self) | {"words": list(self.words)}
        return {name: value for name, value in table.items() if value is not None}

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

    def join(self, words: Iterable[str]) -> str:
        """Write words as running text."""
        return join_words(words) if self.cuts_words else " ".join(words)

    def is_number(self, word: str) -> bool:
        """Tell whether a normalised word has a digit that is neither a letter nor a tone.

        It then has no pronunciation, since nobody can tell how it was read.
        """
        if not _DIGIT.search(word):
            return False
        return not (self._digits and _LETTER.search(word)) or self._unread.search(word) is not None

    def has_number(self, text: str) -> bool:
        """Tell whether any word of a normalised text is a number."""
        return _DIGIT.search(text) is not None and any(map(self.is_number, text.split()))

    @property
    def cuts_words(self) -> bool:
        """Whether a script without spaces is cut into words, and joined again for output."""
        return not (self.spaces or self._is_early)

    @property
    def usual_joiners(self) -> str:
        return "-" if self.lang in _HYPHEN_IN_WORDS else ""

    @cached_property
    def letter_marks(self) -> str:
        """The punctuation and digits that are letters, as they are spelt in normalised words."""
        apostrophe = "" if self.apostrophes in (None, "silent") else "'"
        digits = (digit for digit in self._digits if digit not in self.tone_characters)
        return "".join(dict.fromkeys([*self._marks, *(self.clicks or ""), *apostrophe, *digits]))

    @cached_property
    def silent_marks(self) -> str:
        """What may stand inside a word without being said."""
        marks = f"'-\u200c\u200d{self._joiners}{'' if self._is_early else _MID_LETTERS + TSHEG}"
        return "".join(mark for mark in dict.fromkeys(marks) if mark not in self.letter_marks)

    @cached_property
    def alphabet(self) -> list[str]:
        """`letters` as they are spelt in normalised words, longest first."""
        letters = self.fold(self.letters).replace(",", " ").split()
        return sorted(dict.fromkeys(letters), key=len, reverse=True)

    @cached_property
    def tone_characters(self) -> str:
        """`tone_marks` without the letters that carry them. A bare capital is a tone itself."""
        marks = regex.sub(r"[\p{Ll}\p{Lu}\p{Lo}\s,◌]", "", unicodedata.normalize("NFD", self.tone_marks))
        return marks + self._tone_capitals

    def without_tones(self, text: str) -> str:
        if not self.tone_characters:
            return text
        return unicodedata.normalize("NFC", self._tone.sub("", unicodedata.normalize("NFD", text)))

    def fold(self, text: str) -> str:
        """Spell the letters of `text` as normalised words do, without making any replacement."""
        return self._fold(text, self.letter_capitals)

    def spell(self, line: str) -> str:
        """Fold a line and make its respellings, but leave its punctuation."""
        if not self.respellings:
            text = self.fold(line)
        else:
            text = self._respell(self._fold(line, self.letter_capitals | self._respelt_capitals))
            text = self._lower(text, self.letter_capitals) if self._respelt_capitals else text
            text = unicodedata.normalize("NFC", text)
        if self.tones == "drop":
            text = self.without_tones(text)
        if self.strip_accents and not text.isascii():
            text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text)))
        return text

    def unquoted(self, line: str) -> str:
        """Remove the punctuation of quotations, where it would be taken for letters."""
        if ":" in self._marks and not self._is_early:
            line = without_colon_before_quotation(line)
        if self.apostrophes in ("final", "initial", "anywhere"):
            line = without_single_quotes(line, self.apostrophes)
        return line

    def stretches(self, line: str) -> list[str]:
        """Return the words of a line before any is cut by the word list, or replaced."""
        if self.joiners and "=" in self.joiners and ("Ø" in line or "∅" in line):
            line = _ZERO_MORPH.sub("", line)
        text = self.spell(self.unquoted(line))
        words, find = [], self._words_in
        for token in text.split():
            if token.isalpha():
                words.append(token)
            else:
                words += find(token)
        if not text.isascii() and _CYRILLIC.search(text) and _LATIN.search(text):
            words = [_mend_cyrillic(word) for word in words]
        if self._glottal_spelling:
            words = [word.translate(self._glottal_spelling) for word in words]
        return words

    def _split(self, line: str) -> list[str]:
        stretches = self.stretches(line)
        if self.cuts_words and has_unspaced(line):
            return [word for stretch in stretches for word in self._cut(stretch)]
        return stretches

    def _fold(self, text: str, capitals: frozenset[str]) -> str:
        if not text.isascii():
            text = _TYPOGRAPHIC.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
            text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
        text = self._lower(self._unify(text), capitals)
        if APOSTROPHE_LETTER in text:
            text = self._plain_apostrophe.sub("'", text)
        return unicodedata.normalize("NFC", text)

    def _lower(self, text: str, capitals: frozenset[str]) -> str:
        if self.lang in _DOTLESS_I and "I" not in capitals:
            text = text.replace("I", "ı")
        if not capitals or capitals.isdisjoint(text):
            return text.lower()
        return "".join(letter if letter in capitals else letter.lower() for letter in text)

    @property
    def _is_early(self) -> bool:
        return self.word_rules == 1

    @cached_property
    def _unify(self) -> Callable[[str], str]:
        """It gives a mark that is typed in several ways one spelling."""
        table = dict(_VARIANTS)
        if not self._is_early:
            declared = set(f"{self.marks or ''}{self.letters}{self.tone_marks}")
            apart = declared if len(declared & set(f"'’{APOSTROPHE_LETTER}{_ACCENT_KEYS}")) > 1 else set()
            kept = (apart | set(self.tone_marks)) & set(_ACCENT_KEYS) | declared & set("՛՜՞")
            if self.glottal_letter == "'":
                table |= dict.fromkeys(GLOTTAL_LETTERS, APOSTROPHE_LETTER)
            table = {old: new for old, new in (table | _LATER_VARIANTS).items() if old not in kept}
        return partial(re.compile(f"[{re.escape(''.join(table))}]").sub, lambda match: table[match[0]])

    @cached_property
    def _glottal_spelling(self) -> dict[int, str]:
        """It applies once words are found, since a quotation mark is no letter."""
        if not self.glottal_letter or self.glottal_letter == "'":
            return {}
        return dict.fromkeys(map(ord, f"'{APOSTROPHE_LETTER}{GLOTTAL_LETTERS}"), self.glottal_letter)

    @cached_property
    def _marks(self) -> str:
        """The punctuation that is a letter at any place in a word."""
        alone = regex.findall(
            r"(?<![^\s,])[^\p{L}\p{M}\p{N}\s,](?![^\s,])|(?<![^\s,])ʼ(?![^\s,])", self.letters
        )
        apostrophe = "'" if self.apostrophes == "anywhere" else ""
        return self._unify("".join([self.marks or "", *alone, apostrophe])).replace(APOSTROPHE_LETTER, "'")

    @cached_property
    def _joiners(self) -> str:
        return self.usual_joiners if self.joiners is None else self._unify(self.joiners)

    @cached_property
    def _digits(self) -> str:
        """The digits that words are spelt with."""
        declared = f"{self.digits or ''}{self.marks or ''}{self.letters}{self.tone_marks}"
        return "" if self._is_early else "".join(dict.fromkeys(_DIGIT.findall(declared)))

    @cached_property
    def _unread(self) -> regex.Pattern[str]:
        """It finds a digit that spells nothing, or a plain tone digit with no syllable before it."""
        tones = "".join(filter(str.isdecimal, self.tone_characters))
        return regex.compile(rf"(?![{self._digits}])\p{{N}}" + (f"|^[{tones}]" if tones else ""))

    @cached_property
    def letter_capitals(self) -> frozenset[str]:
        """An alphabet's capital is a letter of its own beside its small letter, unless most have both."""
        if self._is_early:
            return frozenset()
        letters = set(unicodedata.normalize("NFC", self.letters).replace(",", " ").split())
        small = {letter for letter in letters if letter.islower()}
        twins = {letter for letter in letters - small if letter.lower() in small}
        inner = {letter for letter in letters if letter[0].islower()} - small  # such as kW
        is_in_both_cases = len(twins) > 1 and len({twin.lower() for twin in twins}) > 0.8 * len(small)
        own = inner if is_in_both_cases else inner | twins
        return frozenset(filter(str.isupper, "".join([*own, self.capitals or "", self._tone_capitals])))

    @cached_property
    def _tone_capitals(self) -> str:
        bare = regex.findall(r"(?<![^\s,])[A-Z](?![^\s,])", self.tone_marks)
        return "" if self._is_early else "".join(bare)

    @cached_property
    def _respelt_capitals(self) -> frozenset[str]:
        written = "" if self._is_early else unicodedata.normalize("NFC", "".join(self.respellings))
        return frozenset(filter(str.isupper, written)) - self.letter_capitals

    @cached_property
    def _plain_apostrophe(self) -> regex.Pattern[str]:
        """It finds ʼ wherever ' would be kept too."""
        tones = "" if self._is_early else _escaped(self.tone_characters + self._digits)
        before = "" if self.apostrophes == "initial" else rf"(?<=[\p{{L}}\p{{M}}{tones}])"
        after = "" if self.apostrophes == "final" else rf"(?=[\p{{L}}{tones}])"
        return regex.compile(APOSTROPHE_LETTER if "'" in self._marks else before + APOSTROPHE_LETTER + after)

    @cached_property
    def _tone(self) -> regex.Pattern[str]:
        return regex.compile(rf"(?<=[\p{{L}}\p{{M}}])[{_escaped(self.tone_characters)}]+")

    @cached_property
    def _words_in(self) -> Callable[[str], list[str]]:
        """It takes text without spaces, most of which is a common word with its punctuation."""
        find = self._word.findall
        return lru_cache(1 << 15)(lambda token: [*filter(_LETTER_OR_DIGIT.search, find(token))])

    @cached_property
    def _word(self) -> regex.Pattern[str]:
        letters = r"\p{L}\p{N}" + _escaped(self._marks)
        marks = r"\p{M}" + _escaped(self.tone_characters)
        number = r"(?<![\p{L}\p{M}\d])\d{1,20}" if self._digits else r"\d"  # ma1,7alu is none
        joiner = rf"['\u200c\u200d{_escaped(self._joiners)}]|[.,:/](?<={number}.)(?=\d)"
        if not self._is_early:
            letters += _SIGN
            joiner += rf"|[{_MID_LETTERS}](?<=\p{{WB=ALetter}}\p{{M}}*.|\p{{Hebrew}}.)(?=\p{{L}})"
            joiner += r'|"(?<=\p{WB=Hebrew_Letter}.)(?=\p{WB=Hebrew_Letter})'
            joiner += f"|{TSHEG}(?=\\p{{L}})"
        run = rf"[{letters}][{letters}{marks}]*"
        # Such as ng', even at a word's edge.
        punctuated = [regex.escape(one) for one in self.alphabet if regex.search(r"[\p{P}\p{S}]", one)]
        if self.clicks:
            punctuated.append(rf"[{_escaped(self.clicks)}]{{1,3}}(?='?\p{{L}})")
        if whole := "|".join(punctuated):
            run = rf"(?:{whole}|[{letters}])(?:{whole}|[{letters}{marks}])*+"
        if self.apostrophes in ("inner", "final", "initial"):  # beside a joiner it is inside, as in ka'-ta
            joiner = rf"'?(?:{joiner})'?"
        initial, final = ("'?" if self.apostrophes == edge else "" for edge in ("initial", "final"))
        return regex.compile(rf"{initial}{run}(?:(?:{joiner}){run})*{final}", regex.V1)

    @cached_property
    def _cut(self) -> WordCutter:
        return WordCutter([*self.words, *(self.stretches(old)[0] for old in self.replacements)])

    @cached_property
    def _respell(self) -> Callable[[str], str]:
        """A capital on the left matches only itself. A small letter matches its capital too."""
        capitals = self.letter_capitals | self._respelt_capitals
        table = {self._fold(old, capitals): self.fold(new) for old, new in self.respellings.items()}
        either = {self._lower(capital, frozenset()): capital for capital in self._respelt_capitals}
        olds = sorted(table, key=lambda old: (-len(old), old))  # capitals sort first
        if not either:
            return partial(regex.compile("|".join(map(regex.escape, olds))).sub, lambda m: table[m[0]])
        patterns = ("".join(f"[{_escaped(one + either.get(one, ''))}]" for one in old) for old in olds)
        pattern = regex.compile("|".join(f"({one})" for one in patterns))
        return partial(pattern.sub, lambda match: table[olds[(match.lastindex or 1) - 1]])

    @cached_property
    def _replacements(self) -> dict[str, list[str]]:
        return {self.stretches(old)[0]: self._split(new) for old, new in self.replacements.items()}


def _escaped(characters: Iterable[str]) -> str:
    return regex.escape("".join(characters), special_only=False)


def _mend_cyrillic(word: str) -> str:
    """Replace Latin look-alikes, such as `i` or `o`, that a typist put inside a Cyrillic word."""
    mended = word.translate(_LOOK_ALIKES)
    return mended if _CYRILLIC.search(word) and not _LATIN.search(mended) else word

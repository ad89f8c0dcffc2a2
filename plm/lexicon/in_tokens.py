"""Spelling words in the tokens of an acoustic model that writes letters or word pieces, and not phones."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import regex

from plm.lexicon.entries import Lexicon, Pronunciation
from plm.lexicon.units import Units
from plm.text.normalise import APOSTROPHE_LETTER
from plm.text.tokens import Tokens

log = logging.getLogger(__name__)

Cutter = Callable[[str], Sequence[str]]  # a tokenizer: it cuts a word into the pieces that a model learnt

_SPELLED = 0.9  # a model of letters can spell at least this share of a text
_PHONETIC = 0.1  # a model of phones has more than this share of IPA symbols that the text does not use
_IPA = regex.compile(r"[\u0250-\u02ffθβχðŋ]")
_JOINERS = regex.compile(rf"[\p{{P}}\p{{S}}{APOSTROPHE_LETTER}\u200c\u200d]")


class TokenSpeller:
    """It spells in `tokens`, which take the letter case of `text`, as they do in the decoder."""

    def __init__(self, tokens: Tokens, text: Counter[str], cutter: Cutter | None = None) -> None:
        self._tokens, self._text, self._cutter = tokens, text, cutter
        self._letters = set("".join(text))
        self.units = Units(tokens, self._letters, split_pieces=False)

    def fits_text(self) -> bool:
        """Tell whether the tokens are pieces or the text's letters. Otherwise they are phones."""
        if self._tokens.marks_word_starts:
            return True
        phonetic = [name for name in self.units.names if _IPA.search(name) and not self._letters >= set(name)]
        spelled = sum(count for word, count in self._text.items() if self._spell(word))
        return len(phonetic) <= _PHONETIC * len(self.units.names) and spelled >= _SPELLED * self._text.total()

    def __call__(self, words: Iterable[str]) -> Lexicon:
        """Return the lexicon of `words`. Those that cannot be spelled are left out and reported."""
        spellings = {word: self._spell(word) for word in sorted(set(words))}
        if lost := [word for word, units in spellings.items() if not units]:
            message = "left out %d of the words: the acoustic model lacks a letter of each, as in %s"
            log.warning(message, len(lost), ", ".join(word[:40] for word in lost[:5]))
        return {word: [units] for word, units in spellings.items() if units}

    def _spell(self, word: str) -> Pronunciation | None:
        for form in self._forms(word):
            if form and (units := self._cut(form) or self.units.of_letters(form)):
                return units
        return None

    def _forms(self, word: str) -> Iterator[str]:
        """Yield the word, and then the word without the marks and accents that the model lacks."""
        yield word
        yield (word := word.replace(APOSTROPHE_LETTER, "'"))
        yield "".join(letter if letter in self.units.ids else _bare(letter) for letter in word)

    def _cut(self, word: str) -> Pronunciation | None:
        for form in (word, word.upper()):
            pieces = self._cutter(form) if self._cutter else ()
            if pieces and all(piece in self._tokens.units for piece in pieces):
                return tuple(map(self.units.recase, pieces))
        return None


def _bare(letter: str) -> str:
    return _JOINERS.sub("", regex.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", letter)))

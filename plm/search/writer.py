"""Writing the words that tokens spell, as the model's own tokenizer would."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import regex

from plm.lattice.lattice import Label
from plm.lexicon.entries import Lexicon
from plm.lexicon.folding import fold_for
from plm.lexicon.spelling import Speller
from plm.lexicon.units import Entries, Units, sample_phones
from plm.search.breaks import Breaks
from plm.text.pieces import as_characters
from plm.text.tokens import Tokens

_REMEMBERED = 1 << 16  # words


class Writer:
    """Labels words by their tokens. Those outside the `entries` take the entries' orthography."""

    def __init__(self, tokens: Tokens, units: Units, breaks: Breaks, entries: Entries) -> None:
        self._texts, self._units, self._breaks, self._entries = tokens.texts, units, breaks, entries
        marks = regex.escape("".join(chr(code) for code, letter in units.fold.items() if letter is None))
        self._edges = regex.compile(f"([{marks}]*).*?([{marks}]*)" if marks else "().*()")
        self._folds_case = any(units.fold.values())
        self.label = lru_cache(_REMEMBERED)(self._label)

    @property
    def needs_tokens(self) -> bool:
        """Tell whether the tokens of a lexicon's word can change how it is written."""
        return bool(self._units.fold) or self._breaks.attaches

    @cached_property
    def speller(self) -> Speller | None:
        """This is None if words are written as they are spelled."""
        if self._units.fold or self._units.split_pieces:
            return None
        speller = Speller(self._entries.words, self._entries.pronunciations)
        return None if speller.is_literal else speller

    def _label(self, tokens: tuple[int, ...], entry: Label | None = None, is_given: bool = False) -> Label:
        """Label the word of these tokens, which is the lexicon's `entry`, or one that `is_given` by name."""
        units = self._units
        text = units.recase(as_characters("".join(map(self._texts.__getitem__, tokens))).strip())
        attached = self._breaks.is_attached(tokens[0])
        if entry is None:
            phones = tuple(units.names[unit] for token in tokens for unit in units.of_token[token])
            return Label(self.speller(phones) if self.speller else text, phones, attached)
        has_own_form = is_given and not (self._folds_case and entry.word.islower())
        if has_own_form or entry.word.translate(units.fold) != text.translate(units.fold):
            before, after = self._marks(text)
            own_before, own_after = self._marks(entry.word)
            text = before.removesuffix(own_before) + entry.word + after.removeprefix(own_after)
        return Label(text, entry.pronunciation, attached)

    def _marks(self, word: str) -> tuple[str, ...]:
        """Return the punctuation before and after a word."""
        return found.groups() if (found := self._edges.fullmatch(word)) else ("", "")


class PlainWriter:
    """Writes any run of tokens with no search. A lexicon only spells: by its entries, or by analogy."""

    def __init__(self, tokens: Tokens, lexicon: Lexicon | None) -> None:
        if lexicon:
            units = Units(tokens, sample_phones(lexicon), split_pieces=False)
        else:
            units = Units(tokens, (), split_pieces=True, fold=fold_for(tokens.texts, []))
        entries = units.encode(lexicon if lexicon and not tokens.are_pieces else {})
        self._words = dict(zip(reversed(entries.pronunciations), reversed(entries.words), strict=True))
        self._breaks = Breaks(tokens, units.of_token, guided=False, divides_phrases=not lexicon)
        self._writer = Writer(tokens, units, self._breaks, entries)

    def words(self, tokens: Sequence[int]) -> list[tuple[Label, int, int]]:
        """Return each word with its first and past-last place in `tokens`, where blanks may stand too."""
        found = []
        for first, stop, own in self._breaks.cut(tokens):
            label = self._writer.label(own)
            if word := self._words.get(label.pronunciation):
                label = label._replace(word=word)
            found.append((label, first, stop))
        return found

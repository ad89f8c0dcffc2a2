"""Matching a lexicon to an acoustic model's tokens."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, compress, islice, repeat

import numpy as np

from plm.errors import InputError
from plm.lexicon.entries import Lexicon, Pronunciation
from plm.lexicon.folding import Fold
from plm.text.pieces import BYTE, BYTE_NAMES, WORD_START, as_bytes, byte_name
from plm.text.tokens import Tokens

log = logging.getLogger(__name__)

_CASE_CHANGES: list[Callable[[str], str]] = [str, str.lower, str.upper]


class Units:
    """What words are made of: the tokens, or the letters of pieces. A byte may count as a letter.

    Units take the letter case of the `sample`, a lexicon's phones or an LM's letters. `fold` is from
    `plm.lexicon.folding`; under it, tokens may share their units or have none.
    """

    def __init__(
        self, tokens: Tokens, sample: Iterable[str], *, split_pieces: bool, fold: Fold | None = None
    ) -> None:
        self._tokens, self.fold = tokens, fold or {}
        self._has_bytes = tokens.are_bytes or any(map(BYTE.fullmatch, tokens.units))
        self.split_pieces = split_pieces and (tokens.are_pieces or self._has_bytes)
        self._texts = {symbol: tokens.texts[token].strip() for symbol, token in tokens.units.items()}
        self._texts |= BYTE_NAMES
        self._folded = cache(lambda phone: phone.translate(self.fold))
        parts = {
            token: self._letters(self._texts[symbol]) if self.split_pieces else self._parts([symbol])
            for symbol, token in tokens.units.items()
        }
        names = list(dict.fromkeys(chain.from_iterable(parts.values())))
        self.recase = recase = _closest_case(names, set(self._parts(list(sample))))
        self.names = [byte_name(recase(name)) for name in names]
        self.ids = {recase(name): unit for unit, name in enumerate(names)}
        self.of_token = [[self.ids[recase(part)] for part in parts.get(t, ())] for t in range(len(tokens))]
        self._marked = tokens.marks_word_starts and not self.split_pieces

    def _letters(self, text: str) -> str:
        text = text.translate(self.fold) if self.fold else text
        return as_bytes(text) if self._tokens.are_bytes else text

    def _parts(self, phones: Sequence[str]) -> Sequence[str]:
        """Return the keys in `ids` of a pronunciation, which may be in pieces or in letters."""
        if not self.split_pieces:
            return [*filter(None, map(self._folded, phones))] if self.fold else phones
        text = "".join(phones)
        if len(text) > len(phones) or not self._tokens.are_bytes:  # a lone é is a letter, not a byte's sign
            text = "".join(map(self._texts.get, phones, phones))
        return self._letters(text.replace(WORD_START, ""))

    def can_spell(self, phones: Sequence[str]) -> bool:
        parts = self._parts(phones)
        return bool(parts) and all(part in self.ids for part in parts)

    def numbers(self, phones: Sequence[str]) -> tuple[int, ...]:
        """Return a pronunciation's units, or none if the tokens cannot spell it."""
        return tuple(self.ids[part] for part in self._parts(phones)) if self.can_spell(phones) else ()

    def of_letters(self, word: str) -> Pronunciation | None:
        """The word cut into the longest units that fit, or None if some letter has no unit."""
        word = word.translate(self.fold) if self.fold else word
        if not self._marked and self._longest == 1 and all(map(self.ids.__contains__, word)):
            return tuple(word)
        if self.split_pieces and self._has_bytes:
            letters = "".join(letter if letter in self.ids else as_bytes(letter) for letter in word)
            return tuple(map(byte_name, letters)) if all(map(self.ids.__contains__, letters)) else None
        for form in ("NFC", "NFD"):  # a model may have a token for an accent
            rest, found = unicodedata.normalize(form, WORD_START + word if self._marked else word), []
            while size := next(
                (n for n in range(min(self._longest, len(rest)), 0, -1) if rest[:n] in self.ids), 0
            ):
                found.append(rest[:size])
                rest = rest[size:]
            if not rest:
                return tuple(found)
        return None

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self.ids), default=1)

    def encode(self, lexicon: Lexicon) -> "Entries":
        """Number the pronunciations by unit.

        Those that the units cannot spell are left out, with a warning.
        """
        words = [word for word, variants in lexicon.items() for _ in variants]
        pronunciations = list(chain.from_iterable(lexicon.values()))
        spelled = list(map(self._parts, pronunciations)) if self.split_pieces or self.fold else pronunciations
        lengths = np.fromiter(map(len, spelled), np.int64, len(spelled))
        units = np.fromiter(
            map(self.ids.get, chain.from_iterable(spelled), repeat(-1)), np.int32, lengths.sum()
        )
        usable = lengths > 0
        usable[np.repeat(np.arange(len(lengths)), lengths)[units < 0]] = False
        if not usable.all():
            unusable = (spelled[entry] for entry in np.flatnonzero(~usable))
            lacking = Counter(phone for phones in unusable for phone in phones if phone not in self.ids)
            examples = " ".join(byte_name(phone) for phone, _ in lacking.most_common(8))
            if not usable.any():
                raise InputError(
                    f"no word of the lexicon can be spelled with the tokens, which lack: {examples}"
                )
            log.warning(
                "left out %d of %d pronunciations; the tokens lack: %s",
                (~usable).sum(),
                len(usable),
                examples,
            )
            words, pronunciations = list(compress(words, usable)), list(compress(pronunciations, usable))
            units, lengths = units[np.repeat(usable, lengths)], lengths[usable]
        return Entries(words, pronunciations, units, np.concatenate(([0], np.cumsum(lengths))))


@dataclass(frozen=True, eq=False)
class Entries:
    """One entry per word and pronunciation; entry i's units are `units[offsets[i] : offsets[i + 1]]`."""

    words: list[str]
    pronunciations: list[Pronunciation]
    units: np.ndarray
    offsets: np.ndarray


def sample_phones(lexicon: Lexicon) -> set[str]:
    """The phones of a few thousand words spread over the lexicon."""
    sample = islice(lexicon.values(), 0, None, len(lexicon) // 5000 + 1)
    return {phone for variants in sample for phones in variants for phone in phones}


def lm_case(words: Sequence[str], lm_words: Container[str]) -> Callable[[str], str]:
    """The change of case, if any, that finds most of a lexicon's words in a word LM."""
    sample = words[:: len(words) // 2000 + 1]
    change = max(_CASE_CHANGES, key=lambda f: sum(f(word) in lm_words for word in sample))
    if words and not any(change(word) in lm_words for word in words):
        raise InputError("the word LM holds no word of the lexicon; use the same spelling in both")
    return change


def _closest_case(names: Sequence[str], sample: set[str]) -> Callable[[str], str]:
    """The change of case, if any, that keeps `names` apart and finds most of them in `sample`."""
    changes = [change for change in _CASE_CHANGES if len(set(map(change, names))) == len(names)]
    return max(changes, key=lambda change: len(sample.intersection(map(change, names))))

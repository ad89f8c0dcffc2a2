"""The search's models: built once from tokens, a lexicon and LMs, then shared by any number of threads."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, chain, repeat

import numpy as np

from plm.errors import InputError
from plm.lattice.lattice import Label
from plm.lexicon.entries import Lexicon, Pronunciation
from plm.lexicon.spelling import Analogy, Speller
from plm.lexicon.units import Entries, Units, lm_case, sample_phones
from plm.lm.quantized import no_lstm, quantize
from plm.lm.weights import BOUNDARY_ID, LstmWeights
from plm.ngram.kenlm_binary import KenlmBinary
from plm.ngram.model import SPECIAL_WORDS, BackoffModel
from plm.search.callback import Callback
from plm.search.vocabulary import (
    ANYWHERE,
    CONTINUES,
    FIRST_UNIT,
    STARTS,
    UNUSED,
    Models,
    Words,
    flat_model,
    index_words,
    prior_model,
    spelling_model,
)
from plm.text.tokens import WORD_START, Tokens

log = logging.getLogger(__name__)

WordLm = BackoffModel | KenlmBinary

_MAX_BONUS = 80.0  # nats; the search multiplies probabilities, and some are float32


@dataclass(frozen=True, eq=False)
class WordList:
    """A lexicon, or the words given at call time, ready for the search."""

    entries: Entries
    words: Words

    @cached_property
    def homophones(self) -> int:
        return int(np.diff(self.words.tree.first_entry).max())


class Searcher:
    """The models that a search reads. Without a lexicon, the word LM's words are spelled letter by letter."""

    def __init__(
        self, tokens: Tokens, lexicon: Lexicon | None, word_lm: WordLm | None, lstm: LstmWeights | None
    ) -> None:
        self.tokens, self.word_lm, self.lstm = tokens, word_lm, lstm
        lm_words = word_lm.words[len(SPECIAL_WORDS) :] if word_lm else []
        self.units = _choose_units(tokens, lexicon, lm_words, lstm)
        self.lexicon = _spell_out(self.units, lm_words) if lexicon is None else lexicon
        entries = self.units.encode(self.lexicon)
        self._unigrams = word_lm.unigrams if word_lm else np.zeros(0)
        self._lm_case = lm_case(entries.words, word_lm.ids) if word_lm else str
        self.listed = self._index(entries, {})
        self.no_extra = self._index(self.units.encode({}), {})
        self._callback = Callback(word_lm.step) if isinstance(word_lm, KenlmBinary) else None
        self.models = self._join()
        self._new_label = lru_cache(1 << 16)(self._label_tokens)

    def _index(self, entries: Entries, bonuses: Mapping[str, float]) -> WordList:
        ids = self.word_lm.ids if self.word_lm else {}
        lm_id = np.fromiter(map(ids.get, map(self._lm_case, entries.words), repeat(-1)), np.int32)
        lm_id[lm_id < len(SPECIAL_WORDS)] = -1
        bonus = (
            np.array([bonuses.get(word, 0.0) for word in entries.words]) if bonuses else np.zeros(len(lm_id))
        )
        bonus = np.minimum(bonus, _MAX_BONUS)
        return WordList(entries, index_words(entries.units, entries.offsets, lm_id, self._unigrams, bonus))

    def _join(self) -> Models:
        tokens, names, entries = self.tokens, self.units.names, self.listed.entries
        roles = np.full(len(tokens), UNUSED, np.int8)
        finds_breaks = tokens.boundary is not None or entries.words or self.lstm
        for symbol, token in tokens.units.items():
            marked = STARTS if symbol.startswith(WORD_START) else CONTINUES
            roles[token] = ANYWHERE if finds_breaks and not tokens.marks_word_starts else marked
        if tokens.boundary is not None:
            roles[tokens.boundary] = ANYWHERE
        if self.lstm:
            known = {symbol: i for i, symbol in enumerate(self.lstm.symbols)}
            symbols = np.array([known.get(name, len(known)) for name in names])
            spelling = spelling_model(self.no_extra.entries, self.no_extra.words, names)
        else:
            symbols = np.arange(len(names)) + FIRST_UNIT
            spelling = (
                spelling_model(entries, self.listed.words, names) if entries.words else flat_model(names)
            )
        prior = prior_model(entries, self.listed.words, self._unigrams, names)
        return Models(
            blank=tokens.blank,
            boundary=-1 if tokens.boundary is None else tokens.boundary,
            roles=roles,
            first_unit=np.array([0, *accumulate(map(len, self.units.of_token))], np.int32),
            units=np.fromiter(chain.from_iterable(self.units.of_token), np.int32),
            symbols=symbols.astype(np.int32),
            words=self.listed.words,
            has_word_lm=self.word_lm is not None,
            word_lm=(self.word_lm if isinstance(self.word_lm, BackoffModel) else spelling).tables,
            word_start=int(self.word_lm.start) if self.word_lm else 0,
            callback=self._callback.address if self._callback else 0,
            lstm=quantize(self.lstm) if self.lstm else no_lstm(),
            spelling=spelling.tables,
            spelling_start=int(spelling.start),
            prior=prior.tables,
            prior_start=int(prior.start),
        )

    @cached_property
    def speller(self) -> Speller:
        return Speller(self.listed.entries.words, self.listed.entries.pronunciations)

    @cached_property
    def _pronouncer(self) -> Analogy:
        return Analogy(self.listed.entries.words, self.listed.entries.pronunciations)

    def _pronounce(self, word: str) -> list[Pronunciation]:
        if word in self.lexicon:
            return self.lexicon[word]
        for form in dict.fromkeys([word, word.lower(), word.upper()]):
            phones = self.units.of_letters(form) if self.speller.is_literal else self._pronouncer(form)
            if phones and self.units.can_spell(phones):
                return [phones]
        raise InputError(f"the hot word {word!r} cannot be spelled with the tokens; give its pronunciation")

    def extra_words(self, words: Lexicon, hot_words: Mapping[str, float]) -> WordList:
        """Index words beyond the lexicon, and hot words with their bonus in nats. Nothing else is rebuilt."""
        words = {word: [tuple(map(self.units.recase, x)) for x in each] for word, each in words.items()}
        for word, variants in words.items():
            for phones in variants:
                if not self.units.can_spell(phones):
                    raise InputError(f"the tokens cannot spell {word!r} as {' '.join(phones)!r}")
        if bad := [word for word, bonus in hot_words.items() if not 0 <= bonus < math.inf]:
            raise InputError(f"the hot word {bad[0]!r} needs a finite bonus of 0 or more")
        extra = {
            word: [phones for phones in variants if phones not in self.lexicon.get(word, ())]
            for word, variants in words.items()
        }
        for word in hot_words:
            extra[word] = (
                [*self.lexicon.get(word, ()), *extra[word]] if word in extra else self._pronounce(word)
            )
        return self._index(self.units.encode(extra), hot_words)

    def _label_tokens(self, backwards: tuple[int, ...]) -> Label:
        phones = tuple(
            self.units.names[unit] for token in reversed(backwards) for unit in self.units.of_token[token]
        )
        return Label(self.speller(phones), phones)

    def labels(self, described: list[int], extra: WordList) -> list[Label]:
        """Turn the words that `harvest` described by numbers into lattice labels."""
        labels, place = [], 0
        words, pronunciations = self.listed.entries.words, self.listed.entries.pronunciations
        while place < len(described):
            entry = described[place]
            place += 1
            if entry < 0:
                labels.append(self._new_label(tuple(described[place : place - entry])))
                place -= entry
            elif entry < len(words):
                labels.append(Label(words[entry], pronunciations[entry]))
            else:
                entry -= len(words)
                labels.append(Label(extra.entries.words[entry], extra.entries.pronunciations[entry]))
        return labels


def _choose_units(
    tokens: Tokens, lexicon: Lexicon | None, lm_words: Sequence[str], lstm: LstmWeights | None
) -> Units:
    if lstm is None:
        sample = sample_phones(lexicon) if lexicon else set("".join(lm_words[:: len(lm_words) // 5000 + 1]))
        return Units(tokens, sample, split_pieces=True)
    units = Units(tokens, lstm.symbols, split_pieces=False)
    lacking = [name for name in units.names if name not in lstm.symbols]
    # A multilingual model has many more tokens than one language needs. But letters are among any pieces.
    needed = [symbol for symbol in lstm.symbols[BOUNDARY_ID + 1 :] if symbol in units.ids]
    covers_lm = 2 * len(needed) > len(lstm.symbols[BOUNDARY_ID + 1 :]) and (
        not tokens.marks_word_starts or any(symbol.startswith(WORD_START) for symbol in needed)
    )
    if 2 * len(lacking) > len(units.names) and not covers_lm:
        raise InputError(
            f"the LM lacks {len(lacking)} of the {len(units.names)} tokens ({' '.join(lacking[:6])} …); "
            "train it with a lexicon that is written in these tokens"
        )
    return units


def _spell_out(units: Units, words: Sequence[str]) -> Lexicon:
    lexicon = {word: [letters] for word in words if (letters := units.of_letters(word))}
    if words and 2 * len(lexicon) <= len(words):
        raise InputError(
            f"the tokens can spell only {len(lexicon)} of the LM's {len(words)} words letter by letter; "
            "give a lexicon"
        )
    if len(lexicon) < len(words):
        log.info("left out %d of the LM's words, whose letters are not all tokens", len(words) - len(lexicon))
    return lexicon

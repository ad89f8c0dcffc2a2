"""The search's models: built once from tokens, a lexicon and LMs, then shared by any number of threads."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, repeat

import numpy as np

from plm.errors import InputError
from plm.lattice.lattice import Label
from plm.lexicon.entries import Lexicon, Pronunciation
from plm.lexicon.spelling import Analogy
from plm.lexicon.units import Entries, Units, lm_case
from plm.lm.quantized import no_lstm, quantize
from plm.lm.weights import LstmWeights
from plm.memory import release_memory
from plm.ngram.kenlm_binary import KenlmBinary
from plm.ngram.model import SPECIAL_WORDS, BackoffModel
from plm.search.bigrams import index_bigrams, no_bigrams
from plm.search.breaks import Breaks, is_unspaced
from plm.search.callback import Callback
from plm.search.token_lm import LEAST_LOGP, PASSES, token_words
from plm.search.unit_choice import choose_units, lstm_symbols
from plm.search.vocabulary import (
    FIRST_UNIT,
    Models,
    Words,
    flat_model,
    index_words,
    prior_model,
    spelling_model,
)
from plm.search.writer import Writer
from plm.text.tokens import Tokens

log = logging.getLogger(__name__)

WordLm = BackoffModel | KenlmBinary

_SAMPLE = 5000  # of the LM's words show how it writes
_ALPHABET = 500  # tokens, at most


@dataclass(frozen=True, eq=False)
class WordList:
    """A lexicon, or the words given at call time, ready for the search."""

    entries: Entries
    words: Words

    @cached_property
    def homophones(self) -> int:
        return int(np.diff(self.words.tree.first_entry).max())

    @cached_property
    def first_entry(self) -> dict[str, int]:
        words = self.entries.words
        return dict(zip(reversed(words), range(len(words) - 1, -1, -1), strict=True))

    def span(self, word: str) -> tuple[int, int]:
        """Return the first of a word's entries and the one past its last."""
        first = stop = self.first_entry.get(word, 0)
        while stop < len(self.entries.words) and self.entries.words[stop] == word:
            stop += 1
        return first, stop


class Searcher:
    """The models that a search reads. Without a lexicon, the word LM's words are spelled letter by letter.

    `ngrams` is the `word_lm`, unless its words prove to be the tokens: then it is the `token_lm`.
    """

    def __init__(
        self, tokens: Tokens, lexicon: Lexicon | None, ngrams: WordLm | None, lstm: LstmWeights | None
    ) -> None:
        self.tokens, self.lstm = tokens, lstm
        self._token_words = token_words(tokens, ngrams.ids) if ngrams and not lstm else None
        self.word_lm = ngrams if self._token_words is None else None
        self.token_lm = None if self._token_words is None else ngrams
        lm_words = self.word_lm.words[len(SPECIAL_WORDS) :] if self.word_lm else []
        sample = lm_words[:: len(lm_words) // _SAMPLE + 1]
        self.units = choose_units(tokens, lexicon, sample, lstm)
        self.unigrams = self.word_lm.unigrams if self.word_lm else np.zeros(0)
        self.lexicon, self._recased = (
            _spell_out(self.units, lm_words, self.word_lm) if lexicon is None else (lexicon, {})
        )
        entries = self.units.encode(self.lexicon)
        self.is_guided = bool(entries.words or lstm)  # else the tokens alone say where words break
        # A model marks every word if it has a lexicon of phones or of a small alphabet, or was made from one.
        is_text = lexicon is None or (len(tokens) > _ALPHABET and not tokens.are_a_lexicons)
        divides_phrases = is_text and (is_unspaced(sample) or not self.is_guided)
        self.breaks = Breaks(
            tokens, self.units.of_token, guided=self.is_guided, divides_phrases=divides_phrases
        )
        self.writer = Writer(tokens, self.units, self.breaks, entries)
        self._lm_case = lm_case(entries.words, self.word_lm.ids) if self.word_lm and lexicon else str
        self.listed = self.index(entries)
        self.no_extra = self.index(self.units.encode({}))
        self._callback = Callback(ngrams.step) if isinstance(ngrams, KenlmBinary) else None
        self._labels: dict[int, Label] = {}  # of the lexicon's entries that have been heard
        self.models = self._join(ngrams)
        release_memory()

    def index(self, entries: Entries) -> WordList:
        ids = self.word_lm.ids if self.word_lm else {}
        words = map(self._recased.get, entries.words, map(self._lm_case, entries.words))
        lm_id = np.fromiter(map(ids.get, words, repeat(-1)), np.int32)
        lm_id[lm_id < len(SPECIAL_WORDS)] = -1
        return WordList(entries, index_words(entries.units, entries.offsets, lm_id, self.unigrams))

    def _join(self, ngrams: WordLm | None) -> Models:
        names, entries = self.units.names, self.listed.entries
        if self.lstm:
            symbols = np.array(lstm_symbols(self.units, self.lstm))
            spelling = spelling_model(self.no_extra.entries, self.no_extra.words, names)
        else:
            symbols = np.arange(len(names)) + FIRST_UNIT
            is_flat = self.token_lm or not entries.words
            spelling = flat_model(names) if is_flat else spelling_model(entries, self.listed.words, names)
        if ngrams and self._token_words is not None:
            words, prior = self._token_words, spelling
            priors = np.where(words == PASSES, 0, np.maximum(ngrams.unigrams[words], LEAST_LOGP))
        else:
            words, priors = np.zeros(0, np.int32), np.zeros(0)
            prior = prior_model(entries, self.listed.words, self.unigrams, names)
        tree, _, lm_id = self.listed.words
        lm = None if self.token_lm else ngrams
        return Models(
            blank=self.tokens.blank,
            boundary=self.breaks.boundary,
            roles=self.breaks.roles,
            first_unit=np.array([0, *accumulate(map(len, self.units.of_token))], np.int32),
            units=np.fromiter(chain.from_iterable(self.units.of_token), np.int32),
            symbols=symbols.astype(np.int32),
            words=self.listed.words,
            has_word_lm=ngrams is not None,
            word_lm=(ngrams if isinstance(ngrams, BackoffModel) else spelling).tables,
            word_start=int(ngrams.start) if ngrams else 0,
            bigrams=index_bigrams(lm, tree, lm_id) if isinstance(lm, BackoffModel) else no_bigrams(),
            token_words=words,
            token_priors=priors.astype(np.float32),
            needs_tokens=self.writer.needs_tokens,
            callback=self._callback.address if self._callback else 0,
            lstm=quantize(self.lstm) if self.lstm else no_lstm(),
            spelling=spelling.tables,
            spelling_start=int(spelling.start),
            prior=prior.tables,
            prior_start=int(prior.start),
        )

    @cached_property
    def _pronouncer(self) -> Analogy:
        return Analogy(self.listed.entries.words, self.listed.entries.pronunciations)

    def pronounce(self, word: str) -> Pronunciation | None:
        """Spell a word in the units, or else by analogy with the lexicon. Return None if that fails."""
        phones = self._pronouncer(word) if self.writer.speller else self.units.of_letters(word)
        return phones if phones and self.units.can_spell(phones) else None

    def are_one_word(self, first: str, second: str) -> bool:
        """Tell whether the lexicon has these only as one word: it holds them joined, and not both apart."""

        def is_listed(text: str) -> bool:
            return text in self.lexicon or text.translate(self.units.fold) in self.lexicon

        return is_listed(first + second) and not (is_listed(first) and is_listed(second))

    def labels(self, described: list[int], extra: WordList) -> list[Label]:
        """Turn the words that `harvest` described by numbers into lattice labels."""
        labels, place, size = [], 0, len(self.listed.entries.words)
        listed, write, made = self.listed.entries, self.writer.label, self._labels
        while place < len(described):
            entry, count = described[place], described[place + 1]
            place += 2 + count
            label, is_given = made.get(entry), entry >= size
            if is_given:
                label = Label(extra.entries.words[entry - size], extra.entries.pronunciations[entry - size])
            elif label is None and entry >= 0:
                label = made[entry] = Label(listed.words[entry], listed.pronunciations[entry])
            if count or label is None:
                label = write(tuple(described[place - 1 : place - count - 1 : -1]), label, is_given)
            labels.append(label)
        return labels


def _spell_out(units: Units, words: Sequence[str], lm: WordLm | None) -> tuple[Lexicon, dict[str, str]]:
    """Spell the LM's words. Where the tokens lack a word's capitals or small letters, it takes their case.

    The second result gives such a word's likeliest form in the LM.
    """
    lexicon = {word: [letters] for word in words if (letters := units.of_letters(word))}
    recased: dict[str, str] = {}
    lost = 0
    if lm and len(lexicon) < len(words):
        for word in [word for word in words if word not in lexicon]:
            for form in (word.lower(), word.upper()):
                if form != word and (letters := units.of_letters(form)):
                    lexicon[form] = [letters]
                    rival = lm.ids.get(recased.get(form, form))
                    if rival is None or lm.unigrams[lm.ids[word]] > lm.unigrams[rival]:
                        recased[form] = word
                    break
            else:
                lost += 1
    if words and not lexicon:
        raise InputError(f"the tokens can spell none of the LM's {len(words)} words; give a lexicon")
    if words and 2 * lost >= len(words):
        message = "the tokens can spell only %d of the LM's %d words; if they are phones, give a lexicon"
        log.warning(message, len(words) - lost, len(words))
    elif lost:
        log.info("left out %d of the LM's words, whose letters are not all tokens", lost)
    return lexicon, recased

"""Text as words, and as the phones that a lexicon gives them."""

import logging
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from plm.arrays import ranges
from plm.errors import InputError
from plm.lexicon.entries import Lexicon
from plm.lm.weights import BOUNDARY_ID, END, END_ID
from plm.ngram.model import SPECIAL_WORDS
from plm.text.symbols import BOUNDARY
from plm.text.words import split_words

log = logging.getLogger(__name__)

MARKS = frozenset(SPECIAL_WORDS)  # other toolkits leave them in text; they are not words
END_WORD = 0  # the word id that follows each sentence


def _sentence_starts(words: np.ndarray) -> np.ndarray:
    return np.r_[0, np.flatnonzero(words == END_WORD) + 1]


def whole_sentences(words: np.ndarray) -> np.ndarray:
    """Leave out the words below 0 and the sentences that are then empty, and end the last sentence."""
    words = np.append(words[words >= 0], np.int32(END_WORD))
    return words[(words != END_WORD) | (np.r_[END_WORD, words[:-1]] != END_WORD)]


def distinct_sentences(words: np.ndarray) -> np.ndarray:
    spans = pairwise(_sentence_starts(words))
    distinct = dict.fromkeys(words[start:stop].tobytes() for start, stop in spans)
    return np.frombuffer(b"".join(distinct), words.dtype)


@dataclass(frozen=True, eq=False)
class WordText:
    source: str  # names the files in a message
    vocabulary: list[str]
    words: np.ndarray  # ids in `vocabulary`

    @property
    def num_words(self) -> int:
        return int(np.count_nonzero(self.words != END_WORD))

    def sentences(self) -> Iterator[list[str]]:
        for start, stop in pairwise(_sentence_starts(self.words)):
            yield [self.vocabulary[word] for word in self.words[start : stop - 1].tolist()]


def read_word_texts(paths: Sequence[str | Path]) -> list[WordText]:
    """Read files with a sentence on each line that is not blank. The texts share their vocabulary."""
    from plm.corpora.text_sources import normalised_lines  # here, since decoding reads no texts

    ids = {END: END_WORD}
    texts = [array("i") for _ in paths]
    marks = 0
    for path, words in zip(paths, texts, strict=True):
        for line in normalised_lines(path):
            fields = split_words(line)
            sentence = [ids.setdefault(word, len(ids)) for word in fields if word not in MARKS]
            marks += len(fields) - len(sentence)
            if sentence:
                words.extend([*sentence, END_WORD])
    if not any(texts):
        raise InputError(f"{', '.join(map(str, paths))}: holds no words")
    if marks:
        log.info("left out %d of the marks <s>, </s> and <unk>", marks)
    vocabulary = list(ids)
    return [
        WordText(str(path), vocabulary, np.array(words, np.int32))
        for path, words in zip(paths, texts, strict=True)
    ]


def pooled(texts: Sequence[WordText]) -> WordText:
    """Join texts that share their vocabulary."""
    source = ", ".join(text.source for text in texts)
    return WordText(source, texts[0].vocabulary, np.concatenate([text.words for text in texts]))


def read_word_text(paths: Sequence[str | Path]) -> WordText:
    return pooled(read_word_texts(paths))


def phone_symbols(lexicon: Lexicon, source: str | Path) -> tuple[str, ...]:
    """List the symbols that an LSTM for this lexicon predicts."""
    phones = {phone for variants in lexicon.values() for variant in variants for phone in variant}
    if reserved := phones & (MARKS | {BOUNDARY}):
        raise InputError(f"{source}: {min(reserved)!r} is reserved and cannot be a phone; rename it")
    return (END, BOUNDARY, *sorted(phones))


@dataclass(frozen=True, eq=False)
class PhoneText:
    """Sentences of lexicon words, spelled on demand so that words can be swapped first."""

    symbols: tuple[str, ...]
    words: np.ndarray  # END_WORD, or a place in the sorted lexicon counted from 1
    first_variant: np.ndarray  # by word, and one past the last
    first_symbol: np.ndarray  # by variant, and one past the last
    spellings: np.ndarray  # the symbol ids of every variant, each with its boundary
    barred: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # words that are never swapped in
    # By word, the share of the running words that it replaces. Without it, all unseen words are alike.
    stand_ins: np.ndarray | None = None

    @property
    def sentence_starts(self) -> np.ndarray:
        """Where each sentence starts in `words`, and then the end of the last."""
        return _sentence_starts(self.words)

    @property
    def num_words(self) -> int:
        return int(np.count_nonzero(self.words != END_WORD))

    @property
    def num_sentences(self) -> int:
        return len(self.words) - self.num_words

    @property
    def num_symbols(self) -> int:
        return int(self.lengths[self.words].sum())

    @property
    def lengths(self) -> np.ndarray:
        """The number of symbols in each word's first variant."""
        return np.diff(self.first_symbol)[self.first_variant[:-1]].astype(np.int32)

    def unseen_words(self) -> np.ndarray:
        """The lexicon words that the text lacks, and that may be swapped in."""
        return np.setdiff1d(np.flatnonzero(self.word_counts() == 0), self.barred)

    def word_counts(self) -> np.ndarray:
        return np.bincount(self.words, minlength=len(self.first_variant) - 1)

    def symbol_counts(self) -> np.ndarray:
        """How often the text holds each symbol, by each word's first variant."""
        uses = np.zeros(len(self.first_symbol) - 1)
        uses[self.first_variant[:-1]] = self.word_counts()
        return np.bincount(self.spellings, np.repeat(uses, np.diff(self.first_symbol)), len(self.symbols))

    def in_symbols(self, symbols: tuple[str, ...]) -> "PhoneText":
        """The same text, numbered by a list that holds its symbols among others."""
        ids = np.array([symbols.index(symbol) for symbol in self.symbols], self.spellings.dtype)
        return replace(self, symbols=symbols, spellings=ids[self.spellings])

    def without_repeats(self) -> "PhoneText":
        return replace(self, words=distinct_sentences(self.words))

    def spell(self, words: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The symbol ids of `words`, by the first variant of each or by a random one."""
        variants = self.first_variant[words]
        if rng is not None:
            variants = rng.integers(variants, self.first_variant[words + 1])
        starts = self.first_symbol[variants]
        return self.spellings[ranges(starts, self.first_symbol[variants + 1] - starts)]

    def sentences(self, rng: np.random.Generator | None = None) -> Iterator[np.ndarray]:
        """Each sentence's symbol ids, END_ID included."""
        starts = self.sentence_starts
        for start, stop in pairwise([*starts[:-1:4096], starts[-1]]):
            ids = self.spell(self.words[start:stop], rng)
            yield from np.split(ids, np.flatnonzero(ids == END_ID)[:-1] + 1)


def _entries(lexicon: Lexicon) -> list[str]:
    return sorted(lexicon.keys() - MARKS)


def lexicon_ids(words: Sequence[str], lexicon: Lexicon) -> np.ndarray:
    """Number words as a PhoneText does. One that the lexicon lacks gets -1."""
    ids = {word: index for index, word in enumerate([END, *_entries(lexicon)])}
    return np.array([ids.get(word, -1) for word in words], np.int32)


def to_phone_text(text: WordText, lexicon: Lexicon, symbols: tuple[str, ...]) -> PhoneText:
    """Spell a text by the lexicon, whose phones must be among `symbols`.

    Words that it lacks are left out and reported.
    """
    words = lexicon_ids(text.vocabulary, lexicon)[text.words]
    _report_missing(text, text.words[words < 0])
    words = whole_sentences(words)

    symbol_ids = {symbol: index for index, symbol in enumerate(symbols)}
    spellings, first_symbol, first_variant = array("i", [END_ID]), [0, 1], [0, 1]
    for word in _entries(lexicon):
        for variant in lexicon[word]:
            spellings.extend([*map(symbol_ids.__getitem__, variant), BOUNDARY_ID])
            first_symbol.append(len(spellings))
        first_variant.append(len(first_symbol) - 1)
    return PhoneText(symbols, words, np.array(first_variant), np.array(first_symbol), np.array(spellings))


def _report_missing(text: WordText, missing: np.ndarray) -> None:
    if not len(missing):
        return
    distinct, counts = np.unique(missing, return_counts=True)
    examples = ", ".join(repr(text.vocabulary[word][:40]) for word in distinct[np.argsort(-counts)[:3]])
    total = text.num_words
    if len(missing) == total:
        raise InputError(
            f"{text.source}: none of its words (such as {examples}) is in the lexicon; "
            "normalise it with `plm text`, and make a lexicon with `plm lexicon`"
        )
    log.warning(
        f"the lexicon lacks {len(missing):,} of {total:,} words ({len(distinct):,} distinct, such as "
        f"{examples}); the phone models leave them out"
    )

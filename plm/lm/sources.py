"""A weight for each source of text, fitted to held-out sentences, and the word model that mixes them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress, pairwise
from pathlib import Path

import numpy as np

from plm.lm.corpus import MIN_WORDS
from plm.lm.text import WordText, distinct_sentences, pooled, whole_sentences
from plm.ngram.estimate import trie_from_ids
from plm.ngram.evaluate import likeliest_weights
from plm.ngram.mixture import merge
from plm.ngram.model import EOS, SPECIAL_WORDS, BackoffModel
from plm.ngram.trie import Trie, compile_trie

log = logging.getLogger(__name__)

LEAST_WEIGHT = 0.02  # a source with less is left out; one in another language gets about half of it
LONG_TEXT = 50_000  # words; about six hours of speech, so a longer text is seldom transcripts
_FOLDS = 5
_FOLD_WORDS = 4000  # no more of each fold are scored


@dataclass(frozen=True)
class Weights:
    sources: Sequence[float] = (1.0,)  # 0 for one that is left out
    # The word model's mixture: each source and then all the kept texts pooled, which suits texts of one kind.
    mixture: Sequence[float] = (1.0, 0.0)


@dataclass(frozen=True, eq=False)
class Sources:
    texts: Sequence[WordText]
    weights: Weights = Weights()
    base: Trie | None = None  # the word model of an LM that is adapted; it is the last source

    @property
    def kept(self) -> list[WordText]:
        return [*compress(self.texts, self.weights.sources)]

    @property
    def is_mixed(self) -> bool:
        return sum(map(bool, self.weights.sources)) > 1

    def word_model(self, order: int) -> BackoffModel:
        """Merge the mixture into one back-off model."""
        parts: list[WordText | Trie] = [*self.texts, *filter(None, [self.base]), pooled(self.kept)]
        tries = [
            part if isinstance(part, Trie) else _trie(part, order)
            for part in compress(parts, self.weights.mixture)
        ]
        return compile_trie(merge(tries, [*filter(None, self.weights.mixture)]))


def weigh(
    texts: Sequence[WordText], order: int, held_out: WordText | None = None, base: Trie | None = None
) -> Sources:
    """Weigh the sources so that their word `order`-grams make `held_out` likeliest.

    Without it, each fifth of one text is held out in turn. That text is the first, unless it is too long to
    be transcripts and a later one in its language is not.
    """
    sizes = [text.num_words for text in texts]
    first = next((index for index, size in enumerate(sizes) if size >= MIN_WORDS), sizes.index(max(sizes)))
    short = next((index for index, size in enumerate(sizes) if MIN_WORDS <= size <= LONG_TEXT), first)
    for target in dict.fromkeys([short, first]):
        weights = _fit(texts, base, order, target, held_out)
        if held_out or weights.sources[first]:
            break
    names = [Path(text.source).name for text in texts] + ["the given model's word n-gram"] * bool(base)
    listed = (
        f"{name} {weight:.2f}" if weight else f"{name} is left out, since it does not help"
        for name, weight in zip(names, weights.sources, strict=True)
    )
    log.info("weights for speech like %s: %s", (held_out or texts[target]).source, "; ".join(listed))
    return Sources(texts, weights, base)


def _fit(
    texts: Sequence[WordText], base: Trie | None, order: int, target: int, held_out: WordText | None
) -> Weights:
    def model(text: WordText) -> BackoffModel | None:
        return compile_trie(_trie(text, order)) if text.num_words else None

    trials = [(texts, [*held_out.sentences()])] if held_out else [*_folds(texts, target)]
    others = [compile_trie(base)] if base else []
    once = cache(model)  # only the target differs between trials
    logp = np.hstack([_scores([*map(once, known), *others], sentences) for known, sentences in trials])
    has_words = [text.num_words > 0 for text in texts]
    best = int(np.argmax(_shares(logp)[: len(texts)] * has_words))
    # Each source is weighed against the best alone, so that of many alike none seems useless.
    pairs = np.array([_shares(logp[[best, index]])[1] for index in range(len(logp))])
    odds = np.minimum(pairs / (1 - pairs), 1) * (pairs >= LEAST_WEIGHT)
    odds[: len(texts)] *= has_words
    kept = np.flatnonzero(odds[: len(texts)]).tolist()
    together = np.full(logp.shape[1], -np.inf)
    if len(kept) > 1:
        pools = ((pooled([known[index] for index in kept]), sentences) for known, sentences in trials)
        together = np.hstack([_scores([model(pool)], sentences)[0] for pool, sentences in pools])
    used = np.append(odds > 0, len(kept) > 1)
    mixture = np.zeros(len(used))
    mixture[used] = _shares(np.vstack([logp, together])[used])
    return Weights((odds / odds.sum()).tolist(), mixture.tolist())


def _folds(texts: Sequence[WordText], target: int) -> Iterator[tuple[list[WordText], list[list[str]]]]:
    """Yield the texts without a stretch of the target, and that stretch's sentences."""
    whole = texts[target]
    words = distinct_sentences(whole.words)
    for start, stop in pairwise(np.linspace(0, len(words), _FOLDS + 1, dtype=int)):
        rest = replace(whole, words=whole_sentences(np.r_[words[:start], words[stop:]]))
        stretch = replace(whole, words=whole_sentences(words[start:stop][:_FOLD_WORDS]))
        if stretch.num_words:
            yield [*texts[:target], rest, *texts[target + 1 :]], [*stretch.sentences()]


def _trie(text: WordText, order: int) -> Trie:
    """Estimate a model that knows only this text's words."""
    own, ids = np.unique(text.words, return_inverse=True)  # END_WORD is the first
    words = [*SPECIAL_WORDS, *(text.vocabulary[word] for word in own[1:].tolist())]
    return trie_from_ids(ids + EOS, words, order)


def _scores(models: Sequence[BackoffModel | None], sentences: Sequence[Sequence[str]]) -> np.ndarray:
    """Return each model's log-probability of each word, -inf if it lacks the word.

    Sentence ends have no say, since a text in any language predicts them.
    """
    ends = np.cumsum([len(sentence) + 1 for sentence in sentences]) - 1
    logp = np.full((len(models), ends[-1] + 1), -np.inf)
    for row, model in zip(logp, models, strict=True):
        if model:
            scores, matched, _ = model.score_tokens(sentences)
            row[matched > 0] = scores[matched > 0]
    return np.delete(logp, ends, axis=1)


def _shares(logp: np.ndarray) -> np.ndarray:
    """Fit the rows' weights to the words that any of them knows. With no such word, they are equal."""
    known = logp[:, np.isfinite(logp).any(axis=0)]
    return np.array(likeliest_weights(known) if known.size else [1 / len(logp)] * len(logp))

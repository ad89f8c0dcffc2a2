"""How well a model predicts a text, and the mixture weights that predict it best."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plm.errors import InputError
from plm.files.lines import read_lines
from plm.ngram.mini import Source, text_ngrams
from plm.ngram.model import BOS, EOS, SPECIAL_WORDS, BackoffModel
from plm.text.words import split_words

_BATCH_TOKENS = 1 << 19
_MARKERS = SPECIAL_WORDS[BOS], SPECIAL_WORDS[EOS]  # scoring adds its own
_EM_ROUNDS = 1000
_EM_TOLERANCE = 1e-7  # of a weight
_LEAST_WEIGHT = 1e-6  # so that a word which one model alone knows stays possible

Sentences = Sequence[Sequence[str]]


class WordScores(NamedTuple):
    """One value per token: each sentence's words, then its </s>."""

    logp: np.ndarray  # natural log
    matched: np.ndarray  # the order of the longest n-gram that the model lists; 0 for an unknown word
    starts: np.ndarray  # each sentence's first token

    def by_sentence(self) -> np.ndarray:
        return np.add.reduceat(self.logp, self.starts)


def sentence_batches(path: str | Path) -> Iterator[list[list[str]]]:
    batch: list[list[str]] = []
    tokens = 0
    for _, line in read_lines(path):
        if tokens >= _BATCH_TOKENS:
            yield batch
            batch, tokens = [], 0
        words = split_words(line)
        batch.append([word for word in words if word not in _MARKERS] if "<" in line else words)
        tokens += len(batch[-1]) + 1
    if not batch:
        raise InputError(f"{path}: holds no lines to score")
    yield batch


def _side_by_side(sources: Sequence[Source], sentences: Sentences) -> WordScores:
    """Score the sentences with each source.

    Returns a row of scores for each, and the longest match of any.
    """
    needed = text_ngrams(sentences, max(source.order for source in sources))
    scores = [score_words(source.model(*needed), sentences) for source in sources]
    logp, matched = np.array([s.logp for s in scores]), np.array([s.matched for s in scores])
    longest = matched.max(axis=0)
    logp[(matched == 0) & (longest > 0)] = -np.inf
    return WordScores(logp, longest, scores[0].starts)


def score_words(model: Source | BackoffModel, sentences: Sentences) -> WordScores:
    if isinstance(model, BackoffModel):
        return WordScores(*model.score_tokens(sentences))
    logp, matched, starts = _side_by_side(model.parts or [model], sentences)
    return WordScores(np.logaddexp.reduce(logp + np.log(model.weights)[:, None]), matched, starts)


@dataclass
class Report:
    """Totals over a text. Perplexities and hit rates count each </s> as a token."""

    order: int
    lines: int = 0
    words: int = 0
    unknown: int = 0
    logp: float = 0.0
    known_logp: float = 0.0

    def __post_init__(self) -> None:
        self._ngrams, self._hits = np.zeros((2, self.order), np.int64)

    def add(self, scores: WordScores) -> None:
        tokens = np.diff(scores.starts, append=len(scores.logp))
        self.lines += len(tokens)
        self.words += len(scores.logp) - len(tokens)
        self.unknown += int(np.count_nonzero(scores.matched == 0))
        self.logp += float(scores.logp.sum())
        self.known_logp += float(scores.logp[scores.matched > 0].sum())
        for k in range(self.order):
            self._ngrams[k] += np.maximum(tokens - max(k - 1, 0), 0).sum()
            self._hits[k] += np.count_nonzero(scores.matched > k)

    @property
    def perplexity(self) -> float:
        """The perplexity of all tokens, with unknown words scored as <unk>."""
        return math.exp(-self.logp / (self.words + self.lines))

    @property
    def known_perplexity(self) -> float:
        return math.exp(-self.known_logp / (self.words + self.lines - self.unknown))

    @property
    def hit_rates(self) -> list[float]:
        """Per order, the share of the text's n-grams that the model lists."""
        return (self._hits / np.maximum(self._ngrams, 1)).tolist()

    def __str__(self) -> str:
        hits = ", ".join(f"{k}-grams {rate:.1%}" for k, rate in enumerate(self.hit_rates, 1))
        return (
            f"{self.lines} lines, {self.words} words, {self.unknown} unknown; perplexity "
            f"{self.perplexity:.2f}, or {self.known_perplexity:.2f} without unknown words; hit rates: {hits}"
        )


def evaluate(model: Source | BackoffModel, batches: Iterable[Sentences]) -> Report:
    report = Report(model.order)
    for sentences in batches:
        report.add(score_words(model, sentences))
    return report


def fit_weights(sources: Sequence[Source], batches: Iterable[Sentences]) -> list[float]:
    """The weights that make the text likeliest, by EM. Words that no model knows have no say."""
    scores = [_side_by_side(sources, sentences) for sentences in batches]
    return likeliest_weights(np.hstack([batch.logp[:, batch.matched > 0] for batch in scores]))


def likeliest_weights(logp: np.ndarray) -> list[float]:
    """Fit a weight to each row of `logp`, a model's scores. Every column needs one that is finite."""
    probability = np.exp(logp - logp.max(axis=0))
    weights = np.full(len(logp), 1 / len(logp))
    for _ in range(_EM_ROUNDS):
        before, weights = weights, weights * (probability / (weights @ probability)).mean(axis=1)
        if np.abs(weights - before).max() < _EM_TOLERANCE:
            break
    weights = np.maximum(weights, _LEAST_WEIGHT)
    return (weights / weights.sum()).tolist()

"""Interpolated modified Kneser-Ney, as KenLM's lmplz estimates it, for words and phones alike."""

import logging
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from plm.errors import InputError
from plm.jit import kernel
from plm.ngram.model import BOS, EOS, BackoffModel
from plm.ngram.tally import ADJUSTED, RAW, SUCCESSORS, WORD, Tally
from plm.ngram.trie import MAX_NODES, MAX_ORDER, Trie, compile_trie, linked_trie
from plm.ngram.windows import empty_windows, fill_windows, sort_windows

log = logging.getLogger(__name__)

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


def check_order(order: int) -> None:
    if not 1 <= order <= MAX_ORDER:
        raise InputError(f"the n-gram order must be from 1 to {MAX_ORDER}, not {order}")


def _thresholds(cutoffs: Sequence[int] | None, order: int) -> list[int]:
    given = [0] if cutoffs is None or not len(cutoffs) else list(cutoffs)
    if given[0] < 0 or any(a > b for a, b in pairwise(given)):
        raise InputError(f"cutoffs {' '.join(map(str, given))}: they may not be negative or decrease")
    return [min(cutoff, 2**62) for cutoff in (given + given[-1:] * order)[:order]]


def _discounts(counts_of_counts: np.ndarray) -> tuple[float, ...] | None:
    """For adjusted counts of 1, 2, and 3 or more; None if the counts are too irregular to give them."""
    t = counts_of_counts.tolist()
    if not all(t[1:4]):
        return None
    y = t[1] / (t[1] + 2 * t[2])
    discounts = tuple(k - (k + 1) * y * t[k + 1] / t[k] for k in (1, 2, 3))
    return discounts if min(discounts) > 0 else None


@kernel
def _prune(
    entries: np.ndarray,
    column: int,
    cutoff: int,
    cursor: np.ndarray,
    spans: np.ndarray,
    dropped: np.ndarray,
    counts_of_counts: np.ndarray,
    nodes: np.ndarray,
    counts: np.ndarray,
    kept_spans: np.ndarray,
) -> int:
    """Write the entries above the cutoff to the last three arrays, and return how many there are.

    `spans` gives the range of this order's entries that extends each kept history, and `dropped` gathers
    the counts that each loses. `cursor` is the next entry, its history, and its first successor.
    """
    entry, history, successor = cursor[0], cursor[1], cursor[2]
    kept = 0
    for row in range(len(entries)):
        count = entries[row, column]
        counts_of_counts[min(count, 5)] += 1
        while history < len(spans) and spans[history, 1] <= entry:
            history += 1
        if entries[row, RAW] > cutoff:
            nodes[0, kept], nodes[1, kept], counts[kept] = history, entries[row, WORD], count
            kept_spans[kept, 0], kept_spans[kept, 1] = successor, successor + entries[row, SUCCESSORS]
            kept += 1
        elif history < len(spans) and spans[history, 0] <= entry:
            dropped[history] += count
        successor += entries[row, SUCCESSORS]
        entry += 1
    cursor[0], cursor[1], cursor[2] = entry, history, successor
    return kept


@kernel
def _interpolate(
    first: int,
    children: np.ndarray,
    suffix: np.ndarray,
    counts: np.ndarray,
    dropped: np.ndarray,
    discounts: np.ndarray,
    probability: np.ndarray,
    gamma: np.ndarray,
) -> None:
    """Fill in one order: the successors of the histories from node `first` on."""
    for history in range(first, first + len(dropped)):
        total = spare = np.float64(dropped[history - first])
        for node in range(children[history], children[history + 1]):
            total += counts[node]
            spare += discounts[min(counts[node], 3)]
        gamma[history] = spare / total if total else 1.0
        for node in range(children[history], children[history + 1]):
            own = counts[node] - discounts[min(counts[node], 3)]
            probability[node] = (own + spare * probability[suffix[node]]) / total


class _Kept:
    """The n-grams above the cutoffs, gathered order by order, and what estimation needs of the others."""

    def __init__(self, unigrams: np.ndarray, size: int, column: int, cutoff: int, keep_words: bool) -> None:
        table = np.zeros((size, 4), np.int64)
        table[unigrams[:, WORD]] = unigrams
        counts = table[:, column].copy()
        counts[BOS] = 0  # it is never predicted
        stays = (table[:, RAW] > cutoff) | (np.arange(size) <= EOS)
        self.counts_of_counts = [np.bincount(np.minimum(counts, 5), minlength=6)]
        self.dropped = [counts[~stays].sum(keepdims=True)]
        counts[~stays] = 0
        self.vocabulary = np.flatnonzero(stays | keep_words)
        self._new_id = (np.cumsum(stays | keep_words) - 1).astype(np.int32)
        ends = np.cumsum(table[:, SUCCESSORS])
        self._spans = np.stack([ends - table[:, SUCCESSORS], ends], axis=1)[self.vocabulary]
        self.sizes = [len(self.vocabulary)]
        self.parent = [np.zeros(1 + self.sizes[0], np.int32)]
        self.word = [np.arange(-1, self.sizes[0], dtype=np.int32)]
        self.counts = [np.append(0, counts[self.vocabulary])]

    def add_order(self, batches: Iterable[np.ndarray], column: int, cutoff: int) -> None:
        first_history = 1 + sum(self.sizes[:-1])
        cursor, dropped, t = (np.zeros(size, np.int64) for size in (3, self.sizes[-1], 6))
        all_spans = [np.zeros((0, 2), np.int64)]
        self.sizes.append(0)
        for entries in batches:
            nodes, counts = np.empty((2, len(entries)), np.int32), np.empty(len(entries), np.int64)
            spans = np.empty((len(entries), 2), np.int64)
            kept = _prune(entries, column, cutoff, cursor, self._spans, dropped, t, nodes, counts, spans)
            self.parent.append(nodes[0, :kept] + first_history)
            self.word.append(self._new_id[nodes[1, :kept]])
            self.counts.append(counts[:kept].copy())
            all_spans.append(spans[:kept].copy())
            self.sizes[-1] += kept
            if sum(self.sizes) >= MAX_NODES:
                raise InputError(f"a model in memory holds {MAX_NODES:,} n-grams at most; raise the cutoffs")
        self._spans = np.concatenate(all_spans)
        self.dropped.append(dropped)
        self.counts_of_counts.append(t)


def kneser_ney(
    orders: Sequence[Iterable[np.ndarray]],
    words: Sequence[str],
    last_suffixes: Sequence[Sequence[int]],
    cutoffs: Sequence[int] | None,
    *,
    keep_words: bool,
    quiet: bool = False,
) -> Trie:
    """Estimate a model from each order's batches of entries (see `plm.ngram.tally`).

    Words at or below the first cutoff leave the vocabulary, unless `keep_words`.
    """
    thresholds = _thresholds(cutoffs, len(orders))
    columns = [ADJUSTED] * (len(orders) - 1) + [RAW]
    kept = _Kept(np.concatenate(list(orders[0])), len(words), columns[0], thresholds[0], keep_words)
    for k in range(1, len(orders)):
        kept.add_order(orders[k], columns[k], thresholds[k])
    # lmplz tallies these few n-grams by their raw counts, which moves the discounts of a small text.
    for t, (raw, adjusted) in zip(kept.counts_of_counts[:-1], last_suffixes, strict=False):
        t[min(adjusted, 5)] -= 1
        t[min(raw, 5)] += 1
    discounts = [_discounts(t) for t in kept.counts_of_counts]
    if irregular := [str(k) for k, found in enumerate(discounts, 1) if found is None]:
        log.log(
            logging.DEBUG if quiet else logging.INFO,
            "the counts of order %s are too few or too regular to estimate discounts; using the fallback %s",
            ", ".join(irregular),
            FALLBACK_DISCOUNTS,
        )

    if len(kept.vocabulary) < len(words):
        words = [words[i] for i in kept.vocabulary.tolist()]
    trie = linked_trie(words, kept.sizes, np.concatenate(kept.parent), np.concatenate(kept.word))
    counts = np.concatenate(kept.counts)
    probability, gamma = trie.logp, trie.backoff  # until their logs are taken
    probability[0], gamma[:] = 1 / (len(words) - 1), 1
    first = 0
    for dropped, found in zip(kept.dropped, discounts, strict=True):
        by_count = np.array([0, *(found or FALLBACK_DISCOUNTS)])
        _interpolate(first, trie.children, trie.suffix, counts, dropped, by_count, probability, gamma)
        first += len(dropped)
    probability[1 + BOS] = 1
    np.log(probability, out=probability)
    np.log(gamma, out=gamma)
    return trie


def model_from_ids(
    ids: np.ndarray, words: Sequence[str], order: int, cutoffs: Sequence[int] | None = None
) -> BackoffModel:
    """Estimate a model in memory from sentences of word ids, each ended by EOS.

    `words` names the ids, starting with <unk>, <s> and </s>. All are in the model, seen or not.
    """
    check_order(order)
    ids = np.ascontiguousarray(ids, np.int32)
    if not len(ids) or ids[-1] != EOS or ids.min() < EOS or ids.max() >= len(words):
        raise ValueError("ids must be sentences that each end in EOS, of listed words other than UNK and BOS")
    rank = np.full(len(words), len(ids) + EOS + 1)
    np.minimum.at(rank, ids, np.arange(EOS + 1, len(ids) + EOS + 1))
    rank[: EOS + 1] = range(EOS + 1)
    windows = empty_windows(len(ids) + int(np.count_nonzero(ids == EOS)) + 1, order)
    _, rows = fill_windows(ids, 0, windows)
    tally = Tally(order, rank)
    batches = tally.entries([sort_windows(windows[:rows], np.empty_like(windows))])
    orders = list(zip(*([entries.copy() for entries in batch] for batch in batches), strict=True))
    return compile_trie(
        kneser_ney(orders, words, tally.last_suffixes(), cutoffs, keep_words=True, quiet=True)
    )

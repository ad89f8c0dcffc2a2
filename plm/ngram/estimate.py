"""Estimating a whole model from counts, for words and phones alike."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from plm.errors import InputError
from plm.jit import kernel
from plm.ngram.model import BOS, EOS, BackoffModel
from plm.ngram.nodes import MAX_NODES
from plm.ngram.options import ModelOptions, check_order
from plm.ngram.smoothing import (
    COVERED,
    DISTINCT,
    LARGE,
    SPARE,
    TOTAL,
    count_columns,
    discount,
    find_discounts,
    smooth,
)
from plm.ngram.store import CountStore
from plm.ngram.tally import RAW, SUCCESSORS, WORD, Tally
from plm.ngram.trie import Trie, compile_trie, linked_trie
from plm.ngram.windows import sorted_windows

_BYTES_PER_NGRAM = 100  # at the peak of estimating and compiling
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def max_ngrams() -> int:
    """How many n-grams a whole model may have on this machine."""
    memory = psutil.virtual_memory().total
    for limit in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):
            memory = min(memory, int(Path(limit).read_text(encoding="ascii")))
    return min(MAX_NODES - 1, memory // _BYTES_PER_NGRAM)


def _check_size(ngrams: int, limit: int, source: object) -> None:
    if ngrams > limit:
        raise InputError(
            f"{source}: the whole model has {ngrams:,} n-grams or more, and memory holds {limit:,}; "
            "raise the cutoffs or lower the order (`plm ngram score`, `plm ngram arpa --only` and "
            "`plm rescore` take a store of any size)"
        )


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
        counts_of_counts[min(count, LARGE)] += 1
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
def _sum_kept(
    first: int,
    children: np.ndarray,
    suffix: np.ndarray,
    counts: np.ndarray,
    by_count: np.ndarray,
    lower_by_count: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the kept successors to the sums of the histories from node `first` on."""
    for row in range(len(sums)):
        for node in range(children[first + row], children[first + row + 1]):
            lower = counts[suffix[node]]
            sums[row, TOTAL] += counts[node]
            sums[row, SPARE] += discount(by_count, counts[node])
            sums[row, COVERED] += lower - discount(lower_by_count, lower) if first else counts[node] > 0


def _dropped_sums(dropped: np.ndarray, distinct: np.ndarray | int) -> np.ndarray:
    sums = np.zeros((len(dropped), 4))
    sums[:, TOTAL], sums[:, SPARE], sums[:, DISTINCT] = dropped, dropped, distinct
    return sums


class _Kept:
    """The n-grams above the cutoffs, gathered order by order, and what estimation needs of the others."""

    def __init__(self, unigrams: np.ndarray, size: int, column: int, cutoff: int, keep_words: bool) -> None:
        table = np.zeros((size, 4), np.int64)
        table[unigrams[:, WORD]] = unigrams
        counts = table[:, column].copy()
        counts[BOS] = 0  # it is never predicted
        stays = (table[:, RAW] > cutoff) | (np.arange(size) <= EOS)
        self.counts_of_counts = [np.bincount(np.minimum(counts, LARGE), minlength=LARGE + 1)]
        self.sums = [_dropped_sums(counts[~stays].sum(keepdims=True), int(np.count_nonzero(counts)))]
        counts[~stays] = 0
        self.vocabulary = np.flatnonzero(stays | keep_words)
        self._new_id = (np.cumsum(stays | keep_words) - 1).astype(np.int32)
        ends = np.cumsum(table[:, SUCCESSORS])
        self._spans = np.stack([ends - table[:, SUCCESSORS], ends], axis=1)[self.vocabulary]
        self.sizes = [len(self.vocabulary)]
        self.parent = [np.zeros(1 + self.sizes[0], np.int32)]
        self.word = [np.arange(-1, self.sizes[0], dtype=np.int32)]
        self.counts = [np.append(0, counts[self.vocabulary])]

    def add_order(self, batches: Iterable[np.ndarray], column: int, cutoff: int, source: object) -> None:
        limit = max_ngrams()
        first_history = 1 + sum(self.sizes[:-1])
        cursor, dropped, t = (np.zeros(size, np.int64) for size in (3, self.sizes[-1], LARGE + 1))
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
            _check_size(sum(self.sizes), limit, source)
        self.sums.append(_dropped_sums(dropped, self._spans[:, 1] - self._spans[:, 0]))
        self._spans = np.concatenate(all_spans)
        self.counts_of_counts.append(t)


def _estimate(
    orders: Sequence[Iterable[np.ndarray]],
    words: Sequence[str],
    last_suffixes: Sequence[Sequence[int]],
    options: ModelOptions,
    store: Path | None,
) -> Trie:
    """Estimate a model from each order's batches of entries (see `plm.ngram.tally`).

    A store's words at or below the first cutoff leave the vocabulary.
    """
    cutoffs, columns = options.thresholds(len(orders)), count_columns(options.smoothing, len(orders))
    kept = _Kept(np.concatenate(list(orders[0])), len(words), columns[0], cutoffs[0], not store)
    for k in range(1, len(orders)):
        kept.add_order(orders[k], columns[k], cutoffs[k], store or "the text")
    discounts = find_discounts(options.smoothing, kept.counts_of_counts, last_suffixes, quiet=not store)
    if len(kept.vocabulary) < len(words):
        words = [words[i] for i in kept.vocabulary.tolist()]
    trie = linked_trie(words, kept.sizes, np.concatenate(kept.parent), np.concatenate(kept.word))
    counts = np.concatenate(kept.counts)
    first = 0
    for k, sums in enumerate(kept.sums):
        _sum_kept(first, trie.children, trie.suffix, counts, discounts[k], discounts[k - 1], sums)
        first += len(sums)
    smooth(trie, counts, kept.sums, discounts, options.smoothing, len(words) - 1)
    return trie


def estimate(store: CountStore, options: ModelOptions) -> Trie:
    """Estimate a store's whole model. One that would not fit in memory is refused."""
    levels = store.levels[: store.model_order(options.order)]
    pairs = zip(levels, options.thresholds(len(levels)), strict=True)
    fewest = sum(int(level.counts_of_counts(RAW)[cutoff + 1 :].sum()) for level, cutoff in pairs)
    _check_size(fewest, max_ngrams(), store.path)
    store.verify()
    orders = [level.batches(0, level.size) for level in levels]
    return _estimate(orders, store.words, store.last_suffixes, options, store.path)


def model_from_ids(
    ids: np.ndarray,
    words: Sequence[str],
    order: int,
    cutoffs: Sequence[int] | None = None,
    smoothing: str = "kn",
) -> BackoffModel:
    """Compile what `trie_from_ids` estimates."""
    return compile_trie(trie_from_ids(ids, words, order, cutoffs, smoothing))


def trie_from_ids(
    ids: np.ndarray,
    words: Sequence[str],
    order: int,
    cutoffs: Sequence[int] | None = None,
    smoothing: str = "kn",
) -> Trie:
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
    tally = Tally(order, rank)
    batches = tally.entries(sorted_windows(ids, order))
    orders = list(zip(*([entries.copy() for entries in batch] for batch in batches), strict=True))
    options = ModelOptions(smoothing, order, cutoffs)
    return _estimate(orders, words, tally.last_suffixes(), options, None)

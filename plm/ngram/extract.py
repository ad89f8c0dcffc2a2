"""Estimating part of a count store's model, reading only the counts and sums which that part needs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from plm.ngram import lookup
from plm.ngram.array_files import damaged, map_array
from plm.ngram.hashing import ABSENT, KeyTable, list_keys, word_keys
from plm.ngram.model import BOS, EOS, SPECIAL_WORDS
from plm.ngram.options import ModelOptions
from plm.ngram.smoothing import COVERED, LARGE, count_columns, find_discounts, smooth
from plm.ngram.store import CountStore
from plm.ngram.tally import RAW
from plm.ngram.trie import Trie, renumbered, trie_of_parts


class Extractor:
    def __init__(self, store: CountStore, options: ModelOptions) -> None:
        self.order = store.model_order(options.order)
        self._store = store
        self._smoothing = options.smoothing
        self._cutoffs = options.thresholds(self.order)
        self._columns = count_columns(options.smoothing, self.order)
        self._buffers = [lookup.new_buffer() for _ in range(self.order)]
        tallies = [store.levels[k].counts_of_counts(column) for k, column in enumerate(self._columns)]
        tallies[0][min(store.levels[0].read(0, 1)[0, RAW], LARGE)] -= 1  # <s> is never predicted
        self._discounts = find_discounts(options.smoothing, tallies, store.last_suffixes)

        # Word w is entry w - 1. </s> stays whatever the cutoff.
        level, kept = store.levels[0], np.empty(LARGE + 1, np.int64)
        end, words = np.array([[EOS - 1, EOS]]), np.array([[EOS, level.size]])
        self._root = self._sums(0, end, 0) + self._sums(0, words, self._cutoffs[0])
        lookup.tally_span(level.packed, EOS, level.size, RAW, self._cutoffs[0], self._buffers[0], kept)
        self._root[0, COVERED] = 1 + kept.sum()
        self._vocabulary = 2 + int(kept.sum())

    @cached_property
    def stored_words(self) -> frozenset[str]:
        return frozenset(self._store.words)

    @cached_property
    def _word_keys(self) -> np.ndarray:
        path, keys = self._store.words_file, np.empty(self._store.num_words, np.int64)
        size = path.stat().st_size
        if not size or list_keys(map_array(path, np.uint8, (size,)), keys) != len(keys):
            raise damaged(path)
        return keys

    @cached_property
    def _unigram_counts(self) -> np.ndarray:
        level = self._store.levels[0]
        return np.concatenate([[0], *(entries[:, RAW].copy() for entries in level.batches(0, level.size))])

    def _sums(self, k: int, spans: np.ndarray, cutoff: int) -> np.ndarray:
        sums, level = np.zeros((len(spans), 4)), self._store.levels[k].packed
        lookup.sum_spans(level, spans, self._columns[k], cutoff, self._discounts[k], self._buffers[k], sums)
        return sums

    def _find(self, k: int, spans: np.ndarray, histories: np.ndarray, ids: np.ndarray) -> list[np.ndarray]:
        """Whether each n-gram of k + 1 words is kept; and the counts and spans of those that are."""
        entries, successors = np.zeros((len(ids), 4), np.int64), np.zeros((len(ids), 2), np.int64)
        level = self._store.levels[k]
        lookup.find_entries(level.packed, spans, histories, ids, self._buffers[k], entries, successors)
        if lookup.failed(self._buffers[k]):
            raise damaged(level.path)
        kept = entries[:, RAW] > self._cutoffs[k]
        if k == 0:
            kept[: EOS + 1], entries[BOS] = True, 0
        return [kept, entries[kept, self._columns[k]], successors[kept]]

    def trie(self, words: Sequence[str], ngrams: np.ndarray) -> Trie:
        """Estimate the part of the model that these n-grams need.

        `plm.ngram.mini.Source.model` has the details.
        """
        wanted = [*SPECIAL_WORDS, *words]
        places = KeyTable(word_keys([wanted])).find(self._word_keys)
        ids = np.flatnonzero(places != ABSENT)
        root = np.array([[0, self._store.levels[0].size]])
        kept, unigram_counts, unigram_spans = self._find(0, root, np.zeros_like(ids), ids)
        ids = ids[kept]
        known = [wanted[place] for place in places[ids].tolist()]
        counts, spans = [np.zeros(1, np.int64), unigram_counts], [root, unigram_spans]

        def select(histories: np.ndarray, last_words: np.ndarray) -> np.ndarray:
            kept, found, successors = self._find(len(spans) - 1, spans[-1], histories, ids[last_words])
            counts.append(found)
            spans.append(successors)
            return kept

        trie = trie_of_parts(known, renumbered(ngrams, words, known), self.order, select)
        sums = [self._root, *(self._sums(k, spans[k], self._cutoffs[k]) for k in range(1, self.order))]
        if self._smoothing == "katz":
            self._cover(trie, spans, sums)
        for level, buffer in zip(self._store.levels, self._buffers, strict=False):
            if lookup.failed(buffer):
                raise damaged(level.path)
        smooth(trie, np.concatenate(counts), sums, self._discounts, self._smoothing, self._vocabulary)
        return trie

    def _cover(self, trie: Trie, spans: list[np.ndarray], sums: list[np.ndarray]) -> None:
        levels, first = self._store.levels, np.cumsum([0, *map(len, spans)])
        for k in range(1, self.order):
            shorter = spans[k - 1][trie.suffix[first[k] : first[k + 1]] - first[k - 1]]
            upper = levels[k].packed, spans[k], self._cutoffs[k], self._buffers[k]
            lower = levels[k - 1].packed, shorter, self._discounts[k - 1], self._buffers[k - 1]
            lookup.cover_spans(*upper, *lower, self._unigram_counts[: None if k == 1 else 0], sums[k])

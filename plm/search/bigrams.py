"""Bigram look-ahead: how likely the words below a node of the lexicon's tree are after the last word.

That is their unigram mass times the back-off weight, plus what the listed bigrams add. The entries are ranked
depth first, so the bigrams that lead below a node are a range of a sorted list, which each token narrows.
"""

import math
from typing import NamedTuple

import numpy as np

from plm.arrays import ranges
from plm.jit import inline, int64, kernel
from plm.lexicon.tree import PrefixTree
from plm.ngram.model import BackoffModel, Tables
from plm.ngram.nodes import stretches
from plm.search.nodes import at

_MOST_SLOTS = 1_000_000  # of the LM are indexed, so that a huge one still loads quickly


class Bigrams(NamedTuple):
    """The arcs of the word LM's one-word states. A state that is not here looks ahead by unigrams."""

    first: np.ndarray  # state s has the bigrams from first[s] to first[s + 1]
    ranks: np.ndarray  # per bigram: its entry's rank, rising within a state
    sums: np.ndarray  # per bigram, and one more: the probability that all earlier ones add to backing off
    spans: np.ndarray  # per node: the first and past-last rank below it


def no_bigrams() -> Bigrams:
    return Bigrams(np.zeros(2, np.int32), np.zeros(0, np.int32), np.zeros(1), np.zeros((0, 2), np.int32))


@kernel
def _fill_spans(tree: PrefixTree, spans: np.ndarray) -> None:
    for node in range(len(spans) - 1, -1, -1):  # the second column holds sizes at first
        spans[node, 1] += tree.first_entry[node + 1] - tree.first_entry[node]
        if node:
            spans[tree.parent[node], 1] += spans[node, 1]
    for node in range(len(spans)):
        rank = spans[node, 0] + tree.first_entry[node + 1] - tree.first_entry[node]
        for child in range(tree.first_child[node], tree.first_child[node + 1]):
            spans[child, 0] = rank
            spans[child, 1] = rank = rank + spans[child, 1]


def _one_word_states(lm: BackoffModel) -> np.ndarray:
    """Return the bounds of the slots of the states that back off to the unigrams, or of fewer if too many."""
    states = lm.tables.states[: len(lm.unigrams) + 1]
    ends = np.cumsum(states["size"].clip(0), dtype=np.int64)
    count = np.argmin(np.append((states["backoff"] == 0) & (ends - ends[0] <= _MOST_SLOTS), False))
    return np.append(0, ends[:count])


def index_bigrams(lm: BackoffModel, tree: PrefixTree, lm_id: np.ndarray) -> Bigrams:
    """Index the bigrams that end in a word of the tree. `lm_id` has each entry's word in `lm`, or -1."""
    spans = np.zeros((len(tree.parent), 2), np.int32)
    _fill_spans(tree, spans)
    words = lm_id[tree.entries] + 1
    by_word = np.repeat(spans[:, 0], np.diff(tree.first_entry))[np.argsort(words)]
    counts = np.bincount(words, minlength=len(lm.unigrams) + 1)
    first_copy, bounds = np.cumsum(counts), _one_word_states(lm)

    sizes, ranks, gains = [np.zeros(2, np.int64)], [by_word[:0]], [np.zeros(1, np.float32)]
    for start, stop in stretches(bounds, 1, len(bounds) - 1):  # all at once would take five times the memory
        part = Tables(lm.tables.states[start:stop], lm.tables.slots[bounds[start] : bounds[stop]])
        arcs = BackoffModel(part, (), order=2, start=0).arcs()
        copies = counts[arcs.word + 1]  # a bigram counts for each of its word's entries
        source, rank = arcs.source.repeat(copies), by_word[ranges(first_copy[arcs.word], copies)]
        backed_off = np.exp(arcs.backoff_weight[arcs.source] + lm.unigrams[arcs.word])
        order = np.argsort(source.astype(np.int64) << 32 | rank)
        sizes.append(np.bincount(source, minlength=stop - start))
        ranks.append(rank[order])
        gains.append((np.exp(arcs.logp) - backed_off).clip(0).repeat(copies)[order])
    first, sums = np.cumsum(np.concatenate(sizes), dtype=np.int32), np.concatenate(gains, dtype=np.float64)
    return Bigrams(first, np.concatenate(ranks), np.cumsum(sums, out=sums), spans)


@inline
def bisect(rising: np.ndarray, low: int, high: int, value: int) -> int:
    """Return the first place from `low` to `high` that holds `value` or more, or else `high`."""
    low, high = int64(low), int64(high)
    while low < high:
        middle = (low + high) >> 1
        is_before = at(rising, middle) < value
        low, high = middle + 1 if is_before else low, high if is_before else middle
    return low


@inline
def bigrams_after(bigrams: Bigrams, lm: Tables, state: int) -> tuple[int, int, float]:
    """Return the range of the bigrams that may follow a state, and the log weight of backing off."""
    state = int64(state)
    if len(bigrams.ranks):
        while at(lm.states, state).backoff:
            state = int64(at(lm.states, state).backoff)
        if state + 1 < len(bigrams.first):
            low, high = int64(at(bigrams.first, state)), int64(at(bigrams.first, state + 1))
            return low, high, np.float64(at(lm.states, state).weight)
    return int64(0), int64(0), 0.0


@inline
def look_ahead(
    bigrams: Bigrams, low: int, high: int, place: int, backed_off: float
) -> tuple[int, int, float]:
    """Narrow a range of bigrams to a node, and add what is left to the log-probability `backed_off`."""
    if low < high:
        low = bisect(bigrams.ranks, low, high, bigrams.spans[np.uint64(place), 0])
        high = bisect(bigrams.ranks, low, high, bigrams.spans[np.uint64(place), 1])
    if low < high:
        backed_off = math.log(at(bigrams.sums, high) - at(bigrams.sums, low) + math.exp(backed_off))
    return low, high, backed_off

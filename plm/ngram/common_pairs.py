"""A word model cut down to its words and its common pairs, from which no training sentence can be read.

It is worked out from the n-grams that a model lists, so it needs neither the text nor the counts.
"""

import numpy as np

from plm.ngram.mixture import renormalise
from plm.ngram.model import BOS, EOS, SPECIAL_WORDS
from plm.ngram.trie import Trie, renumbered, trie_of_ngrams

LEAST_CONTEXTS = 3


def common_pairs(trie: Trie, least_contexts: int = LEAST_CONTEXTS) -> Trie:
    """Return a model of at most two words, whose pairs have the probabilities that `trie` gives them.

    A pair stays if `least_contexts` different words precede it, or as many follow it. Its count would not
    do, since an elicited sentence is said many times. The words are sorted, since a model's own order of
    words is that of its text.
    """
    words = [*SPECIAL_WORDS, *sorted(trie.words[len(SPECIAL_WORDS) :])]
    unigrams, pairs = np.arange(1, 1 + len(words)), _kept_pairs(trie, least_contexts)
    orders = [unigrams, pairs] if len(pairs) else [unigrams]
    ngrams = [renumbered(trie.spell(nodes, k).T, trie.words, words) for k, nodes in enumerate(orders, 1)]
    result, places = trie_of_ngrams(words, ngrams)
    result.logp[places] = trie.logp[np.concatenate(orders)]
    renormalise(result)
    return result


def lone_words(trie: Trie) -> int:
    """Count the words that were a whole sentence. No word list can hide those."""
    triples = _triples(trie)
    return int(((trie.word[trie.parent[trie.parent[triples]]] == BOS) & (trie.word[triples] == EOS)).sum())


def _triples(trie: Trie) -> np.ndarray:
    return np.arange(1 + sum(trie.sizes[:2]), 1 + sum(trie.sizes[:3]))


def _kept_pairs(trie: Trie, least_contexts: int) -> np.ndarray:
    """Return the nodes of the pairs to keep. A model with no trigrams cannot show that any is common."""
    first_pair, first_triple, triples = 1 + trie.sizes[0], 1 + sum(trie.sizes[:2]), _triples(trie)
    triples = triples[trie.suffix[triples] >= first_pair]  # a pruned model may lack the last two words
    left, right = trie.parent[triples], trie.suffix[triples]  # the two pairs of each
    contexts = np.maximum(*(np.bincount(side, minlength=first_triple) for side in (left, right)))
    kept = contexts >= least_contexts
    kept[_sentence_ends(trie, kept, left, right)] = False
    return np.flatnonzero(kept)


def _sentence_ends(trie: Trie, kept: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Find the last pair of each sentence that could be chained from kept pairs alone, as short ones can.

    The chains follow the trigrams, whose pairs are `left` and `right`, so every sentence of the text is
    among them. The last pair of `<s> a b </s>` is `a b`, and that of `<s> a </s>` is `a </s>`.
    """
    opens, closes = trie.word[trie.parent[left]] == BOS, trie.word[right] == EOS
    alone = right[opens & closes & kept[left]]
    reached = np.zeros(len(kept), bool)
    new = right[opens & ~closes & kept[right]]
    steps = kept[left] & kept[right] & ~opens & ~closes
    sources, targets = left[steps], right[steps]
    while len(new):
        reached[new] = True
        new = targets[reached[sources] & ~reached[targets]]
    return np.concatenate([alone, left[closes & reached[left]]])

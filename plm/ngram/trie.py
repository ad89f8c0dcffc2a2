"""A model's n-grams as a prefix tree: what estimation and ARPA files give, and how it is compiled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from plm.ngram.compiling import compile_nodes
from plm.ngram.hashing import ABSENT, KeyTable, numbered, word_keys
from plm.ngram.model import UNK, BackoffModel
from plm.ngram.nodes import Nodes, parents, suffixes


@dataclass(frozen=True)
class Trie(Nodes):
    """A tree that can be walked upwards too. Its `children` cover every order."""

    words: Sequence[str]
    parent: np.ndarray  # int32: the n-gram without its last word

    def spell(self, nodes: np.ndarray, order: int) -> np.ndarray:
        """The word ids of nodes of one order, shape (order, len(nodes))."""
        ngrams = np.empty((order, len(nodes)), np.int32)
        for k in reversed(range(order)):
            ngrams[k], nodes = self.word[nodes], self.parent[nodes]
        return ngrams


def linked_trie(words: Sequence[str], sizes: Sequence[int], parent: np.ndarray, word: np.ndarray) -> Trie:
    """The tree of these nodes, with scores of zero for the caller to fill in."""
    children = np.ones(len(parent) + 1, np.int32)
    children[1:] = np.bincount(parent, minlength=len(parent))  # node 0 counts as its own child
    np.cumsum(children[1:], dtype=np.int32, out=children[1:])
    logp, backoff = np.zeros((2, len(parent)), np.float32)
    return Trie(sizes, word, children, suffixes(sizes, children, word), logp, backoff, words, parent)


def trie_of_nodes(nodes: Nodes, words: Sequence[str]) -> Trie:
    children = np.pad(nodes.children, (0, len(nodes.word) + 1 - len(nodes.children)), "edge")
    parent = np.insert(parents(children, 0, len(nodes.word)), 0, 0)
    return Trie(nodes.sizes, nodes.word, children, nodes.suffix, nodes.logp, nodes.backoff, words, parent)


def _trie_of_keys(words: Sequence[str], keys: Sequence[np.ndarray]) -> Trie:
    """Build a tree from the sorted keys of each order above the first.

    A key is the history's place in its order times `len(words)`, plus the word.
    """
    sizes = [len(words), *map(len, keys)]
    parent, word = [np.zeros(1 + len(words), np.int32)], [np.arange(-1, len(words), dtype=np.int32)]
    for k, listed in enumerate(keys):
        histories = listed // len(words)
        parent.append((histories + 1 + sum(sizes[:k])).astype(np.int32))
        word.append((listed - histories * len(words)).astype(np.int32))
    return linked_trie(words, sizes, np.concatenate(parent), np.concatenate(word))


def trie_of_ngrams(words: Sequence[str], ngrams: Sequence[np.ndarray]) -> tuple[Trie, np.ndarray]:
    """The tree of each order's rows of word ids and of their prefixes; and the node of every row."""
    places = [rows[:, 0] for rows in ngrams]  # of each n-gram's first words, among those of that order
    keys, nodes, first = [], [1 + places[0]], 1 + len(words)
    for k in range(1, len(ngrams)):
        pairs = zip(places[k:], ngrams[k:], strict=True)
        distinct, found = numbered(
            np.concatenate([p * np.int64(len(words)) + rows[:, k] for p, rows in pairs])
        )
        places[k:] = np.split(found, np.cumsum([len(rows) for rows in ngrams[k:-1]], dtype=np.int64))
        keys.append(distinct)
        nodes.append(first + places[k])
        first += len(distinct)
    return _trie_of_keys(words, keys), np.concatenate(nodes)


def renumbered(ngrams: np.ndarray, words: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """Turn places in `words` into places in `known`. A missing word becomes UNK, and padding stays -1."""
    new_id = np.maximum(KeyTable(word_keys([known])).find(word_keys([words])), UNK)
    return np.append(new_id, np.int32(ABSENT))[ngrams]


def trie_of_parts(
    words: Sequence[str],
    ngrams: np.ndarray,
    order: int,
    select: Callable[[np.ndarray, np.ndarray], np.ndarray] | None,
) -> Trie:
    """The tree of every stretch of up to `order` words in rows of word ids, which -1 pads.

    `select` is called for each order above the first, with sorted pairs of a history's place in its order
    and a word, and says which to keep. Whatever contains a dropped n-gram is dropped too.
    """
    keys, places = [], ngrams
    for k in range(1, order):
        is_open = (places[:, :-1] != ABSENT) & (places[:, 1:] != ABSENT)
        distinct, found = numbered(places[:, :-1][is_open] * np.int64(len(words)) + ngrams[:, k:][is_open])
        if select:
            kept = select(*np.divmod(distinct, len(words)))
            distinct, found = distinct[kept], np.where(kept, np.cumsum(kept) - 1, ABSENT)[found]
        places = np.full(is_open.shape, ABSENT, np.int32)
        places[is_open] = found
        keys.append(distinct)
    return _trie_of_keys(words, keys)


def compile_trie(trie: Trie) -> BackoffModel:
    return compile_nodes(trie, trie.words)

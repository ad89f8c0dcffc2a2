"""A model's n-grams as a prefix tree: what estimation and ARPA files give, and how it is compiled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from plm.jit import kernel
from plm.ngram.hashing import ABSENT, KeyTable, numbered, word_keys
from plm.ngram.model import BOS, FREE, NEVER, SLOT, STATE, UNK, BackoffModel, Tables, word_hash

MAX_NODES = 2**31 - 1


@dataclass(frozen=True)
class Trie:
    """Node 0 is the empty n-gram and node 1 + w is word w. Nodes are sorted by parent, then word."""

    words: Sequence[str]
    sizes: Sequence[int]  # how many n-grams each order has, unigrams first
    parent: np.ndarray  # int32: the n-gram without its last word
    word: np.ndarray  # int32: its last word
    children: np.ndarray  # int32: node i is extended by the nodes from children[i] up to children[i + 1]
    suffix: np.ndarray  # int32: its longest proper suffix that is a node
    logp: np.ndarray  # float32
    backoff: np.ndarray  # float32, a natural log too

    def spell(self, nodes: np.ndarray, order: int) -> np.ndarray:
        """The word ids of nodes of one order, shape (order, len(nodes))."""
        ngrams = np.empty((order, len(nodes)), np.int32)
        for k in reversed(range(order)):
            ngrams[k], nodes = self.word[nodes], self.parent[nodes]
        return ngrams


@kernel
def _link(parent: np.ndarray, word: np.ndarray, children: np.ndarray, suffix: np.ndarray) -> None:
    for node in range(1, len(parent)):
        children[parent[node] + 1] += 1
    children[0] = 1
    for node in range(len(parent)):
        children[node + 1] += children[node]
    for node in range(children[1], len(parent)):
        found = 1 + word[node]
        context = suffix[parent[node]]
        while context:
            low, size = np.int64(children[context]), children[context + 1] - children[context]
            while size > 1:
                half = size >> 1
                low += half * (word[np.uint64(low + half)] <= word[node])
                size -= half
            if size and word[low] == word[node]:
                found = low
                break
            context = suffix[context]
        suffix[node] = found


def linked_trie(words: Sequence[str], sizes: Sequence[int], parent: np.ndarray, word: np.ndarray) -> Trie:
    """The tree of these nodes, with scores of zero for the caller to fill in."""
    children, suffix = np.zeros(len(parent) + 1, np.int32), np.zeros(len(parent), np.int32)
    _link(parent, word, children, suffix)
    logp, backoff = np.zeros((2, len(parent)), np.float32)
    return Trie(words, sizes, parent, word, children, suffix, logp, backoff)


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


@kernel
def _fill_states(
    nodes: np.ndarray, suffix: np.ndarray, backoff: np.ndarray, state_of: np.ndarray, states: np.ndarray
) -> None:
    """Fill in `states` and `state_of`.

    `nodes` lists the nodes that are states; any other gets the state of its suffix.
    """
    state = 1
    for node in range(1, len(suffix)):
        shorter = state_of[suffix[node]]
        state_of[node] = shorter
        if state < len(nodes) and nodes[state] == node:
            states[state].backoff = shorter
            states[state].weight = backoff[node]
            state_of[node] = state
            state += 1


@kernel
def _fill_slots(
    nodes: np.ndarray,
    children: np.ndarray,
    word: np.ndarray,
    logp: np.ndarray,
    state_of: np.ndarray,
    tables: Tables,
) -> None:
    for state in range(len(nodes)):
        context = tables.states[state]
        for node in range(children[nodes[state]], children[nodes[state] + 1]):
            hashed = word_hash(word[node])
            context.filter |= 1 << (hashed & 63)
            place = (hashed * context.size) >> 32 if state else word[node]
            while tables.slots[context.first + place].word != FREE:
                place = place + 1 if place + 1 < context.size else 0
            slot = tables.slots[context.first + place]
            slot.word, slot.logp, slot.next = word[node], logp[node], state_of[node]


def compile_trie(trie: Trie) -> BackoffModel:
    successors = np.diff(trie.children)
    nodes = np.flatnonzero((successors > 0) | (trie.backoff != 0))
    size = successors[nodes]
    size[1:] *= 1 + (size[1:] > 4)  # a few arcs are scanned; more need free slots to end a search early
    room = np.zeros((len(nodes) + 1) * STATE.itemsize, np.uint8)
    skip = -room.ctypes.data % STATE.itemsize  # so that no state lies across two cache lines
    states = room[skip : skip - STATE.itemsize].view(STATE)
    states["size"] = size
    states["first"] = np.cumsum(size) - size
    slots = np.zeros(size.sum(), SLOT)
    slots["word"] = FREE
    state_of = np.zeros(len(trie.word), np.int32)
    _fill_states(nodes, trie.suffix, trie.backoff, state_of, states)
    _fill_slots(nodes, trie.children, trie.word, trie.logp, state_of, Tables(states, slots))
    slots["logp"][BOS] = NEVER
    return BackoffModel(
        Tables(states, slots), trie.words, order=len(trie.sizes), start=int(state_of[1 + BOS])
    )

"""A model's n-grams as a prefix tree: what estimation and ARPA files give, and how it is compiled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plm.jit import kernel
from plm.ngram.model import BOS, FREE, NEVER, SLOT, STATE, BackoffModel, Tables, word_hash

MAX_ORDER = 16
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


@kernel
def _fill_states(
    nodes: np.ndarray, suffix: np.ndarray, backoff: np.ndarray, state_of: np.ndarray, states: np.ndarray
) -> None:
    """`nodes` are those that are states. Any other node gets the state of its suffix."""
    state = 1
    for node in range(1, len(suffix)):
        shorter = state_of[suffix[node]]
        state_of[node] = shorter
        if state < len(nodes) and nodes[state] == node:
            states[state].backoff = shorter
            states[state].weight = backoff[node]
            states[state].mass = backoff[node] + states[shorter].mass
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
    states = np.zeros(len(nodes), STATE)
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

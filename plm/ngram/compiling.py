"""Turning a prefix tree into the tables of a `BackoffModel`."""

from collections.abc import Sequence

import numpy as np

from plm.jit import inline, kernel
from plm.ngram.model import BOS, FREE, NEVER, SLOT, STATE, BackoffModel, Tables, filter_bit, word_hash
from plm.ngram.nodes import Nodes, stretches
from plm.ngram.pages import release, reserved

_MANY_NODES = 1 << 20  # with more, a look-up's time goes to waiting for memory, not to trying slots
_GROUP_BITS = 7  # a node's state is counted from the first of its group of nodes, so that a byte holds it


@inline
def _room(node: int, arcs: int, nodes: int) -> int:
    """A lone arc needs no slot, and a few are scanned. More need free slots, to end a search early."""
    if arcs == 1:
        return 0
    if arcs <= 4 or not node:
        return arcs
    return arcs + arcs // 8 if nodes > _MANY_NODES else 2 * arcs


@kernel
def _number_states(
    children: np.ndarray, backoff: np.ndarray, before: np.ndarray, rank: np.ndarray
) -> tuple[int, int]:
    """Count the states and the slots. Fill in the states before each group, and each state's rank in it."""
    states = slots = 0
    for node in range(len(children) - 1):
        group, arcs = node >> _GROUP_BITS, children[node + 1] - children[node]
        if node == group << _GROUP_BITS:
            before[group] = states
        if arcs or backoff[node]:
            states, slots = states + 1, slots + _room(node, arcs, len(rank))
            rank[node] = states - before[group]
    return states, slots


@inline
def _state_of(node: int, suffix: np.ndarray, before: np.ndarray, rank: np.ndarray) -> int:
    """A node that is no state gets that of its suffix."""
    at = np.uint32(node)
    while not rank[at]:
        at = np.uint32(suffix[at])
    return before[at >> _GROUP_BITS] + rank[at] - 1


@kernel
def _fill(
    start: int,
    stop: int,
    end: int,
    tree: tuple[np.ndarray, ...],
    before: np.ndarray,
    rank: np.ndarray,
    tables: Tables,
) -> int:
    """Fill in the states of a range of nodes, whose slots lie before `end`. Returns where they start."""
    word, logp, suffix, children, backoff = tree
    for node in range(stop - 1, start - 1, -1):
        if not rank[node]:
            continue
        context = tables.states[_state_of(node, suffix, before, rank)]
        context.backoff, context.weight = (
            _state_of(suffix[node], suffix, before, rank),
            backoff[node] if node else 0,
        )
        low, arcs = children[node], children[node + 1] - children[node]
        if arcs == 1:
            context.size, context.filter = ~word[low], np.float32(logp[low]).view(np.int32)
            context.first = _state_of(low, suffix, before, rank)
            continue
        size = _room(node, arcs, len(rank))
        end -= size
        context.size, context.first = size, end
        for place in range(size):
            tables.slots[end + place].word = FREE
        for child in range(low, low + arcs):  # in order of word, which `step` relies on
            hashed = word_hash(word[child])
            context.filter |= 1 << filter_bit(hashed)
            place = (hashed * size) >> 32 if node else word[child]
            while tables.slots[end + place].word != FREE:
                place = place + 1 if place + 1 < size else 0
            slot = tables.slots[end + place]
            slot.word, slot.logp, slot.next = word[child], logp[child], _state_of(child, suffix, before, rank)
    return end


def compile_nodes(nodes: Nodes, words: Sequence[str] | bytes, *, consume: bool = False) -> BackoffModel:
    """Make the model of a tree. `consume` spoils the tree, and frees its memory as the model grows."""
    children = nodes.children
    before, rank = np.zeros((len(children) >> _GROUP_BITS) + 1, np.int32), reserved(len(nodes.word), np.uint8)
    num_states, end = _number_states(children, nodes.backoff, before, rank)
    tables = Tables(reserved(num_states, STATE), reserved(end, SLOT))
    first_state = int(_state_of(1 + BOS, nodes.suffix, before, rank))
    tree = nodes.word, nodes.logp, nodes.suffix, children, nodes.backoff
    for start, stop in reversed([*stretches(children, 0, len(children) - 1)]):
        end = _fill(start, stop, end, tree, before, rank, tables)
        if consume:
            for column in nodes.word, nodes.logp, nodes.suffix, rank:
                release(column, int(children[start]))
            for column in children, nodes.backoff:
                release(column, start + 1)
    tables.slots["logp"][BOS] = NEVER
    return BackoffModel(tables, words, order=len(nodes.sizes), start=first_state)

"""The least that describes a prefix tree of n-grams, and finding many nodes in it at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from plm.jit import kernel
from plm.ngram.hashing import ABSENT
from plm.ngram.intrinsics import prefetch
from plm.ngram.pages import CHUNK, reserved

MAX_NODES = 2**31 - 1
_LANES = 256
_LANE = np.dtype(
    [("index", "u8"), ("size", "i8")]
)  # a search, and how many children it has yet to tell apart


@dataclass(frozen=True)
class Nodes:
    """Node 0 is the empty n-gram and node 1 + w is word w. Nodes are sorted by parent, then word."""

    sizes: Sequence[int]  # how many n-grams each order has, unigrams first
    word: np.ndarray  # int32: the n-gram's last word
    # int32: node i is extended by the nodes from children[i] up to children[i + 1].
    # The top order may be left out.
    children: np.ndarray
    suffix: np.ndarray  # int32: its longest proper suffix that is a node
    logp: np.ndarray  # float32
    backoff: np.ndarray  # float32, a natural log too


def stretches(children: np.ndarray, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Cut a range of nodes into ranges that are short and have few children, or are one node."""
    while start < stop:
        ends = children[start + 1 : min(start + CHUNK, stop) + 1]
        end = start + max(int(np.count_nonzero(ends - children[start] <= CHUNK)), 1)
        yield start, end
        start = end


def parents(children: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Repeat each node of a range once for each of its children."""
    return np.arange(start, stop, dtype=np.int32).repeat(
        children[start + 1 : stop + 1] - children[start:stop]
    )


@kernel
def _descend(
    children: np.ndarray, word: np.ndarray, nodes: np.ndarray, wanted: np.ndarray, lanes: np.ndarray
) -> None:
    """The binary searches of many nodes take turns, so that their waits for memory overlap."""
    for first in range(0, len(nodes), _LANES):
        batch, live = range(np.uint64(first), np.uint64(min(first + _LANES, len(nodes)))), 0
        for i in batch:
            node = nodes[i]
            low, size = 1 + wanted[i], node + 1  # right for node 0, and an empty span for ABSENT
            if node > 0:
                low = children[np.uint64(node)]
                size = children[np.uint64(node + 1)] - low
            nodes[i] = low if size else 0
            prefetch(word, low + (size >> 1))
            lane = lanes[np.uint64(live)]
            lane.index, lane.size = i, size
            live += size > 1
        while live:
            turns, live = live, 0
            for turn in range(turns):
                i, size = lanes[turn].index, lanes[turn].size
                half = size >> 1
                # The compiler would turn a comparison into a branch, which is mispredicted half the time.
                low = nodes[i] + (half & ((word[np.uint64(nodes[i] + half)] - wanted[i] - 1) >> 32))
                nodes[i], size = low, size - half
                prefetch(word, low + (size >> 1))
                lane = lanes[np.uint64(live)]
                lane.index, lane.size = i, size
                live += size > 1
        for i in batch:
            if word[np.uint64(nodes[i])] != wanted[i]:
                nodes[i] = ABSENT


def extended(children: np.ndarray, word: np.ndarray, nodes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Find the child of each node that adds the wanted word. ABSENT stands for none, in both."""
    found = nodes.astype(np.int32)
    _descend(children, word, found, np.ascontiguousarray(wanted, np.int32), np.empty(_LANES, _LANE))
    return found


def suffixes(sizes: Sequence[int], children: np.ndarray, word: np.ndarray) -> np.ndarray:
    """Find each node's longest proper suffix that is a node."""
    suffix = reserved(len(word), np.int32)
    for order in pairwise(accumulate(sizes[:-1], initial=1)):
        for start, stop in stretches(children, *order):
            own = slice(children[start], children[stop])
            contexts, wanted = suffix[parents(children, start, stop)], word[own]
            found = extended(children, word, contexts, wanted)
            while len(missing := np.flatnonzero(found == ABSENT)):
                contexts[missing] = suffix[contexts[missing]]
                found[missing] = extended(children, word, contexts[missing], wanted[missing])
            suffix[own] = found
    return suffix

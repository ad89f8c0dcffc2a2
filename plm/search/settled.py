"""How many of a segment's words no later frame can change."""

import numpy as np

from plm.search.backtrace import SOURCE, TARGET
from plm.search.nodes import NONE, SearchState

Arcs = tuple[np.ndarray, np.ndarray]  # whole numbers and scores, as `harvest` gives them


def count_settled(space: SearchState, taken: list[Arcs]) -> int:
    """Count the words that all hypotheses begin with. `taken` holds the arcs that the tree has forgotten."""
    nodes = space.nodes[: space.status["nodes"][0]]
    serial, root, parent = nodes["serial"], nodes["root"], nodes["parent"]
    ends = np.flatnonzero((root == np.arange(len(nodes))) & (parent != NONE))
    before: dict[int, int] = {}  # of each state, on its best path
    for arcs, _ in taken:  # a winner comes before its rivals
        before.update(zip(arcs[TARGET, ::-1].tolist(), arcs[SOURCE, ::-1].tolist(), strict=True))
    before.update(zip(serial[ends].tolist(), serial[root[parent[ends]]].tolist(), strict=True))

    states = set(serial[root[space.active[: space.status["active"][0]]]].tolist())
    while len(states) > 1:
        states.remove(latest := max(states))
        states.add(before[latest])
    state, count = states.pop(), 0
    while state:
        state, count = before[state], count + 1
    return count


def joined(pieces: list[Arcs]) -> Arcs:
    whole, scores = map(np.hstack, zip(*pieces, strict=True))
    return whole, scores

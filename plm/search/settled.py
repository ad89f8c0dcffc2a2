"""How many of a segment's words no later frame can change."""

import numpy as np

from plm.search.backtrace import LABEL, SOURCE, TARGET
from plm.search.nodes import NONE, SPACE_ENTRY, SearchState

Arcs = tuple[np.ndarray, np.ndarray]  # whole numbers and scores, as `harvest` gives them


def count_settled(space: SearchState, taken: list[Arcs]) -> int:
    """Count the words that all hypotheses begin with. `taken` holds the arcs that the tree has forgotten."""
    nodes = space.nodes[: space.status["nodes"][0]]
    serial, root, parent = nodes["serial"], nodes["root"], nodes["parent"]
    ends = np.flatnonzero((root == np.arange(len(nodes))) & (parent != NONE))
    before: dict[int, int] = {}  # of each state, on its best path
    is_word: dict[int, bool] = {}  # whether the arc from there is more than a lone space
    for arcs, _ in taken:  # a winner comes before its rivals
        targets = arcs[TARGET, ::-1].tolist()
        before.update(zip(targets, arcs[SOURCE, ::-1].tolist(), strict=True))
        is_word.update(zip(targets, (arcs[LABEL, ::-1] > 0).tolist(), strict=True))
    before.update(zip(serial[ends].tolist(), serial[root[parent[ends]]].tolist(), strict=True))
    is_word.update(zip(serial[ends].tolist(), (nodes["entry"][ends] != SPACE_ENTRY).tolist(), strict=True))

    states = set(serial[root[space.active[: space.status["active"][0]]]].tolist())
    while len(states) > 1:
        states.remove(latest := max(states))
        states.add(before[latest])
    state, count = states.pop(), 0
    while state:
        state, count = before[state], count + is_word[state]
    return count


def joined(pieces: list[Arcs]) -> Arcs:
    whole, scores = map(np.hstack, zip(*pieces, strict=True))
    return whole, scores

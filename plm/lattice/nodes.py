"""A lattice with its words on nodes and posteriors on its edges, as a neural network reads it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plm.errors import InputError
from plm.jit import jit
from plm.lattice.lattice import Lattice
from plm.lattice.paths import arc_words
from plm.lattice.posteriors import arc_posteriors
from plm.lattice.prune import prune

START, END = "<s>", "</s>"
BEAM = 8.0  # nats below the best path
MAX_NODES = 20_000
MAX_EDGES = 500_000

_NEGLIGIBLE = 1e-7  # without it, a run of optional words would join each to all that follow


class WordGraph(NamedTuple):
    """Nodes are in topological order, from START to END. Edges are sorted by target."""

    words: Sequence[str]
    posterior: np.ndarray  # of each node
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray  # each edge's posterior

    @property
    def is_path(self) -> bool:
        return len(self.source) == len(self.words) - 1


def word_graph(lattice: Lattice) -> WordGraph:
    """Move the words onto nodes.

    Arcs of one word into one state become one node, and epsilons are removed. A path weighs `exp(its total)`.
    """
    if lattice.num_arcs >= lattice.num_states:
        lattice = prune(lattice, BEAM)
    posterior = arc_posteriors(lattice)
    if lattice.num_arcs and not posterior.sum() > 0:
        raise InputError("every path of the lattice has a probability of 0")
    if lattice.num_arcs and not abs(posterior[lattice.source == 0].sum() - 1) < 0.01:  # lost in rounding
        raise InputError("the lattice's scores are too large to add up; give log probabilities")
    word, ids = arc_words(lattice)
    order = np.lexsort((word, lattice.target))
    arcs = lattice.source[order], lattice.target[order], word[order], posterior[order]
    node_words, mass, source, target, weight = _connect(*arcs, lattice.num_states)
    if len(mass) > MAX_NODES or not len(source):
        raise InputError(
            f"the lattice has over {MAX_NODES:,} likely words or {MAX_EDGES:,} links; prune it, or split it"
        )
    names = list(ids)
    return WordGraph([START, *map(names.__getitem__, node_words.tolist()), END], mass, source, target, weight)


def check_lattice(lattice: Lattice) -> None:
    """Refuse a lattice that holds no word, or that `word_graph` would refuse."""
    if not lattice.label.any():
        raise InputError("the lattice is empty")
    word_graph(lattice)


@jit
def _connect(
    source: np.ndarray, target: np.ndarray, word: np.ndarray, posterior: np.ndarray, num_states: int
) -> tuple[np.ndarray, ...]:
    """Make nodes and edges of arcs that are sorted by target, then word.

    Past the limit it returns no edges.
    """
    node_words, mass = [0 for _ in range(0)], [1.0]
    edges = [(0, 0, 0.0) for _ in range(0)]
    # For each state, the nodes that can be the last word before it, with the probability of both.
    last, first = [(0, 1.0)], np.zeros(num_states + 1, np.int64)
    first[1] = 1
    passing = np.zeros(num_states)
    passing[0] = 1.0
    for arc in range(len(source)):
        passing[target[arc]] += posterior[arc]
    sums, found = np.zeros(len(source) + 1), [0 for _ in range(0)]
    steps = 0
    for arc in range(len(source)):
        start, state = source[arc], target[arc]
        steps += first[start + 1] - first[start]
        if steps > 20 * MAX_EDGES or len(edges) > MAX_EDGES:
            break
        for entry in range(first[start], first[start + 1] if posterior[arc] > 0 else 0):
            node, joint = last[entry]
            if not sums[node]:
                found.append(node)
            sums[node] += max(joint * (posterior[arc] / passing[start]), 1e-300)
        ends_state = arc + 1 == len(source) or target[arc + 1] != state
        if ends_state or word[arc + 1] != word[arc]:
            total = 0.0
            for node in found:
                if word[arc]:
                    edges.append((node, len(mass), sums[node]))
                elif sums[node] > _NEGLIGIBLE * min(mass[node], passing[state]):
                    last.append((node, sums[node]))
                total, sums[node] = total + sums[node], 0.0
            found.clear()
            if word[arc] and total:
                last.append((len(mass), total))
                node_words.append(word[arc])
                mass.append(total)
        if ends_state:
            first[state + 1] = len(last)
    for entry in range(first[-2], first[-1]):
        edges.append((last[entry][0], len(mass), last[entry][1]))
    mass.append(1.0)
    count = len(edges) if first[-1] else 0
    before, after, weight = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count)
    for edge in range(count):
        before[edge], after[edge], weight[edge] = edges[edge]
    return np.array(node_words), np.array(mass), before, after, weight

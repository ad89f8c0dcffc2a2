"""The best paths of a lattice. A path is an array of arc indices, in order."""

import heapq

import numpy as np

from plm.jit import jit
from plm.lattice.lattice import Label, Lattice
from plm.lattice.word import stretches

_CUTS = 16  # paths that are tried for each text of an n-best list


def best_path(lattice: Lattice) -> np.ndarray:
    return _best_path(lattice.source, lattice.target, lattice.total)


def path_words(lattice: Lattice, arcs: np.ndarray) -> list[str]:
    labels = lattice.labels
    return [labels[label].word for label in lattice.label[arcs].tolist() if label]


def path_labels(lattice: Lattice, arcs: np.ndarray) -> list[Label]:
    labels = lattice.labels
    return [labels[label] for label in lattice.label[arcs].tolist() if label]


def path_stretches(lattice: Lattice, arcs: np.ndarray) -> list[str]:
    """Write a path's words as the stretches of text that spaces divide."""
    return stretches(path_labels(lattice, arcs))


def best_texts(lattice: Lattice, n: int) -> dict[str, np.ndarray]:
    """Return up to `n` different texts, best first, each with its best path."""
    # One text without spaces may be cut into words in many ways.
    tried = n * _CUTS if any(label.attached for label in lattice.labels) else n
    paths: dict[str, np.ndarray] = {}
    for arcs in nbest(lattice, tried):
        if len(paths) < n:
            paths.setdefault(" ".join(path_stretches(lattice, arcs)), arcs)
    return paths


def nbest(lattice: Lattice, n: int) -> list[np.ndarray]:
    """The best path of each of the `n` best word strings, best first."""
    if n < 1:
        return []
    if n > 1 and lattice.num_arcs:
        paths = _nbest(lattice.source, lattice.target, arc_words(lattice)[0], lattice.total, n)
        if paths:
            return paths
    return [best_path(lattice)]


def arc_words(lattice: Lattice) -> tuple[np.ndarray, dict[str, int]]:
    """Number the words by spelling, with epsilon as 0. Returns each arc's number and each word's."""
    numbers: dict[str, int] = {}
    of_label = [numbers.setdefault(label.word, len(numbers)) for label in lattice.labels]
    return np.array(of_label, np.int64)[lattice.label], numbers


@jit
def best_completions(
    source: np.ndarray, target: np.ndarray, total: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each state, the score of its best way to the final state and that way's first arc."""
    num_states = source[-1] + 2 if len(source) else 1
    score, way = np.zeros(num_states, np.float64), np.empty(num_states, np.int64)
    way[:] = -1
    for arc in range(len(source) - 1, -1, -1):
        through = total[arc] + score[target[arc]]
        if way[source[arc]] < 0 or through >= score[source[arc]]:
            score[source[arc]], way[source[arc]] = through, arc
    return score, way


@jit
def _best_path(source: np.ndarray, target: np.ndarray, total: np.ndarray) -> np.ndarray:
    way = best_completions(source, target, total)[1]
    path, length, arc = np.empty(len(way), np.int64), 0, way[0]
    while arc >= 0:
        path[length] = arc
        length += 1
        arc = way[target[arc]]
    return path[:length]


@jit
def _nbest(
    source: np.ndarray, target: np.ndarray, word: np.ndarray, total: np.ndarray, n: int
) -> list[np.ndarray]:
    """Find the `n` best word strings by A*, which reaches each state by its prefixes in order of score.

    Only the first `n` distinct prefixes at a state go on, since any later one has `n` better rivals
    for each ending. That bounds the work by `n` times the arcs, whatever paths share words or scores.
    """
    completion = best_completions(source, target, total)[0]
    final = len(completion) - 1
    last_arc, visits = np.zeros(final + 1, np.int64), np.zeros(final + 1, np.int64)
    for arc in range(len(source)):
        last_arc[source[arc]] = arc
    # One table for two jobs: (prefix, word) numbers the longer prefix; (prefix, ~state) marks a visit.
    known = {(0, 0): 0}
    steps = [(-1, -1, 0, 0)]  # each partial path's parent, last arc, length and prefix
    queue = [(0.0, 0, 0)]  # loss against the best path; parent, negated to go depth first on ties; arc
    queue.pop()
    paths = []
    state, loss = 0, 0.0
    while True:
        step = len(steps) - 1
        if state == final:
            path = np.empty(steps[step][2], np.int64)
            while step:
                path[steps[step][2] - 1] = steps[step][1]
                step = steps[step][0]
            paths.append(path)
            if len(paths) == n:
                return paths
        else:
            arc = last_arc[state]
            while arc >= 0 and source[arc] == state:
                extra = completion[state] - (total[arc] + completion[target[arc]])
                if extra < np.inf:
                    heapq.heappush(queue, (loss + extra, -step, arc))
                arc -= 1
        while True:
            if not queue:
                return paths
            loss, parent, arc = heapq.heappop(queue)
            state = target[arc]
            if visits[state] == n:
                continue
            _, _, length, prefix = steps[-parent]
            if word[arc]:
                prefix = known.setdefault((prefix, word[arc]), len(known))
            if (prefix, ~state) not in known:
                known[prefix, ~state] = 0
                visits[state] += 1
                steps.append((-parent, arc, length + 1, prefix))
                break

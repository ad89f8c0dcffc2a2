"""k2's frame-level lattices become word lattices.

Arcs with a context begin a word or end the sentence. Those that share a frame, a context and a token
are interchangeable, and make one node of the word lattice. Between two nodes, each lexicon entry keeps
its best alignment.
"""

from typing import NamedTuple

import numpy as np

from plm.graph.store import StoredGraph
from plm.graph.vocabulary import boundary_label
from plm.jit import jit
from plm.lattice.build import make_lattice
from plm.lattice.lattice import ACOUSTIC, EPSILON, Lattice
from plm.lattice.weights import Weights, total_scores

_SLACK = 1e-3  # keeps rounding from cutting the best path


class FrameLattice(NamedTuple):
    """Each arc takes one frame. States are in order of time, and arcs in order of source."""

    source: np.ndarray
    target: np.ndarray
    token: np.ndarray  # a graph label: 0 is the blank, -1 ends the sentence
    entry: np.ndarray
    context: np.ndarray
    lm: np.ndarray


# A walk's hypotheses, and the word arcs that they become, are rows with these columns.
_SCORE, _ACOUSTIC, _LM, _ENTRY, _BEGIN, _END, _PLACE, _NEXT, _FROM, _WIDTH = range(10)


@jit
def _state_frames(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    frame = np.zeros(target.max() + 1, np.int64)
    for arc in range(len(source)):
        frame[target[arc]] = frame[source[arc]] + 1
    return frame


@jit
def _doubled(rows: np.ndarray) -> np.ndarray:
    return np.concatenate((rows, np.empty_like(rows)))


@jit
def _keep_best(rows: np.ndarray, count: int, head: np.ndarray, place: int) -> int:
    """Offer `rows[count]` to the list of a place, which holds one row per entry. Returns the new count."""
    rows[count, _PLACE] = place
    other = head[place]
    while other >= 0 and rows[other, _ENTRY] != rows[count, _ENTRY]:
        other = int(rows[other, _NEXT])
    if other < 0:
        rows[count, _NEXT], head[place] = head[place], count
        return count + 1
    if rows[count, _SCORE] > rows[other, _SCORE]:
        for column in range(_PLACE):
            rows[other, column] = rows[count, column]
    return count


@jit
def _walk(
    frames: FrameLattice,
    frame: np.ndarray,
    acoustic: np.ndarray,
    score: np.ndarray,
    node: np.ndarray,
    boundary: int,
    beam: float,
) -> np.ndarray:
    """Walk from each node to the next ones. `node` is the node that each arc leaves, or -1."""
    source, target, token, entry, _, lm = frames
    states, last = target.max() + 1, node.max() + 1
    first_arc = np.searchsorted(source, np.arange(states + 1))
    by_node = np.flatnonzero(node >= 0)
    by_node = by_node[np.argsort(node[by_node])]
    first_of_node = np.searchsorted(node[by_node], np.arange(last + 1))
    ahead = np.full(states, -np.inf)
    ahead[-1] = 0.0
    for arc in range(len(source) - 1, -1, -1):
        ahead[source[arc]] = max(ahead[source[arc]], score[arc] + ahead[target[arc]])
    floor = ahead[0] - beam - _SLACK
    behind = np.full(last + 1, -np.inf)
    behind[0] = 0.0

    walk, words, num_words = np.empty((256, _WIDTH)), np.empty((256, _WIDTH)), 0
    at_state, at_node = np.full(states, -1), np.full(last + 1, -1)
    for origin in range(last):
        walk[0] = 0.0
        walk[0, _BEGIN] = -1
        row, count, first_word = 0, 1, num_words
        while row < count:  # first in, first out is the order of time
            state = int(walk[row, _PLACE])
            low = first_arc[state] if row else first_of_node[origin]
            high = first_arc[state + 1] if row else first_of_node[origin + 1]
            if count + high - low >= len(walk) or num_words + high - low >= len(words):
                if count + high - low >= len(walk):
                    walk = _doubled(walk)
                else:
                    words = _doubled(words)
                continue
            for index in range(low, high):
                arc = index if row else by_node[index]
                if behind[origin] + walk[row, _SCORE] + score[arc] + ahead[target[arc]] < floor:
                    continue
                if row and node[arc] >= 0:
                    for column in range(_PLACE):
                        words[num_words, column] = walk[row, column]
                    words[num_words, _FROM] = origin
                    num_words = _keep_best(words, num_words, at_node, node[arc])
                    continue
                for column in range(_PLACE):
                    walk[count, column] = walk[row, column]
                walk[count, _SCORE] += score[arc]
                walk[count, _ACOUSTIC] += acoustic[arc]
                walk[count, _LM] += lm[arc]
                walk[count, _ENTRY] += entry[arc]
                if token[arc] < 0:
                    walk[count, _BEGIN] = walk[count, _END] = frame[arc]
                    words[num_words] = walk[count]
                    words[num_words, _FROM] = origin
                    num_words = _keep_best(words, num_words, at_node, last)
                    continue
                if token[arc] > 0 and token[arc] != boundary:
                    walk[count, _END] = frame[arc] + 1
                    if walk[count, _BEGIN] < 0:
                        walk[count, _BEGIN] = frame[arc]
                count = _keep_best(walk, count, at_state, np.int64(target[arc]))
            row += 1
        for row in range(count):
            at_state[int(walk[row, _PLACE])] = -1
        for word in range(first_word, num_words):
            reached = int(words[word, _PLACE])
            at_node[reached] = -1
            behind[reached] = max(behind[reached], behind[origin] + words[word, _SCORE])
    return words[:num_words]


def word_lattice(
    frames: FrameLattice,
    logp: np.ndarray,
    graph: StoredGraph,
    weights: Weights,
    *,
    beam: float,
    frame_seconds: float,
) -> Lattice:
    """Turn a frame lattice that holds a path into a word lattice. `logp` has one column per graph label."""
    frame = _state_frames(frames.source, frames.target)[frames.source]
    acoustic = np.where(frames.token < 0, 0, logp[np.minimum(frame, len(logp) - 1), frames.token])
    score = total_scores({ACOUSTIC: acoustic, graph.lm_column: frames.lm}, frames.entry > 0, weights)

    # The first word begins at the start state, node 0, so that it takes in the silence before it.
    node = np.where(frames.source == 0, 0, -1)
    cuts = np.flatnonzero(frames.context)
    contexts = frames.context[cuts]
    key = (frame[cuts] * (int(contexts.max()) + 1) + contexts) * (logp.shape[1] + 1) + frames.token[cuts] + 1
    node[cuts] = 1 + np.unique(key, return_inverse=True)[1]
    rows = _walk(frames, frame, acoustic, score, node, boundary_label(graph.tokens) or 0, float(beam))

    scores = {
        ACOUSTIC: rows[:, _ACOUSTIC].astype(np.float32),
        graph.lm_column: rows[:, _LM].astype(np.float32),
    }
    source, target, entry = rows[:, [_FROM, _PLACE, _ENTRY]].T.astype(np.int32)
    begin, end = np.maximum(rows[:, [_BEGIN, _END]].T, 0) * frame_seconds
    total = total_scores(scores, entry > 0, weights)
    return make_lattice(
        graph.labels, source, target, entry, begin, end, scores, total, start=0, final=node.max() + 1
    )


def empty_lattice(lm_column: str) -> Lattice:
    whole, real = np.zeros(0, np.int32), np.zeros(0, np.float32)
    return Lattice([EPSILON], whole, whole, whole, real, real, {ACOUSTIC: real, lm_column: real}, np.zeros(0))

"""Greedy decoding: the likeliest token of each frame."""

import numpy as np

from plm.jit import jit
from plm.lattice.lattice import ACOUSTIC, EPSILON, Lattice
from plm.lexicon.entries import Lexicon
from plm.search.doubts import measure_doubts
from plm.search.writer import PlainWriter
from plm.text.tokens import Tokens


@jit
def _collapse(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the token of each run of equal ones, and the frame and the log-score at each run's edge."""
    tokens, edges = np.empty(len(rows), np.int64), np.empty(len(rows) + 1, np.int64)
    scores, count, score = np.empty(len(rows) + 1), 0, 0.0
    for t in range(len(rows)):
        if not t or rows[t].best != rows[t - 1].best:
            tokens[count], edges[count], scores[count] = rows[t].best, t, score
            count += 1
        score += np.log(rows[t].p_best)
    edges[count], scores[count] = len(rows), score
    return tokens[:count], edges[: count + 1], scores[: count + 1]


class Greedy:
    """A greedy decoder. A lexicon only spells the words: by its entries, or else by analogy with them."""

    def __init__(self, tokens: Tokens, lexicon: Lexicon | None) -> None:
        self._tokens, self._writer = tokens, PlainWriter(tokens, lexicon)

    def __call__(self, rows: np.ndarray, frame_seconds: float) -> Lattice:
        """Decode rows as `sparse_rows` gives them."""
        tokens, edges, so_far = _collapse(rows)
        words = self._writer.words(tokens.tolist())
        labels = [EPSILON, *(label for label, _, _ in words)]
        last = words[-1][2] if words else 0
        runs = np.array([*(word[1:] for word in words), (last, last)]).T
        begin, end = np.multiply(edges[runs], frame_seconds, dtype=np.float32, order="C")
        total = so_far[runs[1]]
        total[-1] = so_far[-1]
        total[1:] -= total[:-1].copy()
        states = np.arange(len(words) + 2, dtype=np.int32)
        label, scores = states[1:] % states[-1], {ACOUSTIC: total.astype(np.float32)}
        doubts = measure_doubts(rows, self._tokens, frame_seconds)._replace(is_greedy=True)
        return Lattice(labels, states[:-1], states[1:], label, begin, end, scores, total, doubts=(doubts,))

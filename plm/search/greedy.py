"""Greedy decoding: the likeliest token of each frame."""

import numpy as np

from plm.lattice.lattice import ACOUSTIC, EPSILON, Lattice
from plm.lexicon.entries import Lexicon
from plm.search.writer import PlainWriter
from plm.text.tokens import Tokens


class Greedy:
    """A greedy decoder. A lexicon only spells the words: by its entries, or else by analogy with them."""

    def __init__(self, tokens: Tokens, lexicon: Lexicon | None) -> None:
        self._writer = PlainWriter(tokens, lexicon)

    def __call__(self, log_posteriors: np.ndarray, frame_seconds: float) -> Lattice:
        best = log_posteriors.argmax(axis=1)
        edges = np.flatnonzero(np.diff(best, prepend=-1, append=-1)).tolist()
        words = self._writer.words(best[edges[:-1]].tolist())
        labels = [label for label, _, _ in words]
        begins, ends = [edges[first] for _, first, _ in words], [edges[stop] for _, _, stop in words]
        last = ends[-1] if ends else 0
        so_far = np.concatenate(([0], np.cumsum(log_posteriors.max(axis=1), dtype=np.float64)))
        total = np.diff(so_far[[0, *ends, len(best)]])
        states = np.arange(len(words) + 2, dtype=np.int32)
        begin, end = np.multiply([[*begins, last], [*ends, last]], frame_seconds, dtype=np.float32)
        label, scores = states[1:] % states[-1], {ACOUSTIC: total.astype(np.float32)}
        return Lattice([EPSILON, *labels], states[:-1], states[1:], label, begin, end, scores, total)

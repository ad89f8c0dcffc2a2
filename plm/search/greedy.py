"""Greedy decoding: the likeliest token of each frame."""

import numpy as np

from plm.lattice.lattice import ACOUSTIC, EPSILON, Label, Lattice
from plm.lexicon.entries import Lexicon
from plm.lexicon.spelling import Speller
from plm.lexicon.units import Units, sample_phones
from plm.text.tokens import WORD_START, Tokens


class Greedy:
    """A greedy decoder. A lexicon only spells the words: by its entries, or else by analogy with them."""

    def __init__(self, tokens: Tokens, lexicon: Lexicon | None) -> None:
        self._tokens = tokens
        self._units = Units(tokens, sample_phones(lexicon or {}), split_pieces=False)
        entries = self._units.encode(lexicon if lexicon and not tokens.marks_word_starts else {})
        self._words = dict(zip(reversed(entries.pronunciations), reversed(entries.words), strict=True))
        self._speller = Speller(entries.words, entries.pronunciations)

    def __call__(self, log_posteriors: np.ndarray, frame_seconds: float) -> Lattice:
        best = log_posteriors.argmax(axis=1)
        edges = np.flatnonzero(np.diff(best, prepend=-1, append=-1)).tolist()
        words: list[list[str]] = []
        begins, ends, is_open = [], [], False
        for token, begin, end in zip(best[edges[:-1]].tolist(), edges, edges[1:], strict=False):
            if token == self._tokens.boundary or self._tokens.symbols[token].startswith(WORD_START):
                is_open = False
            for unit in self._units.of_token[token]:
                if self._units.names[unit] == WORD_START:
                    continue
                if not is_open:
                    words.append([])
                    begins.append(begin)
                    ends.append(end)
                words[-1].append(self._units.names[unit])
                ends[-1], is_open = end, True
        labels = [
            Label(self._words.get(phones) or self._speller(phones), phones) for phones in map(tuple, words)
        ]
        last = ends[-1] if ends else 0
        so_far = np.concatenate(([0], np.cumsum(log_posteriors.max(axis=1), dtype=np.float64)))
        total = np.diff(so_far[[0, *ends, len(best)]])
        states = np.arange(len(words) + 2, dtype=np.int32)
        begin, end = np.multiply([[*begins, last], [*ends, last]], frame_seconds, dtype=np.float32)
        label, scores = states[1:] % states[-1], {ACOUSTIC: total.astype(np.float32)}
        return Lattice([EPSILON, *labels], states[:-1], states[1:], label, begin, end, scores, total)

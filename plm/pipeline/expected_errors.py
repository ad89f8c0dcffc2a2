"""Choosing weights by the word errors that they are expected to make on a development set's lattices."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from plm.lattice.lattice import NEW_WORD, PHONE_LM, PHONE_PRIOR, WORD_LM, Lattice
from plm.lattice.paths import nbest, path_words
from plm.lattice.weights import Weights, reweigh, total_scores
from plm.scoring.alignment import edit_errors

CAUTION = 0.5  # word errors that a move of one step from the start must save; it grows as the square

_PATHS = 12  # taken from a lattice under each trial set of weights
_SHARPNESS = 2.0  # of the softmax that smooths the count of errors
_FARTHEST = 8  # steps


class _Scale(NamedTuple):
    """A weight as a number of steps, each about as large as the weight's spread between languages."""

    steps: Callable[[float], float]
    weight: Callable[[float], float]
    columns: tuple[str, ...] = ()  # without which the weight does nothing
    caution: float = CAUTION


_SCALES = {
    # It follows the acoustic model's quality, of which the start knows nothing, so it moves more freely.
    "lm_weight": _Scale(
        lambda w: math.log(max(w, 0.01)) / 0.4, lambda x: min(math.exp(0.4 * x), 20), caution=CAUTION / 5
    ),
    "word_bonus": _Scale(lambda w: w / 2, lambda x: 2 * x),
    "word_lm_share": _Scale(
        lambda w: math.log(max(w, 0.01) / (1 - w)),
        lambda x: min(1 / (1 + math.exp(-x)), 0.999),
        (WORD_LM, PHONE_LM),
    ),
    "new_word_cost": _Scale(lambda w: min(w, 30) / 2, lambda x: 2 * x, (NEW_WORD,)),
    "prior_share": _Scale(lambda w: w / 0.15, lambda x: min(max(0.15 * x, 0.001), 0.95), (PHONE_PRIOR,)),
}


class Candidates:
    """Each utterance's likely texts, gathered over any number of decodes, with their errors and scores."""

    def __init__(
        self, references: Mapping[str, Sequence[str]], start: Weights, fixed: Sequence[str] = ()
    ) -> None:
        self._references, self._start, self._fixed = references, start, fixed
        self._texts: dict[str, dict[tuple[str, ...], tuple[int, Lattice, np.ndarray]]] = {}
        self._names: list[str] = []

    def _point(self, weights: Weights) -> np.ndarray:
        return np.array([_SCALES[name].steps(getattr(weights, name)) for name in self._names])

    def _weights(self, point: np.ndarray) -> Weights:
        pairs = zip(self._names, point.tolist(), strict=True)
        return replace(self._start, **{name: _SCALES[name].weight(x) for name, x in pairs})

    def add(self, lattices: Mapping[str, Lattice], weights: Weights) -> None:
        """Take the best paths under `weights`, and under weights two steps off in each direction."""
        columns = next(iter(lattices.values())).scores.keys()
        free = [name for name in _SCALES if name not in self._fixed]
        self._names = [name for name in free if columns >= set(_SCALES[name].columns)]
        moves = 2 * np.eye(len(self._names))
        trials = [weights, *(self._weights(self._point(weights) + move) for move in (*moves, *-moves))]
        for key, lattice in lattices.items():
            texts, reference = self._texts.setdefault(key, {}), self._references[key]
            for trial in trials:
                for arcs in nbest(reweigh(lattice, trial), _PATHS):
                    text = tuple(path_words(lattice, arcs))
                    if text not in texts:
                        texts[text] = edit_errors(reference, text), lattice, arcs

    def _expected_errors(self) -> Callable[[Weights], float]:
        counts, owners, paths = zip(
            *(x for texts in self._texts.values() for x in texts.values()), strict=True
        )
        lattices = list(dict.fromkeys(owners))
        first_arc = dict(zip(lattices, np.cumsum([0, *(x.num_arcs for x in lattices)]), strict=False))
        arcs = np.concatenate([path + first_arc[x] for x, path in zip(owners, paths, strict=True)])
        used, places = np.unique(arcs, return_inverse=True)
        layout = np.ones(len(places)), places, np.cumsum([0, *map(len, paths)])
        holds = csr_array(layout, shape=(len(paths), len(used)))
        scores = {name: np.concatenate([x.scores[name] for x in lattices])[used] for name in owners[0].scores}
        is_word = np.concatenate([x.label for x in lattices])[used] > 0
        errors, sizes = np.array(counts), [len(texts) for texts in self._texts.values()]
        starts = np.cumsum([0, *sizes[:-1]])

        def expected(weights: Weights) -> float:
            # Dividing keeps a larger LM weight from looking better only because it sharpens the softmax.
            sharpness = _SHARPNESS / (1 + weights.lm_weight)
            total = holds @ total_scores(scores, is_word, weights) * sharpness
            chance = np.exp(total - np.repeat(np.maximum.reduceat(total, starts), sizes))
            return float((np.add.reduceat(chance * errors, starts) / np.add.reduceat(chance, starts)).sum())

        return expected

    def best_weights(self, guess: Weights) -> tuple[Weights, float]:
        """Return the best weights and their risk, which is the expected errors plus the cost of moving."""
        expected, start = self._expected_errors(), self._point(self._start)
        caution = np.array([_SCALES[name].caution for name in self._names])
        found = minimize(
            lambda point: expected(self._weights(point)) + caution @ np.square(point - start),
            self._point(guess),
            method="L-BFGS-B",
            bounds=[(x - _FARTHEST, x + _FARTHEST) for x in start],
            options={"eps": 0.01, "ftol": 1e-5},
        )
        weights = self._weights(found.x)
        return replace(weights, **{name: round(getattr(weights, name), 3) for name in self._names}), found.fun

"""Choosing weights by the word errors that they are expected to make on a development set's lattices."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from plm.lattice.lattice import NEW_WORD, PHONE_LM, WORD_LM, Lattice
from plm.lattice.paths import nbest, path_words
from plm.lattice.weights import Weights, reweigh, total_scores
from plm.scoring.alignment import edit_errors

_PATHS = 12  # taken from a lattice under each trial set of weights
_SHARPNESS = 2.0  # of the softmax that smooths the count of errors
_CAUTION = 0.5  # word errors that a move of one step from the defaults must save; it grows as the square

# Each weight's way to a scale of steps and back, and the most steps that it may take.
_STEPS = {
    "lm_weight": (lambda w: math.log(max(w, 0.01)) / 0.4, lambda x: math.exp(0.4 * x)),
    "word_bonus": (lambda w: w / 2, lambda x: 2 * x),
    "word_lm_share": (lambda w: math.log(max(w, 0.01) / (1 - w)), lambda x: 1 / (1 + math.exp(-x))),
    "new_word_cost": (lambda w: min(w, 30) / 2, lambda x: 2 * x),
}
_FARTHEST = 6


class Candidates:
    """Each utterance's likely texts, gathered over any number of decodes, with their errors and scores."""

    def __init__(
        self, references: Mapping[str, Sequence[str]], prior: Weights, fixed: Sequence[str] = ()
    ) -> None:
        self._references, self._prior, self._fixed = references, prior, fixed
        self._texts: dict[str, dict[tuple[str, ...], tuple[int, Lattice, np.ndarray]]] = {}
        self._names: list[str] = []

    def _point(self, weights: Weights) -> np.ndarray:
        return np.array([_STEPS[name][0](getattr(weights, name)) for name in self._names])

    def _weights(self, point: np.ndarray) -> Weights:
        return replace(
            self._prior,
            **{name: _STEPS[name][1](x) for name, x in zip(self._names, point.tolist(), strict=True)},
        )

    def add(self, lattices: Mapping[str, Lattice], weights: Weights) -> None:
        """Take the best paths under `weights`, and under weights two steps off in each direction."""
        columns = next(iter(lattices.values())).scores.keys()
        needs = {"word_lm_share": {WORD_LM, PHONE_LM}, "new_word_cost": {NEW_WORD}}
        self._names = [
            name for name in _STEPS if needs.get(name, set()) <= columns and name not in self._fixed
        ]
        moves = 2 * np.eye(len(self._names))
        trials = [weights, *(self._weights(self._point(weights) + move) for move in (*moves, *-moves))]
        for key, lattice in lattices.items():
            texts, reference = self._texts.setdefault(key, {}), self._references[key]
            for trial in trials:
                for arcs in nbest(reweigh(lattice, trial), _PATHS):
                    text = tuple(path_words(lattice, arcs))
                    if text not in texts:
                        texts[text] = edit_errors(reference, text), lattice, arcs

    def best_weights(self, start: Weights) -> Weights:
        paths = [path for texts in self._texts.values() for path in texts.values()]
        lattices = list({id(lattice): lattice for _, lattice, _ in paths}.values())
        first_arc = dict(
            zip(map(id, lattices), np.cumsum([0, *(x.num_arcs for x in lattices)]), strict=False)
        )
        used, places = np.unique(
            np.concatenate([arcs + first_arc[id(x)] for _, x, arcs in paths]), return_inverse=True
        )
        membership = csr_array(
            (np.ones(len(places)), places, np.cumsum([0, *(len(arcs) for *_, arcs in paths)]))
        )
        scores = {
            name: np.concatenate([x.scores[name] for x in lattices])[used] for name in lattices[0].scores
        }
        is_word = np.concatenate([x.label for x in lattices])[used] > 0
        errors = np.array([errors for errors, *_ in paths])
        sizes = [len(texts) for texts in self._texts.values()]
        starts, prior = np.cumsum([0, *sizes[:-1]]), self._point(self._prior)

        def risk(point: np.ndarray) -> float:
            weights = self._weights(point)
            # Dividing keeps a larger LM weight from looking better only because it sharpens the softmax.
            total = (
                membership @ total_scores(scores, is_word, weights) * (_SHARPNESS / (1 + weights.lm_weight))
            )
            chance = np.exp(total - np.repeat(np.maximum.reduceat(total, starts), sizes))
            expected = np.add.reduceat(chance * errors, starts) / np.add.reduceat(chance, starts)
            return float(expected.sum() + _CAUTION * np.square(point - prior).sum())

        bounds = [(x - _FARTHEST, x + _FARTHEST) for x in prior]
        found = minimize(
            risk, self._point(start), method="L-BFGS-B", bounds=bounds, options={"eps": 0.01, "ftol": 1e-5}
        )
        weights = self._weights(found.x)
        return replace(weights, **{name: round(getattr(weights, name), 3) for name in self._names})

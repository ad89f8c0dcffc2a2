"""How well confidences say which words are right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plm.scoring.alignment import align

_SUREST = 0.999  # confidences are held inside this, so that one sure mistake does not outweigh the rest
_BINS = 10


class Calibration(NamedTuple):
    information: float  # normalised cross-entropy: 1 is perfect, 0 no better than one confidence for all
    error: float  # the mean gap between confidence and accuracy, over ten bins of confidence


def correct_words(reference: Sequence[str], hypothesis: Sequence[str]) -> list[bool]:
    """Whether each word of the hypothesis is right."""
    return [said == heard for said, heard in align(reference, hypothesis) if heard]


def calibration(confidences: Sequence[float] | np.ndarray, correct: Sequence[bool]) -> Calibration:
    right, sure = np.array(correct, bool), np.clip(confidences, 1 - _SUREST, _SUREST)
    if not len(right):
        return Calibration(0.0, 0.0)
    flat = np.clip(right.mean(), 1 - _SUREST, _SUREST)
    loss, baseline = (-np.log(np.where(right, p, 1 - p)).mean() for p in (sure, flat))
    gaps = np.bincount((sure * _BINS).astype(int), sure - right)
    return Calibration(float(1 - loss / baseline), float(abs(gaps).sum() / len(right)))


def fit_logistic(
    features: np.ndarray, correct: Sequence[bool], start: np.ndarray, counts: np.ndarray | float = 1.0
) -> np.ndarray:
    """Return the weights of a logistic regression, under a prior of variance 1 around `start`."""
    from scipy.optimize import minimize
    from scipy.special import expit

    right = np.array(correct, float)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, moved = features @ weights, weights - start
        value = np.sum(counts * (np.logaddexp(0, odds) - right * odds)) + moved @ moved / 2
        return value, features.T @ (counts * (expit(odds) - right)) + moved

    return minimize(loss, start, jac=True).x

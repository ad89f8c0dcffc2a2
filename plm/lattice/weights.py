"""How a lattice's score columns add up to one score."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace

import numpy as np

from plm.lattice.lattice import ACOUSTIC, GRAPH, NEW_WORD, OTHER, PHONE_LM, PHONE_PRIOR, WORD_LM, Lattice
from plm.lattice.lattice import Weights as Weights


def total_scores(scores: Mapping[str, np.ndarray], is_word: np.ndarray, weights: Weights) -> np.ndarray:
    """Add up the weighted columns into one score per arc. A missing column counts as zero."""
    lm: np.ndarray | float
    if WORD_LM in scores and PHONE_LM in scores:
        with np.errstate(divide="ignore"):
            word_share, phone_share = np.log([weights.word_lm_share, 1 - weights.word_lm_share])
        lm = np.logaddexp(scores[WORD_LM] + word_share, scores[PHONE_LM] + phone_share)
    else:
        lm = scores.get(WORD_LM, scores.get(PHONE_LM, 0.0))
    if PHONE_PRIOR in scores:
        lm = lm - weights.prior_share * scores[PHONE_PRIOR]
    if GRAPH in scores:
        lm = lm + scores[GRAPH]
    total = is_word * np.float64(weights.word_bonus) + weights.lm_weight * lm
    total += scores.get(ACOUSTIC, 0.0) + scores.get(OTHER, 0.0)
    if NEW_WORD in scores:
        total -= np.where(scores[NEW_WORD], weights.new_word_cost, 0.0)
    return total


def reweigh(lattice: Lattice, weights: Weights) -> Lattice:
    return replace(lattice, total=total_scores(lattice.scores, lattice.label > 0, weights), weights=weights)


def mean_weights(lattices: Sequence[Lattice], otherwise: Weights) -> Weights:
    """Return one set of weights that stands for the lattices' own. A longer utterance counts for more."""
    used = [lattice.weights or otherwise for lattice in lattices]
    if len(set(used)) <= 1:
        return next(iter(used), otherwise)
    seconds = [float(lattice.end.max(initial=0)) + 0.1 for lattice in lattices]
    return Weights(*np.average([*map(astuple, used)], axis=0, weights=seconds).round(6).tolist())

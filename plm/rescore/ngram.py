"""Rescoring a lattice with a word n-gram model."""

import numpy as np

from plm.lattice.lattice import PHONE_LM, WORD_LM, Lattice
from plm.lattice.weights import Weights, reweigh
from plm.ngram.model import UNK, BackoffModel
from plm.rescore.expand import MAX_ARCS, by_model


def rescore(lattice: Lattice, model: BackoffModel, weights: Weights, *, max_arcs: int = MAX_ARCS) -> Lattice:
    """The same paths with `model`'s exact scores as WORD_LM, and totals under `weights`.

    A word that the model lacks scores as <unk>, or as -inf where a PHONE_LM column can stand in. If the
    result would have more than `max_arcs` arcs, and more than `lattice`, the worst quarter of its
    arcs is pruned until it fits.
    """
    lattice = by_model(lattice, model, max_arcs)
    if PHONE_LM in lattice.scores:
        is_unknown = [bool(label.word) and model.ids.get(label.word, UNK) == UNK for label in lattice.labels]
        lattice.scores[WORD_LM][np.array(is_unknown)[lattice.label]] = -np.inf
    return reweigh(lattice, weights)

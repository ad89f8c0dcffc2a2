"""Rescoring a lattice with a word n-gram model."""

from dataclasses import replace

import numpy as np

from plm.errors import InputError
from plm.lattice.lattice import GRAPH, PHONE_LM, WORD_LM, Lattice
from plm.lattice.weights import Weights, reweigh
from plm.ngram.model import UNK, BackoffModel
from plm.rescore.expand import by_model
from plm.rescore.lm_words import word_id
from plm.rescore.options import MAX_ARCS


def rescore(lattice: Lattice, model: BackoffModel, weights: Weights, *, max_arcs: int = MAX_ARCS) -> Lattice:
    """The same paths with `model`'s exact scores as WORD_LM, and totals under `weights`.

    A word that the model lacks scores as <unk>, or as -inf where a PHONE_LM column can stand in. If the
    result would have more than `max_arcs` arcs, and more than `lattice`, the worst quarter of its
    arcs is pruned until it fits.
    """
    lattice = by_model(lattice, model, max_arcs)
    if PHONE_LM in lattice.scores:
        is_unknown = [bool(label.word) and word_id(model, label) == UNK for label in lattice.labels]
        lattice.scores[WORD_LM][np.array(is_unknown)[lattice.label]] = -np.inf
    return reweigh(lattice, weights)


def take_out(lattice: Lattice, model: BackoffModel, *, exact: bool, max_arcs: int = MAX_ARCS) -> Lattice:
    """The same paths and totals. What is left of GRAPH and WORD_LM without `model`'s scores becomes GRAPH.

    Those scores are the model's as a G.fst, or with `exact` the back-off formula's.
    """
    if PHONE_LM in lattice.scores:
        raise InputError(
            "a lattice holds a phone LM's scores, which an old word LM cannot take out; omit --old-lm"
        )
    scores = dict(lattice.scores)
    scores[GRAPH] = scores.get(GRAPH, np.zeros(lattice.num_arcs, np.float32)) + scores.pop(WORD_LM, 0)
    lattice = by_model(replace(lattice, scores=scores), model, max_arcs, exact=exact)
    scores = dict(lattice.scores)
    scores[GRAPH] = scores[GRAPH] - scores.pop(WORD_LM)
    return replace(lattice, scores=scores)

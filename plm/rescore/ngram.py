"""Rescoring a lattice with a word n-gram model."""

import logging
import math
from dataclasses import replace

import numpy as np

from plm.jit import jit
from plm.lattice.build import copy_arcs
from plm.lattice.lattice import PHONE_LM, WORD_LM, Lattice
from plm.lattice.prune import prune
from plm.lattice.weights import Weights, reweigh
from plm.ngram.model import EOS, UNK, BackoffModel, Tables, step

log = logging.getLogger(__name__)

MAX_ARCS = 2_000_000


def rescore(lattice: Lattice, model: BackoffModel, weights: Weights, *, max_arcs: int = MAX_ARCS) -> Lattice:
    """The same paths with `model`'s exact scores as WORD_LM, and totals under `weights`.

    A word that the model lacks scores as <unk>, or as -inf where a PHONE_LM column can stand in. If the
    result would have more than `max_arcs` arcs, and more than `lattice`, the worst quarter of its
    arcs is pruned until it fits.
    """
    lattice = _with_sentence_end(lattice)
    arcs_given = lattice.num_arcs
    while True:
        find = model.ids.get
        ids = np.array([find(label.word, UNK) if label.word else -1 for label in lattice.labels], np.int64)
        word = ids[lattice.label]
        limit = max(max_arcs, arcs_given)
        arcs, source, target, logp = _expand(
            model.tables, model.start, lattice.source, lattice.target, word, limit
        )
        if len(arcs):
            break
        lattice = prune(lattice, math.inf, lattice.num_arcs * 3 // 4)
    if lattice.num_arcs < arcs_given:
        log.warning("pruned a dense lattice from %d to %d arcs to rescore it", arcs_given, lattice.num_arcs)
    if PHONE_LM in lattice.scores:
        logp[word[arcs] == UNK] = -np.inf
    return reweigh(copy_arcs(lattice, arcs, source, target, **{WORD_LM: logp}), weights)


def _with_sentence_end(lattice: Lattice) -> Lattice:
    """Make sure that every path ends in an epsilon arc, to carry the sentence end's score."""
    final = lattice.num_states - 1
    ending = lattice.target == final
    if lattice.num_arcs and not lattice.label[ending].any():
        return lattice

    def extended(column: np.ndarray, value: float = 0) -> np.ndarray:
        return np.append(column, column.dtype.type(value))

    time = lattice.end[ending].max(initial=0)
    return replace(
        lattice,
        source=extended(lattice.source, final),
        target=extended(lattice.target + (ending & (lattice.label == 0)), final + 1),
        label=extended(lattice.label),
        begin=extended(lattice.begin, time),
        end=extended(lattice.end, time),
        scores={name: extended(column) for name, column in lattice.scores.items()},
        total=extended(lattice.total),
    )


@jit
def _expand(
    tables: Tables, start: int, source: np.ndarray, target: np.ndarray, word: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Copy each state once for every LM state that it is reached in. `word` is -1 on epsilon arcs.

    Returns the new arcs' originals, sources, targets and scores; none if there are more than `limit`.
    """
    final = source[-1] + 1
    latest = np.empty(final, np.int64)  # each state's copies are a linked list
    latest[:] = -1
    latest[0] = 0
    copies = [(start, -1)]  # LM state, previous copy
    numbers = {start: 0}  # by state << 32 | LM state
    made = [(0, 0, 0, 0.0)]
    made.pop()
    for arc in range(len(source)):
        state, copy = target[arc], latest[source[arc]]
        while copy >= 0:
            context, previous = copies[copy]
            logp, reached = 0.0, -1
            if state == final:
                logp = step(tables, context, EOS)[0]
            else:
                if word[arc] >= 0:
                    logp, context = step(tables, context, word[arc])
                reached = numbers.setdefault(state * (1 << 32) + context, len(copies))
                if reached == len(copies):
                    copies.append((context, latest[state]))
                    latest[state] = reached
            made.append((arc, copy, reached, logp))
            copy = previous
        if len(made) > limit:
            made.clear()
            break

    arcs, scores = np.empty(len(made), np.int64), np.empty(len(made), np.float64)
    new_source, new_target = np.empty(len(made), np.int64), np.empty(len(made), np.int64)
    for index in range(len(made)):
        arcs[index], new_source[index], reached, scores[index] = made[index]
        new_target[index] = len(copies) if reached < 0 else reached
    return arcs, new_source, new_target, scores

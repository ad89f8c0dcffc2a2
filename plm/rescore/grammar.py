"""The scores that a back-off model gives as a G.fst, where a path may back off past an n-gram that is listed.

A decoder keeps the best of those paths, so that is the score which a lattice from a graph holds.
"""

from functools import partial

import numpy as np

from plm.jit import int64, jit
from plm.lattice.build import copy_arcs
from plm.lattice.lattice import WORD_LM, Lattice
from plm.ngram.model import EOS, UNK, BackoffModel, Tables, step
from plm.rescore.expand import as_arrays, fitted

_STEPS_PER_NAT = 10_000  # histories whose scores round alike share a state


def by_grammar(lattice: Lattice, model: BackoffModel, max_arcs: int) -> Lattice:
    """The same paths, each with the score of its best way through the model's graph as WORD_LM."""
    lattice, (arcs, source, target, logp) = fitted(
        lattice,
        lambda label: model.ids.get(label.word, UNK),
        partial(_expand, model.tables, model.start, model.order),
        max_arcs,
    )
    return copy_arcs(lattice, arcs, source, target, **{WORD_LM: logp})


@jit
def _advance(tables: Tables, head: int, lags: np.ndarray, word: int, after: np.ndarray) -> tuple[float, int]:
    """`lags[i]` is how far the best way to the i-th back-off of `head` lies below the best of all ways.

    Fills `after` likewise, and returns the gain of the best way and the new head.
    """
    new_head = step(tables, head, word)[1]
    after[:] = -np.inf
    state, score = head, -np.inf
    for lag in lags:
        score = max(score, lag)
        logp, reached = step(tables, state, word)
        depth, shorter = 0, new_head
        while shorter > reached:
            depth, shorter = depth + 1, int64(tables.states[shorter].backoff)
        after[depth] = max(after[depth], score + logp)
        if state == 0:
            break
        score += tables.states[state].weight
        state = int64(tables.states[state].backoff)
    gain = after.max()
    state, score = new_head, -np.inf
    for depth in range(len(after)):
        score = max(score, after[depth] - gain)
        after[depth] = score
        score = score + tables.states[state].weight if state else -np.inf
        state = int64(tables.states[state].backoff)
    return gain, new_head


@jit
def _expand(
    tables: Tables,
    start: int,
    order: int,
    source: np.ndarray,
    target: np.ndarray,
    word: np.ndarray,
    limit: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Copy each state once for every head and lags that it is reached with; otherwise as in `expand`."""
    final = source[-1] + 1
    latest = np.full(final, -1)
    latest[0] = 0
    after = np.full(order + 1, -np.inf)
    after[0] = 0.0
    copies = [(start, after.copy(), -1)]
    numbers = {(0, 0, 0): 0}
    made = [(0, 0, 0, 0.0)]
    made.pop()
    for arc in range(len(source)):
        state, copy = int64(target[arc]), latest[source[arc]]
        while copy >= 0:
            head, lags, previous = copies[copy]
            logp, reached = 0.0, -1
            if state == final or word[arc] >= 0:
                logp, head = _advance(tables, head, lags, EOS if state == final else word[arc], after)
                lags = after
            if state != final:
                digest = 0
                for lag in lags:
                    digest = digest * 0x2545F4914F6CDD1D + round(max(lag, -1e3) * _STEPS_PER_NAT)
                reached = numbers.setdefault((state, head, digest), len(copies))
                if reached == len(copies):
                    copies.append((head, lags.copy(), latest[state]))
                    latest[state] = reached
            made.append((arc, copy, reached, logp))
            copy = previous
        if len(made) > limit:
            made.clear()
            break
    return as_arrays(made, len(copies))

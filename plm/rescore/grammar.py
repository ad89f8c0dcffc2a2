"""The scores that a back-off model gives as a G.fst, where a path may back off past an n-gram that is listed.

A decoder keeps the best of those paths, so that is the score which a lattice from a graph holds.
"""

import numpy as np

from plm.jit import int64, jit
from plm.ngram.model import Tables, step

_STEPS_PER_NAT = 10_000  # histories whose scores round alike share a context

# Each context's head and lags (see `_advance`), by its number; and its number, by its head and their digest.
Contexts = tuple[list[tuple[int, np.ndarray]], dict[tuple[int, int], int]]


@jit
def new_contexts(start: int, order: int) -> Contexts:
    """Context 0 is the sentence's start."""
    lags = np.full(order + 1, -np.inf)
    lags[0] = 0.0
    return [(start, lags)], {(-1, 0): 0}


@jit
def best_step(tables: Tables, contexts: Contexts, context: int, word: int) -> tuple[float, int]:
    """Like `step`: what `word` adds to the score of the best way, and the context after it."""
    listed, numbers = contexts
    head, lags = listed[context]
    after = np.empty_like(lags)
    gain, head = _advance(tables, head, lags, word, after)
    digest = 0
    for lag in after:
        digest = digest * 0x2545F4914F6CDD1D + round(max(lag, -1e3) * _STEPS_PER_NAT)
    number = numbers.setdefault((head, digest), len(listed))
    if number == len(listed):
        listed.append((head, after))
    return gain, number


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

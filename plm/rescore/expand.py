"""Splitting a lattice's states until each has one history, as far as an LM can tell."""

import logging
import math
from collections.abc import Callable
from functools import partial

import numpy as np

from plm.jit import int64, jit
from plm.lattice.build import copy_arcs
from plm.lattice.ends import with_sentence_end
from plm.lattice.lattice import WORD_LM, Label, Lattice
from plm.lattice.prune import prune
from plm.ngram.model import EOS, SLOT, STATE, BackoffModel, Tables, step
from plm.rescore.grammar import best_step, new_contexts
from plm.rescore.lm_words import word_id

log = logging.getLogger(__name__)


_KEY_BITS = 60
_NO_MODEL = Tables(np.frombuffer(b"", STATE), np.frombuffer(b"", SLOT))


def by_model(lattice: Lattice, model: BackoffModel, max_arcs: int, *, exact: bool = True) -> Lattice:
    """The same paths, split by the model's states, with its scores as WORD_LM.

    Unless `exact`, a path scores as its best way through the model's G.fst.
    """
    lattice, (arcs, source, target, logp) = fitted(
        lattice,
        partial(word_id, model),
        partial(_expand, model.tables, model.start, 0, 0 if exact else model.order),
        max_arcs,
    )
    return copy_arcs(lattice, arcs, source, target, **{WORD_LM: logp})


def by_pronunciations(lattice: Lattice, history: int, max_arcs: int) -> Lattice:
    """The same paths, split so that all which meet at a state end in the same `history` pronunciations."""
    numbers: dict[tuple[str, ...] | str, int] = {}

    def number(label: Label) -> int:
        return numbers.setdefault(label.pronunciation or label.word, len(numbers) + 1)

    expand = partial(_expand, _NO_MODEL, 0, _KEY_BITS // history, 0)
    lattice, (arcs, source, target, _) = fitted(lattice, number, expand, max_arcs)
    return copy_arcs(lattice, arcs, source, target)


def fitted(
    lattice: Lattice,
    number: Callable[[Label], int],
    expand: Callable[..., tuple[np.ndarray, ...]],
    max_arcs: int,
) -> tuple[Lattice, tuple[np.ndarray, ...]]:
    """Prune the worst quarter of the arcs until the expansion has at most `max_arcs`, or adds none.

    `expand(source, target, word, limit)` returns empty arrays if it would pass the limit.
    """
    lattice = with_sentence_end(lattice, even_if_empty=True)
    given = lattice.num_arcs
    while True:
        word = np.array([number(label) if label.word else -1 for label in lattice.labels])[lattice.label]
        made = expand(lattice.source, lattice.target, word, max(max_arcs, given))
        if len(made[0]):
            break
        lattice = prune(lattice, math.inf, lattice.num_arcs * 3 // 4)
    if lattice.num_arcs < given:
        log.warning("pruned a dense lattice from %d to %d arcs to rescore it", given, lattice.num_arcs)
    return lattice, made


@jit
def _expand(
    tables: Tables,
    start: int,
    bits: int,
    graph_order: int,
    source: np.ndarray,
    target: np.ndarray,
    word: np.ndarray,
    limit: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Copy each state once for every LM state that it is reached in. `word` is -1 on epsilon arcs.

    With `bits`, the LM state is instead the last few words, at that many bits each. With `graph_order`,
    the model's order, it is a context of `plm.rescore.grammar`.
    Returns the new arcs' originals, sources, targets and scores; none if there are more than `limit`.
    """
    final = source[-1] + 1
    latest = np.empty(final, np.int64)  # each state's copies are a linked list
    latest[:] = -1
    latest[0] = 0
    contexts = new_contexts(start, graph_order)
    start = 0 if graph_order else start
    copies = [(start, -1)]  # LM state, previous copy
    numbers = {(0, start): 0}
    made = [(0, 0, 0, 0.0)]
    made.pop()
    for arc in range(len(source)):
        state, copy = target[arc], latest[source[arc]]
        while copy >= 0:
            context, previous = copies[copy]
            logp, reached = 0.0, -1
            spoken = EOS if state == final else word[arc]
            if spoken >= 0 and bits:
                context = (context << bits | spoken % (1 << bits)) % (1 << _KEY_BITS)
            elif spoken >= 0 and graph_order:
                logp, context = best_step(tables, contexts, context, spoken)
            elif spoken >= 0:
                logp, context = step(tables, context, spoken)
            if state != final:
                reached = numbers.setdefault((int64(state), context), len(copies))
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

"""Splitting a lattice's states until each has one history, as far as an LM can tell."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from plm.jit import int64, jit
from plm.lattice.build import copy_arcs
from plm.lattice.lattice import WORD_LM, Label, Lattice
from plm.lattice.prune import prune
from plm.ngram.model import EOS, SLOT, STATE, UNK, BackoffModel, Tables, step

log = logging.getLogger(__name__)


_KEY_BITS = 60
_NO_MODEL = Tables(np.frombuffer(b"", STATE), np.frombuffer(b"", SLOT))


def by_model(lattice: Lattice, model: BackoffModel, max_arcs: int) -> Lattice:
    """The same paths, split by the model's states, with its scores as WORD_LM."""
    lattice, (arcs, source, target, logp) = fitted(
        lattice,
        lambda label: model.ids.get(label.word, UNK),
        partial(_expand, model.tables, model.start, 0),
        max_arcs,
    )
    return copy_arcs(lattice, arcs, source, target, **{WORD_LM: logp})


def by_pronunciations(lattice: Lattice, history: int, max_arcs: int) -> Lattice:
    """The same paths, split so that all which meet at a state end in the same `history` pronunciations."""
    numbers: dict[tuple[str, ...] | str, int] = {}

    def number(label: Label) -> int:
        return numbers.setdefault(label.pronunciation or label.word, len(numbers) + 1)

    expand = partial(_expand, _NO_MODEL, 0, _KEY_BITS // history)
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
    lattice = _with_sentence_end(lattice)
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
        alignment=None if lattice.alignment is None else np.array([*lattice.alignment, b""], object),
    )


@jit
def _expand(
    tables: Tables,
    start: int,
    bits: int,
    source: np.ndarray,
    target: np.ndarray,
    word: np.ndarray,
    limit: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Copy each state once for every LM state that it is reached in. `word` is -1 on epsilon arcs.

    With `bits`, the LM state is instead the last few words, at that many bits each.
    Returns the new arcs' originals, sources, targets and scores; none if there are more than `limit`.
    """
    final = source[-1] + 1
    latest = np.empty(final, np.int64)  # each state's copies are a linked list
    latest[:] = -1
    latest[0] = 0
    copies = [(start, -1)]  # LM state, previous copy
    numbers = {(0, start): 0}
    made = [(0, 0, 0, 0.0)]
    made.pop()
    for arc in range(len(source)):
        state, copy = target[arc], latest[source[arc]]
        while copy >= 0:
            context, previous = copies[copy]
            logp, reached = 0.0, -1
            if state == final:
                logp = 0.0 if bits else step(tables, context, EOS)[0]
            else:
                if word[arc] >= 0 and bits:
                    context = (context << bits | word[arc] % (1 << bits)) % (1 << _KEY_BITS)
                elif word[arc] >= 0:
                    logp, context = step(tables, context, word[arc])
                reached = numbers.setdefault((int64(state), context), len(copies))
                if reached == len(copies):
                    copies.append((context, latest[state]))
                    latest[state] = reached
            made.append((arc, copy, reached, logp))
            copy = previous
        if len(made) > limit:
            made.clear()
            break
    return as_arrays(made, len(copies))


@jit
def as_arrays(
    made: list[tuple[int, int, int, float]], final: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The columns of (original, source, target, score) rows, where target -1 stands for `final`."""
    arcs, scores = np.empty(len(made), np.int64), np.empty(len(made), np.float64)
    new_source, new_target = np.empty(len(made), np.int64), np.empty(len(made), np.int64)
    for index in range(len(made)):
        arcs[index], new_source[index], reached, scores[index] = made[index]
        new_target[index] = final if reached < 0 else reached
    return arcs, new_source, new_target, scores

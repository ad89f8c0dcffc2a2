"""Kaldi's lattices as rows, which its text and binary archives both hold."""

from typing import NamedTuple

import numpy as np

from plm.errors import InputError
from plm.lattice.formats.arcs import WordIds, assemble, score_parts
from plm.lattice.formats.frames import join_chains, with_times
from plm.lattice.lattice import ACOUSTIC, OTHER, Lattice
from plm.lattice.weights import Weights

FINAL = -1  # the target of a row that is a final weight

# Source, target, word id, graph cost, acoustic cost, and transition ids as little-endian int32.
Row = tuple[int, int, int, float, float, bytes]


class Reading(NamedTuple):
    words: WordIds
    frame_seconds: float
    faults: list[str] | None = None


def from_rows(rows: list[Row], start: int, place: str, reading: Reading, *, compact: bool) -> Lattice:
    source, target, word, graph, acoustic, ids = zip(*rows, strict=True) if rows else [()] * 6
    labels, label = reading.words.labels(np.array(word, np.int64), place)
    scores = {ACOUSTIC: -np.array(acoustic), OTHER: -np.array(graph)}
    alignment = np.array(ids, object)
    lattice = assemble(
        place, labels, (source, target, label), scores, start=start, final=FINAL, alignment=alignment
    )
    if not compact:
        lattice = join_chains(lattice)
    assert lattice.alignment is not None
    frames = np.fromiter(map(len, lattice.alignment), np.int64) // 4
    return with_times(lattice, frames, reading.frame_seconds)


def to_states(key: str, lattice: Lattice, words: WordIds, weights: Weights) -> list[list[Row]]:
    """Return Kaldi's rows for each state. A state's final weight, if it has one, is its last row."""
    if key.split() != [key]:
        raise InputError(f"utterance id {key!r} is empty or holds a space, which Kaldi cannot read")
    if lattice.partial and not lattice.num_arcs:
        return []
    acoustic, lm, other = score_parts(lattice, weights)
    final = lattice.num_states - 1
    ends = np.flatnonzero((lattice.target == final) & (lattice.label == 0))
    target = lattice.target.copy()
    target[ends[np.unique(lattice.source[ends], return_index=True)[1]]] = FINAL
    ids = np.full(len(target), b"", object) if lattice.alignment is None else lattice.alignment
    with np.errstate(over="ignore"):
        costs = np.array([0 - lm - other, 0 - acoustic], np.float32)
    costs[:, np.isinf(costs).any(axis=0)] = np.inf  # Kaldi wants both infinite or neither
    order = np.argsort(target == FINAL, kind="stable")
    columns = lattice.source, target, words.ids(lattice), *costs, ids
    states: list[list[Row]] = [[] for _ in range(final)]
    for row in zip(*(column[order].tolist() for column in columns), strict=True):
        states[row[0]].append(row)
    if final == 0 or (target == final).any():
        states.append([(final, FINAL, 0, 0.0, 0.0, b"")])
    return states

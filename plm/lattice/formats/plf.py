"""The Python Lattice Format of Moses. It looks like Python, but is only ever matched against patterns."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plm.errors import InputError, collect_faults
from plm.files.atomic import atomic_write
from plm.files.lines import read_lines
from plm.jit import jit
from plm.lattice.ends import with_sentence_end
from plm.lattice.formats.arcs import (
    QUOTED_WORD,
    NamedLattice,
    assemble,
    check_size,
    spelled_labels,
    unescaped,
)
from plm.lattice.lattice import ACOUSTIC, Lattice

_EPSILON = "*EPS*"
_EPSILONS = frozenset([_EPSILON, "<eps>", "<s>", "</s>"])
_TOKEN = re.compile(rf"\s*+(?:\(\s*+{QUOTED_WORD}\s*+,([^(),]++),\s*+(\d{{1,9}})[\s,]*+\)|(\()|\))[\s,]*+")


class _Line(NamedTuple):
    nodes: int
    source: list[int]
    target: list[int]
    words: list[str]
    scores: list[float]


def read(path: str | Path, faults: list[str] | None = None) -> Iterator[NamedLattice]:
    """Yield a lattice for each line.

    The scores are logs if any in the file is negative or all are 0, and otherwise probabilities.
    """
    held: list[tuple[int, _Line]] = []
    logs = False

    def entries() -> Iterator[NamedLattice]:
        for number, line in held:
            with collect_faults(faults):
                yield NamedLattice(str(number), _lattice(line, f"{path}:{number}", logs))

    for number, text in read_lines(path):
        with collect_faults(faults):
            line = _split(text.strip(), f"{path}:{number}")
            held.append((number, line))
            logs = logs or min(line.scores, default=0) < 0
        if logs:
            yield from entries()
            held = []
    logs = not any(any(line.scores) for _, line in held)
    yield from entries()


def parse(text: str, place: str) -> Lattice:
    """Read one lattice, judging its scores as `read` does. `place` starts the message of any InputError."""
    line = _split(text.strip(), place)
    return _lattice(line, place, logs=min(line.scores, default=0) < 0 or not any(line.scores))


def _split(text: str, place: str) -> _Line:
    line = _Line(0, [], [], [], [])
    position = depth = nodes = 0
    while (match := _TOKEN.match(text, position)) and (depth or not position):
        single, double, score, hop, opening = match.groups()
        if hop:
            if depth != 2 or not int(hop):
                break
            try:
                line.scores.append(float(score))
            except ValueError:
                break
            line.words.append(unescaped(single or double or ""))
            line.source.append(nodes)
            line.target.append(nodes + int(hop))
        elif depth == (2 if opening else 0):
            break
        else:
            nodes += depth == 2
            depth += 1 if opening else -1
        position = match.end()
    if position < len(text) or depth:
        raise InputError(
            f"{place}: the PLF is cut short or malformed at column {position + 1}; "
            "an arc is ('word', score, distance of 1 or more)"
        )
    check_size(max(len(line.words), nodes), place)
    if max(line.target, default=0) > nodes:
        raise InputError(f"{place}: an arc leads past the last node")
    return line._replace(nodes=nodes)


def _lattice(line: _Line, place: str, logs: bool) -> Lattice:
    labels, label = spelled_labels(line.words, _EPSILONS)
    with np.errstate(all="ignore"):
        scores = {ACOUSTIC: line.scores if logs else np.log(line.scores)}
    arcs = line.source, line.target, label
    lattice = assemble(place, labels, arcs, scores, start=0, final=line.nodes)
    if line.words and lattice.partial:
        raise InputError(f"{place}: no path leads from the lattice's start to its end")
    return with_sentence_end(lattice)


def write(path: str | Path, pairs: Iterable[tuple[str, Lattice]]) -> None:
    with atomic_write(path) as file:
        for _, lattice in pairs:
            total = np.maximum(lattice.total, -1e30)
            scores = _normalised(lattice.source, lattice.target, total, lattice.num_states)
            words = [re.sub(r"['\\]", r"\\\g<0>", label.word) or _EPSILON for label in lattice.labels]
            nodes: list[list[str]] = [[] for _ in range(lattice.num_states - 1)]
            columns = lattice.source, lattice.target, lattice.label, scores
            for source, target, label, score in zip(*(column.tolist() for column in columns), strict=True):
                nodes[source].append(f"('{words[label]}', {score:.9g}, {target - source}),")
            if np.count_nonzero(lattice.target == len(nodes)) == 1 and not lattice.label[-1]:
                nodes.pop()  # the sentence end, whose score is now 0
            print("(", *(f"({''.join(arcs)})," for arcs in nodes), ")", sep="", file=file)


@jit
def _normalised(source: np.ndarray, target: np.ndarray, total: np.ndarray, num_states: int) -> np.ndarray:
    """Each arc's log probability, given its source."""
    ahead, scores = np.empty(num_states), np.empty(len(source))
    ahead[:] = -np.inf
    ahead[-1] = 0.0
    for arc in range(len(source) - 1, -1, -1):
        scores[arc] = total[arc] + ahead[target[arc]]
        ahead[source[arc]] = np.logaddexp(ahead[source[arc]], scores[arc])
    for arc in range(len(source)):
        scores[arc] -= ahead[source[arc]]
    return scores

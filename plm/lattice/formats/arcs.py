"""What the formats share: word ids, arcs as a file gave them, and scores as a file wants them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plm.errors import InputError
from plm.lattice.build import make_lattice
from plm.lattice.lattice import ACOUSTIC, EPSILON, NEW_WORD, OTHER, PHONE_LM, WORD_LM, Label, Lattice
from plm.lattice.weights import Weights, total_scores
from plm.text.symbols import read_symbols

MAX_NUMBER = (1 << 31) - 1  # of a state or a label
MAX_ARCS = 20_000_000  # of one lattice in another toolkit's file, and also its most states
QUOTED_WORD = r"""u?(?:'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)")"""  # in single or in double quotes


class NamedLattice(NamedTuple):
    key: str
    lattice: Lattice
    weights: Weights | None = None


class WordIds:
    """The word ids of a words.txt. Without such a file, a word is spelled as its id."""

    def __init__(self, path: str | Path | None) -> None:
        self._path = path
        self._words = read_symbols(path) if path else {}
        self._ids = {word: number for number, word in self._words.items()}

    def labels(self, ids: np.ndarray, place: str) -> tuple[list[Label], np.ndarray]:
        """The labels in use, and each arc's place among them."""
        used, label = np.unique(np.append(ids, 0), return_inverse=True)
        if used[0] < 0:
            raise InputError(f"{place}: word id {used[0]} is negative")
        spell: Any = self._words.__getitem__ if self._path else str
        try:
            return [EPSILON, *(Label(spell(number)) for number in used[1:].tolist())], label[:-1]
        except KeyError as error:
            raise InputError(
                f"{place}: word id {error} is not in {self._path}; give the decoding graph's words.txt"
            ) from error

    def ids(self, lattice: Lattice) -> np.ndarray:
        """Each arc's word id."""
        return np.array([0, *(self._id(label.word) for label in lattice.labels[1:])], np.int32)[lattice.label]

    def _id(self, word: str) -> int:
        number = self._ids.get(word, 0) if self._path else int(word[:11]) if word.isdecimal() else 0
        if 0 < number <= MAX_NUMBER:
            return number
        if self._path:
            raise InputError(f"{self._path}: has no id above 0 for the word {word!r}; add one")
        raise InputError(f"this format holds word ids, not words such as {word!r}; give --words words.txt")


def check_size(count: int, place: str | Path) -> None:
    if count > MAX_ARCS:
        raise InputError(f"{place}: a lattice may have {MAX_ARCS:,} arcs or states; prune it first")


def unescaped(word: str) -> str:
    """Remove the backslash escapes from the inside of a QUOTED_WORD."""
    return re.sub(r"\\(.)", r"\1", word) if "\\" in word else word


def spelled_labels(words: Sequence[str], epsilons: frozenset[str]) -> tuple[list[Label], np.ndarray]:
    """The labels in use, and each arc's place among them."""
    spelling = {word: "" if word in epsilons else unicodedata.normalize("NFC", word) for word in words}
    numbers = {word: number for number, word in enumerate(dict.fromkeys(["", *spelling.values()]))}
    return [Label(word) for word in numbers], np.array([numbers[spelling[word]] for word in words], np.int32)


def assemble(
    place: str,
    labels: Sequence[Label],
    arcs: Sequence[Any],
    scores: Mapping[str, Any],
    *,
    start: int,
    final: int,
    times: np.ndarray | None = None,
    weights: Weights | None = None,
    alignment: np.ndarray | None = None,
) -> Lattice:
    """Make and check a lattice.

    `arcs` is the sources, targets and labels; `times` has one entry per state.
    """
    source, target, label = (np.asarray(column, np.int64) for column in arcs)
    with np.errstate(over="ignore", invalid="ignore"):
        columns = {name: np.asarray(column, np.float32) for name, column in scores.items()}
        total = total_scores(columns, label > 0, weights or Weights())
        begin = end = np.full(len(source), np.nan)
        if times is not None:
            begin, end = times[source].astype(np.float32), times[target].astype(np.float32)
    if not all((column < np.inf).all() for column in (total, *columns.values())):
        raise InputError(f"{place}: the lattice has a score that is NaN or infinitely good")
    arrays = source, target, label, begin, end
    try:
        return make_lattice(labels, *arrays, columns, total, start=start, final=final, alignment=alignment)
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def has_lm(lattice: Lattice) -> bool:
    return WORD_LM in lattice.scores or PHONE_LM in lattice.scores


def score_parts(lattice: Lattice, weights: Weights) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each arc's acoustic, LM and other score, without the LM weight and the word bonus."""
    plain = replace(weights, lm_weight=1.0, word_bonus=0.0)

    def part(*names: str) -> np.ndarray:
        columns = {name: lattice.scores[name] for name in names if name in lattice.scores}
        return total_scores(columns, lattice.label > 0, plain)

    return part(ACOUSTIC), part(*lattice.scores.keys() - {ACOUSTIC, OTHER, NEW_WORD}), part(OTHER, NEW_WORD)


def file_key(path: str | Path) -> str:
    """A file's name without its suffix, or its two suffixes if it is compressed."""
    name = Path(path)
    return Path(name.stem).stem if name.suffix in (".gz", ".bz2", ".xz") else name.stem

"""Aligning a hypothesis with its reference.

The alignment has the fewest errors and, among such, the fewest substitutions. With `sclite=True` it is
sclite's instead, which weighs a gap 3 and a substitution 4 and so may accept more errors for more matches.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from plm.errors import InputError
from plm.jit import jit

# Limits on one utterance's reference length times its hypothesis length.
MAX_COUNTED = 10**10
MAX_ALIGNED = 10**9  # a byte each

_PAIR, _INSERT, _DELETE = range(3)


@dataclass(frozen=True)
class Errors:
    length: int = 0  # of the reference
    insertions: int = 0
    deletions: int = 0
    substitutions: int = 0

    def __add__(self, other: "Errors") -> "Errors":
        return Errors(
            self.length + other.length,
            self.insertions + other.insertions,
            self.deletions + other.deletions,
            self.substitutions + other.substitutions,
        )

    @property
    def total(self) -> int:
        return self.insertions + self.deletions + self.substitutions

    @property
    def rate(self) -> float:
        """The error rate in percent. An empty reference counts as one word."""
        return 100 * self.total / max(self.length, 1)

    def line(self, name: str = "WER") -> str:
        """Format the rate and the counts as Kaldi prints them."""
        kinds = f"{self.insertions} ins, {self.deletions} del, {self.substitutions} sub"
        return f"%{name} {self.rate:.2f} [ {self.total} / {self.length}, {kinds} ]"


def edit_errors(reference: Sequence[Hashable], hypothesis: Sequence[Hashable]) -> int:
    """The edit distance."""
    return 0 if reference == hypothesis else _compare(reference, hypothesis, sclite=False, trace=False)[0]


def count_errors(reference: Sequence[str], hypothesis: Sequence[str], *, sclite: bool = False) -> Errors:
    total, substitutions, _ = _compare(reference, hypothesis, sclite=sclite, trace=False)
    insertions = (total - substitutions + len(hypothesis) - len(reference)) // 2
    return Errors(len(reference), insertions, total - substitutions - insertions, substitutions)


def align(
    reference: Sequence[str], hypothesis: Sequence[str], *, sclite: bool = False
) -> list[tuple[str, str]]:
    """Pairs of a reference word and a hypothesis word, with the empty string for a gap."""
    moves = _compare(reference, hypothesis, sclite=sclite, trace=True)[2]
    pairs = []
    row, column = len(reference), len(hypothesis)
    while row or column:
        move = int(moves[row, column])
        row, column = row - (move != _INSERT), column - (move != _DELETE)
        pairs.append(
            ("" if move == _INSERT else reference[row], "" if move == _DELETE else hypothesis[column])
        )
    return pairs[::-1]


def _compare(
    reference: Sequence[Hashable], hypothesis: Sequence[Hashable], *, sclite: bool, trace: bool
) -> tuple[int, int, np.ndarray]:
    if len(reference) * len(hypothesis) > (MAX_ALIGNED if trace else MAX_COUNTED):
        raise InputError(
            f"an utterance of {len(reference):,} words is too long to align with {len(hypothesis):,}; "
            "split it into shorter ones"
        )
    numbers: dict[Hashable, int] = {}
    both = np.array([numbers.setdefault(word, len(numbers)) for word in (*reference, *hypothesis)], np.int64)
    return _cheapest(both, len(reference), 3 if sclite else len(both) + 1, trace)


@jit
def _cheapest(both: np.ndarray, length: int, gap: int, trace: bool) -> tuple[int, int, np.ndarray]:
    """Align the first `length` of `both` with the rest. Returns errors, substitutions and each cell's move.

    A gap costs `gap`, and a substitution one more.

    Ties go to a pair, then to an insertion, as in sclite.
    """
    hypothesis = both[length:]
    width = len(hypothesis) + 1
    moves = np.empty((length + 1 if trace else 1, width), np.uint8)
    cost, substitutions = np.empty(width, np.int64), np.empty(width, np.int64)
    for column in range(width):
        cost[column], substitutions[column], moves[0, column] = column * gap, 0, _INSERT
    for row in range(length):
        row_moves = moves[row + 1 if trace else 0]
        corner_cost, corner_substitutions = cost[0], 0
        cost[0] += gap
        row_moves[0] = _DELETE
        for column in range(1, width):
            wrong = int(both[row] != hypothesis[column - 1])
            best, count, move = corner_cost + wrong * (gap + 1), corner_substitutions + wrong, _PAIR
            corner_cost, corner_substitutions = cost[column], substitutions[column]
            if cost[column - 1] + gap < best:
                best, count, move = cost[column - 1] + gap, substitutions[column - 1], _INSERT
            if corner_cost + gap < best:
                best, count, move = corner_cost + gap, corner_substitutions, _DELETE
            cost[column], substitutions[column], row_moves[column] = best, count, move
    return (cost[-1] - substitutions[-1]) // gap, substitutions[-1], moves

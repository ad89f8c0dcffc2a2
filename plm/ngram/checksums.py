"""Checksums of parts of one order of a count store, so that a reader checks just the parts that it uses.

Part p is the entries from p * SUMS_BLOCK on, with their rows of the index and of the sums.
"""

from typing import NamedTuple

import numpy as np

from plm.jit import inline, int64, kernel
from plm.ngram.packing import BLOCK, SUMS_BLOCK

PART_BLOCKS = SUMS_BLOCK // BLOCK


class PackedOrder(NamedTuple):
    """One order's files, as compiled code takes them."""

    cells: np.ndarray
    index: np.ndarray  # type: ignore[assignment]
    sums: np.ndarray
    checks: np.ndarray  # uint32, by part
    is_checked: np.ndarray  # by part: it was found whole
    size: int
    top: bool


@inline
def _mixed(digest: int, number: int) -> int:
    digest = (digest ^ number) * 0x2545F4914F6CDD1D
    return digest ^ ((digest >> 32) & 0xFFFFFFFF)


@kernel
def _checksum(cells: np.ndarray, index: np.ndarray, sums: np.ndarray, part: int) -> int:
    """Return a part's checksum, or -1 if the index points outside the cells.

    Stored checksums depend on every step of this.
    """
    first, last = min(part * PART_BLOCKS, len(index) - 1), min((part + 1) * PART_BLOCKS, len(index) - 1)
    low, high = index[first, 0] >> 6, index[last, 0] >> 6
    if not 0 <= low <= high < len(cells):
        return -1
    digest = part + 1
    for row in range(first, last + 1):
        digest = _mixed(_mixed(digest, index[row, 0]), index[row, 1])
    for column in range(sums.shape[2]):
        digest = _mixed(_mixed(digest, sums[part, 0, column]), sums[part, 1, column])
    for cell in range(low, high + 1):
        digest = _mixed(digest, int64(cells[cell]))
    return digest & 0xFFFFFFFF


@kernel
def fill_checks(
    cells: np.ndarray, index: np.ndarray, sums: np.ndarray, first: int, checks: np.ndarray
) -> None:
    for at in range(len(checks)):
        checks[at] = _checksum(cells, index, sums, first + at)


@inline
def is_whole(level: PackedOrder, part: int) -> bool:
    """Whether the part exists and matches its checksum, which is worked out only once."""
    if not 0 <= part < len(level.is_checked):
        return False
    if not level.is_checked[part]:
        if _checksum(level.cells, level.index, level.sums, part) != level.checks[part]:
            return False
        level.is_checked[part] = True
    return True


@kernel
def are_whole(level: PackedOrder, first: int, last: int) -> bool:
    for part in range(first, last + 1):  # noqa: SIM110  (numba compiles no generator)
        if not is_whole(level, part):
            return False
    return True

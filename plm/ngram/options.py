"""Which model to make of a count store."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from plm.errors import InputError

SMOOTHINGS = ("kn", "wb", "katz")  # modified Kneser-Ney, Witten-Bell, Katz
MAX_ORDER = 16
ANY_LM = (
    "an LM folder, model folder, shared model, count store, mixture, compiled model, ARPA file "
    "or KenLM binary"
)


def check_order(order: int) -> None:
    if not 1 <= order <= MAX_ORDER:
        raise InputError(f"the n-gram order must be from 1 to {MAX_ORDER}, not {order}")


@dataclass(frozen=True)
class ModelOptions:
    smoothing: str = "kn"
    order: int | None = None  # the store's own, if None
    cutoffs: Sequence[int] | None = None  # per order, n-grams seen this often or less are dropped

    def __post_init__(self) -> None:
        if self.smoothing not in SMOOTHINGS:
            raise InputError(f"the smoothing must be one of {', '.join(SMOOTHINGS)}, not {self.smoothing!r}")
        if any(a > b for a, b in pairwise([0, *(self.cutoffs or ())])):
            listed = " ".join(map(str, self.cutoffs or ()))
            raise InputError(f"cutoffs {listed}: they may not be negative or decrease")

    def thresholds(self, order: int) -> list[int]:
        """One cutoff per order; the last one given serves all higher orders."""
        given = list(self.cutoffs or [0])
        return [min(cutoff, 2**62) for cutoff in (given + given[-1:] * order)[:order]]

"""What a user may choose about training an LM."""

from dataclasses import dataclass

from plm.errors import InputError
from plm.ngram.options import check_order

UNITS_STEP = 64  # compiled inference works on this many units at a time
PRESETS = {"small": 256, "large": 1024}  # the units of the published models
MAX_UNITS = 4096
MAX_EFFORT = 1000.0
MAX_DEFAULT_SWAP = 0.5


@dataclass(frozen=True)
class LmOptions:
    units: int | None = None  # 256, or those of the model to adapt; decoding cost grows with the square
    effort: float = 1.0  # multiplies the length of training
    swap: float | None = None  # share of the words that give way to lexicon words which the text lacks
    word_order: int = 4
    phone_order: int = 6
    seed: int = 0
    passes: float | None = None  # over the text, in place of the length that its size suggests
    max_symbols: int | None = None  # caps the length of training

    def __post_init__(self) -> None:
        if self.units is not None and (self.units % UNITS_STEP or not 0 < self.units <= MAX_UNITS):
            raise InputError(f"units must be a multiple of {UNITS_STEP} up to {MAX_UNITS}, not {self.units}")
        for name, value in [("effort", self.effort), ("passes", self.passes)]:
            if value is not None and not 0 < value <= MAX_EFFORT:
                raise InputError(f"{name} must be above 0 and at most {MAX_EFFORT:g}, not {value}")
        if self.max_symbols is not None and self.max_symbols < 1:
            raise InputError(f"max_symbols must be above 0, not {self.max_symbols}")
        if self.swap is not None and not 0 <= self.swap <= 1:
            raise InputError(f"swap is a share from 0 to 1, not {self.swap}")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {self.seed}")
        check_order(self.word_order)
        check_order(self.phone_order)

"""The options of `plm lm train`, and the settings that follow from them and the text."""

import math
from dataclasses import dataclass

from plm.errors import InputError
from plm.lm.text import PhoneText
from plm.lm.weights import UNITS_STEP
from plm.ngram.estimate import check_order

MAX_UNITS = 4096
MAX_EFFORT = 1000.0
MAX_DEFAULT_SWAP = 0.5
MAX_DEFAULT_PASSES = 70


@dataclass(frozen=True)
class LmOptions:
    units: int = 256  # decoding cost grows with the square
    effort: float = 1.0  # multiplies the length of training
    swap: float | None = None  # share of the words that give way to lexicon words which the text lacks
    word_order: int = 4
    phone_order: int = 6
    seed: int = 0

    def __post_init__(self) -> None:
        if self.units % UNITS_STEP or not 0 < self.units <= MAX_UNITS:
            raise InputError(f"units must be a multiple of {UNITS_STEP} up to {MAX_UNITS}, not {self.units}")
        if not 0 < self.effort <= MAX_EFFORT:
            raise InputError(f"effort must be above 0 and at most {MAX_EFFORT:g}, not {self.effort}")
        if self.swap is not None and not 0 <= self.swap <= 1:
            raise InputError(f"swap is a share from 0 to 1, not {self.swap}")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {self.seed}")
        check_order(self.word_order)
        check_order(self.phone_order)


@dataclass(frozen=True)
class Plan:
    """How one LSTM is trained."""

    units: int
    seed: int
    symbols: int  # how many it predicts in the whole run, roughly
    passes: float  # over the text
    swap: float
    dropout: float  # of the LSTM's output
    weight_drop: float  # of the recurrent matrix
    weight_decay: float


def plan_training(text: PhoneText, options: LmOptions) -> Plan:
    unseen = text.unseen_words()
    swap = options.swap if len(unseen) else 0.0
    if swap is None:  # a pass holds each unseen word about once, like the rarest words of the text
        swap = min(len(unseen) / text.num_words, MAX_DEFAULT_SWAP)
    per_pass = float(text.lengths[text.words].sum())
    symbols = options.effort * min(8e6 * (per_pass / 120e3) ** 0.35, MAX_DEFAULT_PASSES * per_pass)
    if swap:
        swapped = text.num_words * float(text.lengths[unseen].mean()) + text.num_sentences
        per_pass += swap * (swapped - per_pass)
    passes = symbols / per_pass
    # Noise only slows learning until the same words have come a dozen times; it is at full strength by 60.
    noise = min(math.log(max(passes * (1 - swap) / 12, 1), 5), 1)
    return Plan(
        units=options.units,
        seed=options.seed,
        symbols=round(symbols),
        passes=passes,
        swap=swap,
        dropout=0.2 * noise,
        weight_drop=0.25 * noise,
        weight_decay=0.02 + 0.13 * noise,
    )

"""The options of `plm lm train`, and the settings that follow from them and the text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from plm.errors import InputError
from plm.ngram.options import check_order

if TYPE_CHECKING:
    from plm.lm.text import PhoneText

UNITS_STEP = 64  # compiled inference works on this many units at a time
PRESETS = {"small": 256, "large": 1024}  # the units of the published models
MAX_UNITS = 4096
MAX_EFFORT = 1000.0
MAX_DEFAULT_SWAP = 0.5
MAX_DEFAULT_PASSES = 70
USUAL_SYMBOLS = 120e3  # about 20,000 words
BALANCE = 0.5  # a language's share of the training grows as this power of its text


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


@dataclass(frozen=True)
class Plan:
    """How one LSTM is trained on one text."""

    units: int
    seed: int
    symbols: int  # how many it predicts in the whole run, roughly
    passes: float  # over the text
    swap: float
    adapting: bool
    dropout: float  # of the LSTM's output
    weight_drop: float  # of the recurrent matrix
    weight_decay: float


def plan_training(text: "PhoneText", options: LmOptions, *, adapting: bool = False) -> Plan:
    return _plan(text, options, _capped(_length(text, options, adapting), options), adapting)


def plan_languages(texts: Sequence["PhoneText"], options: LmOptions, *, adapting: bool = False) -> list[Plan]:
    """A plan for each language of one model. They differ only in their symbols, passes and swapped share."""
    symbols = _capped(sum(_length(text, options, adapting) for text in texts), options)
    weights = [text.num_symbols**BALANCE for text in texts]
    most = options.effort * max(options.passes or 0, MAX_DEFAULT_PASSES)  # or a tiny text is learnt by heart
    plans = [
        _plan(text, options, min(symbols * weight / sum(weights), most * text.num_symbols), adapting)
        for text, weight in zip(texts, weights, strict=True)
    ]
    total = sum(plan.symbols for plan in plans)
    shared: dict[str, Any] = {
        name: sum(getattr(plan, name) * plan.symbols for plan in plans) / total
        for name in ("dropout", "weight_drop", "weight_decay")
    }
    return [replace(plan, **shared) for plan in plans]


def _swap(text: "PhoneText", options: LmOptions) -> float:
    unseen = len(text.unseen_words())
    if options.swap is None:  # a pass holds each unseen word about once, like the rarest words of the text
        return min(unseen / text.num_words, MAX_DEFAULT_SWAP)
    return options.swap if unseen else 0.0


def _scarcity(text: "PhoneText", options: LmOptions) -> float:
    """Rate how scarce the text is: 0 at the usual size or more, 1 at a sixteenth of it or less.

    Swapped words count too.
    """
    size = float(text.num_symbols)
    size += min(text.lengths[text.unseen_words()].sum(), MAX_DEFAULT_PASSES * _swap(text, options) * size)
    narrowness = min((options.units or math.inf) / PRESETS["small"], 1) ** 2  # fewer weights need less text
    return min(math.log(max(USUAL_SYMBOLS / size, 1), 16), 1) * narrowness


def _length(text: "PhoneText", options: LmOptions, adapting: bool) -> float:
    """How many symbols to train on."""
    size, swap = text.num_symbols, _swap(text, options)
    if options.passes:
        return options.effort * options.passes * size
    passes = MAX_DEFAULT_PASSES - min(40 * _scarcity(text, options), 20)
    if adapting:  # it learns the text sooner, a wide one more so, but has as many swapped words to meet
        passes *= min(0.6 + 0.8 * swap, 1) / max((options.units or 0) / PRESETS["small"], 1)
    return options.effort * min(8e6 * (size / USUAL_SYMBOLS) ** 0.35, passes * size)


def _capped(symbols: float, options: LmOptions) -> float:
    return min(symbols, options.max_symbols or math.inf)


def _plan(text: "PhoneText", options: LmOptions, symbols: float, adapting: bool) -> Plan:
    units, swap = options.units or PRESETS["small"], _swap(text, options)
    per_pass = float(text.num_symbols)
    if swap:
        swapped = text.num_words * float(text.lengths[text.unseen_words()].mean()) + text.num_sentences
        per_pass += swap * (swapped - per_pass)
    passes = symbols / per_pass
    # Noise only slows learning until the same words have come a dozen times; it is at full strength by 60.
    # A wider model, or one that is adapted, learns them by heart sooner.
    repeats = passes * (1 - swap) * max(units / PRESETS["small"], 1) * (2 if adapting else 1)
    noise, scarcity = min(math.log(max(repeats / 12, 1), 5), 1), _scarcity(text, options)
    return Plan(
        units=units,
        seed=options.seed,
        symbols=max(round(symbols), 1),
        passes=passes,
        swap=swap,
        adapting=adapting,
        dropout=(0.2 + 0.33 * scarcity) * noise,
        weight_drop=(0.2 if adapting else 0.25 + 0.28 * scarcity) * noise,
        # Decay acts at each step, and a small text has few steps to a pass.
        weight_decay=(0.02 + 0.13 * noise) * (3.5 if adapting else 10) ** scarcity,
    )

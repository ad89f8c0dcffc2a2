"""How long and with how much noise an LSTM is trained, which follows from the size of its text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from plm.lm.options import MAX_DEFAULT_SWAP, PRESETS, LmOptions
from plm.lm.text import PhoneText

MAX_DEFAULT_PASSES = 70
USUAL_SYMBOLS = 120e3  # about 20,000 words
BALANCE = 0.5  # a language's share of the training grows as this power of its text


@dataclass(frozen=True)
class TrainingPlan:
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


def plan_training(text: PhoneText, options: LmOptions, *, adapting: bool = False) -> TrainingPlan:
    return _plan(text, options, _capped(_length(text, options, adapting), options), adapting)


def plan_languages(
    texts: Sequence[PhoneText], options: LmOptions, *, adapting: bool = False
) -> list[TrainingPlan]:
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


def _swap(text: PhoneText, options: LmOptions) -> float:
    unseen = len(text.unseen_words())
    if options.swap is None:  # a pass holds each unseen word about once, like the rarest words of the text
        return min(unseen / text.num_words, MAX_DEFAULT_SWAP)
    return options.swap if unseen else 0.0


def _scarcity(text: PhoneText, options: LmOptions) -> float:
    """Rate how scarce the text is: 0 at the usual size or more, 1 at a sixteenth of it or less.

    Swapped words count too.
    """
    size = float(text.num_symbols)
    size += min(text.lengths[text.unseen_words()].sum(), MAX_DEFAULT_PASSES * _swap(text, options) * size)
    narrowness = min((options.units or math.inf) / PRESETS["small"], 1) ** 2  # fewer weights need less text
    return min(math.log(max(USUAL_SYMBOLS / size, 1), 16), 1) * narrowness


def _length(text: PhoneText, options: LmOptions, adapting: bool) -> float:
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


def _plan(text: PhoneText, options: LmOptions, symbols: float, adapting: bool) -> TrainingPlan:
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
    return TrainingPlan(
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

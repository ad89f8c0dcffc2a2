"""How long and with how much noise an LSTM is trained, which follows from the size of its text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from plm.lm.options import MAX_DEFAULT_SWAP, PRESETS, LmOptions
from plm.lm.text import PhoneText

MAX_DEFAULT_PASSES = 70
USUAL_SYMBOLS = 120e3  # about 20,000 words
BALANCE = 0.5  # a language's share of the training grows as this power of its text
LEARNING_RATE = 0.008
USUAL_LENGTH = 8e6  # symbols of training for a text of the usual size; texts that only help add no more
FULL_TRUST = 0.2  # a text with this much of the heaviest one's weight is read as often as that one


class Settling(NamedTuple):
    """A short run that fits a trained LSTM to the texts that are most like the speech."""

    passes: float  # over each text, at most
    learning_rate: float
    share: float  # of the length of a run from scratch, at most


REVISION = Settling(6, 0.003, 1 / 8)  # for an LSTM that has seen the texts among others
LONGER = Settling(16, 0.006, 1), Settling(36, 0.008, 1)  # for a narrow one, or where the others are far off
CONTINUED = Settling(10, 0.005, 1 / 6)  # for one that has seen most of them
FIRST_SIGHT = Settling(8, 0.005, 1 / 2)  # for one that knows only their language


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
    learning_rate: float = LEARNING_RATE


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


def trust(weights: Sequence[float]) -> np.ndarray:
    """Say how often each source is read, as a share of the heaviest one's passes."""
    return np.minimum(np.array(weights) / (FULL_TRUST * max(weights)), 1)


def plan_sources(
    texts: Sequence[PhoneText], weights: Sequence[float], options: LmOptions, *, adapting: bool = False
) -> list[TrainingPlan]:
    """Plan as for one text that holds the trusted share of each. Of one text, that is `plan_training`."""
    shares, main = trust(weights), texts[int(np.argmax(weights))]
    if len(texts) == 1:
        return [plan_training(main, options, adapting=adapting)]
    parts = [text.words[: math.ceil(x * len(text.words))] for text, x in zip(texts, shares, strict=True)]
    together = replace(main, words=np.concatenate(parts), stand_ins=None)
    symbols = _length(together, options, adapting)
    if not options.passes:
        symbols = min(symbols, max(_length(main, options, adapting), options.effort * USUAL_LENGTH))
    symbols = _capped(symbols, options) * (1 - REVISION.share)
    sizes = shares * [text.num_symbols for text in texts]
    return _divided(
        _plan(together, options, symbols, adapting), texts, symbols * sizes / sizes.sum(), options
    )


def plan_settling(
    texts: Sequence[PhoneText], weights: Sequence[float], options: LmOptions, settling: Settling
) -> list[TrainingPlan]:
    """Each text's share goes by the square of its weight, since the LSTM retains what the lighter taught."""
    whole, main = plan_sources(texts, weights, options), int(np.argmax(weights))
    most = settling.passes * np.array([text.num_symbols for text in texts])
    shares = np.square(weights) / np.square(weights).sum()
    symbols = min(settling.share * sum(plan.symbols for plan in whole), most[main] / shares[main])
    own = _plan(texts[main], options, whole[main].symbols + symbols * shares[main], False)
    common = replace(own, learning_rate=settling.learning_rate)
    return _divided(common, texts, np.minimum(symbols * shares, most), options)


def _divided(
    common: TrainingPlan, texts: Sequence[PhoneText], lengths: np.ndarray, options: LmOptions
) -> list[TrainingPlan]:
    """Give each text the `common` plan, but with its own length and swapped share."""
    plans = (
        _plan(text, options, length, False) for text, length in zip(texts, lengths.tolist(), strict=True)
    )
    return [replace(common, symbols=own.symbols, passes=own.passes, swap=own.swap) for own in plans]


def describe(text: PhoneText, plan: TrainingPlan) -> str:
    return (
        f"{text.num_words:,} words in {text.num_sentences:,} distinct sentences: "
        f"{plan.passes:.3g} passes, {plan.swap:.0%} of words swapped for others of the lexicon"
    )


def _swap(text: PhoneText, options: LmOptions) -> float:
    if text.stand_ins is not None:
        return float(text.stand_ins.sum())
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
    return options.effort * _usual_length(size, passes)


def _usual_length(size: float, passes: float) -> float:
    return min(USUAL_LENGTH * (size / USUAL_SYMBOLS) ** 0.35, passes * size)


def longer_settlings(alone: float, together: float) -> list[Settling]:
    """List those worth a trial, from the main text's passes if it were alone and among the other texts."""
    return [settling for settling in LONGER if settling.passes <= 2 * (alone - together)]


def foreseen_length(main: float, others: float, options: LmOptions) -> float:
    """Give the most symbols to train on in all runs, from the sizes alone of the main text and the others."""
    if options.passes:
        alone, together = options.passes * main, options.passes * (main + others)
    else:
        alone, together = (_usual_length(size, MAX_DEFAULT_PASSES) for size in (main, main + others))
        together = min(together, max(alone, USUAL_LENGTH))
    alone, together = (_capped(options.effort * length, options) for length in (alone, together))
    if not (main and others):
        return together
    first = together * (1 - REVISION.share)
    longer = longer_settlings(alone / main, first / (main + others))
    trials = [min(one.share * first, one.passes * main) for one in (REVISION, *longer)]
    return first + sum(trials) + (max(trials) if longer else 0)  # the best is done again on the whole text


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

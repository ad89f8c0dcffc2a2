"""Confidence intervals for error rates, by resampling utterances (Bisani and Ney, 2004)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plm.scoring.alignment import Errors

RESAMPLES = 10_000
_DRAWS_AT_ONCE = 1 << 20


class Interval(NamedTuple):
    """An error rate or a difference of rates, with its confidence interval, all in percent."""

    value: float
    low: float
    high: float


def rate_interval(errors: Sequence[Errors], *, level: float = 0.95) -> Interval:
    """Return the error rate and its interval, from one count per utterance."""
    return _interval([each.total for each in errors], [each.length for each in errors], level)


def difference_interval(
    errors: Sequence[Errors], baseline: Sequence[Errors], *, level: float = 0.95
) -> Interval:
    """The error rate minus the baseline's, on the same utterances in the same order."""
    differences = [ours.total - theirs.total for ours, theirs in zip(errors, baseline, strict=True)]
    return _interval(differences, [each.length for each in errors], level)


def _interval(counts: Sequence[int], lengths: Sequence[int], level: float) -> Interval:
    # Drawing how often each distinct (count, length) occurs is the same as drawing utterances, and
    # takes no longer for a million of them.
    kinds, frequency = np.unique(np.column_stack((counts, lengths)), axis=0, return_counts=True)
    rng = np.random.default_rng(0)
    batches = np.array_split(np.arange(RESAMPLES), 1 + RESAMPLES * len(kinds) // _DRAWS_AT_ONCE)
    sums = np.vstack([rng.multinomial(len(counts), frequency / len(counts), len(b)) @ kinds for b in batches])
    rates = 100 * sums[:, 0] / np.maximum(sums[:, 1], 1)
    low, high = np.quantile(rates, [(1 - level) / 2, (1 + level) / 2]).tolist()
    return Interval(100 * sum(counts) / max(sum(lengths), 1), low, high)

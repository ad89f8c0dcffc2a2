"""Untuned weights, which follow each utterance's posteriors and the LM's fit to them.

They lie between two sets. The cautious one leaves the acoustic model nearly alone, and the bold one suits a
weak model under an LM of the right kind. How far to go is the *trust*. The constants were fitted by
tests/bench/decoders/trust.py.
"""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plm.lattice.weights import Weights
from plm.search.evidence import SUMS, gather
from plm.search.judge import Weighing
from plm.search.options import FOLLOWERS
from plm.search.run import SearchSetup
from plm.search.searcher import Searcher

MOST_LM_WEIGHT, MOST_PRIOR_SHARE = 2.5, 0.95


class Signs(NamedTuple):
    """What the weights depend on, each on a scale of about 1. A short utterance gives values near 0."""

    always: float
    doubt: float  # of the acoustic model, for each unit
    width: float  # 0 for a few dozen tokens, and 1 for a thousand or more
    of_tokens: float  # 1 if the LM's words are the tokens
    known: float  # how much of the speech the lexicon has
    small: float  # 1 for a lexicon of 300 words or fewer, and 0 from 3,000
    large: float  # 0 up to 15,000 words; what a large lexicon lacks is seldom a word
    covered: float  # the product of `known` and `large`
    context: float
    foreign: float  # how unlike the lexicon's words the speech is spelled


# The trust is the logistic function of the signs' sum, under these factors.
TRUST = np.array(Signs(0.19, 1.77, 1.24, 0.62, -0.85, -1.77, 1.43, 0.86, 4.88, -3.79))
# Each row has the log of lm_weight, the logit of prior_share, and the two others in units of lm_weight.
CAUTIOUS = np.array([-2.13, 0.44, -6.37, 1.22])
BOLD = np.array([0.34, -0.11, -0.71, 3.2])  # 1.4, 0.45, -1 and 4.5
SHIFTS = np.array(
    [
        [0.19, 0.01, 1.14, -1.13],  # doubt
        [-1.27, 2.24, 2.67, -0.88],  # width
        [-0.28, 0.37, 0.47, -0.47],  # of_tokens
    ]
)


def signs_of(searcher: Searcher, sums: np.ndarray) -> Signs:
    """Turn the sums of `gather` into signs."""
    doubt, words, units, known, surprise, context = sums.tolist()
    size = len(searcher.lexicon)
    share = 4 * (known - 0.6 * units) / (units + 25) if size else 0.0
    large = min(math.log(max(size / 15_000, 1)), 2.0)
    even = math.log(len(searcher.units.names) + 1)  # the surprise of a unit, were all equally likely
    return Signs(
        always=1.0,
        doubt=min(math.log(8 * (doubt + 0.15) / (units + 3) + 0.04), 2.0),
        width=min(max(math.log(len(searcher.tokens) / 50, 20), 0.0), 1.0),
        of_tokens=float(searcher.token_lm is not None),
        known=share,
        small=min(max(math.log(3000 / size, 10), 0.0), 1.0) if size else 0.0,
        large=large,
        covered=share * large,
        context=context / (words + 5),
        foreign=max(3.3 * (surprise / even - 0.7 * units) / (units + 10), 0.0) if size else 0.0,
    )


def weights_for(signs: Signs, start: Weights, names: Collection[str], *, finds_breaks: bool) -> Weights:
    """Return `start` with new values for the named weights.

    An LM that `finds_breaks` between words would run them together if a new word cost it nothing.
    """
    point = np.array(signs)
    if "lm_weight" in names:
        trust = (1 + math.tanh(TRUST @ point / 2)) / 2
    else:  # the user's weight says how far the LM is trusted, and the others must suit it
        point[1] = 0.0
        above = math.log(max(start.lm_weight, 1e-9)) - CAUTIOUS[0] - point[1:4] @ SHIFTS[:, 0]
        trust = min(max(above / (BOLD[0] - CAUTIOUS[0]), 0.0), 1.0)
    scale, share, bonus, cost = (CAUTIOUS + trust * (BOLD - CAUTIOUS) + point[1:4] @ SHIFTS).tolist()
    if finds_breaks:
        bonus, cost = BOLD[2:].tolist()
    lm_weight = min(math.exp(scale), MOST_LM_WEIGHT) if "lm_weight" in names else start.lm_weight
    unit = min(lm_weight, MOST_LM_WEIGHT)
    values = lm_weight, MOST_PRIOR_SHARE / (1 + math.exp(-share)), unit * bonus, unit * cost
    return replace(start, **{name: x for name, x in zip(FOLLOWERS, values, strict=True) if name in names})


class Trust:
    """This is the `Judge` of one utterance. It sets the named weights, and leaves the others as they are."""

    def __init__(self, plan: SearchSetup, names: Collection[str]) -> None:
        self._plan, self._names, self._sums = plan, names, np.zeros(SUMS)

    def read(self, rows: np.ndarray) -> None:
        gather(self._plan.searcher.models, rows, self._sums)

    def params(self) -> Weighing:
        plan, searcher = self._plan, self._plan.searcher
        signs, finds_breaks = signs_of(searcher, self._sums), searcher.breaks.are_unmarked
        return plan.weighing(weights_for(signs, plan.weights, self._names, finds_breaks=finds_breaks))

"""The arithmetic of modified Kneser-Ney, Witten-Bell and Katz, for whole models and mini-LMs alike.

Each takes a discount off every kept count and gives what is spare to the next lower order.
"""

import logging
from collections.abc import Sequence

import numpy as np

from plm.jit import inline, kernel
from plm.ngram.model import BOS
from plm.ngram.tally import ADJUSTED, RAW
from plm.ngram.trie import Trie

log = logging.getLogger(__name__)

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)
LARGE = 9  # counts of counts and discounts are listed by count; this place serves all from here up

# A history's sums over its successors, as float64: their counts; their number; the discounts of those
# that are kept plus the counts of the others; and, for Katz, the discounted counts that the kept ones have
# after the next shorter history (for the empty history, their number).
TOTAL, DISTINCT, SPARE, COVERED = range(4)

_KATZ_RANGE = 7  # counts above it are trusted; for unigrams, those above 1
_KATZ_MIN_RATIO = 3e-6


def count_columns(smoothing: str, order: int) -> list[int]:
    """Which of an entry's counts each order uses."""
    return [ADJUSTED if smoothing == "kn" else RAW] * (order - 1) + [RAW]


@inline
def discount(by_count: np.ndarray, count: int) -> float:
    return by_count[np.uint64(min(count, LARGE))]


def _kneser_ney(t: list[int]) -> list[float] | None:
    """Return the discounts of adjusted counts of 1, 2, and 3 or more, from the counts of counts `t`.

    Returns None if those are too irregular.
    """
    if not all(t[1:4]):
        return None
    y = t[1] / (t[1] + 2 * t[2])
    found = [k - (k + 1) * y * t[k + 1] / t[k] for k in (1, 2, 3)]
    return found if min(found) > 0 else None


def _good_turing(n: list[int], top: int) -> list[float] | None:
    """Return the discounts of counts from 1 up, and then a 0 for all higher ones.

    `n` is the counts of counts. Returns None if no count can be discounted.
    """
    while top and not n[top + 1]:
        top -= 1
    if not n[1] or (common := (top + 1) * n[top + 1] / n[1]) >= 1:
        return None
    ratios = [
        ((r + 1) * n[r + 1] / (r * n[r]) - common) / (1 - common) if n[r] else 1 for r in range(1, top + 1)
    ]
    found = [r * (1 - ratio) if _KATZ_MIN_RATIO < ratio < 1 else 0 for r, ratio in enumerate(ratios, 1)]
    return [*found, 0] if any(found) else None


def find_discounts(
    smoothing: str,
    counts_of_counts: Sequence[np.ndarray],
    last_suffixes: Sequence[Sequence[int]],
    *,
    quiet: bool = False,
) -> np.ndarray:
    """What each order takes off each count, shape (order, LARGE + 1)."""
    tallies = [t.tolist() for t in counts_of_counts]
    discounts = np.zeros((len(tallies), LARGE + 1))
    if smoothing == "wb":
        return discounts
    if smoothing == "kn":
        # lmplz tallies these few n-grams by their raw counts, which moves the discounts of a small text.
        for t, (raw, adjusted) in zip(tallies[:-1], last_suffixes, strict=False):
            t[min(adjusted, LARGE)] -= 1
            t[min(raw, LARGE)] += 1
        found = [_kneser_ney(t) for t in tallies]
        fallback, told = FALLBACK_DISCOUNTS, str(FALLBACK_DISCOUNTS)
    else:
        found = [[0.0], *(_good_turing(t, _KATZ_RANGE) for t in tallies[1:])]
        fallback, told = (0.0, 0.0, 0.0), "of one count per history for unseen words"
    if irregular := [str(k) for k, values in enumerate(found, 1) if values is None]:
        log.log(
            logging.DEBUG if quiet else logging.INFO,
            "the counts of order %s are too few or too regular to estimate discounts; using the fallback %s",
            ", ".join(irregular),
            told,
        )
    for row, values in zip(discounts, found, strict=True):
        listed = values or fallback
        row[1:] = listed[-1]
        row[1 : 1 + len(listed)] = listed
    return discounts


@kernel
def _fill_order(
    first: int,
    children: np.ndarray,
    suffix: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    by_count: np.ndarray,
    witten_bell: bool,
    katz: bool,
    vocabulary: int,
    totals: np.ndarray,
    probability: np.ndarray,
    gamma: np.ndarray,
) -> None:
    """Fill in the successors of the histories from node `first` on."""
    for row in range(len(sums)):
        history = first + row
        total, spare = sums[row, TOTAL], sums[row, SPARE]
        added = sums[row, DISTINCT] if witten_bell else 0.0
        if spare + added == 0:
            added = 1.0
        total, spare = total + added, spare + added
        totals[history] = total
        if katz:
            spare /= 1 - sums[row, COVERED] / (totals[suffix[history]] if history else vocabulary)
        gamma[history] = spare / total
        for node in range(children[history], children[history + 1]):
            own = counts[node] - discount(by_count, counts[node])
            shared = 0.0 if katz and counts[node] else spare * probability[suffix[node]]
            probability[node] = (own + shared) / total


def smooth(
    trie: Trie,
    counts: np.ndarray,
    sums: Sequence[np.ndarray],
    discounts: np.ndarray,
    smoothing: str,
    vocabulary: int,
) -> None:
    """Fill in the scores, from each node's count and, order by order, the sums of the histories.

    `vocabulary` is the number of words that the whole model predicts.
    """
    probability, gamma = trie.logp, trie.backoff  # until their logs are taken
    probability[0], gamma[:] = 1 / vocabulary, 1
    totals = np.empty(sum(map(len, sums)))
    kinds = smoothing == "wb", smoothing == "katz"
    first = 0
    for rows, by_count in zip(sums, discounts, strict=True):
        tree = trie.children, trie.suffix
        _fill_order(first, *tree, counts, rows, by_count, *kinds, vocabulary, totals, probability, gamma)
        first += len(rows)
    probability[1 + BOS] = 1
    np.log(probability, out=probability)
    np.log(gamma, out=gamma)

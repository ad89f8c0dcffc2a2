"""Adaptation curves: reading one against another, and their plot."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from plm.files.atomic import atomic_write
from plm.report.blocks import Chart, Series
from plm.report.charts import draw

Curve = Sequence[tuple[int, float]]  # words and perplexity, by rising words

LABELS = {"ngram": "Phone n-gram", "scratch": "From scratch", "adapted": "Adapted"}


def words_needed(curve: Curve, perplexity: float) -> tuple[str, float]:
    """Find where the curve first reaches a perplexity, taken as linear in the log of the words.

    Beyond the curve, this is the nearer end with `<` or `>`; otherwise the mark is empty.
    """
    if curve[0][1] <= perplexity:
        return "<" if curve[0][1] < perplexity else "", curve[0][0]
    for (fewer, worse), (more, better) in pairwise(curve):
        if better <= perplexity:
            return "", fewer * math.pow(more / fewer, (worse - perplexity) / (worse - better))
    return ">", curve[-1][0]


def curve_charts(languages: Mapping[str, Mapping[str, Curve]]) -> list[Chart]:
    return [
        Chart(
            name,
            "Words of training text",
            "Test perplexity per phone",
            [Series(LABELS[kind], curve) for kind, curve in curves.items()],
            log_x=True,
        )
        for name, curves in languages.items()
    ]


def plot_curves(languages: Mapping[str, Mapping[str, Curve]], out: Path) -> None:
    """A panel for each language. The same curves give the same bytes."""
    with atomic_write(out) as file:
        file.write(draw(curve_charts(languages)))

"""Adaptation curves: reading one against another, and their plot."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from plm.files.atomic import atomic_write

Curve = Sequence[tuple[int, float]]  # words and perplexity, by rising words

_LOOKS = {"ngram": ("0.45", ":", "^"), "scratch": ("#d55e00", "--", "s"), "adapted": ("#0072b2", "-", "o")}
LABELS = {"ngram": "Phone n-gram", "scratch": "From scratch", "adapted": "Adapted"}


def words_needed(curve: Curve, perplexity: float) -> tuple[str, float]:
    """Where the curve first reaches a perplexity, which is taken as linear in the log of the words.

    Beyond the curve, this is the nearer end with `<` or `>`; otherwise the mark is empty.
    """
    if curve[0][1] <= perplexity:
        return "<" * (curve[0][1] < perplexity), curve[0][0]
    for (fewer, worse), (more, better) in pairwise(curve):
        if better <= perplexity:
            return "", fewer * math.pow(more / fewer, (worse - perplexity) / (worse - better))
    return ">", curve[-1][0]


def plot_curves(languages: Mapping[str, Mapping[str, Curve]], out: Path) -> None:
    """A panel for each language. The same curves give the same bytes."""
    import matplotlib  # here, since it is slow to import
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    with matplotlib.rc_context({"svg.hashsalt": "plm", "svg.fonttype": "none", "font.size": 9}):
        figure = Figure(figsize=(3.2 * len(languages), 3), layout="constrained")
        panels = figure.subplots(1, len(languages), squeeze=False)[0]
        for panel, (name, curves) in zip(panels, languages.items(), strict=True):
            for kind, curve in curves.items():
                colour, line, marker = _LOOKS[kind]
                points = zip(*curve, strict=True)
                panel.plot(*points, color=colour, linestyle=line, marker=marker, ms=4, label=LABELS[kind])
            panel.set(title=name, xscale="log", xlabel="Words of training text")
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))
            panel.minorticks_off()
            panel.grid(color="0.9")
            panel.spines[["top", "right"]].set_visible(False)
        panels[0].set_ylabel("Test perplexity per phone")
        panels[0].legend(frameon=False)
        with atomic_write(out) as file:
            figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})

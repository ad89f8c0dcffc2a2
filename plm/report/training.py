"""Training curves, from the history that a model's description holds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from plm.report.blocks import Chart, Series

History = Sequence[Mapping[str, Any]]  # of `plm.training.loop.Epoch`s


def training_charts(title: str, histories: Mapping[str, History], loss: str, score: str) -> Iterator[Chart]:
    """One of the loss and one of the held-out score, each with a line per model. Neither if it is empty."""
    losses = [Series(name, [*_losses(history)]) for name, history in histories.items() if history]
    if losses:
        yield Chart(title, "Epoch", loss, losses)
    scores = [
        Series(name, [(one["number"], one["dev_score"]) for one in history if one["dev_score"] is not None])
        for name, history in histories.items()
    ]
    if scores := [series for series in scores if series.points]:
        yield Chart(title, "Epoch", score, scores)


def _losses(history: History) -> Iterator[tuple[float, float]]:
    for epoch in history:
        if parts := epoch.get("part_losses"):
            yield from ((epoch["number"] - 1 + i / len(parts), loss) for i, loss in enumerate(parts, 1))
        else:
            yield epoch["number"], epoch["train_loss"]

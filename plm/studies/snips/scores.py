"""Which utterances a classifier gets wrong, and what that says of it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

from plm.intent.example import Example
from plm.scoring.alignment import Errors
from plm.scoring.bootstrap import Interval, difference_interval

Splits = Mapping[str, Sequence[Example]]

SCORED = ("valid", "test")


class Score(TypedDict):
    utterances: int
    wrong: list[int]  # their places in the split


def score(examples: Sequence[Example], labels: Iterable[str]) -> Score:
    pairs = enumerate(zip(examples, labels, strict=True))
    return {"utterances": len(examples), "wrong": [i for i, (each, label) in pairs if each.label != label]}


def accuracy(run: Score) -> float:
    """Return the accuracy in percent."""
    return 100 - 100 * len(run["wrong"]) / run["utterances"]


def gain(runs: Sequence[Score], baseline: Sequence[Score]) -> Interval:
    """Return the gain in mean accuracy over the baseline. Utterances are resampled, and seeds are not."""
    return difference_interval(_errors([*baseline] * len(runs)), _errors([*runs] * len(baseline)))


def _errors(runs: Sequence[Score]) -> list[Errors]:
    wrong = [set(run["wrong"]) for run in runs]
    places = range(runs[0]["utterances"])
    return [Errors(len(runs), substitutions=sum(place in each for each in wrong)) for place in places]

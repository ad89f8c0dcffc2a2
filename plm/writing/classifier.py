"""A classifier for little text: how often each cue went with each label, weighed by boosted trees.

A cue is a string, such as the next word or this one's ending. The transcripts and the other texts are counted
apart, and the trees learn from the transcripts alone how far to trust either count.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

_MOST_LABELS = 6
_LEAST_OTHER = 4  # times that the other texts must have a cue, unless it is a first one with a rarer label
_FOLDS = 8
_ROUNDS, _DEPTH, _STEP = 60, 4, 0.15
_BINS = 16
_SAMPLE = 8000  # examples that choose a tree's questions
_DAMPING = 10.0  # added to each leaf's curvature

Cues = Sequence[Sequence[str]]  # a column for each kind of cue, with a row for each example


class Examples(NamedTuple):
    cues: Cues
    labels: Sequence[str]


class Tree(NamedTuple):
    """It asks one question at each level: whether a feature is over a threshold."""

    features: list[int]
    thresholds: list[float]
    leaves: list[list[float]]  # what each adds to the labels' scores; the first answer is its highest bit

    def leaf_of(self, features: np.ndarray) -> np.ndarray:
        return (features[:, self.features] > self.thresholds) @ (1 << np.arange(len(self.features))[::-1])


@dataclass(frozen=True)
class Classifier:
    labels: list[str]  # the commonest first
    shares: list[float] = field(default_factory=lambda: [1.0])
    # For each kind of cue, each cue's count of each label: in the transcripts, then in the other texts.
    counts: list[dict[str, list[int]]] = field(default_factory=list)
    trees: list[Tree] = field(default_factory=list)

    def scores(self, cues: Cues) -> np.ndarray:
        """Return (examples, labels) log-probabilities, but for a constant in each row."""
        if len(self.labels) == 1:
            return np.zeros((len(cues[0]), 1))
        unseen = [0] * (2 * len(self.labels))
        counts = [
            [table.get(cue, unseen) for cue in own] for table, own in zip(self.counts, cues, strict=True)
        ]
        shape = len(cues), len(cues[0]), 2, len(self.labels)
        features, scores = _features(np.array(counts, np.float32).reshape(shape), np.array(self.shares))
        for tree in self.trees:
            scores += np.array(tree.leaves)[tree.leaf_of(features)]
        return scores

    def best(self, cues: Cues) -> list[str]:
        return [self.labels[number] for number in self.scores(cues).argmax(axis=1)]

    def keeping(self, keeps: Callable[[int, str, list[int]], bool]) -> Self:
        """Return it with only some cues, each judged by its kind, itself and its counts."""
        tables = enumerate(self.counts)
        return replace(
            self, counts=[{cue: row for cue, row in one.items() if keeps(n, cue, row)} for n, one in tables]
        )

    @classmethod
    def from_data(cls, data: dict[str, Any], kinds: int) -> Self:
        """Damaged data raises here, and not at some later word."""
        found = cls(data["labels"], data["shares"], data["counts"], [Tree(*tree) for tree in data["trees"]])
        rows = [row for table in found.counts for row in table.values()]
        if set(map(len, rows)) - {2 * len(found.labels)} or min(chain(*rows), default=0) < 0:
            raise ValueError("a cue lacks its counts")
        if min(found.shares) <= 0:
            raise ValueError("a share is not positive")
        for tree in found.trees:
            np.array(tree.leaves, float).reshape(1 << len(tree.features), len(found.labels))
        "".join(found.labels + found.best([[""]] * kinds))
        return found


def _features(counts: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (kinds, examples, 2, labels) counts, return the trees' features and the scores that they add to.

    Those scores are the first cue's own, so a word that was always written one way needs no tree.
    """
    totals = counts.sum(axis=3, keepdims=True)
    smoothed = (counts + shares.astype(np.float32)) / (totals + 1)
    features = np.concatenate((smoothed[..., 1:], totals), axis=3).transpose(1, 0, 2, 3)
    width = len(counts) * 2 * len(shares)
    return features.reshape(len(features), width), np.log(smoothed[0, :, 0], dtype=float)


def fit(own: Examples, others: Examples | None = None, *, default: str) -> Classifier:
    """Learn the commonest labels of `own`. With no example, the label is always `default`."""
    frequent = Counter(own.labels).most_common(_MOST_LABELS)
    labels = [label for label, _ in frequent] or [default]
    if len(labels) == 1:
        return Classifier(labels)
    numbers = {label: number for number, label in enumerate(labels)}
    answers = np.array([numbers.get(label, -1) for label in own.labels])
    is_kept = answers >= 0
    answers, width = answers[is_kept], len(labels)
    shares = np.bincount(answers) / len(answers)
    # An example's counts leave out its own part of the text, as those of new speech will.
    folds = np.arange(len(answers)) * _FOLDS // len(answers)
    tables, apart = [], []
    for kind, column in enumerate(own.cues):
        ids: dict[str, int] = {}
        rows = np.array([ids.setdefault(cue, len(ids)) for cue in column])[is_kept]
        seen = Counter(zip(others.cues[kind], others.labels, strict=True)) if others else {}
        cells = [(ids.setdefault(cue, len(ids)), numbers.get(one), n) for (cue, one), n in seen.items()]
        counts, by_fold = np.zeros((len(ids), 2, width), int), np.zeros((_FOLDS, len(ids), width), int)
        for row, label, times in cells:
            if label is not None:
                counts[row, 1, label] = times
        np.add.at(by_fold, (folds, rows, answers), 1)
        counts[:, 0] = by_fold.sum(axis=0)
        is_telling = counts[:, 1].sum(axis=1) >= _LEAST_OTHER
        if kind == 0:
            is_telling |= counts[:, 1, 1:].any(axis=1)
        counts[~is_telling, 1] = 0
        apart.append(counts[rows].astype(np.float32))
        apart[-1][:, 0] -= by_fold[folds, rows]
        flat = counts.reshape(len(ids), -1).tolist()
        tables.append({cue: flat[ids[cue]] for cue in sorted(ids) if any(flat[ids[cue]])})
    return Classifier(labels, shares.tolist(), tables, _boost(*_features(np.array(apart), shares), answers))


def _boost(features: np.ndarray, scores: np.ndarray, answers: np.ndarray) -> list[Tree]:
    """Fit trees by Newton steps on the log loss. Each chooses among a sample of the features."""
    random, right = np.random.default_rng(0), np.eye(scores.shape[1])[answers]
    thresholds, bins = [], np.empty(features.shape, np.int32)
    for number, column in enumerate(features.T):
        values = np.unique(column).astype(float)  # a rare label's cues are few among the examples
        between = np.append((values[1:] + values[:-1]) / 2, values[-1] + 1)
        thresholds.append(between[np.linspace(0, len(between) - 1, _BINS).astype(int)].round(6))
        bins[:, number] = np.searchsorted(thresholds[-1], column)
    varying, trees = np.flatnonzero(np.ptp(bins, axis=0)), []
    for _ in range(_ROUNDS if len(varying) else 0):
        shares = np.exp(scores - scores.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        slopes, curvatures = right - shares, shares * (1 - shares)
        rows = random.permutation(len(answers))[:_SAMPLE]
        chosen = random.permutation(varying)[: max(len(varying) // 3, 8)]
        questions = _questions(bins[rows][:, chosen], slopes[rows], curvatures[rows].mean(axis=1))
        asked = [int(chosen[column]) for column, _ in questions]
        tree = Tree(asked, [float(thresholds[chosen[column]][cut]) for column, cut in questions], [])
        leaf = tree.leaf_of(features)
        slope, curvature = (
            np.array([np.bincount(leaf, one, 1 << _DEPTH) for one in side.T]).T
            for side in (slopes, curvatures)
        )
        leaves = (_STEP * slope / (curvature + _DAMPING)).round(4)
        scores += leaves[leaf]
        trees.append(tree._replace(leaves=leaves.tolist()))
    return trees


def _questions(bins: np.ndarray, slopes: np.ndarray, curvatures: np.ndarray) -> list[tuple[int, int]]:
    """Choose, level by level, the column and the bin whose split lowers the loss most."""
    width, leaf, questions = bins.shape[1], np.zeros(len(bins), int), []
    weights = [np.repeat(one, width) for one in (curvatures, *slopes.T)]
    for level in range(_DEPTH):
        shape = 1 << level, width, _BINS
        cells = ((leaf[:, None] * width + np.arange(width)) * _BINS + bins).ravel()
        below = np.array([np.bincount(cells, one, np.prod(shape)).reshape(shape) for one in weights]).cumsum(
            3
        )
        sides = below, below[..., -1:] - below
        gains = sum((side[1:] ** 2).sum(axis=0) / (side[0] + _DAMPING) for side in sides)
        column, cut = divmod(int(np.sum(gains, axis=0).argmax()), _BINS)
        questions.append((column, cut))
        leaf = 2 * leaf + (bins[:, column] > cut)
    return questions

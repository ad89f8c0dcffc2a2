"""What a decoder returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plm.lattice.build import split
from plm.lattice.consensus import consensus
from plm.lattice.lattice import Label, Lattice
from plm.lattice.paths import best_path, best_texts, path_labels
from plm.lattice.weights import Weights
from plm.lattice.word import Word, stretches
from plm.pipeline.confidence import confidences
from plm.pipeline.settings import Settings


class Hypothesis(NamedTuple):
    text: str
    score: float  # a natural log: the weighted sum that hypotheses are ranked by
    parts: dict[str, float]  # the unweighted sum of each of the lattice's columns


@dataclass(frozen=True, eq=False)
class Transcript:
    lattice: Lattice
    settings: Settings

    @cached_property
    def words(self) -> list[Word]:
        """Each word has `word`, `pronunciation`, `begin` and `end` in seconds, and `confidence`."""
        found = []
        for segment in split(self.lattice):
            words = consensus(segment, self.settings.posterior_scale, decode=self.settings.consensus)
            sure = confidences(words, segment, self.settings)
            found += [word._replace(confidence=own) for word, own in zip(words, sure, strict=True)]
        return found

    @cached_property
    def text(self) -> str:
        return " ".join(stretches(self.labels()))

    def labels(self) -> list[Label]:
        """Return the words with neither times nor confidences, which take longer to find."""
        if not self.settings.consensus:
            return path_labels(self.lattice, best_path(self.lattice))
        words = (
            word for one in split(self.lattice) for word in consensus(one, self.settings.posterior_scale)
        )
        return [Label(word.word, word.pronunciation, word.attached) for word in words]

    @property
    def score(self) -> float:
        """This is the best path's score, as a natural log."""
        return float(self.lattice.total[best_path(self.lattice)].sum())

    @property
    def partial(self) -> bool:
        """This is true if the audio ended inside a word that could not be finished, and is left out."""
        return self.lattice.partial

    @property
    def weights(self) -> Weights:
        """These are the weights that the search used. Where they followed the speech, they are the last."""
        return self.lattice.weights or self.settings.weights

    def nbest(self, n: int) -> list[Hypothesis]:
        """Return up to `n` different texts, best first."""
        return [self.hypothesis(text, arcs) for text, arcs in best_texts(self.lattice, n).items()]

    def hypothesis(self, text: str, arcs: np.ndarray) -> Hypothesis:
        """Sum the scores of the path that writes `text`."""
        parts = {name: float(column[arcs].sum()) for name, column in self.lattice.scores.items()}
        return Hypothesis(text, float(self.lattice.total[arcs].sum()), parts)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Transcript({self.text!r})"

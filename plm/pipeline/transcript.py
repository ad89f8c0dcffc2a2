"""What a decoder returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from plm.lattice.build import split
from plm.lattice.consensus import consensus
from plm.lattice.lattice import Lattice
from plm.lattice.paths import best_path, nbest, path_words
from plm.lattice.weights import Weights
from plm.lattice.word import Word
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
        if self.lattice.joints:  # as a stream told them
            return [word for part in split(self.lattice) for word in Transcript(part, self.settings).words]
        words = consensus(self.lattice, self.settings.posterior_scale, decode=self.settings.consensus)
        top = self.settings.top_confidence
        return [word._replace(confidence=min(word.confidence or 0.0, 1.0) * top) for word in words]

    @cached_property
    def text(self) -> str:
        if self.settings.consensus:
            return " ".join(word.word for word in self.words)
        return " ".join(path_words(self.lattice, best_path(self.lattice)))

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
        lattice = self.lattice
        return [
            Hypothesis(
                " ".join(path_words(lattice, arcs)),
                float(lattice.total[arcs].sum()),
                {name: float(column[arcs].sum()) for name, column in lattice.scores.items()},
            )
            for arcs in nbest(lattice, n)
        ]

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Transcript({self.text!r})"

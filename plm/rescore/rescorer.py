"""Swapping lattices' LM scores: the old word model out, the phoneme LSTM and the new word model in."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from plm.errors import collect_faults
from plm.lattice.lattice import Lattice
from plm.lattice.weights import Weights, reweigh
from plm.lm.folder import LmFolder
from plm.ngram.kinds import LmKind, find_lm
from plm.ngram.model import BackoffModel
from plm.ngram.options import ModelOptions
from plm.rescore.models import WordModel
from plm.rescore.ngram import rescore, take_out
from plm.rescore.options import MAX_ARCS

Pairs = Iterable[tuple[str, Lattice]]


class Rescorer:
    """It rescores lattices with any LM. Of an LM folder's two models, `only` picks "words" or "phones".

    `old_lm` is taken out of the graph's scores as its G.fst gave them, or with `old_exact` by the back-off
    formula. `keep_ngrams` prepares for `words.write_mini_lm`.
    """

    def __init__(
        self,
        lm: str | Path,
        *,
        only: str | None = None,
        options: ModelOptions | None = None,
        old_lm: str | Path | None = None,
        old_exact: bool = False,
        max_arcs: int = MAX_ARCS,
        keep_ngrams: bool = False,
    ) -> None:
        found = find_lm(lm)
        folder = LmFolder(found) if only == "phones" or found.kind is LmKind.FOLDER else None
        self.old, self._old_exact = WordModel(old_lm) if old_lm else None, old_exact
        self._max_arcs = max_arcs
        self.phones = self.words = None
        if folder and only != "words":
            from plm.rescore.lstm import LstmRescorer  # here, since word models should start quickly

            self.phones = LstmRescorer(folder)
        if only != "phones":
            self.words = WordModel(found, options, keep=keep_ngrams)

    def __call__(self, lattice: Lattice, weights: Weights) -> Lattice:
        ((_, rescored, _),) = self.each([("", lattice)], weights)
        return rescored

    def each(
        self, lattices: Pairs, weights: Weights, faults: list[str] | None = None
    ) -> Iterator[tuple[str, Lattice, BackoffModel | None]]:
        """Yield each id, its new lattice and its word model. `faults` collects those that are skipped."""
        if self.old:
            lattices = self._without_old(lattices, weights, faults)
        if phones := self.phones:
            lattices = ((key, phones(lattice, weights)) for key, lattice in lattices)
        if self.words:
            for key, lattice, model in self.words.paired(lattices, self._max_arcs):
                yield key, rescore(lattice, model, weights, max_arcs=self._max_arcs), model
        else:
            yield from ((key, lattice, None) for key, lattice in lattices)

    def _without_old(self, lattices: Pairs, weights: Weights, faults: list[str] | None) -> Pairs:
        assert self.old
        weighed = ((key, reweigh(lattice, weights)) for key, lattice in lattices)  # pruning goes by totals
        for key, lattice, model in self.old.paired(weighed, self._max_arcs):
            with collect_faults(faults):
                yield key, take_out(lattice, model, exact=self._old_exact, max_arcs=self._max_arcs)

"""Swapping lattices' LM scores: the old word model out, the phoneme LSTM and the new word model in."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from plm.errors import passing
from plm.lattice.lattice import Lattice
from plm.lattice.weights import Weights, reweigh
from plm.lm.folder import WORD_MODEL, LmFolder, is_lm_folder
from plm.ngram.model import BackoffModel
from plm.ngram.options import ModelOptions
from plm.rescore.models import WordModel
from plm.rescore.ngram import rescore, take_out
from plm.rescore.options import MAX_ARCS

Pairs = Iterable[tuple[str, Lattice]]


class Rescorer:
    """`lm` is an LM folder, of which `only` picks "words" or "phones", or any n-gram model or count store.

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
        folder = LmFolder(lm) if only == "phones" or is_lm_folder(lm) else None
        self.old, self._old_exact = WordModel(old_lm) if old_lm else None, old_exact
        self._max_arcs = max_arcs
        self.phones = self.words = None
        if folder and only != "words":
            from plm.rescore.lstm import LstmRescorer  # here, since word models should start quickly

            self.phones = LstmRescorer(folder)
        if only != "phones":
            if folder:
                is_plain = options in (None, ModelOptions()) and not keep_ngrams
                lm = folder.path / WORD_MODEL if is_plain else folder.word_counts
            self.words = WordModel(lm, options, keep=keep_ngrams)

    def __call__(self, lattice: Lattice, weights: Weights) -> Lattice:
        ((_, rescored, _),) = self.each([("", lattice)], weights)
        return rescored

    def each(
        self, lattices: Pairs, weights: Weights, faults: list[str] | None = None
    ) -> Iterator[tuple[str, Lattice, BackoffModel | None]]:
        """Each id, its new lattice and its word model. With `faults`, a bad lattice is listed and passed."""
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
            with passing(faults):
                yield key, take_out(lattice, model, exact=self._old_exact, max_arcs=self._max_arcs)

"""A word model for each lattice: a finished model itself, or mini-LMs drawn from counts."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from plm.lattice.lattice import Lattice
from plm.ngram.kinds import FoundLm, LmKind, find_lm
from plm.ngram.load import load_model
from plm.ngram.mini import Source
from plm.ngram.model import BackoffModel
from plm.ngram.options import ModelOptions
from plm.rescore.collect import Ngrams
from plm.rescore.lm_words import lm_word

BATCH = 2_000_000  # n-grams and arcs; when a batch of lattices has this many, its mini-LM is drawn


class WordModel:
    """The word n-grams of any LM. With `keep`, those that were needed stay in memory for `write_mini_lm`."""

    def __init__(
        self, path: str | Path | FoundLm, options: ModelOptions | None = None, *, keep: bool = False
    ) -> None:
        lm, is_plain = find_lm(path), not keep and options in (None, ModelOptions())
        is_finished = lm.ngrams().kind in (LmKind.COMPILED, LmKind.ARPA, LmKind.SHARED)
        self._whole = load_model(lm) if is_finished and is_plain else None
        if not self._whole:
            self._source = Source(lm, options)
            self._word_of = cache(partial(lm_word, knows=self._source.knows))
        self._kept = Ngrams(self._source.order, self._word_of) if keep else None

    def paired(
        self, lattices: Iterable[tuple[str, Lattice]], max_arcs: int
    ) -> Iterator[tuple[str, Lattice, BackoffModel]]:
        """Yield each lattice, pruned if it is too dense, with a model that is exact on all its paths."""
        if self._whole:
            yield from ((key, lattice, self._whole) for key, lattice in lattices)
            return
        pending = iter(lattices)
        while True:
            ngrams, batch, arcs = Ngrams(self._source.order, self._word_of), [], 0
            for key, lattice in pending:
                batch.append((key, ngrams.add(lattice, max_arcs)))
                if self._kept:
                    self._kept.add(batch[-1][1], max_arcs)
                arcs += lattice.num_arcs
                if ngrams.size + arcs >= BATCH:
                    break
            if not batch:
                return
            model = self._source.model(ngrams.words, ngrams.rows)
            yield from ((key, lattice, model) for key, lattice in batch)

    def write_mini_lm(self, path: str | Path) -> None:
        from plm.ngram.arpa_write import write_arpa

        assert self._kept
        write_arpa(self._source.trie(self._kept.words, self._kept.rows), path)

"""Lattice files and n-best lists as one stream, in which a fault costs as little as it can."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from plm.errors import InputError, collect_faults
from plm.lattice.editing import acoustic_column
from plm.lattice.formats.files import LatticeSource, lattice_files, open_lattices
from plm.lattice.lattice import GRAPH, OTHER, Lattice
from plm.lattice.weights import Weights
from plm.rescore.nbest import SUFFIXES, read_nbest
from plm.rescore.options import NBEST

KALDI_ACOUSTIC_SCALE = 0.1


class Inputs:
    """One pass over (id, lattice) pairs. What could not be used is described in `faults`.

    The first file gives the format and weights. Where `mixed_lm`, GRAPH holds the LM's score and more.
    PLF's line numbers follow the file's name if there are several files, here or `among_others`.
    """

    def __init__(
        self,
        paths: Sequence[str | Path],
        *,
        words: str | Path | None = None,
        format: str | None = None,
        among_others: bool = False,
        acoustic_scale: float | None = None,
    ) -> None:
        self.words, self._format = words, format
        self.faults: list[str] = []
        self._paths = lattice_files(paths)
        self._several = among_others or len(self._paths) > 1
        for path in self._paths:
            if str(path) != "-":
                path.stat()
        self._sources = self._open_each()
        if (first := next(self._sources, None)) is None:
            raise InputError(self.faults[0])
        self._first, (self.path, source) = first, first
        self.format, self.weights, self.mixed_lm = source.format, source.weights, _holds_graph(source)
        self.one_score = source.mixed_lm and not self.mixed_lm  # of the acoustics and the LM together
        self.is_kaldi = self.mixed_lm or self.format.startswith("kaldi")
        self.acoustic_scale = acoustic_scale or (KALDI_ACOUSTIC_SCALE if self.is_kaldi else 1.0)

    def scaled(self, weights: Weights) -> Weights:
        """Acoustic scores always have weight 1, so all else is divided by their scale, which ranks alike."""
        names = "lm_weight", "word_bonus", "new_word_cost"
        return replace(weights, **{name: getattr(weights, name) / self.acoustic_scale for name in names})

    def _with_other_scaled(self, lattice: Lattice) -> Lattice:
        """OTHER has no weight that `scaled` could divide, so the column itself is divided."""
        if self.acoustic_scale == 1 or OTHER not in lattice.scores or acoustic_column(lattice) == OTHER:
            return lattice
        return replace(lattice, scores={**lattice.scores, OTHER: lattice.scores[OTHER] / self.acoustic_scale})

    def _open_each(self) -> Iterator[tuple[Path, LatticeSource]]:
        for path in self._paths:
            with collect_faults(self.faults):
                if self._format == NBEST or (not self._format and SUFFIXES & set(path.suffixes[-2:])):
                    yield path, LatticeSource(NBEST, None, False, read_nbest(path, self.faults))
                else:
                    yield path, open_lattices(path, words=self.words, format=self._format, faults=self.faults)

    def __iter__(self) -> Iterator[tuple[str, Lattice]]:
        seen: set[str] = set()
        for path, source in chain([self._first], self._sources):
            prefix = f"{path.name}-" if source.format == "plf" and self._several else ""
            with collect_faults(self.faults):
                for name, lattice in source:
                    if lattice.num_arcs and _holds_graph(source) != self.mixed_lm:
                        raise InputError(f"{path}: is not scored as {self.path} is; rescore it on its own")
                    if (key := prefix + name) in seen:
                        self.faults.append(f"{path}: utterance id {key!r} appears again; the first is used")
                        continue
                    seen.add(key)
                    yield key, _with_graph(lattice) if self.mixed_lm else self._with_other_scaled(lattice)
        if not seen:
            raise InputError(self.faults[0] if self.faults else f"{self.path}: holds no lattices")


def _holds_graph(source: LatticeSource) -> bool:
    """Kaldi's lattices hold graph costs, also once converted to ours."""
    return source.mixed_lm and source.format in ("kaldi", "kaldi-text", "plm")


def _with_graph(lattice: Lattice) -> Lattice:
    return replace(
        lattice, scores={GRAPH if name == OTHER else name: x for name, x in lattice.scores.items()}
    )

"""What `plm lattice` does to whole files of lattices: other weights, pruning, and the oracle error rate."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from plm.errors import InputError
from plm.lattice.formats.files import LatticeSource
from plm.lattice.lattice import ACOUSTIC, OTHER, Lattice
from plm.lattice.oracle import oracle_errors
from plm.lattice.prune import prune
from plm.lattice.weights import Weights, reweigh, total_scores
from plm.text.transcripts import read_transcripts


@dataclass(frozen=True)
class WeightChanges:
    """A value of None leaves a weight as it is stored."""

    acoustic_scale: float | None = None
    lm_weight: float | None = None
    word_bonus: float | None = None

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, self.given().values())) or (self.lm_weight or 0) < 0:
            raise InputError("weights must be finite, with --lm-weight 0 or more")
        if self.acoustic_scale is not None and self.acoustic_scale <= 0:
            raise InputError("--acoustic-scale must be above 0")

    def given(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def acoustic_column(lattice: Lattice) -> str:
    """Name the one column that `--acoustic-scale` multiplies. A k2 lattice may have only OTHER."""
    return ACOUSTIC if ACOUSTIC in lattice.scores else OTHER


def _stored_weights(source: LatticeSource, lattice: Lattice) -> Weights:
    return lattice.weights or source.weights or Weights()


def weighted(source: LatticeSource, changes: WeightChanges) -> Iterator[tuple[str, Lattice]]:
    if not (given := changes.given()):
        yield from source
        return
    if source.mixed_lm and "lm_weight" in given:
        raise InputError("these lattices hold no LM score of its own; use --acoustic-scale, not --lm-weight")
    scale = given.pop("acoustic_scale", 1.0)
    for key, lattice in source:
        weights = replace(_stored_weights(source, lattice), **given)
        acoustic = acoustic_column(lattice)
        scores = {name: each * scale if name == acoustic else each for name, each in lattice.scores.items()}
        yield key, replace(lattice, total=total_scores(scores, lattice.label > 0, weights))


def pruned(
    source: LatticeSource, changes: WeightChanges, beam: float, max_arcs: int | None = None
) -> Iterator[tuple[str, Lattice]]:
    """The changed weights choose the arcs, which keep their stored ones."""
    if not beam >= 0 or (max_arcs is not None and max_arcs < 1):
        raise InputError("--beam must be 0 or more, and --max-arcs 1 or more")
    for key, lattice in weighted(source, changes):
        kept = prune(lattice, beam, max_arcs)
        yield key, reweigh(kept, _stored_weights(source, kept)) if changes.given() else kept


@dataclass(frozen=True)
class Oracle:
    errors: int
    words: int
    arcs: int
    missing: list[int]  # the words of each utterance that has no lattice; they are among the errors

    def describe(self) -> Iterator[str]:
        words = max(self.words, 1)
        yield f"oracle WER {100 * self.errors / words:.2f}% ({self.errors} errors in {self.words} words)"
        yield f"density {self.arcs / words:.2f} word arcs per reference word"
        if missing := self.missing:
            yield f"{len(missing)} utterances have no lattice; their {sum(missing)} words count as errors"


def oracle(source: LatticeSource, reference_path: str | Path) -> Oracle:
    references = read_transcripts(reference_path)
    errors, words, arcs = 0, sum(map(len, references.values())), 0
    for key, lattice in source:
        if (reference := references.pop(key, None)) is None:
            raise InputError(f"{reference_path}: has no line for utterance {key!r}")
        errors += oracle_errors(lattice, reference)
        arcs += lattice.num_word_arcs
    missing = list(map(len, references.values()))
    return Oracle(errors + sum(missing), words, arcs, missing)

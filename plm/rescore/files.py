"""Rescoring a file of lattices."""

import logging
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from plm.lattice.archive import write_lattices
from plm.lattice.lattice import Lattice
from plm.lattice.paths import best_path, path_words
from plm.lattice.weights import Weights
from plm.lm.folder import LmFolder, is_lm_folder
from plm.ngram.load import load_model
from plm.ngram.model import BackoffModel
from plm.rescore.ngram import rescore

log = logging.getLogger(__name__)

_REPORT_SECONDS = 10


def load_word_model(path: str | Path) -> BackoffModel:
    """From an LM folder, or from anything that `load_model` opens."""
    return LmFolder(path).word_model() if is_lm_folder(path) else load_model(path)


def rescore_all(
    lattices: Iterable[tuple[str, Lattice]],
    model: BackoffModel,
    weights: Weights,
    *,
    lattices_out: str | Path | None = None,
) -> dict[str, list[str]]:
    """Each utterance's best words after rescoring. Only one lattice is in memory at a time."""
    hypotheses: dict[str, list[str]] = {}

    def rescored() -> Iterator[tuple[str, Lattice]]:
        reported = time.monotonic()
        for key, old in lattices:
            new = rescore(old, model, weights)
            hypotheses[key] = path_words(new, best_path(new))
            if time.monotonic() > reported + _REPORT_SECONDS:
                reported = time.monotonic()
                log.info("rescored %d lattices so far", len(hypotheses))
            yield key, new

    if lattices_out is None:
        for _ in rescored():
            pass
    else:
        write_lattices(lattices_out, rescored(), weights)
    known = [word in model.ids for words in hypotheses.values() for word in words]
    message = "rescored %d lattices; the LM holds %d of the %d words chosen"
    log.info(message, len(hypotheses), sum(known), len(known))
    return hypotheses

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
from plm.rescore.lstm import LstmRescorer
from plm.rescore.ngram import rescore

log = logging.getLogger(__name__)

_REPORT_SECONDS = 10


class Rescorer:
    """An LM folder's phoneme LSTM and word model, or one of them, or anything that `load_model` opens."""

    def __init__(self, path: str | Path, *, only: str | None = None) -> None:
        folder = LmFolder(path) if only == "phones" or is_lm_folder(path) else None
        self.phones = LstmRescorer(folder) if folder and only != "words" else None
        self.words = None if only == "phones" else folder.word_model() if folder else load_model(path)

    def __call__(self, lattice: Lattice, weights: Weights) -> Lattice:
        if self.phones:
            lattice = self.phones(lattice, weights)
        return rescore(lattice, self.words, weights) if self.words else lattice


def rescore_all(
    lattices: Iterable[tuple[str, Lattice]],
    rescorer: Rescorer,
    weights: Weights,
    *,
    lattices_out: str | Path | None = None,
) -> dict[str, list[str]]:
    """Each utterance's best words after rescoring. Only one lattice is in memory at a time."""
    hypotheses: dict[str, list[str]] = {}

    def rescored() -> Iterator[tuple[str, Lattice]]:
        reported = time.monotonic()
        for key, old in lattices:
            new = rescorer(old, weights)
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
    message = f"rescored {len(hypotheses)} lattices"
    if rescorer.words:
        known = [word in rescorer.words.ids for words in hypotheses.values() for word in words]
        message += f"; the LM holds {sum(known)} of the {len(known)} words chosen"
    log.info(message)
    return hypotheses

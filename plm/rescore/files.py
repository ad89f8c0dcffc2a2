"""Rescoring files of lattices."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from plm.errors import InputError
from plm.lattice.formats.files import save_lattices
from plm.lattice.formats.names import WITH_WORD_IDS
from plm.lattice.lattice import ACOUSTIC, WORD_LM, Lattice
from plm.lattice.paths import best_path, path_labels
from plm.lattice.weights import Weights, total_scores
from plm.lattice.word import stretches
from plm.ngram.model import UNK
from plm.progress import Progress
from plm.rescore.inputs import Inputs
from plm.rescore.lm_words import word_id
from plm.rescore.options import NBEST
from plm.rescore.rescorer import Rescorer

log = logging.getLogger(__name__)

_ENOUGH_LATTICES = 100  # to tell that their word ids mean nothing to the LM


def check_old_lm(inputs: Inputs, old_lm: str | Path | None) -> None:
    if inputs.mixed_lm and not old_lm:
        raise InputError(
            f"{inputs.path}: Kaldi's graph costs mix the LM's with pronunciation and transition costs; "
            "name the first pass's LM with --old-lm, so that only its part is taken out"
        )
    if inputs.one_score and not old_lm:
        log.warning("%s: has one score for each arc; the new LM's is added to it", inputs.path)
    if inputs.format == NBEST and old_lm:
        raise InputError(f"{inputs.path}: an n-best list's scores hold no LM's; omit --old-lm")


def _check_word_ids(inputs: Inputs, known: list[bool]) -> None:
    """Without a words.txt, only an LM of word ids makes sense."""
    if inputs.format in WITH_WORD_IDS and not inputs.words and 2 * sum(known) < len(known):
        raise InputError(
            f"{inputs.path}: holds word ids, which the LM does not know; name the words.txt of the "
            "decoding graph or lang folder with --words"
        )


def rescore_all(
    inputs: Inputs,
    rescorer: Rescorer,
    weights: Weights,
    *,
    lattices_out: str | Path | None = None,
    format: str | None = None,
    visit: Callable[[str, Lattice], None] | None = None,
) -> dict[str, list[str]]:
    """Return each utterance's best text, cut at spaces. Only one batch of lattices is in memory at once."""
    hypotheses: dict[str, list[str]] = {}
    known: list[bool] = []

    def rescored() -> Iterator[tuple[str, Lattice]]:
        progress = Progress(log)
        for key, lattice, model in rescorer.each(inputs, weights, inputs.faults):
            best = path_labels(lattice, best_path(lattice))
            hypotheses[key] = stretches(best)
            known.extend(model is not None and word_id(model, label) not in (UNK, -1) for label in best)
            if len(hypotheses) == _ENOUGH_LATTICES:
                _check_word_ids(inputs, known)
            if visit:
                visit(key, lattice)
            progress("rescored %d lattices so far", len(hypotheses))
            yield key, lattice
        if not hypotheses:
            raise InputError(inputs.faults[0])
        _check_word_ids(inputs, known)

    format = format or ("plm" if inputs.format == NBEST else inputs.format)
    if lattices_out is None:
        for _ in rescored():
            pass
    elif format == "plm":
        save_lattices(lattices_out, rescored(), format, weights=weights)
    else:
        pairs = ((key, _in_two_columns(lattice, weights)) for key, lattice in rescored())
        plain = Weights(lm_weight=weights.lm_weight, word_bonus=weights.word_bonus)
        save_lattices(lattices_out, pairs, format, words=inputs.words, weights=plain)
    held = f"; the LM holds {sum(known)} of the {len(known)} words chosen" if rescorer.words else ""
    log.info("rescored %d lattices%s", len(hypotheses), held)
    return hypotheses


def _in_two_columns(lattice: Lattice, weights: Weights) -> Lattice:
    """Other toolkits know an acoustic score and one unweighted score for all that takes the LM's weight."""
    is_word = lattice.label > 0
    acoustic = lattice.scores.get(ACOUSTIC, np.zeros(lattice.num_arcs, np.float32))
    weights = replace(weights, lm_weight=weights.lm_weight or 1.0, word_bonus=0.0)
    lm = (total_scores(lattice.scores, is_word, weights) - acoustic) / weights.lm_weight
    return replace(lattice, scores={ACOUSTIC: acoustic, WORD_LM: lm.astype(np.float32)})

"""Stage 7: the lattices under the full-count word n-gram, with weights tuned anew on dev."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from plm.lattice.archive import read_lattices
from plm.lattice.weights import Weights
from plm.lm.folder import WORD_MODEL
from plm.pipeline.recipe.cache import Unit
from plm.pipeline.recipe.experiment import HELD_OUT, Experiment
from plm.pipeline.recipe.systems import TIMING, System, second_passes
from plm.text.transcripts import read_transcripts, write_transcripts


def units(exp: Experiment) -> Iterator[Unit]:
    for system in second_passes(exp):
        first = replace(system, rescored=False)
        yield Unit(
            f"rescore/{first.name}",
            partial(_rescore, first, system),
            [*map(first.lattices, HELD_OUT), exp.lm(system.text) / WORD_MODEL, exp.reference("dev")],
            [system.timing, *map(system.hypotheses, HELD_OUT), *map(system.lattices, HELD_OUT)],
            code=["plm.rescore.files", "plm.pipeline.tune"],
        )


def _rescore(first: System, second: System) -> None:
    from plm.pipeline.tune import tune_lattices
    from plm.rescore.files import load_word_model, rescore_all
    from plm.rescore.ngram import rescore

    exp = first.exp
    model = load_word_model(exp.lm(first.text))
    dev = read_lattices(first.lattices("dev"))
    weights = dev.weights or Weights()
    rescored = {key: rescore(lattice, model, weights) for key, lattice in dev}
    weights = tune_lattices(rescored, read_transcripts(exp.reference("dev")), weights)
    for split in HELD_OUT:
        start = time.perf_counter()
        lattices = read_lattices(first.lattices(split))
        hypotheses = rescore_all(lattices, model, weights, lattices_out=second.lattices(split))
        seconds = time.perf_counter() - start
        write_transcripts(second.hypotheses(split), hypotheses)
    TIMING.write(second.timing, seconds=seconds)

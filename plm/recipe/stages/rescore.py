"""Stage 7: the lattices under the full-count word n-gram, with weights tuned anew on dev."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from plm.lattice.archive import read_lattices, write_lattices
from plm.lattice.lattice import Lattice
from plm.lattice.weights import Weights
from plm.ngram.kinds import WORD_MODEL
from plm.pipeline.settings import Settings
from plm.recipe.experiment import HELD_OUT, Experiment
from plm.recipe.systems import TIMING, System, second_passes
from plm.tasks.task import Task
from plm.text.transcripts import read_transcripts, write_transcripts


def tasks(exp: Experiment) -> Iterator[Task]:
    for system in second_passes(exp):
        first = replace(system, rescored=False)
        yield Task(
            f"rescore/{first.name}",
            partial(_rescore, first, system),
            [
                first.settings,
                *map(first.lattices, HELD_OUT),
                exp.lm(system.text) / WORD_MODEL,
                exp.reference("dev"),
            ],
            [
                system.settings,
                system.timing,
                *map(system.hypotheses, HELD_OUT),
                *map(system.lattices, HELD_OUT),
            ],
            heavy=True,
        )


def _rescore(first: System, second: System) -> None:
    from plm.pipeline.transcript import Transcript
    from plm.pipeline.tune import tune_lattices
    from plm.rescore.rescorer import Rescorer

    exp = first.exp
    rescorer, settings = Rescorer(exp.lm(first.text), only="words"), Settings.read(first.settings)

    def rescored(split: str, weights: Weights) -> dict[str, Lattice]:
        return {key: rescorer(old, weights) for key, old in read_lattices(first.lattices(split))}

    references = read_transcripts(exp.reference("dev"))
    weights = tune_lattices(rescored("dev", settings.weights), references, settings.weights)
    settings = replace(settings, weights=weights)
    settings.write(second.settings)
    for split in HELD_OUT:
        start = time.perf_counter()
        lattices = rescored(split, weights)
        # Words are chosen by the first pass's rule, so that the rows differ only in their LM.
        hypotheses = {key: Transcript(lattice, settings).text.split() for key, lattice in lattices.items()}
        seconds = time.perf_counter() - start
        write_lattices(second.lattices(split), lattices.items(), weights)
        write_transcripts(second.hypotheses(split), hypotheses)
    TIMING.write(second.timing, seconds=seconds)

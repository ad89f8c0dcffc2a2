"""Stage 6: each decoder is tuned on dev, then writes words and lattices for dev and test."""

import logging
from collections.abc import Iterator
from functools import partial

from plm.errors import InputError
from plm.recipe.continuing import last_settings
from plm.recipe.experiment import HELD_OUT, K2_SYSTEMS, Experiment
from plm.recipe.systems import TIMING, System, candidates, first_passes
from plm.tasks.task import Task, task_cores
from plm.text.transcripts import read_transcripts

log = logging.getLogger(__name__)


def tasks(exp: Experiment) -> Iterator[Task]:
    for system in {one.name: one for one in (*first_passes(exp), *candidates(exp))}.values():
        inputs = [exp.tokens, exp.lexicon, *map(exp.posteriors, HELD_OUT)]
        outputs = [system.timing, *map(system.hypotheses, HELD_OUT)]
        if system.method != "greedy":
            inputs += [
                exp.reference("dev"),
                system.graph if system.method in K2_SYSTEMS else exp.lm(system.text),
            ]
            outputs += [system.settings, *map(system.lattices, HELD_OUT)]
        options = {} if system.method == "greedy" else {"decoder": exp.recipe.decoder}
        yield Task(f"decode/{system.name}", partial(_decode, system), inputs, outputs, options, heavy=True)


def _decode(system: System) -> None:
    from plm.acoustic.posteriors import read_posteriors
    from plm.pipeline.batch import decode_file
    from plm.pipeline.tune import tune

    exp, greedy = system.exp, system.method == "greedy"
    with system.decoder(exp.recipe.decoder, read_posteriors(exp.posteriors("dev")).frame_seconds) as decoder:
        if not greedy:
            dev = read_posteriors(exp.posteriors("dev")), read_transcripts(exp.reference("dev"))
            tune(decoder, *dev, jobs=task_cores(), last=last_settings(exp, system.name)).write(
                system.settings
            )
        for split in HELD_OUT:
            lattices = None if greedy else system.lattices(split)
            hypotheses = system.hypotheses(split)
            report = decode_file(
                decoder, exp.posteriors(split), hypotheses, lattices=lattices, plain=True, jobs=task_cores()
            )
            if report.failed:
                raise InputError(next(iter(report.failed.values())))
            log.info("%s: decoded %.0f s in %.2f s", split, report.audio_seconds, report.search_seconds)
    TIMING.write(
        system.timing, audio_seconds=report.audio_seconds, seconds=report.search_seconds, jobs=task_cores()
    )

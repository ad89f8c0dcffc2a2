"""The end of every recipe: the system that is best on dev, as one model folder."""

from functools import partial

from plm.recipe.experiment import Experiment
from plm.recipe.settings import DEFAULT_METHOD
from plm.recipe.systems import System, candidates
from plm.scoring.rates import spelt, word_errors
from plm.tasks.task import Task
from plm.text.transcripts import read_transcripts


def export_task(exp: Experiment) -> Task:
    systems = candidates(exp)
    inputs = [*exp.acoustic_inputs, exp.lexicon, exp.reference("dev"), *exp.orthography_inputs]
    inputs += [path for one in systems for path in (exp.lm(one.text), one.settings, one.hypotheses("dev"))]
    options = {"systems": [one.name for one in systems], "language": exp.recipe.language}
    return Task("model", partial(_export, exp), inputs, [exp.model], options | exp.acoustic_options)


def error_rate(system: System, split: str, *, characters: bool = False) -> float:
    sides = map(read_transcripts, (system.exp.reference(split), system.hypotheses(split)))
    return word_errors(*(map(spelt, sides) if characters else sides)).rate


def best_system(exp: Experiment) -> System:
    return min(candidates(exp), key=lambda one: (error_rate(one, "dev"), one.method != DEFAULT_METHOD))


def _export(exp: Experiment) -> None:
    from plm.pipeline.bundle import export_model

    best = best_system(exp)
    export_model(
        exp.model,
        acoustic=exp.acoustic_model,
        lm=exp.lm(best.text),
        lexicon=exp.lexicon,
        settings=best.settings,
        method=best.method,
        normaliser=exp.normaliser,
        lang=exp.given.lang if exp.given else None,
    )

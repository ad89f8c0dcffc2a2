"""The end of every recipe: the system that is best on dev, as one model folder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from plm.recipe.experiment import Experiment
from plm.recipe.settings import DEFAULT_METHOD
from plm.recipe.systems import System, candidates
from plm.recipe.writing import learn_style_of, style_inputs
from plm.scoring.rates import spelt, word_errors
from plm.tasks.task import Task
from plm.text.transcripts import read_transcripts


def export_task(exp: Experiment, out: Path) -> Task:
    systems = candidates(exp)
    inputs = [*exp.acoustic_inputs, exp.lexicon, exp.reference("dev"), *exp.orthography_inputs]
    inputs += [path for one in systems for path in (exp.lm(one.text), one.settings, one.hypotheses("dev"))]
    inputs += [*style_inputs(exp), exp.manifests("train")[0]]
    options = {"systems": [one.name for one in systems], "language": exp.recipe.language}
    return Task(out.name, partial(export, exp, out), inputs, [out], options | exp.acoustic_options)


def error_rate(system: System, split: str, *, characters: bool = False) -> float:
    sides = map(read_transcripts, (system.exp.reference(split), system.hypotheses(split)))
    return word_errors(*(map(spelt, sides) if characters else sides)).rate


def best_system(exp: Experiment) -> System:
    return min(candidates(exp), key=lambda one: (error_rate(one, "dev"), one.method != DEFAULT_METHOD))


def export(exp: Experiment, out: Path, learnt: Sequence[str] = (), **changes: Any) -> None:
    """`changes` take the place of arguments of `export_model`. `learnt` names held-out splits."""
    from plm.pipeline.bundle import export_model
    from plm.speakers.enrolment import enrol_splits

    best = best_system(exp)
    parts: dict[str, Any] = {
        "acoustic": exp.acoustic_model,
        "lm": exp.lm(best.text),
        "lexicon": exp.lexicon,
        "style": learn_style_of(exp, best, learnt),
        "voices": enrol_splits(map(exp.manifests, ("train", *learnt))),
    } | changes
    lang = exp.given.lang if exp.given else None
    export_model(
        out, settings=best.settings, method=best.method, normaliser=exp.normaliser, lang=lang, **parts
    )

"""The stages of a recipe, and their tasks."""

import importlib
from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `plm stage --help` lists the stages, and should not wait for these
    from plm.recipe.experiment import Experiment
    from plm.tasks.task import Task

# By number. Each after the first is a module here with `tasks(experiment)`, which must import no torch.
STAGES = ("download", "data", "lexicon", "lm", "acoustic", "graphs", "decode", "rescore", "score")

_LETTER_STAGES = ("lexicon", "lm", "acoustic", "decode")  # the character baseline repeats these


def stage_tasks(exp: "Experiment", stage: str) -> list["Task"]:
    """List a stage's tasks, each after those that it needs."""
    from plm.recipe.experiment import LETTERS

    tasks = importlib.import_module(f"{__name__}.{stage}").tasks
    more = importlib.import_module(f"{__name__}.untranscribed").tasks(exp) if stage == "data" else ()
    baseline = tasks(exp.letters) if exp.letters and stage in _LETTER_STAGES else ()
    return [*tasks(exp), *more, *(replace(task, name=f"{LETTERS}/{task.name}") for task in baseline)]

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
    found = [*tasks(exp), *more, *(replace(task, name=f"{LETTERS}/{task.name}") for task in baseline)]
    if not exp.continues:
        return found
    terms = stage if stage == "data" else _terms(exp)
    return [replace(task, continues=terms) for task in found]


def _terms(exp: "Experiment") -> str:
    """Digest what a continued model must be looked at again for, though a fresh one's stamp leaves it out."""
    from plm.recipe.experiment import HELD_OUT, UNTRANSCRIBED
    from plm.tasks.digests import digest_of
    from plm.tasks.stamps import CACHE, Stamps

    heard = [*HELD_OUT, UNTRANSCRIBED] if exp.trains_itself else HELD_OUT
    files = [*map(exp.reference, HELD_OUT), *map(exp.speech_digest, heard)]
    return digest_of([*map(Stamps(exp.folder / CACHE).digest, files)])

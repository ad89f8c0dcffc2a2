"""The stages of a recipe, and their units."""

import importlib
from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `plm stage --help` lists the stages, and should not wait for these
    from plm.pipeline.recipe.cache import Unit
    from plm.pipeline.recipe.experiment import Experiment

# By number. Each after the first is a module here with `units(experiment)`, which must import no torch.
STAGES = ("download", "data", "lexicon", "lm", "acoustic", "graphs", "decode", "rescore", "score")

_LETTER_STAGES = ("lexicon", "lm", "acoustic", "decode")  # the character baseline repeats these


def stage_units(exp: "Experiment", stage: str) -> list["Unit"]:
    """Each comes after those that it needs."""
    from plm.pipeline.recipe.experiment import LETTERS

    units = importlib.import_module(f"plm.pipeline.recipe.{stage}").units
    baseline = units(exp.letters) if exp.letters and stage in _LETTER_STAGES else ()
    return [*units(exp), *(replace(unit, name=f"{LETTERS}/{unit.name}") for unit in baseline)]

"""The shortest way through a recipe to its model folder."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.recipe.experiment import Experiment, make_experiment
from plm.recipe.runner import run_locked, run_stage
from plm.recipe.settings import DEFAULT_METHOD, EGS, SETTINGS, Recipe
from plm.recipe.untimed.tasks import awaits_aligning

_PREPARING = ("data", "lexicon")
_TRAINING = ("lm", "acoustic", "decode", "score")


def write_template(path: Path) -> Path:
    """Write a commented settings file at `path` or, if that does not end in .toml, in that folder."""
    path = path if path.suffix == ".toml" else path / SETTINGS
    if path.exists():
        raise InputError(f"{path}: exists already; edit it, or choose another name")
    with atomic_write(path) as file:
        file.write(files(__package__).joinpath("template.toml").read_text(encoding="utf-8"))
    return path


def model_experiment(
    settings: Path, recipe: Recipe, folder: Path | None, cores: int, *, allow_code: bool = False
) -> Experiment:
    """Strip the recipe of its comparisons. By default it works beside a settings file of the user's."""
    decoding = replace(recipe.decoding, methods=(DEFAULT_METHOD,), rescore=())
    recipe = replace(recipe, decoding=decoding, little_text=0.0, character_baseline=False)
    if not (folder or settings.is_relative_to(EGS)):
        folder = settings.with_name("exp" if settings.name == SETTINGS else f"exp-{settings.stem}")
    return replace(make_experiment(settings, recipe, folder, cores, allow_code=allow_code), model_only=True)


def train(exp: Experiment, *, prepare_only: bool = False) -> None:
    stages = ["download", *_PREPARING] if exp.recipe.download and not exp.recipe.corpus_dir else [*_PREPARING]
    if not prepare_only:
        stages += _TRAINING
    with run_locked(exp):
        for stage in stages:
            run_stage(exp, stage)
            if awaits_aligning(exp):
                break

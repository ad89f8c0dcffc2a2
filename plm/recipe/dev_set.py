"""Finding the development set of a model folder, which holds none itself."""

import filecmp
from pathlib import Path

from plm.errors import InputError
from plm.files.folders import find_files
from plm.files.model_folder import ACOUSTIC, DESCRIPTION, has_learnt_held_out
from plm.pipeline.sharing import DevSet
from plm.recipe.experiment import Experiment
from plm.recipe.settings import Recipe
from plm.text.normalise import Normaliser


def find_dev_set(model: Path, exp_dir: Path | None = None) -> DevSet | None:
    """Look in `exp_dir`, which must have it, or else in the experiment that the model folder lies in."""
    folder = exp_dir or model.resolve().parent
    # Only the experiment's paths are needed, so any recipe will do.
    exp = Experiment(folder.name, Recipe(Normaliser("und"), corpus_dir=folder), folder, folder)
    is_final = has_learnt_held_out(model)
    dev = DevSet(exp.posteriors("dev"), exp.reference("dev"), exp.scored_model if is_final else None)
    files = [dev.posteriors, dev.references, *([dev.scored / DESCRIPTION] if dev.scored else [])]
    if missing := [path for path in files if not path.is_file()]:
        fault = f"{missing[0]}: no such file"
    elif not any(_same_network(model / ACOUSTIC, own) for own in _networks(exp, is_final)):
        fault = f"{folder}: has another acoustic model than {model}"
    else:
        return dev
    if exp_dir:
        raise InputError(f"{fault}; name the experiment that made the model")
    return None


def _networks(exp: Experiment, is_final: bool) -> list[Path]:
    """List the places of the experiment's final acoustic model, or of the one that made its posteriors."""
    has_final = has_learnt_held_out(exp.model)
    if is_final:
        return [exp.model / ACOUSTIC] if has_final else []
    exported = exp.scored_model if has_final else exp.model
    return [exported / ACOUSTIC, *([] if exp.rounds.exists() else [exp.first_acoustic])]


def _same_network(first: Path, second: Path) -> bool:
    """Compare all but the descriptions, which an export rewrites."""
    names = [path.relative_to(first) for path in find_files(first) if path.suffix != ".json"]
    return len(filecmp.cmpfiles(first, second, names, shallow=False)[0]) == len(names)

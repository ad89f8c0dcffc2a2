"""Keeping the acoustic models of an experiment whose stamps are of version 1, as 0.3.0 wrote them.

Those stamps count the feature files themselves. They are restated before any stage computes features anew.
Other work that trains has the same inputs as it had then, so its stamps are read as they are.
"""

import json
from dataclasses import replace
from pathlib import Path

from plm.acoustic.options import CUTS
from plm.pipeline.recipe.acoustic import ENCODER_FOLDER, pooled_experiments, training_unit
from plm.pipeline.recipe.cache import CACHE, StageCache, Unit
from plm.pipeline.recipe.data import audio_files
from plm.pipeline.recipe.digests import digest_of
from plm.pipeline.recipe.experiment import LETTERS, Experiment
from plm.pipeline.recipe.speech_digest import write_speech_digest


def upgrade_stamps(exp: Experiment) -> None:
    for one in (exp, *pooled_experiments(exp)):
        for split in ("train", "dev"):
            if not one.speech_digest(split).exists() and one.features(split).is_dir():
                _describe_features(one, split)
    cache = StageCache(exp.folder / CACHE)
    for one in filter(None, (exp, exp.letters)):
        unit = training_unit(one)
        unit = replace(unit, name=f"{LETTERS}/{unit.name}") if one.parent else unit
        if not one.recipe.acoustic_model and (cache.read(unit.name) or {}).get("version") == 1:
            _restate(one, unit, cache)


def _describe_features(exp: Experiment, split: str) -> None:
    """Features are described only if their stamp shows that they were computed from this very audio."""
    cache = StageCache(exp.folder / CACHE)
    stamp, digest = cache.read(f"features/{split}") or {}, cache.digest.last_known
    inputs = digest_of([*map(digest, (*exp.manifests(split), *audio_files(exp, split)))])
    if stamp.get("inputs") == inputs and stamp.get("outputs") == [digest(exp.features(split))]:
        write_speech_digest(exp.features(split) / CUTS, exp.speech_digest(split), digest)


def _restate(exp: Experiment, unit: Unit, cache: StageCache) -> None:
    """Stamp the model anew with the options that it was trained with, if its old stamp vouches for it."""
    try:
        options = json.loads((exp.acoustic_model / "model.json").read_bytes())["training"]["options"]
    except (OSError, ValueError, LookupError, TypeError):
        return
    features = {
        one.speech_digest(split): one.features(split)
        for one in (exp, *pooled_experiments(exp))
        for split in ("train", "dev")
    }
    old = replace(
        unit, inputs=[features.get(path, path) for path in unit.inputs], options={"acoustic": options}
    )
    if all(map(Path.exists, unit.inputs)) and not cache.why_stale(old):
        if Path(options["encoder"]).is_absolute():
            options = options | {"encoder": ENCODER_FOLDER}
        cache.run(replace(unit, make=lambda: None, options={"acoustic": options}))

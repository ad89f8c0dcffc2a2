"""Making a finished run the one that the next `plm train` goes on from."""

import filecmp
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from plm.acoustic.anonymous import OWN_DESCRIPTION
from plm.files.atomic import atomic_folder, link_or_copy, link_tree
from plm.files.lines import read_json
from plm.files.model_folder import ACOUSTIC, LM, has_learnt_held_out
from plm.lm.folder import LSTM, LmFolder
from plm.recipe.continuing import (
    TRAINING,
    all_speech,
    is_continued,
    kept_rates,
    stamps_of,
    transcribed_speech,
    with_past,
)
from plm.recipe.experiment import HELD_OUT, Experiment
from plm.recipe.last_run import DESCRIPTION, FINAL, FORMAT, SCORED, TEXTS, LastRun, Past
from plm.recipe.learning import other_speech, training_task
from plm.recipe.stages import lm
from plm.recipe.stages.export import best_system
from plm.recipe.systems import candidates
from plm.text.transcripts import read_transcripts

_WEIGHTS = "weights.safetensors"


def scored_model(exp: Experiment) -> Path:
    return exp.scored_model if has_learnt_held_out(exp.model) else exp.model


def pasts_of(exp: Experiment) -> tuple[Past, Past | None]:
    """Tell what the finished run's LM and acoustic model have learnt.

    The options are read from the stamps and models, since the settings may have changed since the run.
    """
    last, stamps, best = LastRun.of(exp) if exp.continues else None, stamps_of(exp), best_system(exp)
    speech, name = transcribed_speech(exp), f"lm/{best.text}/models"
    before = last.lm if last and stamps.notes(name).get("continued") else None
    language = with_past(before, {"lm": LmFolder(exp.lm(best.text)).description["options"]}, speech)
    return language, None if exp.given else _acoustic_past(exp, last)


def remember(exp: Experiment, language: Past, acoustic: Past | None) -> None:
    stamps, best = stamps_of(exp), best_system(exp)
    with atomic_folder(exp.last_run, marker=DESCRIPTION) as aside:
        link_tree(scored_model(exp), aside / SCORED)
        if acoustic and has_learnt_held_out(exp.model):
            link_tree(exp.model / ACOUSTIC, aside / FINAL)
        (aside / TEXTS).mkdir()
        # Release 0.3.0 kept only the joined text, so its LSTM cannot go on from that.
        for number, source in enumerate(filter(Path.exists, exp.lm_sources(best.text))):
            link_or_copy(source, aside / TEXTS / f"{number}.txt")
        FORMAT.write(
            aside / DESCRIPTION,
            system=best.name,
            decoder=stamps.options(f"decode/{best.name}").get("decoder"),
            lm=asdict(language),
            acoustic=acoustic and asdict(acoustic),
        )


def _acoustic_past(exp: Experiment, last: LastRun | None) -> Past:
    if last and last.acoustic and kept_rates(exp):
        return last.acoustic
    stamps = stamps_of(exp)
    # A stamp of release 0.3.0 has no options, but the model knows the features that matter.
    features = asdict(exp.recipe.features) | read_json(exp.acoustic_model / OWN_DESCRIPTION)["features"]
    options = {
        "acoustic": stamps.options(TRAINING).get("acoustic"),
        "features": stamps.options("features/train").get("features", features),
        **other_speech(exp),
    }
    before = last.acoustic if last and is_continued(exp) else None
    return with_past(before, options, all_speech(exp))


def is_unremembered(exp: Experiment) -> bool:
    """Tell whether the folder holds a finished run that left no record, as a recipe's or one of 0.3.0 does.

    It is asked before stage 1, while the manifests are still those that the models learnt from.
    """
    if exp.last_run.exists() or not scored_model(exp).exists():
        return False
    heard = [(one.hypotheses(split), exp.reference(split)) for one in candidates(exp) for split in HELD_OUT]
    if not all(_are_alike(_same_ids, *pair) for pair in heard):
        return False
    text, model, stamps = best_system(exp).text, scored_model(exp), stamps_of(exp)
    tasks = [task for task in lm.tasks(exp) if task.outputs == [exp.lm(text)]]
    parts = [(exp.lm(text) / LSTM, model / LM / LSTM)]
    if not exp.given:
        tasks.append(training_task(exp))
        parts.append((exp.acoustic_model / _WEIGHTS, model / ACOUSTIC / _WEIGHTS))
    return all(_are_alike(filecmp.cmp, *pair) for pair in parts) and all(
        stamps.has_same_files(task) and not stamps.notes(task.name).get("continued") for task in tasks
    )


def _are_alike(compare: Callable[[Path, Path], bool], first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and compare(first, second)


def _same_ids(first: Path, second: Path) -> bool:
    return read_transcripts(first).keys() == read_transcripts(second).keys()

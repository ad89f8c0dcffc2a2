"""Stage 4: the acoustic model, any rounds of self-training, and the posteriors for dev and test."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from plm.acoustic.options import CUTS
from plm.corpora.prepare import SPLITS
from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.recipe import rounds
from plm.recipe.experiment import HELD_OUT, UNTRANSCRIBED, Experiment
from plm.recipe.given_model import GivenModel
from plm.recipe.learning import cuts_of, pooled_experiments, training_speech, training_task
from plm.recipe.stages.data import audio_files, read_records
from plm.tasks.task import Task, task_cores

log = logging.getLogger(__name__)


def tasks(exp: Experiment) -> Iterator[Task]:
    if not exp.given:
        for other in pooled_experiments(exp):
            if not all(map(Path.exists, training_speech(other))):
                raise InputError(
                    f"pooled: {other.folder} holds no prepared speech; run its recipe up to stage 2"
                )
        yield training_task(exp)
    if exp.trains_itself:
        yield from rounds.tasks(exp)
    model, options = exp.acoustic_inputs, exp.acoustic_options
    described = [*model, *(rounds.records(exp) if exp.trains_itself else ())]
    yield Task("acoustic/summary", partial(_summarise, exp), described, [exp.acoustic_summary], options)
    for split in HELD_OUT:
        name, outputs = f"posteriors/{split}", [exp.posteriors(split)]
        if exp.has_own_acoustic:
            make = partial(_make_posteriors, exp, split)
            yield Task(name, make, [*model, exp.features(split)], outputs, heavy=True)
        else:  # other people's models compute their own features
            make, audio = partial(_hear_audio, exp, split), partial(audio_files, exp, split)
            inputs = [*model, *exp.manifests(split)]
            yield Task(name, make, inputs, outputs, options, more_inputs=audio, heavy=True)
    if not exp.letters:  # the character baseline shares the frames, and its tasks come last
        yield _clearing_task(exp.parent or exp)


def _summarise(exp: Experiment) -> None:
    """Write a line for RESULTS.md. It is done here, since reading the model needs torch."""
    given = exp.given
    summary = _describe_foreign(given) if given and not given.is_own else _describe_own(exp.acoustic_model)
    if exp.trains_itself:
        log.info("%s", course := rounds.describe(exp))
        summary = f"{summary}. {course}"
    with atomic_write(exp.acoustic_summary) as file:
        print(summary, file=file)


def _describe_own(folder: Path) -> str:
    from plm.acoustic.anonymous import anonymous_record
    from plm.acoustic.model import DESCRIPTION, FORMAT, load_acoustic_model

    model = load_acoustic_model(folder)
    parameters = sum(parameter.numel() for parameter in model.network.parameters())
    training = anonymous_record(FORMAT.read(folder / DESCRIPTION).get("training", {}))
    history, members = training["history"], model.encoders.members if model.encoders else []
    encoders = [
        f"layer{'s' if len(one.layers) > 1 else ''} {', '.join(map(str, one.layers))} of {Path(name).name}"
        for name, one in zip(training["encoders"], members, strict=False)
    ]
    return (
        f"CTC over {len(model.tokens.units)} phones, {parameters:,} parameters, "
        f"{model.features.mel_bins} mel bins at {model.features.sample_rate} Hz"
        + "".join(f" and {encoder}" for encoder in encoders)
        + (f", {len(history)} epochs" if history else "")
    )


def _describe_foreign(given: GivenModel) -> str:
    model = given.open()
    if model.tokens != given.tokens:
        raise InputError(f"{given.found.path}: its network's outputs are not the tokens that its files list")
    return (
        f"{given.found.kind.value}, CTC over {len(model.tokens.units)} tokens, "
        f"frames of {1000 * model.frame_seconds:g} ms at {model.sample_rate} Hz"
    )


def _make_posteriors(exp: Experiment, split: str) -> None:
    import torch

    from plm.acoustic.inference import compute_posteriors

    torch.set_num_threads(task_cores())
    compute_posteriors(exp.acoustic_model, cuts_of(exp, split), exp.posteriors(split), exp.frames)


def _heard_features(exp: Experiment) -> list[Path]:
    own = [*map(exp.features, (*SPLITS, *([UNTRANSCRIBED] if exp.recipe.untranscribed else [])))]
    return [*own, *(other.features("train") for other in pooled_experiments(exp))]


def _own_models(exp: Experiment) -> list[Path]:
    """A model that was trained here counts even while another is given, since the user may go back to it."""
    models = [exp.first_acoustic, *([exp.acoustic_model] if exp.has_own_acoustic else [])]
    return [*dict.fromkeys(models), *(_own_models(exp.letters) if exp.letters else ())]


def _clearing_task(exp: Experiment) -> Task:
    """It waits for the posteriors, and so for every task of this stage that uses the frames."""
    made = [one.posteriors(split) for one in filter(None, (exp, exp.letters)) for split in HELD_OUT]
    inputs, clear = [*_heard_features(exp), *made], partial(_clear_frames, exp)
    return Task("acoustic/clear-frames", clear, inputs, [], is_needed=exp.frames.is_dir)


def _clear_frames(exp: Experiment) -> None:
    """Remove the frames of speech, encoders and layers that the experiment no longer has."""
    from plm.acoustic.frame_store import forget_others
    from plm.acoustic.model import load_acoustic_model

    manifests = filter(Path.exists, (folder / CUTS for folder in _heard_features(exp)))
    encoders = (load_acoustic_model(folder).encoders for folder in _own_models(exp) if folder.exists())
    probes = bool(exp.recipe.acoustic.encoders)
    forget_others(exp.frames, filter(read_records, manifests), filter(None, encoders), probes=probes)


def _hear_audio(exp: Experiment, split: str) -> None:
    import torch
    from lhotse import RecordingSet, SupervisionSet

    from plm.acoustic.posteriors import write_posteriors
    from plm.acoustic.utterances import utterance_audio

    assert exp.given
    torch.set_num_threads(task_cores())
    model = exp.given.open()
    recordings, supervisions = map(read_records, exp.manifests(split))
    manifests = RecordingSet.from_dicts(recordings), SupervisionSet.from_dicts(supervisions)
    audio = utterance_audio(*manifests, model.sample_rate)
    write_posteriors(exp.posteriors(split), model.posteriors(audio), model.frame_seconds)

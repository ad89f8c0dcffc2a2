"""Stage 4: the acoustic model, and its posteriors for dev and test."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from plm.acoustic.options import CUTS
from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.lexicon.entries import read_lexicon
from plm.recipe.experiment import HELD_OUT, Experiment
from plm.recipe.given_model import GivenModel
from plm.recipe.settings import TRANSCRIPTS
from plm.recipe.stages.data import audio_files, read_records
from plm.tasks.task import Task, task_cores
from plm.tasks.torchrun import share_of_cores
from plm.text.tokens import read_tokens

ENCODER_FOLDER = "a folder"  # stands for an encoder's path in a stamp, since only its content counts


def tasks(exp: Experiment) -> Iterator[Task]:
    if not exp.given:
        for other in pooled_experiments(exp):
            if not all(map(Path.exists, _speech(other))):
                raise InputError(
                    f"pooled: {other.folder} holds no prepared speech; run its recipe up to stage 2"
                )
        yield training_task(exp)
    model, options = exp.acoustic_inputs, exp.acoustic_options
    yield Task("acoustic/summary", partial(_summarise, exp), model, [exp.acoustic_summary], options)
    for split in HELD_OUT:
        name, outputs = f"posteriors/{split}", [exp.posteriors(split)]
        if exp.has_own_acoustic:
            make = partial(_make_posteriors, exp, split)
            yield Task(name, make, [*model, exp.features(split)], outputs, heavy=True)
        else:  # other people's models compute their own features
            make, audio = partial(_hear_audio, exp, split), partial(audio_files, exp, split)
            inputs = [*model, *exp.manifests(split)]
            yield Task(name, make, inputs, outputs, options, more_inputs=audio, heavy=True)


def training_task(exp: Experiment) -> Task:
    options, others = exp.recipe.acoustic, pooled_experiments(exp)
    inputs = [exp.speech_digest("train"), exp.speech_digest("dev")]
    inputs += [exp.text_lexicon(TRANSCRIPTS), exp.reference_lexicon("dev"), exp.tokens]
    inputs += [path for other in others for path in _speech(other)]
    if options.encoder and Path(options.encoder).is_dir():
        inputs.append(Path(options.encoder))
        options = replace(options, encoder=ENCODER_FOLDER)
    return Task(
        "acoustic/model",
        partial(_train, exp),
        inputs,
        [exp.acoustic_model],
        {"acoustic": options},
        revision=1,
        derived=[exp.features("train"), exp.features("dev")],
        heavy=True,
        distributed=True,
    )


def pooled_experiments(exp: Experiment) -> list[Experiment]:
    """The character baseline has none, since the others' units are phones."""
    return [] if exp.parent else [replace(exp, folder=folder) for folder in exp.recipe.pooled]


def _speech(exp: Experiment) -> tuple[Path, Path]:
    return exp.speech_digest("train"), exp.text_lexicon(TRANSCRIPTS)


def _cuts(exp: Experiment, split: str) -> Path:
    return exp.features(split) / CUTS


def _train(exp: Experiment) -> None:
    import torch

    from plm.acoustic.training import train_acoustic_model

    torch.set_num_threads(share_of_cores(task_cores()))
    tokens = read_tokens(exp.tokens)
    # Dev words are here only so that training can report its error on dev.
    dev = read_lexicon(exp.reference_lexicon("dev"))
    lexicon = {word: variants for word, variants in dev.items() if set(variants[0]) <= tokens.units.keys()}
    lexicon |= read_lexicon(exp.text_lexicon(TRANSCRIPTS))
    cuts = _cuts(exp, "train"), _cuts(exp, "dev")
    pooled = [(_cuts(other, "train"), read_lexicon(_speech(other)[1])) for other in pooled_experiments(exp)]
    train_acoustic_model(*cuts, lexicon, tokens, exp.acoustic_model, exp.recipe.acoustic, pooled=pooled)


def _summarise(exp: Experiment) -> None:
    """Write one sentence for RESULTS.md. It is done here, since reading the model needs torch."""
    given = exp.given
    summary = _describe_foreign(given) if given and not given.is_own else _describe_own(exp.acoustic_model)
    with atomic_write(exp.acoustic_summary) as file:
        print(summary, file=file)


def _describe_own(folder: Path) -> str:
    from plm.acoustic.anonymous import anonymous_record
    from plm.acoustic.model import DESCRIPTION, FORMAT, load_acoustic_model

    model = load_acoustic_model(folder)
    parameters = sum(parameter.numel() for parameter in model.network.parameters())
    training = anonymous_record(FORMAT.read(folder / DESCRIPTION).get("training", {}))
    history, encoder = training["history"], training["options"].get("encoder")
    return (
        f"CTC over {len(model.tokens.units)} phones, {parameters:,} parameters, "
        f"{model.features.mel_bins} mel bins at {model.features.sample_rate} Hz"
        + (f" and the encoder of {Path(encoder).name}" if encoder else "")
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
    compute_posteriors(exp.acoustic_model, _cuts(exp, split), exp.posteriors(split))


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

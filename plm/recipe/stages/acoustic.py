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
from plm.recipe.settings import TRANSCRIPTS
from plm.tasks.task import Task, task_cores
from plm.tasks.torchrun import share_of_cores
from plm.text.tokens import read_tokens

ENCODER_FOLDER = "a folder"  # stands for an encoder's path in a stamp, since only its content counts


def tasks(exp: Experiment) -> Iterator[Task]:
    model = exp.acoustic_model
    if not exp.recipe.acoustic_model:
        for other in pooled_experiments(exp):
            if not all(map(Path.exists, _speech(other))):
                raise InputError(
                    f"pooled: {other.folder} holds no prepared speech; run its recipe up to stage 2"
                )
        yield training_task(exp)
    yield Task("acoustic/summary", partial(_summarise, exp), [model], [exp.acoustic_summary])
    for split in HELD_OUT:
        yield Task(
            f"posteriors/{split}",
            partial(_make_posteriors, exp, split),
            [model, exp.features(split)],
            [exp.posteriors(split)],
            heavy=True,
        )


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
    """One sentence for RESULTS.md, written here since reading the model needs torch."""
    from plm.acoustic.model import DESCRIPTION, FORMAT, load_model

    model = load_model(exp.acoustic_model)
    parameters = sum(parameter.numel() for parameter in model.network.parameters())
    training = FORMAT.read(exp.acoustic_model / DESCRIPTION).get("training", {})
    history, encoder = training.get("history"), training.get("options", {}).get("encoder")
    with atomic_write(exp.acoustic_summary) as file:
        file.write(
            f"CTC over {len(model.tokens.units)} phones, {parameters:,} parameters, "
            f"{model.features.mel_bins} mel bins at {model.features.sample_rate} Hz"
            + (f" and the encoder of {Path(encoder).name}" if encoder else "")
            + (f", {len(history)} epochs\n" if history else "\n")
        )


def _make_posteriors(exp: Experiment, split: str) -> None:
    import torch

    from plm.acoustic.inference import compute_posteriors

    torch.set_num_threads(task_cores())
    compute_posteriors(exp.acoustic_model, _cuts(exp, split), exp.posteriors(split))

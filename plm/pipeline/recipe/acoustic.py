"""Stage 4: the acoustic model, and its posteriors for dev and test."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from plm.files.atomic import atomic_write
from plm.lexicon.entries import read_lexicon
from plm.pipeline.recipe.cache import Unit
from plm.pipeline.recipe.experiment import HELD_OUT, Experiment
from plm.pipeline.recipe.settings import TRANSCRIPTS
from plm.text.tokens import read_tokens
from plm.training.distributed import share_of_cores


def units(exp: Experiment) -> Iterator[Unit]:
    model = exp.acoustic_model
    if not exp.recipe.acoustic_model:
        lexicons = exp.text_lexicon(TRANSCRIPTS), exp.reference_lexicon("dev")
        inputs = [exp.features("train"), exp.features("dev"), *lexicons, exp.tokens]
        options = {"acoustic": exp.recipe.acoustic}
        code = ["plm.acoustic.training"]
        yield Unit("acoustic/model", partial(_train, exp), inputs, [model], options, code, together=True)
    yield Unit("acoustic/summary", partial(_summarise, exp), [model], [exp.acoustic_summary])
    for split in HELD_OUT:
        yield Unit(
            f"posteriors/{split}",
            partial(_make_posteriors, exp, split),
            [model, exp.features(split)],
            [exp.posteriors(split)],
            code=["plm.acoustic.inference"],
            heavy=True,
        )


def _cuts(exp: Experiment, split: str) -> Path:
    from plm.acoustic.features import CUTS

    return exp.features(split) / CUTS


def _train(exp: Experiment) -> None:
    import torch

    from plm.acoustic.training import train_acoustic_model

    torch.set_num_threads(share_of_cores(exp.jobs))
    tokens = read_tokens(exp.tokens)
    # Dev words are here only so that training can report its error on dev.
    dev = read_lexicon(exp.reference_lexicon("dev"))
    lexicon = {word: variants for word, variants in dev.items() if set(variants[0]) <= tokens.units.keys()}
    lexicon |= read_lexicon(exp.text_lexicon(TRANSCRIPTS))
    cuts = _cuts(exp, "train"), _cuts(exp, "dev")
    train_acoustic_model(*cuts, lexicon, tokens, exp.acoustic_model, exp.recipe.acoustic)


def _summarise(exp: Experiment) -> None:
    """One sentence for RESULTS.md, written here since reading the model needs torch."""
    from plm.acoustic.model import DESCRIPTION, FORMAT, load_model

    model = load_model(exp.acoustic_model)
    parameters = sum(parameter.numel() for parameter in model.network.parameters())
    history = FORMAT.read(exp.acoustic_model / DESCRIPTION).get("training", {}).get("history")
    with atomic_write(exp.acoustic_summary) as file:
        file.write(
            f"CTC over {len(model.tokens.units)} phones, {parameters:,} parameters, "
            f"{model.features.mel_bins} mel bins at {model.features.sample_rate} Hz"
            + (f", {len(history)} epochs\n" if history else "\n")
        )


def _make_posteriors(exp: Experiment, split: str) -> None:
    import torch

    from plm.acoustic.inference import compute_posteriors

    torch.set_num_threads(exp.jobs)
    compute_posteriors(exp.acoustic_model, _cuts(exp, split), exp.posteriors(split))

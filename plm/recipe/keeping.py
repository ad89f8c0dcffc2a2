"""Keeping the last run's acoustic model where the one that was just trained is worse on dev.

The two are heard through the same lexicon, LM and settings. Those are this run's whichever is kept, so the
user's new words are never lost.
"""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from plm.acoustic.anonymous import OWN_DESCRIPTION
from plm.files.atomic import atomic_folder, link_tree
from plm.files.duplicates import link_duplicates
from plm.files.model_folder import SETTINGS
from plm.recipe.experiment import Experiment
from plm.recipe.last_run import LastRun
from plm.recipe.schedule import Outcome, is_worse
from plm.recipe.systems import candidates
from plm.scoring.rates import spelt, utterance_errors, word_errors
from plm.tasks.stamps import note, note_continued
from plm.tasks.task import task_cores
from plm.text.token_files import read_tokens
from plm.text.transcripts import read_transcripts

if TYPE_CHECKING:
    from plm.acoustic.model import AcousticModel
    from plm.pipeline.decoder import Decoder

log = logging.getLogger(__name__)


def carry(exp: Experiment, source: Path, out: Path) -> None:
    """Put the acoustic model in `source` into `out` as it is, but with the experiment's tokens."""
    from plm.acoustic.model import FORMAT, TOKENS, save_model

    if (source / TOKENS).read_bytes() == exp.tokens.read_bytes():
        with atomic_folder(out, marker=OWN_DESCRIPTION) as aside:
            link_tree(source, aside)
    else:
        save_model(out, _load(exp, source), FORMAT.read(source / OWN_DESCRIPTION)["training"])
        link_duplicates(out, source)


def keep_better(exp: Experiment, last: LastRun, out: Path) -> None:
    """Replace the model in `out` by the last run's, if it is worse than that."""
    systems = candidates(exp)
    same = [system for system in systems if system.name == last.system]
    with (same or systems)[0].decoder(last.model / SETTINGS if same else exp.recipe.decoder) as decoder:
        before, now = (
            measure(exp, decoder, dict(hear(exp, _load(exp, folder), "dev")), "dev")
            for folder in (last.scored_acoustic, out)
        )
    rates = [before.words.rate, now.words.rate]
    log.info("dev WER is %.1f with the last run's acoustic model, and %.1f with the new one", *rates)
    if is_worse(now, before):
        log.warning("the new acoustic model is worse, so the last run's is kept")
        carry(exp, last.scored_acoustic, out)
        note_continued()
        note(kept=rates)


def _load(exp: Experiment, folder: Path) -> "AcousticModel":
    from plm.acoustic.model import load_acoustic_model
    from plm.acoustic.retokening import with_tokens

    return with_tokens(load_acoustic_model(folder), read_tokens(exp.tokens))


def hear(exp: Experiment, model: "AcousticModel", split: str) -> Iterator[tuple[str, np.ndarray]]:
    import torch

    from plm.acoustic.features import read_cuts
    from plm.acoustic.options import CUTS

    torch.set_num_threads(task_cores())
    found = model.cut_posteriors(read_cuts(exp.features(split) / CUTS)[0], exp.frames)
    return ((key, frames.astype(np.float16)) for key, frames in found)  # as stage 6 will read them


def measure(exp: Experiment, decoder: "Decoder", posteriors: Mapping[str, np.ndarray], split: str) -> Outcome:
    references = read_transcripts(exp.reference(split))
    results = decoder.decode_batch([*posteriors.values()], jobs=task_cores())
    heard = {key: decoder.plain_words(result) for key, result in zip(posteriors, results, strict=True)}
    return Outcome(word_errors(references, heard), utterance_errors(spelt(references), spelt(heard)))

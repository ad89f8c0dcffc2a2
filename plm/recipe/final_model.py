"""The final model: the scored one, once it has also learnt from the held-out speech.

The tuned settings are kept, the confidences' among them, since no speech is left on which to tune.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from plm.acoustic.anonymous import OWN_DESCRIPTION
from plm.corpora.prepare import TO_LEARN
from plm.corpora.texts import write_sentences
from plm.files.duplicates import link_duplicates
from plm.files.lines import read_json
from plm.files.model_folder import LEARNT, has_learnt_held_out
from plm.lexicon.entries import read_lexicon, write_lexicon
from plm.lexicon.nearest import fit_to_tokens
from plm.recipe import schedule
from plm.recipe.continuing import is_continued, kept_rates, removed, transcribed_speech
from plm.recipe.experiment import HELD_OUT, UNTRANSCRIBED, Experiment
from plm.recipe.keeping import carry
from plm.recipe.last_run import LastRun
from plm.recipe.learning import learning_task, train_further
from plm.recipe.stages.data import read_records
from plm.recipe.stages.export import best_system, export, export_task
from plm.recipe.systems import candidates
from plm.tasks.stamps import note_continued
from plm.tasks.task import Task, task_cores
from plm.tasks.torchrun import share_of_cores
from plm.text.token_files import read_tokens
from plm.text.transcripts import read_transcripts
from plm.training.distributed import on_main

log = logging.getLogger(__name__)


def learnt_splits(exp: Experiment) -> list[str]:
    """List the splits that the final model learns from. With none, the scored model is the one exported.

    A test set that the user gave is a benchmark, and stays out. So do the sets of release 0.3.0.
    """
    manifests = {split: exp.manifests(split)[1] for split in HELD_OUT if exp.recipe.learn_held_out}
    return [
        split
        for split, path in manifests.items()
        if path.exists() and all(one.get("custom", {}).get(TO_LEARN) for one in read_records(path))
    ]


def final_acoustic(exp: Experiment) -> Path:
    return exp.acoustic_model if exp.given else exp.final / "acoustic"


def final_lm(exp: Experiment) -> Path:
    return exp.final / "lm"


def final_lexicon(exp: Experiment) -> Path:
    return exp.final / "lexicon.txt"


def _sentences(exp: Experiment) -> Path:
    return exp.final / "sentences.txt"


def given_notice(exp: Experiment) -> str:
    if not (exp.given and has_learnt_held_out(Path(exp.recipe.acoustic_model or ""))):
        return ""
    return (
        "The given model has learnt from the speech that its own experiment held out. If that is this "
        f"corpus, the error rates are too low; name its `{exp.scored_model.name}` to measure them."
    )


def notice(exp: Experiment) -> str:
    """Say which model the figures are of, if there are two."""
    if not (splits := learnt_splits(exp)):
        return ""
    learner = "whose lexicon and LM have" if exp.given else "which has"
    return (
        f"The error rates are those of `{exp.scored_model.name}`. The model to use is `{exp.model.name}`, "
        f"{learner} since learnt from the {' and '.join(splits)} speech too, and must not be scored on it."
    )


def tasks(exp: Experiment) -> Iterator[Task]:
    """List the tasks that end in the model folder."""
    if not (splits := learnt_splits(exp)):
        yield export_task(exp, exp.model)
        return
    yield (scored := export_task(exp, exp.scored_model))
    pronunciations = [*map(exp.reference_lexicon, splits)]
    yield Task(
        "final/words",
        partial(_add_words, exp, splits),
        [exp.lexicon, exp.lang / "tokens.txt", *pronunciations, *map(exp.reference, splits)],
        [final_lexicon(exp), _sentences(exp)],
        kept_on_upgrade=True,
    )
    yield Task(
        "final/lm",
        partial(_extend_lm, exp),
        [final_lexicon(exp), _sentences(exp)],
        [final_lm(exp)],
        revision=1,
        more_inputs=partial(_lm_inputs, exp),
        derived=[path for one in candidates(exp) for path in (one.hypotheses("dev"), exp.lm(one.text))],
        heavy=True,
        distributed=True,
    )
    if not exp.given:
        labels = exp.chosen_labels if exp.trains_itself else None
        # The training speech has a copy at each speed, and the held-out speech has one.
        heard = splits * schedule.HELD_OUT_REPEATS * len(set(exp.recipe.features.speeds))
        out, lesson = final_acoustic(exp), schedule.FINAL
        yield learning_task(
            exp,
            "final/acoustic",
            partial(_learn, exp, labels, heard),
            out,
            [*splits, UNTRANSCRIBED] if labels else splits,
            [exp.acoustic_model, *pronunciations, *filter(None, [labels])],
            lesson=lesson,
            held_out=heard,
        )
    inputs = [*scored.inputs, exp.scored_model, final_lexicon(exp), final_lm(exp), final_acoustic(exp)]
    yield replace(
        scored,
        name=exp.model.name,
        make=partial(_export, exp, splits),
        inputs=inputs,
        outputs=[exp.model],
        options={**scored.options, "learnt": splits},
    )


def _learn(exp: Experiment, labels: Path | None, held_out: list[str]) -> None:
    """Speech that made the scored model worse is not learnt here either.

    The last run's model stays, unless held-out speech that it has learnt is now removed.
    """
    out, lesson = final_acoustic(exp), schedule.FINAL
    last = LastRun.of(exp) if kept_rates(exp) else None
    if last and last.acoustic and not removed(last.acoustic, transcribed_speech(exp), HELD_OUT):
        note_continued()
        on_main(partial(carry, exp, last.final_acoustic, out))
        return
    if is_continued(exp):
        note_continued()
        lesson = schedule.CONTINUED_FINAL
    train_further(exp, exp.acoustic_model, out, lesson, labels=labels, held_out=held_out)


def _add_words(exp: Experiment, splits: list[str]) -> None:
    """The new words are treated as those of a text are: one with a sound that has no token is left out."""
    units = read_tokens(exp.lang / "tokens.txt").units.keys()
    new = {
        word: variants
        for split in splits
        for word, variants in read_lexicon(exp.reference_lexicon(split)).items()
    }
    if exp.given or exp.pack_lexicon:
        new = fit_to_tokens(new, units)
    usable = {word: [one for one in variants if set(one) <= units] for word, variants in new.items()}
    write_lexicon(final_lexicon(exp), usable | read_lexicon(exp.lexicon))
    spoken = (words for split in splits for words in read_transcripts(exp.reference(split)).values())
    write_sentences(_sentences(exp), spoken)


def _lm_inputs(exp: Experiment) -> list[Path]:
    text = best_system(exp).text
    return [exp.lm(text), *exp.lm_sources(text)]


def _extend_lm(exp: Experiment) -> None:
    import torch

    from plm.lm.train import extend_lm

    torch.set_num_threads(share_of_cores(task_cores()))
    text = best_system(exp).text
    extend_lm(exp.lm(text), exp.lm_sources(text), [_sentences(exp)], final_lexicon(exp), final_lm(exp))


def _dev_error(acoustic: Path) -> float:
    return read_json(acoustic / OWN_DESCRIPTION)["training"]["history"][-1]["dev_score"]


def _export(exp: Experiment, splits: list[str]) -> None:
    parts = {"acoustic": final_acoustic(exp), "lm": final_lm(exp), "lexicon": final_lexicon(exp)}
    if not (exp.given or kept_rates(exp)) and _dev_error(parts["acoustic"]) > _dev_error(exp.acoustic_model):
        log.warning(
            "the acoustic model got worse by learning from held-out speech, so the scored one is kept"
        )
        del parts["acoustic"]
    export(exp, exp.model, splits, **parts, facts={LEARNT: splits, "note": notice(exp)})
    link_duplicates(exp.model, exp.scored_model)

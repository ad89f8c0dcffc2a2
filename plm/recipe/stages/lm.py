"""Stage 3: for each LM text, the phoneme LSTM, the full counts, and a pruned first-pass model."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from plm.corpora.texts import write_sentences
from plm.files.lines import read_text
from plm.files.model_folder import LEXICON
from plm.files.temporary import scratch_folder
from plm.lexicon.entries import read_lexicon, write_lexicon
from plm.lexicon.lang_dir import phones_of
from plm.lm.train import continue_lm, count_lm, train_lm
from plm.ngram.arpa_write import write_arpa
from plm.ngram.kinds import WORD_COUNTS
from plm.ngram.load import load_trie
from plm.recipe.continuing import last_texts, lm_start
from plm.recipe.experiment import Experiment
from plm.tasks.task import Task, task_cores
from plm.tasks.torchrun import share_of_cores
from plm.text.transcripts import read_transcripts

_LEAST_DEV_WORDS = 300


def tasks(exp: Experiment) -> Iterator[Task]:
    options = exp.recipe.lm
    for text in exp.lm_texts:
        parts = [*exp.lm_sources(text), exp.dev_sentences] if text == exp.joined_text else []
        weighed = partial(_weighed_files, exp, text)
        yield Task(
            f"lm/{text}/counts",
            partial(_count, exp, text),
            [exp.text(text), exp.lexicon],
            [exp.counts(text)],
            {"orders": [options.word_order, options.phone_order], "seed": options.seed},
            revision=1,
            more_inputs=weighed,
            derived=parts,
            heavy=True,
        )
        yield Task(
            f"lm/{text}/models",
            partial(_train, exp, text),
            [exp.text(text), exp.lexicon, exp.counts(text)],
            [exp.lm(text)],
            {"lm": options},
            revision=1,
            more_inputs=weighed,
            derived=parts,
            heavy=True,
            distributed=True,
        )
        if exp.model_only:
            continue
        yield Task(
            f"lm/{text}/first-pass",
            partial(_prune, exp, text),
            [exp.lm(text) / WORD_COUNTS],
            [exp.first_pass_lm(text)],
            {"first_pass": exp.recipe.first_pass},
            heavy=True,
        )


def _weighed_files(exp: Experiment, text: str) -> list[Path]:
    """List what the weights follow from. An LM of release 0.3.0 has none, and is kept as it is."""
    if text != exp.joined_text or exp.has_pooled_lm or not exp.dev_sentences.exists():
        return []
    return [*exp.lm_sources(text), *filter(None, [_weigh_on(exp, text)])]


def _weigh_on(exp: Experiment, text: str) -> Path | None:
    """Return the dev set's sentences. Where they are too few, parts of the transcripts are held out."""
    is_usable = text == exp.joined_text and len(read_text(exp.dev_sentences).split()) >= _LEAST_DEV_WORDS
    return exp.dev_sentences if is_usable else None


def _count(exp: Experiment, text: str) -> None:
    count_lm(
        exp.lm_sources(text), exp.lexicon, exp.counts(text), exp.recipe.lm, weigh_on=_weigh_on(exp, text)
    )


def _train(exp: Experiment, text: str) -> None:
    import torch

    torch.set_num_threads(share_of_cores(task_cores()))
    sources, held_out = exp.lm_sources(text), _weigh_on(exp, text)
    given = sources, exp.lexicon, exp.lm(text), exp.recipe.lm
    (start := lm_start(exp, text)).announce("LSTM")
    if not (last := start.continued):
        train_lm(*given, weigh_on=held_out, counts=exp.counts(text))
        return
    before, now = [last.model / LEXICON, *last_texts(last)], [exp.lexicon, *sources]
    learns = [*map(read_text, before)] != [*map(read_text, now)]
    with scratch_folder() as scratch:
        dev = _write_dev(exp, scratch)
        continue_lm(last.model, *given, **dev, weigh_on=held_out, counts=exp.counts(text), learns=learns)


def _write_dev(exp: Experiment, folder: Path) -> dict[str, Any]:
    """Write the dev sentences and their words that have the lexicon's phones, as `continue_lm` takes them."""
    phones = phones_of(read_lexicon(exp.lexicon))
    entries = read_lexicon(exp.reference_lexicon("dev")).items()
    if not (usable := {word: found[:1] for word, found in entries if set(found[0]) <= phones}):
        return {}
    write_lexicon(folder / LEXICON, usable)
    write_sentences(folder / "dev.txt", read_transcripts(exp.reference("dev")).values())
    return {"dev": folder / "dev.txt", "dev_lexicon": folder / LEXICON}


def _prune(exp: Experiment, text: str) -> None:
    options = exp.recipe.first_pass
    model = load_trie(exp.lm(text) / WORD_COUNTS, order=options.order, cutoffs=options.cutoffs)
    write_arpa(model, exp.first_pass_lm(text))

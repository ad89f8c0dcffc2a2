"""Stage 3: for each LM text, the phoneme LSTM, the full counts, and a pruned first-pass model."""

from collections.abc import Iterator
from functools import partial

from plm.lm.train import count_lm, train_lm
from plm.ngram.arpa_write import write_arpa
from plm.ngram.kinds import WORD_COUNTS
from plm.ngram.load import load_trie
from plm.recipe.experiment import Experiment
from plm.tasks.task import Task, task_cores
from plm.tasks.torchrun import share_of_cores


def tasks(exp: Experiment) -> Iterator[Task]:
    options = exp.recipe.lm
    for text in exp.lm_texts:
        yield Task(
            f"lm/{text}/counts",
            partial(count_lm, [exp.text(text)], exp.lexicon, exp.counts(text), options),
            [exp.text(text), exp.lexicon],
            [exp.counts(text)],
            {"orders": [options.word_order, options.phone_order], "seed": options.seed},
            revision=1,
            heavy=True,
        )
        yield Task(
            f"lm/{text}/models",
            partial(_train, exp, text),
            [exp.text(text), exp.lexicon, exp.counts(text)],
            [exp.lm(text)],
            {"lm": options},
            revision=1,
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


def _train(exp: Experiment, text: str) -> None:
    import torch

    torch.set_num_threads(share_of_cores(task_cores()))
    train_lm([exp.text(text)], exp.lexicon, exp.lm(text), exp.recipe.lm, counts=exp.counts(text))


def _prune(exp: Experiment, text: str) -> None:
    options = exp.recipe.first_pass
    model = load_trie(exp.lm(text) / WORD_COUNTS, order=options.order, cutoffs=options.cutoffs)
    write_arpa(model, exp.first_pass_lm(text))

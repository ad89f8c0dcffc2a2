"""Stage 5: the k2 graphs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from plm.graph.targeted import build_targeted
from plm.graph.wfst import build_wfst
from plm.lexicon.entries import read_lexicon
from plm.lm.folder import PHONE_COUNTS
from plm.ngram.load import load_model
from plm.recipe.experiment import K2_SYSTEMS, Experiment
from plm.recipe.systems import System, first_passes
from plm.tasks.task import Task
from plm.text.token_files import read_tokens


def tasks(exp: Experiment) -> Iterator[Task]:
    for system in first_passes(exp):
        if system.method not in K2_SYSTEMS:
            continue
        targeted = system.method == "graph"
        lm = exp.lm(system.text) / PHONE_COUNTS if targeted else exp.first_pass_lm(system.text)
        yield Task(
            f"graphs/{system.name}",
            partial(_build, system, lm),
            [exp.tokens, exp.lexicon, lm],
            [system.graph],
            {"order": exp.recipe.decoding.graph_order} if targeted else {},
            heavy=True,
        )


def _build(system: System, lm: Path) -> None:
    exp = system.exp
    tokens, lexicon = read_tokens(exp.tokens), read_lexicon(exp.lexicon)
    if system.method == "graph":
        build_targeted(tokens, lexicon, load_model(lm, order=exp.recipe.decoding.graph_order), system.graph)
    else:
        build_wfst(tokens, lexicon, load_model(lm), system.graph, extra_words=system.method == "wfst_lexicon")

"""How much speech and text a prepared experiment has to work through."""

from typing import NamedTuple

from plm.recipe.experiment import UNTRANSCRIBED, Experiment
from plm.recipe.final_model import learnt_splits
from plm.recipe.learning import pooled_experiments
from plm.recipe.settings import TRANSCRIPTS
from plm.recipe.stages.data import read_records


class Workload(NamedTuple):
    """Speech is in seconds, with a copy for each training speed, and text is in bytes."""

    train: float
    dev: float
    test: float
    transcripts: float
    texts: float = 0  # besides the transcripts
    untranscribed: float = 0
    learnt: float = 0  # of the held-out speech, by the final model


def workload(exp: Experiment) -> Workload:
    copies = len(set(exp.recipe.features.speeds))
    return Workload(
        copies * sum(_seconds(one, "train") for one in (exp, *pooled_experiments(exp))),
        _seconds(exp, "dev"),
        _seconds(exp, "test"),
        exp.text(TRANSCRIPTS).stat().st_size,
        sum(exp.text(name).stat().st_size for name in exp.text_sources),
        _seconds(exp, UNTRANSCRIBED) if exp.trains_itself else 0,
        copies * sum(_seconds(exp, split) for split in learnt_splits(exp)),
    )


def _seconds(exp: Experiment, split: str) -> float:
    path = exp.manifests(split)[1]
    return sum(one["duration"] for one in read_records(path)) if path.exists() else 0

"""How much speech and text a prepared experiment has to work through."""

from typing import NamedTuple

from plm.recipe.experiment import UNTRANSCRIBED, Experiment
from plm.recipe.final_model import learnt_splits
from plm.recipe.learning import pooled_experiments
from plm.recipe.settings import TRANSCRIPTS
from plm.recipe.stages.data import read_records
from plm.recipe.untimed.plan import seconds_of
from plm.recipe.untimed.tasks import awaits_aligning, read_plan


class Workload(NamedTuple):
    """Speech is in seconds, with a copy for each training speed, and text is in bytes."""

    train: float
    dev: float
    test: float
    transcripts: float
    texts: float = 0  # besides the transcripts
    untranscribed: float = 0
    learnt: float = 0  # of the held-out speech, by the final model
    unaligned: float = 0  # of all that speech
    needs_pretrained: bool = False  # for the first alignment


def workload(exp: Experiment) -> Workload:
    """Speech that is still to be aligned counts as if all of it will be kept."""
    plan = read_plan(exp)
    sources = [one for one in plan.sources if not exp.aligned.corpus(one.name).exists()] if plan else []
    if not (plan and sources):
        return _prepared(exp)
    jobs = [job for source in sources for job in source.jobs]
    seconds, copies, splitting = seconds_of(jobs), len(set(exp.recipe.features.speeds)), exp.recipe.corpus
    size = sum(len(one.text.encode()) for job in jobs for _, text in job.stretches for one in text)
    if awaits_aligning(exp):
        held = min(splitting.held_out * seconds, 3600 * splitting.held_out_max_hours)
        learnt = 2 * copies * held if exp.recipe.learn_held_out else 0
        load = Workload(-2 * copies * held, held, held, 0, size if exp.bible else 0, learnt=learnt)
    else:
        load = _prepared(exp)
    return load._replace(
        train=load.train + copies * seconds,
        transcripts=load.transcripts + size,
        unaligned=seconds,
        needs_pretrained=plan.needs_pretrained,
    )


def _prepared(exp: Experiment) -> Workload:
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

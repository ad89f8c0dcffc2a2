"""The first alignment: a pretrained model hears just enough for plm's own aligner to learn from."""

import logging
import math
from collections.abc import Iterator
from statistics import fmean

from plm.aligning.batch import Aligned, Job, write_results
from plm.aligning.options import AlignOptions
from plm.corpora.corpus import Record
from plm.errors import InputError
from plm.progress import Progress
from plm.recipe.experiment import Experiment
from plm.recipe.untimed.plan import Plan, corpus_of, renamed
from plm.recipe.untimed.weak_models import EagerModel
from plm.tasks.digests import digest_of
from plm.tasks.task import task_cores

log = logging.getLogger(__name__)

_PATIENCE = 3  # it hears at most this many times the speech that it should find
_LEAST_SECONDS = 180  # that it hears of a recording; it takes no more if there are many, for their voices
_TRIAL_SECONDS, _TRIAL_RECORDINGS = 900, 5  # it gives up on a wrong text once it has heard so much

# Another language's model doubts every sentence, so they are ranked instead.
_OPTIONS = AlignOptions(max_doubt=math.inf)
_KEPT_SHARE = 0.75
_BLANK_PENALTY = 3.0


def align_first(exp: Experiment, plan: Plan) -> None:
    import torch

    from plm.pipeline.bundle import open_model
    from plm.recipe.untimed.checking import CheckingAligner, Fit

    torch.set_num_threads(task_cores())
    options, normaliser = exp.recipe.aligning, exp.aligned.orthography.read()
    try:
        model = open_model(options.model, lang=normaliser.lang, method="greedy", allow_code=exp.allow_code)
    except InputError as error:
        raise InputError(f"{error}; aligning.model may name any other CTC model") from error
    acoustic = EagerModel(model.acoustic, _BLANK_PENALTY)
    aligner = CheckingAligner(acoustic, lexicon=model.lexicon, normaliser=normaliser, options=_OPTIONS)
    wanted, heard, found, progress = 60 * options.minutes, 0.0, 0.0, Progress(log)
    results, jobs, fit = list[Aligned](), list[Job](), Fit()
    for job in _samples(plan, _PATIENCE * wanted):
        result, own = aligner.align_checked(job)
        results.append(result)
        jobs.append(job)
        fit += own
        heard += job.stretches[0][0]["duration"]
        found += _KEPT_SHARE * sum(record["duration"] for record in result["kept"])
        if (done := max(found, heard / _PATIENCE) / wanted) >= 1:
            break
        if fit.is_wrong and heard >= _TRIAL_SECONDS and len(jobs) >= _TRIAL_RECORDINGS:
            break
        progress("found %.1f minutes of speech", found / 60, done=done)
    advice = "check that it is what was read, or set aligning.model to one that knows more languages"
    if fit.is_wrong:
        places = ", ".join(str(source.path) for source in plan.sources)
        raise InputError(
            f"{places}: in {heard / 60:.0f} minutes, {options.model} hears the text no better than its words "
            f"in reverse order, so it may be of another book or language; {advice}"
        )
    if not found:
        faults = [fault for result in results for fault in result["faults"]]
        raise InputError(faults[0] if faults else f"{options.model} found none of the text; {advice}")
    costs = sorted(_cost(record) for result in results for record in result["kept"])
    most = costs[int(_KEPT_SHARE * len(costs))]
    for result in results:
        result["kept"] = [record for record in result["kept"] if _cost(record) <= most]
    outcome = write_results(corpus_of(exp.aligned.first, jobs), results, exp.aligned.first, (), [])
    log.info("%s heard %.1f minutes, and %s", options.model, heard / 60, outcome.describe()[0])


def _cost(record: Record) -> float:
    """Return how many nats an utterance's letters lie below the model's best path, on average."""
    words = record["alignment"]["word"]
    costs = [-math.log(max(confidence, 1e-3)) for *_, confidence in words]
    return fmean(costs, [len(word) for word, *_ in words])


def _samples(plan: Plan, most: float) -> Iterator[Job]:
    """Yield the start of each stretch with all its text, in the order of their hashes.

    Together they last `most` seconds, if there is that much.
    """
    stretches = [
        (*renamed(f"{source.name}+", job.recording, record), text, job.source)
        for source in plan.sources
        for job in source.jobs
        for record, text in job.stretches
    ]
    stretches.sort(key=lambda one: digest_of(one[1]["id"]))
    longest, lengths = float(_LEAST_SECONDS), [one[1]["duration"] for one in stretches]
    while longest < max(lengths) and sum(min(length, longest) for length in lengths) < most:
        longest *= 1.25
    for recording, record, text, source in stretches:
        yield Job(recording, [(record | {"duration": min(record["duration"], longest)}, text)], source)

"""The error rates of an experiment's runs of `plm train`, one after another."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from functools import partial
from pathlib import Path

from plm.files.formats import Format
from plm.recipe import continuing
from plm.recipe.experiment import HELD_OUT, Experiment
from plm.recipe.keeping import hear, measure
from plm.recipe.last_run import DESCRIPTION, LastRun, Past
from plm.recipe.remembering import pasts_of, remember, scored_model
from plm.recipe.stages.export import best_system, error_rate
from plm.report.blocks import Block, Heading, Table
from plm.tasks.digests import digest_of
from plm.tasks.task import Task

RUNS = Format("list of runs", 1)


@dataclass(frozen=True)
class Run:
    """Rates are in percent. A run quotes no speech and names no file, since the report is sent to others."""

    date: str
    minutes: float  # of training speech
    training: str
    dev: float
    test: float
    characters: float
    model: str  # a digest of the scored model
    references: str  # and of the test set
    before: float | None  # the test WER of the run before on this test set, if that can be fairly measured
    why: str = ""


def read_runs(exp: Experiment) -> list[Run]:
    if not (exp.model_only and exp.runs.exists()):
        return []
    with RUNS.checking(exp.runs):
        return [Run(**row) for row in RUNS.read(exp.runs)["runs"]]


def history_task(exp: Experiment, made: Sequence[Path]) -> Task:
    """It waits for the model folders, which are `made`."""
    inputs = [
        *made,
        *(path for split in HELD_OUT for path in exp.manifests(split)),
        exp.manifests("train")[1],
    ]
    return Task("score/runs", partial(record, exp), inputs, [exp.runs, exp.last_run / DESCRIPTION])


def record(exp: Experiment) -> None:
    """Add the run to the list, unless it has the last one's model and test set, and remember it."""
    runs, best, pasts = read_runs(exp), best_system(exp), pasts_of(exp)
    test = continuing.speech_of(exp, "test").values()
    references = digest_of(sorted(one._replace(recording="") for one in test))
    model = continuing.stamps_of(exp).digest(scored_model(exp)) or ""
    if not runs or (runs[-1].model, runs[-1].references) != (model, references):
        before = runs[-1].test if runs and runs[-1].references == references else _rescored(exp)
        training, why = _training(exp)
        why = f"{why} {_unforgotten(exp, pasts)}".strip()
        rates = error_rate(best, "dev"), error_rate(best, "test"), error_rate(best, "test", characters=True)
        minutes = continuing.training_seconds(continuing.speech_of(exp, "train").values()) / 60
        runs.append(Run(date.today().isoformat(), minutes, training, *rates, model, references, before, why))
    RUNS.write(exp.runs, runs=[*map(asdict, runs)])
    remember(exp, *pasts)


def _training(exp: Experiment) -> tuple[str, str]:
    if rates := continuing.kept_rates(exp):
        return "kept", (
            "The new acoustic model was worse on dev ({1:.1f}% of the words wrong, against {0:.1f}%), so the "
            "earlier one is kept, with the new words and sentences. Check the latest transcripts; `--afresh` "
            "takes a new model in any case."
        ).format(*rates)
    if continuing.is_continued(exp):
        return "continued", ""
    why = "" if exp.given else continuing.stamps_of(exp).notes(continuing.TRAINING).get("afresh")
    return "afresh", f"The acoustic model was trained afresh: {why}." if why else ""


def _unforgotten(exp: Experiment, pasts: Sequence[Past | None]) -> str:
    now = continuing.transcribed_speech(exp)
    if not (gone := max(len(continuing.removed(past, now)) for past in pasts if past)):
        return ""
    return (
        f"The model still holds what it learnt from utterances that are now removed ({gone} of them); "
        "`plm train --afresh` makes it forget them."
    )


def _rescored(exp: Experiment) -> float | None:
    """Measure the last run's model on today's test set, unless it has learnt some of that."""
    from plm.acoustic.model import AcousticModel
    from plm.pipeline.bundle import open_model

    if not (last := None if exp.given else LastRun.of(exp)) or not last.acoustic:
        return None
    before, now = last.acoustic.options["features"], exp.recipe.features
    if (before["sample_rate"], before["mel_bins"]) != (now.sample_rate, now.mel_bins):
        return None
    speech = continuing.transcribed_speech(exp)
    if continuing.quotes_held_out(exp, last) or any(
        continuing.has_learnt_held_out(past, speech) for past in (last.lm, last.acoustic)
    ):
        return None
    model = open_model(last.model)
    assert isinstance(model.acoustic, AcousticModel)
    with model.decoder() as decoder:
        return measure(exp, decoder, dict(hear(exp, model.acoustic, "test")), "test").words.rate


def history_blocks(exp: Experiment) -> Iterator[Block]:
    """One run alone has no history."""
    if len(runs := read_runs(exp)) < 2:
        return
    rows = [
        [
            str(number),
            run.date,
            run.training,
            *(f"{value:.1f}" for value in (run.minutes, run.dev, run.test, run.characters)),
            "–" if run.before is None else f"{run.test - run.before:+.1f}",
        ]
        for number, run in enumerate(runs, 1)
    ]
    yield Heading("Run by run")
    yield Table(["Run", "Date", "Training", "Minutes", "Dev WER", "Test WER", "CER", "Change"], rows, names=3)
    changed = [str(n) for n, run in enumerate(runs[1:], 2) if run.references != runs[n - 2].references]
    if changed:
        yield (
            f"The test set changed before run {', '.join(changed)}, so its rates are not comparable with "
            "those above it. Its Change is from the earlier model as scored again on the new set, or a dash "
            "if that could not be done fairly."
        )
    if runs[-1].why:
        yield runs[-1].why

"""Stage 8: icefall's result files, RESULTS.md, the model folder and the web page."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from plm.corpora.prepare import SPLITS
from plm.files.atomic import atomic_folder, atomic_write
from plm.recipe import final_model
from plm.recipe.advice import advice_blocks, advice_file, advice_task
from plm.recipe.experiment import HELD_OUT, Experiment
from plm.recipe.history import history_blocks, history_task
from plm.recipe.stages.export import error_rate
from plm.recipe.stages.report import report_task
from plm.recipe.stages.results import Results, notes
from plm.recipe.systems import System, first_passes, second_passes
from plm.report.blocks import Heading
from plm.report.markdown import markdown
from plm.scoring.icefall import write_results, write_summary
from plm.tasks.task import Task
from plm.text.transcripts import read_transcripts

_SUMMARY = "wer-summary-test.txt"


def tasks(exp: Experiment) -> Iterator[Task]:
    systems = [*first_passes(exp), *(first_passes(exp.letters) if exp.letters else ()), *second_passes(exp)]
    systems.sort(key=lambda one: exp.lm_texts.index(one.text))
    references = [exp.reference(split) for split in HELD_OUT]
    for label in dict.fromkeys(system.label for system in systems):
        group = [system for system in systems if system.label == label]
        yield Task(
            f"score/{label}",
            partial(_write_icefall_files, exp, group),
            [*references, *(system.hypotheses(split) for system in group for split in HELD_OUT)],
            [exp.folder / label],
            {"texts": [system.text for system in group]},
        )
    inputs = [*references, exp.lexicon, exp.reference_lexicon("test"), exp.acoustic_summary]
    inputs += [*map(exp.text, exp.lm_texts), *(exp.manifests(split)[1] for split in SPLITS)]
    inputs += [path for one in systems for path in (one.timing, *map(one.hypotheses, HELD_OUT))]
    models = [*final_model.tasks(exp)]
    runs = [history_task(exp, [path for task in models for path in task.outputs])] if exp.model_only else []
    inputs += [advice_file(exp), *([exp.runs] if runs else [])]
    results = cache(partial(Results, exp, systems))
    table = Task(
        "score/table",
        partial(_write_table, results),
        inputs,
        [exp.results],
        {"rows": [(one.text, one.label) for one in systems], "title": exp.name, "notes": notes(exp)},
    )
    yield from (*models, *runs, advice_task(exp), table, report_task(exp, systems, table, results))


def _write_icefall_files(exp: Experiment, systems: Sequence[System]) -> None:
    with atomic_folder(exp.folder / systems[0].label, marker=_SUMMARY) as folder:
        for split in HELD_OUT:
            references, errors = read_transcripts(exp.reference(split)), {}
            for system in systems:
                hypotheses = read_transcripts(system.hypotheses(split))
                errors[system.text] = write_results(folder, f"{split}-{system.text}", references, hypotheses)
            write_summary(folder, split, errors)


def _write_table(measured: Callable[[], Results]) -> None:
    results = measured()
    exp = results.exp
    blocks = [*notes(exp), *advice_blocks(exp), *results.errors(), *history_blocks(exp), *results.sizes()]
    blocks += results.speakers(min(results.systems, key=partial(error_rate, split="dev")))
    with atomic_write(exp.results) as file:
        file.write(markdown([Heading(f"Results: {exp.name}", 1), *blocks]))

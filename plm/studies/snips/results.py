"""The tables of RESULTS.md and the web page, from whichever tasks are finished."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from plm.report.blocks import Block, Heading, Table
from plm.report.markdown import markdown
from plm.studies.snips.scores import SCORED, Score, accuracy, gain
from plm.studies.snips.settings import SnipsStudy
from plm.studies.snips.text import SPLITS

Results = Mapping[str, dict[str, Any]]  # by task

_MISSING = "–"
# Each system's title, and the test accuracy that Huang and Chen (2020) give for its like.
_SYSTEMS = {
    "manual": ("Manual transcripts, stage 1 LM", 96.80),
    "best": ("1-best", 91.89),
    "best_lm": ("1-best, stage 1 LM", 91.98),
    "lattice": ("LatticeLSTM alone", 93.43),
    "stage1": ("LatticeLSTM, stage 1 only", None),
    "stage2": ("LatticeLSTM, both stages", 95.37),
    "plm": ("Both stages, plm's defaults", None),
    "bert": ("1-best, frozen BERT", 93.29),
    "svm": ("1-best, TF-IDF and linear SVM", None),
}
_PAIRS = [
    *(("stage2", baseline) for baseline in ("best_lm", "lattice", "stage1", "bert")),
    ("lattice", "best"),
    ("plm", "stage2"),
    ("plm", "svm"),
]


def results_page(study: SnipsStudy, results: Results) -> str:
    return markdown([Heading("Results: SNIPS", 1), *results_blocks(study, results)])


def results_blocks(study: SnipsStudy, results: Results) -> list[Block]:
    tables = [*_comparison(results), *_few_labels(study, results), *_authors(study, results)]
    return [study.description, *tables, *_lattices(study, results)]


def _group(results: Results, name: str) -> list[dict[str, Any]]:
    return [result for task, result in results.items() if f"{task}/".startswith(f"{name}/")]


def _runs(results: Results, name: str, split: str) -> list[Score]:
    return [run[split] for result in _group(results, name) for run in result["runs"]]


def _spread(values: Sequence[float]) -> str:
    return f"{fmean(values):.2f}" + (f" ± {stdev(values):.2f}" if len(values) > 1 else "")


def _cells(results: Results, name: str, splits: Sequence[str] = SCORED) -> list[str]:
    """The number of runs, then the accuracy on each split."""
    runs = [_runs(results, name, split) for split in splits]
    cells = (_spread([*map(accuracy, each)]) if each else _MISSING for each in runs)
    return [str(max(map(len, runs))), *cells]


def _comparison(results: Results) -> Iterator[Block]:
    if not _group(results, "systems"):
        return
    yield Heading("On our lattices of synthetic speech")
    yield (
        "Intent accuracy in percent: the mean and standard deviation over seeds. Valid chose each "
        "classifier's epoch and the SVM's C. BERT is not fine-tuned: it takes the LM's place under the same "
        "classifier. Only the row of plm's defaults has its two additions, simulated errors and a linear "
        "member. The published figures are those of Huang and Chen (2020), with another synthesiser and "
        "recogniser, twice the labelled speech and ELMo for stage 1, so compare only their order."
    )
    rows = [
        [title, *_cells(results, f"systems/{name}"), f"{published:.2f}" if published else _MISSING]
        for name, (title, published) in _SYSTEMS.items()
    ]
    yield Table(["System", "Runs", "Valid", "Test", "Published"], rows)
    if gains := _gains(results, "systems"):
        yield "Each interval is a paired bootstrap over the test utterances, of the seeds' mean accuracy."
        yield gains
    if losses := _group(results, "lm/stage2"):
        before, after = (_spread([each[when] for each in losses]) for when in ("before", "after"))
        yield (f"Stage 2 takes the LM's loss on the valid lattices from {before} to {after} nats a node.")


def _gains(results: Results, group: str) -> Table | None:
    rows = []
    for pair in _PAIRS:
        if all(runs := [_runs(results, f"{group}/{name}", "test") for name in pair]):
            value, low, high = gain(*runs)
            titles = (_SYSTEMS[name][0] for name in pair)
            rows.append([*titles, f"{value:+.2f}", f"{low:+.2f} to {high:+.2f}"])
    return Table(["System", "Against", "Gain", "95% interval"], rows, names=2) if rows else None


def _few_labels(study: SnipsStudy, results: Results) -> Iterator[Block]:
    if not _group(results, "few"):
        return
    yield Heading("With few labels")
    yield (
        f"The same systems and LMs, with {study.few_labels} labelled utterances of each intent, which each "
        "seed draws anew. The classifiers keep their last epoch, so valid chose only the SVM's C."
    )
    rows = [[title, *_cells(results, f"few/{name}")] for name, (title, _) in _SYSTEMS.items()]
    yield Table(["System", "Runs", "Valid", "Test"], rows)
    if gains := _gains(results, "few"):
        yield gains


def _authors(study: SnipsStudy, results: Results) -> Iterator[Block]:
    if not _group(results, "authors"):
        return
    yield Heading("On the authors' test lattices")
    yield (
        f"Test accuracy in percent. `plm intent train` learns from {', '.join(study.authors.train)}. The SVM "
        "learns from the same, except for valid, whose 1-best chooses its C."
    )
    svm_runs, svm = _cells(results, "authors/svm", ["test"])
    rows = [
        ["`plm intent train`", *_cells(results, "authors/model", ["test", "test_best"])],
        ["TF-IDF and linear SVM", svm_runs, _MISSING, svm],
        ["Published, both stages", _MISSING, f"{_SYSTEMS['stage2'][1]:.2f}", _MISSING],
    ]
    yield Table(["System", "Runs", "From the lattices", "From the 1-best"], rows, prose=True)


def _lattices(study: SnipsStudy, results: Results) -> Iterator[Block]:
    rows = [
        [
            split,
            f"{each['utterances']:,}",
            f"{each['seconds'] / 3600:.2f}",
            *(f"{100 * each[count] / each['words']:.1f}" for count in ("errors", "oracle_errors")),
            *(f"{each[count] / each['utterances']:.1f}" for count in ("words", "word_arcs")),
        ]
        for split in SPLITS
        if (each := results.get(f"lattices/{split}"))
    ]
    if rows and "text" in results:
        low, high = study.speech.snr
        yield Heading("Our lattices")
        yield (
            f"The speech is synthetic: espeak-ng in noise at {low:g} to {high:g} dB, heard by "
            f"`{study.speech.model}`. The decoder's LMs know {results['text']['plain']:,} other sentences, "
            "and it was tuned on valid. Words and arcs are the means for an utterance."
        )
        yield Table(["Split", "Utterances", "Hours", "WER", "Oracle WER", "Words", "Word arcs"], rows)

"""A speech recipe's web page: what RESULTS.md holds, how the models fared, and where the errors are."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path

from plm.errors import InputError
from plm.lattice.archive import read_lattices
from plm.lattice.weights import reweigh
from plm.lm.folder import LmFolder
from plm.ngram.evaluate import evaluate
from plm.ngram.load import load_model
from plm.pipeline.outputs import UnlistedWords
from plm.pipeline.settings import Settings
from plm.pipeline.transcript import Transcript
from plm.recipe.advice import advice_blocks
from plm.recipe.experiment import HELD_OUT, Experiment
from plm.recipe.history import history_blocks
from plm.recipe.stages.data import audio_files, read_records
from plm.recipe.stages.export import best_system
from plm.recipe.stages.results import Results, notes
from plm.recipe.systems import System, candidates
from plm.report.blocks import Block, Chart, Heading, Headline, Panels, Series, Table, Utterances
from plm.report.options import NEW_WORDS, NEW_WORDS_LIFT, PRIVATE, REPORT
from plm.report.page import templates, write_page
from plm.report.tables import confusion_table
from plm.report.training import training_charts
from plm.report.utterances import LATTICE_NOTE, Entry, entry
from plm.scoring.alignment import edit_errors
from plm.scoring.rates import Transcripts, pronounced
from plm.tasks.task import Task, cause_of
from plm.text.transcripts import read_transcripts
from plm.text.writing_systems import writing_system_of

_FACTORS = (0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 1.75, 2.0)  # of the tuned LM weight
_MOST_NEW_WORDS = 300


def report_task(
    exp: Experiment, systems: Sequence[System], table: Task, results: Callable[[], Results]
) -> Task:
    """`table` writes RESULTS.md from the same results."""
    inputs = [*table.inputs, *exp.acoustic_inputs, exp.manifests("test")[0], *map(exp.lm, exp.lm_texts)]
    inputs += [one.settings for one in _weighted(systems)]
    lattices = [one.lattices("dev") for one in _weighted(systems)]
    for one in candidates(exp):
        inputs += [one.settings, one.timing, *map(one.hypotheses, HELD_OUT)]
        lattices.append(one.lattices("test"))
    return Task(
        "score/report",
        partial(_report, results, lattices),
        inputs,
        [exp.folder / name for name in (REPORT, PRIVATE, NEW_WORDS, NEW_WORDS_LIFT)],
        {**table.options, "report": exp.recipe.report, "templates": templates()},
        # The stage does not ask for these before it starts, since its other tasks can do without them.
        more_inputs=lambda: [*lattices, *map(exp.first_pass_lm, exp.lm_texts), *audio_files(exp, "test")],
    )


def _report(measured: Callable[[], Results], lattices: Sequence[Path]) -> None:
    outcome = "RESULTS.md and model/ are written, but not the report"
    if missing := [path for path in lattices if not path.exists()]:
        raise InputError(f"{missing[0]} is missing; {outcome}; for that, run from stage 6 (decode)")
    try:
        _write(measured())
    except Exception as error:
        raise InputError(f"{cause_of(error)}; {outcome}") from error


def _write(results: Results) -> None:
    exp, best = results.exp, best_system(results.exp)
    hypotheses = read_transcripts(best.hypotheses("test"))
    unlisted = UnlistedWords(
        exp.folder / NEW_WORDS, results.lexicon, writing_system_of(exp.recipe.language.lang)
    )
    entries = _entries(best, results.references, hypotheses, unlisted)
    unlisted.write()
    unlisted.write(exp.folder / NEW_WORDS_LIFT)
    heard = _add_audio(exp, entries) if exp.recipe.report.audio else 0
    row = results.measure(best)
    figures = [
        *(
            (f"{unit} error rate", f"{rate.value:.1f}%", f"95% interval {rate.low:.1f}–{rate.high:.1f}")
            for unit, rate in (("Word", row.test), ("Character", row.characters))
        ),
        ("Phone error rate", f"{row.phones:.1f}%", "of the words' phones"),
        ("Scored model", best.method, f"LM text: {best.text}"),
        ("Test set", f"{sum(map(len, results.references.values())):,}", "words"),
    ]
    blocks: list[Block] = [
        *notes(exp),
        Headline(figures),
        *advice_blocks(exp),
        Heading("Results"),
        *results.errors(best),
        *history_blocks(exp),
        *results.sizes(),
        *_training(exp),
        *_lm_weights(exp, results.systems),
        *_hit_rates(exp, results.references),
        Heading("Confusions"),
        "The scored model's commonest errors on the test set, each with its share of the times that the "
        "word or phone was said. Choose a word to see its utterances.",
        Panels(
            [
                replace(confusion_table("Words", results.references, hypotheses), spoken=2),
                confusion_table(
                    "Phones", *(pronounced(x, results.phones) for x in (results.references, hypotheses))
                ),
            ]
        ),
        *_new_words(unlisted, results.references),
        *_utterances(exp, entries, len(results.references), heard),
    ]
    title = f"Speech recognition: {exp.recipe.language.lang}"  # the experiment is named after a user's folder
    write_page(exp.folder / REPORT, title, blocks, private_title=exp.name)


def _training(exp: Experiment) -> Iterator[Block]:
    from plm.acoustic.model import DESCRIPTION, FORMAT  # here, since it imports torch

    has_lm_history = False
    charts: list[Chart] = []
    for one in filter(None, (exp, exp.letters)):
        kind = "Character" if one.parent else "Phoneme"
        if one.has_own_acoustic:
            history = FORMAT.read(one.acoustic_model / DESCRIPTION).get("training", {}).get("history", [])
            title = "Acoustic model of letters" if one.parent else "Acoustic model"
            charts += training_charts(title, {"": history}, "Training loss", "Dev token error, %")
        for text in one.lm_texts:
            history = LmFolder(one.lm(text)).description.get("history", []) if one.lm(text).is_dir() else []
            has_lm_history = has_lm_history or bool(history)
            title = f"{kind} LSTM: {text}"
            charts += training_charts(title, {"": history}, "Training loss, nats a symbol", "Dev perplexity")
    yield Heading("Training")
    yield Panels(charts)
    if not has_lm_history:
        yield "The LMs' folders hold no record of their training; stage 3 makes them anew with one."


def _weighted(systems: Sequence[System]) -> list[System]:
    return [system for system in systems if system.method != "greedy"]


def _lm_weights(exp: Experiment, systems: Sequence[System]) -> Iterator[Block]:
    references = read_transcripts(exp.reference("dev"))
    charts = [
        Chart(
            f"{text}, rescored" if rescored else text,
            "LM weight",
            "Dev WER, %",
            [weight_curve(system, references) for system in group],
        )
        for (text, rescored), group in groupby(_weighted(systems), lambda one: (one.text, one.rescored))
    ]
    if charts:
        yield Heading("LM weight")
        yield (
            "The stored dev lattices under other LM weights, with all else as tuned. A ring marks the tuned "
            "weight. Lattices hold only the paths that were good near it, so far from it a new decode would "
            "differ."
        )
        yield Panels(charts)


def weight_curve(system: System, references: Transcripts) -> Series:
    settings, length = Settings.read(system.settings), sum(map(len, references.values()))
    tuned = settings.weights.lm_weight
    weights = sorted({tuned, *(factor * max(tuned, 0.1) for factor in _FACTORS)})
    errors = dict.fromkeys(weights, length)  # an utterance with no lattice counts as deleted
    for key, lattice in read_lattices(system.lattices("dev")):
        for weight in weights:
            changed = (
                lattice if weight == tuned else reweigh(lattice, replace(settings.weights, lm_weight=weight))
            )
            words = Transcript(changed, settings).text.split()
            errors[weight] += edit_errors(references[key], words) - len(references[key])
    rates = {weight: 100 * count / max(length, 1) for weight, count in errors.items()}
    return Series(system.label.removesuffix("_rescored"), [*rates.items()], (tuned, rates[tuned]))


def _hit_rates(exp: Experiment, references: Transcripts) -> Iterator[Block]:
    found = []
    for text in exp.lm_texts:
        models = {"full counts": LmFolder(exp.lm(text)).word_model()}
        if not exp.model_only and exp.first_pass_lm(text).is_file():
            models["pruned first pass"] = load_model(exp.first_pass_lm(text))
        found += [(text, name, evaluate(model, [[*references.values()]])) for name, model in models.items()]
    order = max(report.order for *_, report in found)
    rows = [
        [text, name, *(f"{100 * rate:.1f}" for rate in report.hit_rates)]
        + ["–"] * (order - report.order)
        + [f"{report.known_perplexity:,.1f}"]
        for text, name, report in found
    ]
    yield Heading("Hit rates")
    yield (
        "The percentage of the test set's word n-grams that each model lists, with sentence ends counted. "
        "Perplexity leaves out unknown words, so compare it only within one LM text."
    )
    yield Table(["LM text", "Word model", *(f"{k + 1}-grams" for k in range(order)), "Perplexity"], rows, 2)


def _new_words(unlisted: UnlistedWords, references: Transcripts) -> Iterator[Block]:
    proposed, spoken = unlisted.rows(), {word for words in references.values() for word in words}
    yield Heading("New words")
    if not proposed:
        yield "The exported model heard no word in the test set that the lexicon lacks."
        return
    yield (
        f"Words that the exported model heard but the lexicon lacks: {len(proposed):,}, of which the test "
        f"transcripts hold {sum(row[0] in spoken for row in proposed):,}. They are ranked by the sum of "
        f"their confidences. `{NEW_WORDS}` has them all, with their times"
        + (f"; these are the first {_MOST_NEW_WORDS}." if len(proposed) > _MOST_NEW_WORDS else ".")
    )
    rows = [
        [word, phones, "yes" if word in spoken else "no", str(times), f"{confidence:.2f}"]
        for word, phones, times, confidence, _ in proposed[:_MOST_NEW_WORDS]
    ]
    yield Table(["Word", "Phones", "In the transcripts", "Times", "Confidence"], rows, names=3, spoken=1)


def _entries(
    system: System, references: Transcripts, hypotheses: Transcripts, unlisted: UnlistedWords
) -> dict[str, Entry]:
    """Describe the utterances with the most errors, worst first. `unlisted` is told of every utterance."""
    settings, entries = Settings.read(system.settings), {}
    worst = sorted(references, key=lambda key: -edit_errors(references[key], hypotheses.get(key, [])))
    places = {key: place for place, key in enumerate(worst[: system.exp.recipe.report.max_utterances])}
    for key, lattice in read_lattices(system.lattices("test")):
        unlisted.add(key, transcript := Transcript(lattice, settings))
        if key in places:
            entries[key] = entry(key, references[key], transcript.words, lattice, settings.posterior_scale)
    return {key: entries[key] for key in places if key in entries}


def _add_audio(exp: Experiment, entries: Mapping[str, Entry]) -> int:
    """Add each entry's audio, and return how many got it."""
    from plm.report.audio import clips

    recordings, supervisions = map(read_records, exp.manifests("test"))
    by_id = {record["id"]: record for record in supervisions}
    records = [by_id[key] for key in entries if key in by_id]
    ends = accumulate(record["duration"] / 60 for record in records)
    wanted = records[: sum(end <= exp.recipe.report.max_audio_minutes for end in ends)]
    for key, clip in clips(recordings, wanted):
        entries[key][1]["audio"] = clip
    return sum("audio" in details for _, details in entries.values())


def _utterances(exp: Experiment, entries: Mapping[str, Entry], total: int, heard: int) -> Iterator[Block]:
    yield Heading("Utterances")
    yield (
        "The test set, as the exported model heard it. Open an utterance for its alignment and lattice"
        + (", and choose a word to hear it" if heard else "")
        + f". {LATTICE_NOTE}"
    )
    if len(entries) < total:
        yield f"These {len(entries):,} utterances of {total:,} have most errors (`report.max_utterances`)."
    if exp.recipe.report.audio and heard < len(entries):
        yield (
            f"Audio is left out for {len(entries) - heard:,}: they lie past `report.max_audio_minutes`, "
            "or their recordings could not be read."
        )
    yield Utterances([*entries.values()])

"""The SNIPS recipe's web page: the tables, the classifiers' training, and one classifier's errors."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from plm.intent.options import DESCRIPTION
from plm.intent.rows import read_labels
from plm.lattice.archive import read_lattices
from plm.lattice.consensus import consensus
from plm.report.blocks import Block, Heading, Panels, Utterances
from plm.report.options import REPORT
from plm.report.page import write_page
from plm.report.tables import confusion_table
from plm.report.training import training_charts
from plm.report.utterances import LATTICE_NOTE, entry
from plm.studies.snips.lattices import best_file, lattice_file
from plm.studies.snips.results import Results, results_blocks
from plm.studies.snips.settings import SnipsStudy
from plm.studies.snips.systems import SYSTEMS
from plm.studies.snips.text import SnipsTexts
from plm.text.transcripts import read_transcripts


def write_report(study: SnipsStudy, results: Results, exp: Path) -> None:
    seed = study.seeds[0]
    tasks = {name: f"systems/{name}/{seed}" for name in SYSTEMS} | {"authors": f"authors/model/{seed}"}
    models = {name: exp / "models" / name / str(seed) for name, task in tasks.items() if task in results}
    blocks = [*results_blocks(study, results), *(_training(models, seed) if models else ())]
    if on_lattices := [name for name in SYSTEMS if name in models and SYSTEMS[name].reads == "lattice"]:
        blocks += _errors(on_lattices[-1], models[on_lattices[-1]], exp)
    write_page(exp / REPORT, "SNIPS", blocks)


def _training(models: dict[str, Path], seed: int) -> Iterator[Block]:
    from plm.intent.model import FORMAT  # here, since it imports torch

    records = {name: FORMAT.read(path / DESCRIPTION).get("training", {}) for name, path in models.items()}
    histories = {name: record.get("history", []) for name, record in records.items()}
    yield Heading("Training")
    yield Panels(
        [*training_charts(f"Classifiers, seed {seed}", histories, "Training loss", "Held-out Brier score")]
    )


def _errors(name: str, model: Path, exp: Path) -> Iterator[Block]:
    from plm.intent.model import IntentModel

    text, lattices = SnipsTexts(exp / "text"), dict(read_lattices(lattice_file(exp, "test")))
    labels, said = read_labels(text.labels), read_transcripts(text.transcripts("test"))
    predictions = dict(zip(lattices, IntentModel.load(model).predict(lattices.values()), strict=True))
    intents = {key: [labels[key]] for key in lattices}, {key: [x.label] for key, x in predictions.items()}
    tables = [
        replace(confusion_table("Intents", *intents), header=["Meant", "Taken for", "Times", "Share"]),
        confusion_table("Words of the 1-best", said, read_transcripts(best_file(exp, "test"))),
    ]
    yield Heading("Confusions")
    yield (
        f"The commonest errors on our test lattices, with the classifier `models/{name}/{model.name}`. "
        "A share is of the times that the intent was meant, or the word said."
    )
    yield Panels([replace(table, spoken=2) for table in tables])
    entries = []
    for key, lattice in lattices.items():
        listed, details = entry(key, said[key], consensus(lattice, decode=False), lattice, 1.0)
        label, probability, _ = predictions[key]
        wrong = label != labels[key]
        predicted = f"{label} ({probability:.0%})"
        remark = f"{labels[key]} taken for {predicted}" if wrong else predicted
        entries.append((listed | {"remark": remark, "flagged": wrong}, details))
    yield Heading("Utterances")
    yield f"Those with a wrong intent come first. Open one for its alignment and lattice. {LATTICE_NOTE}"
    yield Utterances(entries)

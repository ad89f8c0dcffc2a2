"""Train a classifier of intents on sentences, lattices or audio, and label new utterances with it.

DATA is a CSV or TSV table with the header id,text,label, where a text is a sentence or a lattice; lattice
files or folders in any format; audio files, folders, or a table with an `audio` column; or - for sentences on
standard input. A bad utterance is named, the rest go on, and the exit status is 1.

Example:
  plm intent train sentences.csv lattices.csv --out intents
  plm intent predict intents test.csv
  plm intent train train.lat --labels labels.txt --text more.txt --out intents
  plm intent predict intents recordings/ --model exp/model --json
"""

import argparse
import json
import sys
from contextlib import nullcontext
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from plm.cli.actions import Actions
from plm.cli.columns import add_column
from plm.files.atomic import atomic_write
from plm.files.guard import claim, expect_ids
from plm.files.signatures import LABELS
from plm.intent.options import IntentOptions
from plm.lattice.formats.names import FORMATS
from plm.lm.lattice.options import LatticeLmOptions

if TYPE_CHECKING:
    from plm.intent.model import Prediction
    from plm.pipeline.intents.sources import Sources

_DATA = "tables, lattice files, audio, folders of either, or - for sentences on standard input"


def configure(parser: argparse.ArgumentParser) -> None:
    action = Actions(parser)
    train = action(
        "train",
        "pre-train the lattice LM on text and on lattices, then train the classifier",
        "sentences.csv lattices.csv --out intents",
    )
    add = train.add_argument
    add("data", nargs="+", metavar="DATA", help=f"{_DATA}; what has no label serves to pre-train")
    add("--out", required=True, metavar="MODEL", help="the folder to write")
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--valid", **many, default=[], metavar="DATA", help="chooses the epoch, and calibrates")
    add("--text", **many, default=[], metavar="FILE", help="more sentences to pre-train on, or a Bible")
    add_column(train)
    add("--no-lm", action="store_true", help="no pre-training: the classifier learns its own embeddings")
    add("--as-published", action="store_true", help="no simulated errors, and no linear model of counts")
    for name, default, meaning in [
        ("seed", IntentOptions.seed, "the same seed repeats a run"),
        ("units", IntentOptions.units, "of the classifier, in each direction"),
        ("layers", IntentOptions.layers, "of the classifier"),
        ("epochs", IntentOptions.epochs, "of the classifier"),
        ("lm-units", LatticeLmOptions.units, "of the LM, in each direction"),
        ("lm-layers", LatticeLmOptions.layers, "of the LM"),
        ("text-epochs", LatticeLmOptions.text_epochs, "of the LM on sentences; 0 leaves the stage out"),
        ("lattice-epochs", LatticeLmOptions.lattice_epochs, "of the LM on lattices; 0 likewise"),
    ]:
        shown = "by the amount of data" if default is None else default
        add(f"--{name}", type=int, default=default, metavar="N", help=f"{meaning} (default: {shown})")
    _add_sources(train)

    predict = action(
        "predict",
        "print each utterance's id and label; where the data has labels, the accuracy goes to standard error",
        "intents test.csv",
    )
    predict.add_argument("intents", metavar="MODEL", help="a folder from `plm intent train`")
    predict.add_argument("data", nargs="+", metavar="DATA", help=_DATA)
    form = predict.add_mutually_exclusive_group().add_argument
    form("--probability", action="store_true", help="print the label's probability after it")
    form("--json", action="store_true", help="print JSON lines, with every label's probability")
    predict.add_argument("--out", metavar="FILE", help="(default: standard output)")
    _add_sources(predict)


def _add_sources(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("lattice files and audio").add_argument
    add("--labels", metavar="FILE", help="`id label` lines, or a table with those columns")
    add("--model", metavar="DIR_OR_HUB_NAME", help="the recogniser for audio, as in `plm transcribe`")
    add("--words", metavar="FILE", help="the words.txt of Kaldi's or k2's word ids")
    add("--format", choices=FORMATS, help="of the lattice files (default: recognised from their content)")
    add("--acoustic-scale", type=float, metavar="X", help="default: 0.1 for Kaldi's lattices, else 1")
    add(
        "--scale",
        type=float,
        metavar="X",
        help="multiplies path scores; lower gives rivals more weight "
        "(default: 1 over a stored LM weight above 1; for audio, the recogniser's posterior_scale)",
    )


def run(args: argparse.Namespace) -> int:
    from plm.pipeline.intents.sources import SourceOptions, Sources

    options = SourceOptions(**{field.name: getattr(args, field.name) for field in fields(SourceOptions)})
    with Sources(options) as sources:
        (_train if args.action == "train" else _predict)(args, sources)
    return 1 if sources.faults else 0


def _train(args: argparse.Namespace, sources: "Sources") -> None:
    from plm.pipeline.intents.run import train_from

    lm = LatticeLmOptions(
        units=args.lm_units,
        layers=args.lm_layers,
        text_epochs=args.text_epochs,
        lattice_epochs=args.lattice_epochs,
        seed=args.seed,
    )
    options = IntentOptions(
        units=args.units,
        layers=args.layers,
        epochs=args.epochs,
        seed=args.seed,
        lm=None if args.no_lm else lm,
    )
    if args.as_published:
        options = replace(options, mishearing=False, counts=False)
    train_from(
        sources, args.data, args.out, valid=args.valid, text=args.text, columns=args.column, options=options
    )


def _predict(args: argparse.Namespace, sources: "Sources") -> None:
    from plm.pipeline.intents.run import predictions

    claim(args.out, LABELS)
    with atomic_write(args.out) if args.out not in (None, "-") else nullcontext(sys.stdout) as file:
        for example, prediction in predictions(args.intents, sources, args.data):
            expect_ids(args.out, {example.id})
            print(_line(example.id, prediction, args), file=file)


def _line(key: str, prediction: "Prediction", args: argparse.Namespace) -> str:
    if args.json:
        return json.dumps({"id": key, **prediction._asdict()}, ensure_ascii=False)
    return f"{key} {prediction.label}" + (f" {prediction.probability:.4f}" if args.probability else "")

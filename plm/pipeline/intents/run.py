"""Training and predicting from users' files, with everything checked before the long work."""

import logging
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING

from plm.corpora.columns import Wanted
from plm.corpora.texts import read_raw_sentences
from plm.errors import InputError
from plm.files.guard import claim_folder
from plm.intent.example import Example
from plm.intent.options import DESCRIPTION, IntentOptions
from plm.intent.sentences import sentence_words
from plm.lattice.nodes import MAX_NODES
from plm.pipeline.intents.sources import Sources

if TYPE_CHECKING:
    from plm.intent.model import IntentModel, Prediction

log = logging.getLogger(__name__)

Paths = Sequence[str | Path]


def train_from(
    sources: Sources,
    data: Paths,
    out: str | Path,
    *,
    valid: Paths,
    text: Paths,
    options: IntentOptions,
    columns: Sequence[str] = (),
) -> "IntentModel":
    if text and not options.lm:
        raise InputError("--text is for pre-training; omit it or --no-lm")
    claim_folder(out, marker=DESCRIPTION)
    streams = sources.examples(data), sources.examples(valid)
    sentences = [words for path in text for words in _sentences(path, Wanted(names=columns))]
    examples, held_out = map(list, streams)
    if not (labels := {example.label for example in examples if example.label}):
        raise InputError(
            f"{data[0]}: no utterance has a label; add a `label` column, or --labels for its ids"
        )
    unlabelled = sum(example.label is None for example in examples)
    log.info("read %d utterances with %d labels; %d have none", len(examples), len(labels), unlabelled)
    _warn_of_look_alikes(labels)
    if valid and not any(example.label in labels for example in held_out):
        raise InputError(f"{valid[0]}: no utterance has a label that the training data has; check --valid")
    for example in held_out:
        _check_label(example, labels, "is left out of --valid")

    from plm.intent.train import train_intents  # imports torch

    return train_intents(examples, out, valid=held_out, text=sentences, options=options)


def predictions(folder: str | Path, sources: Sources, data: Paths) -> Iterator[tuple[Example, "Prediction"]]:
    """Yield the examples' predictions in order. If any have labels, the accuracy is logged at the end."""
    examples, ahead = tee(sources.examples(data))

    from plm.intent.model import IntentModel  # imports torch

    model, right, labelled = IntentModel.load(folder), 0, 0
    labels = set(model.labels)
    for example, prediction in zip(
        examples, model.predict(each.sentence or each.lattice for each in ahead), strict=True
    ):
        _check_label(example, labels, "counts as an error")
        labelled += example.label is not None
        right += example.label == prediction.label
        yield example, prediction
    if labelled:
        left_out = ", without what could not be read" if sources.faults else ""
        log.info("accuracy %.2f%% (%d of %d%s)", 100 * right / labelled, right, labelled, left_out)
    elif sources.options.labels:
        log.warning("%s: holds none of these ids, so there is no accuracy", sources.options.labels)


def _warn_of_look_alikes(labels: Iterable[str]) -> None:
    first: dict[str, str] = {}
    for label in sorted(labels):
        if (other := first.setdefault("".join(sentence_words(label)) or label, label)) != label:
            log.warning("%r and %r are taken as two labels; if they are one, spell them alike", other, label)


def _check_label(example: Example, labels: Container[str], fate: str) -> None:
    if example.label is not None and example.label not in labels:
        log.warning(
            "id %r: the label %r is not in the training data, and %s", example.id, example.label, fate
        )


def _sentences(path: str | Path, wanted: Wanted) -> list[list[str]]:
    """Return each line of a plain text, or each verse of a Bible."""
    if not (sentences := list(filter(None, map(sentence_words, read_raw_sentences(path, wanted))))):
        raise InputError(f"{path}: holds no words")
    if max(map(len, sentences)) > MAX_NODES - 2:
        raise InputError(f"{path}: a line has over {MAX_NODES - 2:,} words; put a sentence on each line")
    return sentences

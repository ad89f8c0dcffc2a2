"""From labelled sentences and lattices to an intent model: both pre-training stages, then the classifier."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from plm.errors import InputError
from plm.files.guard import claim_folder
from plm.intent.example import Example
from plm.intent.model import IntentModel
from plm.intent.network import Classifier, Embedder
from plm.intent.options import DESCRIPTION, IntentOptions
from plm.intent.simulated_errors import Mishearing
from plm.lattice.build import sentence_lattice
from plm.lattice.lattice import Lattice
from plm.lattice.nodes import WordGraph, word_graph
from plm.lm.lattice.batch import chunks, shuffled_batches
from plm.lm.lattice.model import LatticeLm
from plm.lm.lattice.options import LatticeLmOptions
from plm.lm.lattice.pretrain import (
    default_epochs,
    graphs_fingerprint,
    new_lm,
    train_on_lattices,
    train_on_text,
)
from plm.lm.lattice.words import WordInventory
from plm.training.checkpoint import fingerprint, sole_run
from plm.training.device import best_device
from plm.training.distributed import on_main
from plm.training.loop import LoopOptions, Trainable, seeded, train
from plm.training.optimisers import adamw

log = logging.getLogger(__name__)

MAX_LABELS = 10_000

_BATCH, _RATE, _DECAY, _SMOOTHING = 64, 3e-3, 0.05, 0.05
_HELD_OUT_SHARE, _MOST_HELD_OUT, _FEWEST_HELD_OUT, _RARE = 0.05, 300, 50, 20
_SHARPNESSES = (0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.35, 1.5)


def train_intents(
    examples: Sequence[Example],
    out: str | Path,
    *,
    valid: Sequence[Example] = (),
    text: Iterable[Sequence[str]] = (),
    options: IntentOptions | None = None,
) -> IntentModel:
    """Train, and save to the folder `out`. A killed run resumes from checkpoints beside it.

    Stage 1 reads the examples that are sentences, and `text`; stage 2 reads those that are lattices. `valid`
    chooses the classifier's epoch and calibrates it. Without it, a few examples are held out to calibrate.
    """
    options, target = options or IntentOptions(), Path(out).resolve()
    claim_folder(out, marker=DESCRIPTION)
    _labels(examples)
    if keep_last := not valid:
        examples, valid = _hold_out(examples, options.seed)
    checkpoints = target.with_name(f".{target.name}.checkpoints")
    lattices = [example.lattice for example in examples] + [sentence_lattice(each) for each in text if each]
    with sole_run(checkpoints):
        lm = _pretrain(lattices, options.lm, checkpoints) if options.lm else None
        model = train_classifier(
            examples, valid, lm, options, keep_last=keep_last, checkpoint=checkpoints / "classifier"
        )

        def save() -> None:
            model.save(out)
            shutil.rmtree(checkpoints, ignore_errors=True)

        on_main(save)
    return model


def train_classifier(
    examples: Sequence[Example],
    valid: Sequence[Example],
    lm: Embedder | None,
    options: IntentOptions,
    *,
    keep_last: bool = False,
    checkpoint: Path | None = None,
) -> IntentModel:
    """Train a classifier on a frozen `lm`. Without one, words have only the classifier's own vectors.

    `valid` calibrates the probabilities, and chooses the epoch unless `keep_last` is set.
    """
    labels, device = _labels(examples), best_device()
    ids: dict[str | None, int] = {label: index for index, label in enumerate(labels)}
    examples, valid = ([each for each in part if each.label in ids] for part in (examples, valid))
    graphs, dev = ([word_graph(each.lattice) for each in part] for part in (examples, valid))
    answers, dev_answers = (torch.tensor([ids[each.label] for each in part]) for part in (examples, valid))
    lengths = np.array([len(graph.words) for graph in graphs])
    with seeded(options.seed):
        shape = len(labels), options.units, options.layers, lm, options.counts
        classifier = Classifier(WordInventory.of(graphs), *shape)
    model = IntentModel(labels, classifier.to(device), lm.eval() if lm else None)

    mishear = Mishearing(examples) if options.mishearing else None

    def drawn(index: int) -> WordGraph:
        if mishear:
            with suppress(InputError):  # errors can take a very wide lattice past the limit on links
                return word_graph(mishear(index))
        return graphs[index]

    def loss(indices: np.ndarray) -> Tensor:
        logits = model.logits([*map(drawn, indices)])
        wanted = answers[indices].to(device).repeat(len(logits))
        return nn.functional.cross_entropy(logits.flatten(0, 1), wanted, label_smoothing=_SMOOTHING)

    def judge() -> _Judgement:
        return _judge(torch.cat([model.scores(chunk) for chunk in chunks(dev)]), dev_answers)

    frozen, heard = lm.parameters() if lm else (), mishear and mishear.heard
    task = Trainable(
        name="classifier",
        model=classifier,
        optimisers=adamw(classifier, _RATE, _DECAY),
        batches=lambda epoch: shuffled_batches(lengths, _BATCH, (options.seed, epoch)),
        loss=loss,
        evaluate=(lambda: judge().brier) if dev else None,
        metric="held-out Brier score",
        inputs=fingerprint(
            graphs_fingerprint([*graphs, *dev]), answers, dev_answers, options, heard, *frozen
        ),
    )
    loop = LoopOptions(
        options.epochs or default_epochs(len(graphs), 4, 0.4), options.seed, average_last=int(keep_last)
    )
    history = train(task, loop, checkpoint=checkpoint)
    record: dict[str, Any] = {
        "options": asdict(options),
        "examples": len(graphs),
        "history": [*map(asdict, history)],
    }
    if dev:
        judgement = judge()
        record["held_out_accuracy"] = judgement.accuracy
        log.info("accuracy on %d held-out examples: %.1f%%", len(dev), 100 * judgement.accuracy)
        if len(dev) >= _FEWEST_HELD_OUT:
            classifier.sharpness.fill_(judgement.sharpness)
    return replace(model, training=record)


class _Judgement(NamedTuple):
    brier: float  # steadier than accuracy on a small set, and unlike the loss not ruled by a few wrong labels
    sharpness: float  # the factor on the scores that gives it
    accuracy: float


def _judge(scores: Tensor, answers: Tensor) -> _Judgement:
    truth = nn.functional.one_hot(answers, scores.shape[1])
    best = min((((x * scores).softmax(1) - truth).square().sum(1).mean().item(), x) for x in _SHARPNESSES)
    return _Judgement(*best, (scores.argmax(1) == answers).double().mean().item())


def _labels(examples: Sequence[Example]) -> list[str]:
    labels = sorted({example.label for example in examples if example.label is not None})
    if not 2 <= len(labels) <= MAX_LABELS:
        raise InputError(f"training needs from 2 to {MAX_LABELS:,} different labels, not {len(labels):,}")
    return labels


def _hold_out(examples: Sequence[Example], seed: int) -> tuple[Sequence[Example], Sequence[Example]]:
    """Split the examples into those to train on and those to calibrate on.

    Examples of one id and label, such as a transcript and its lattice, stay together.

    A rare label keeps all its examples. Too few held out would tell nothing, so then none are.
    """
    utterances = dict.fromkeys((each.id, each.label) for each in examples if each.label is not None)
    counts = Counter(label for _, label in utterances)
    spare = [utterance for utterance in utterances if counts[utterance[1]] >= _RARE]
    size = min(int(_HELD_OUT_SHARE * len(spare)), _MOST_HELD_OUT)
    if size < _FEWEST_HELD_OUT:
        return examples, []
    chosen = {spare[index] for index in np.random.default_rng(seed).choice(len(spare), size, replace=False)}
    kept = [each for each in examples if (each.id, each.label) not in chosen]
    return kept, [each for each in examples if (each.id, each.label) in chosen]


def _pretrain(lattices: Sequence[Lattice], options: LatticeLmOptions, checkpoints: Path) -> LatticeLm:
    sentences: list[Lattice] = []
    others: list[Lattice] = []
    for lattice in lattices:
        (sentences if word_graph(lattice).is_path else others).append(lattice)
    log.info(f"pre-training on {len(sentences):,} sentences, then on {len(others):,} lattices")
    lm = new_lm(lattices, options)
    train_on_text(lm, sentences, options, checkpoint=checkpoints / "text")
    fresh = options.text_epochs == 0 or len(sentences) < len(others) / 10
    train_on_lattices(lm, others, options, checkpoint=checkpoints / "lattices", fresh=fresh)
    return lm

"""A trained intent model: its predictions, and its folder."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.files.formats import Format
from plm.intent.network import Classifier, Embedder
from plm.intent.options import DESCRIPTION
from plm.intent.sentences import WORD_RULES, sentence_words
from plm.lattice.build import sentence_lattice
from plm.lattice.lattice import Lattice
from plm.lattice.nodes import WordGraph, word_graph
from plm.lm.lattice.batch import chunks, make_batch
from plm.lm.lattice.model import LatticeLm
from plm.lm.lattice.options import check_network
from plm.lm.lattice.words import WordInventory
from plm.training.weights import load_weights, save_weights

FORMAT = Format("intent model", 2)  # version 1 has the word rules of 0.3.0
_LM = "lm"


class Prediction(NamedTuple):
    label: str
    probability: float
    probabilities: dict[str, float]  # of every label


@dataclass(frozen=True)
class IntentModel:
    labels: Sequence[str]
    classifier: Classifier
    lm: Embedder | None  # the `LatticeLm` of any model that is saved or loaded
    training: dict[str, Any] = field(default_factory=dict)  # a record for the reader
    word_rules: int = WORD_RULES  # by which its sentences were cut into words

    def predict(self, utterances: Iterable[Lattice | str]) -> Iterator[Prediction]:
        """Yield a prediction for each lattice or sentence, in order. None depends on the others."""
        if isinstance(utterances, str | Lattice):
            utterances = [utterances]
        lattices = (
            sentence_lattice(sentence_words(x, self.word_rules)) if isinstance(x, str) else x
            for x in utterances
        )
        for chunk in chunks(map(word_graph, lattices)):
            for row in self.scores(chunk).softmax(1).tolist():
                probabilities = dict(zip(self.labels, row, strict=True))
                yield Prediction(self.labels[row.index(max(row))], max(row), probabilities)

    @torch.no_grad()
    def scores(self, graphs: Sequence[WordGraph]) -> Tensor:
        """Return calibrated scores of shape [graphs, labels], whose softmax gives the probabilities."""
        return (self.classifier.sharpness * self.logits(graphs).mean(0)).cpu()

    def logits(self, graphs: Sequence[WordGraph]) -> Tensor:
        batch = make_batch(graphs, self.classifier.output.weight.device)
        with torch.no_grad():
            embeddings = self.lm(batch) if self.lm else None
        return self.classifier(batch, embeddings)

    def save(self, folder: str | Path) -> None:
        with atomic_folder(folder, marker=DESCRIPTION) as aside:
            save_weights(aside, self.classifier)
            if self.lm:
                assert isinstance(self.lm, LatticeLm)
                self.lm.save(aside / _LM)
            FORMAT.write(
                aside / DESCRIPTION,
                labels=self.labels,
                units=self.classifier.units,
                layers=len(self.classifier.forwards),
                lm=bool(self.lm),
                counts=bool(self.classifier.counts),
                training=self.training,
                word_rules=self.word_rules,
                **self.classifier.encoder.vocabulary.fields(),
            )

    @classmethod
    def load(cls, folder: str | Path) -> "IntentModel":
        folder = Path(folder)
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder; name one that `plm intent train` wrote")
        fields = FORMAT.read(folder / DESCRIPTION)
        with FORMAT.checking(folder / DESCRIPTION):
            labels, vocabulary = [*map(str, fields["labels"])], WordInventory.from_fields(fields)
            units, layers, has_lm, counts = (fields[name] for name in ("units", "layers", "lm", "counts"))
            if (word_rules := fields.get("word_rules", 1)) not in (1, WORD_RULES):
                raise ValueError(f"word_rules is {word_rules!r}")
            check_network("the classifier", units, layers, 0)
        lm = LatticeLm.load(folder / _LM) if has_lm else None
        build = partial(Classifier, vocabulary, len(labels), units, layers, lm, counts)
        return cls(
            labels, load_weights(folder, build, DESCRIPTION), lm, fields.get("training", {}), word_rules
        )

"""The labelled utterances that a system of the comparison learns from, and is scored on."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from plm.intent.example import Example
from plm.intent.rows import read_labels
from plm.lattice.archive import read_lattices
from plm.lattice.build import sentence_lattice
from plm.studies.snips.scores import Splits
from plm.text.transcripts import read_transcripts


@dataclass(frozen=True)
class Data:
    files: Mapping[str, Path]  # by split; each holds lattices or transcripts
    labels: Path
    few: int  # training utterances to keep of each intent; 0 for all

    @property
    def inputs(self) -> list[Path]:
        return [*self.files.values(), self.labels]

    def read(self, seed: int) -> Splits:
        """An utterance with no word still counts, so it is kept. Which few are kept depends on ids alone."""
        label, splits = read_labels(self.labels), {}
        for split, path in self.files.items():
            if path.suffix == ".txt":
                lattices = {key: sentence_lattice(words) for key, words in read_transcripts(path).items()}
            else:
                lattices = dict(read_lattices(path))
            keys = _few(lattices, label, self.few, seed) if self.few and split == "train" else lattices
            splits[split] = [Example(key, lattices[key], label[key]) for key in keys]
        return splits


def _few(keys: Iterable[str], label: Mapping[str, str], count: int, seed: int) -> list[str]:
    random.Random(seed).shuffle(keys := sorted(keys))
    by_label = defaultdict(list)
    for key in keys:
        by_label[label[key]].append(key)
    return sorted(key for each in by_label.values() for key in each[:count])

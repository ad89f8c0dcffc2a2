"""N-best lists, read as lattices in which each hypothesis is a path of its own."""

import json
import math
from collections.abc import Iterator
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import numpy as np

from plm.files.lines import read_lines
from plm.lattice.build import make_lattice
from plm.lattice.lattice import ACOUSTIC, EPSILON, OTHER, Label, Lattice
from plm.lattice.word import stretches
from plm.text.words import split_words

SUFFIXES = {".nbest", ".json", ".jsonl"}

_Hypothesis = tuple[str, float, float, list[Label]]  # id, acoustic score, other score, words


def read_nbest(path: str | Path, faults: list[str]) -> Iterator[tuple[str, Lattice]]:
    """Lines of `id acoustic-score word ...`, or those of `plm decode --json`. Bad ones go to `faults`."""
    for key, group in groupby(_hypotheses(path, faults), key=lambda hypothesis: hypothesis[0]):
        yield key, _as_lattice(list(group))


def _hypotheses(path: str | Path, faults: list[str]) -> Iterator[_Hypothesis]:
    for number, line in read_lines(path):
        is_json = line.lstrip().startswith("{")
        try:
            found = _from_json(line) if is_json else _from_text(line)
            if not all(math.isfinite(score) and abs(score) < 1e30 for row in found for score in row[1:3]):
                raise ValueError
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
            form = "an object from `plm decode --json --nbest N`" if is_json else "an id, a score, then words"
            faults.append(f"{path}:{number}: expected {form}, found {line[:60]!r}")
        else:
            yield from found


def _from_text(line: str) -> list[_Hypothesis]:
    fields = split_words(line)
    return [(fields[0], float(fields[1]), 0.0, [*map(Label, fields[2:])])] if fields else []


def _from_json(line: str) -> list[_Hypothesis]:
    record = json.loads(line)
    (key,) = split_words(record["id"])
    if not record["nbest"]:
        raise ValueError
    return [
        (key, float(each[ACOUSTIC]), float(each.get(OTHER, 0)), _labels(each)) for each in record["nbest"]
    ]


def _labels(hypothesis: dict[str, Any]) -> list[Label]:
    """A hypothesis lists its words if its text has some with no space between them."""
    written = split_words(hypothesis["text"])
    words = split_words(" ".join(hypothesis["words"])) if "words" in hypothesis else written
    spaces = {0, *accumulate(map(len, written))}
    starts = accumulate(map(len, words), initial=0)
    labels = [Label(word, (), start not in spaces) for word, start in zip(words, starts, strict=False)]
    if stretches(labels) != written:
        raise ValueError
    return labels


def _as_lattice(hypotheses: list[_Hypothesis]) -> Lattice:
    _, acoustic, other, texts = zip(*hypotheses, strict=True)
    numbers = {EPSILON: 0}
    label = np.array([numbers.setdefault(word, len(numbers)) for text in texts for word in (*text, EPSILON)])
    is_last, final = label == 0, len(label)
    source = np.where(np.roll(is_last, 1), 0, np.arange(final))
    target = np.where(is_last, final, np.arange(final) + 1)
    scores = {ACOUSTIC: np.zeros(final), OTHER: np.zeros(final)}
    scores[ACOUSTIC][is_last], scores[OTHER][is_last] = acoustic, other
    labels, times, total = list(numbers), np.full(final, np.nan), scores[ACOUSTIC] + scores[OTHER]
    return make_lattice(labels, source, target, label, times, times, scores, total, start=0, final=final)

"""Rescoring a decode directory and scoring it over a grid of weights, as Kaldi's scripts do."""

import logging
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plm.errors import InputError, collect_faults
from plm.files.atomic import atomic_folder, atomic_write
from plm.files.guard import claim_folder
from plm.lattice.lattice import Label, Lattice
from plm.lattice.paths import best_path, path_labels, path_words
from plm.lattice.weights import Weights, total_scores
from plm.lattice.word import stretches
from plm.rescore.files import check_old_lm, rescore_all
from plm.rescore.inputs import Inputs
from plm.rescore.rescorer import Rescorer
from plm.scoring.alignment import Errors, count_errors
from plm.scoring.rates import utterance_errors
from plm.tasks.cores import check_jobs
from plm.tasks.pool import end_with_parent
from plm.text.transcripts import read_transcripts, write_transcripts
from plm.text.unspaced import in_words_of

log = logging.getLogger(__name__)

BEST_WER = "scoring_kaldi/best_wer"

_MARKER = "scoring_kaldi/best_hypotheses.txt"  # which a directory that Kaldi scored does not hold
_TOTALS_AT_ONCE = 1 << 20
_LATTICE_NAME = re.compile(r"lat\.\d+(\.gz)?|[^.].*\.(lat|pt|slf|plf)(\.gz)?")

Hypotheses = dict[str, list[str]]
_Row = tuple[str, list[list[Label]]]  # an id, and its best words at each point


class Point(NamedTuple):
    """As in Kaldi, a path scores acoustic / lm_weight + LM - penalty * words."""

    lm_weight: float
    penalty: float

    @property
    def name(self) -> str:
        return f"wer_{self.lm_weight:g}_{self.penalty}"

    def weights(self, stored: Weights) -> Weights:
        return replace(stored, lm_weight=self.lm_weight, word_bonus=-self.penalty * self.lm_weight)


@dataclass(frozen=True)
class Grid:
    lm_weights: Sequence[float] | None = None
    penalties: Sequence[float] | None = None

    def points(self, *, kaldi: bool) -> list[Point]:
        """The default is Kaldi's usual grid for its lattices, and one that suits CTC scores for the rest."""
        lm_weights = self.lm_weights or (range(7, 18) if kaldi else [n / 5 for n in range(1, 13)])
        penalties = self.penalties or ((0, 0.5, 1) if kaldi else (-2, -1, -0.5, 0, 0.5, 1, 2))
        if not (all(0 < x < math.inf for x in lm_weights) and all(map(math.isfinite, penalties))):
            raise InputError("LM weights must be above 0, and they and the penalties must be finite")
        return list(dict.fromkeys(Point(float(w), float(p)) for w, p in product(lm_weights, penalties)))


def best_words(lattice: Lattice, weights: Weights) -> list[str]:
    total = total_scores(lattice.scores, lattice.label > 0, weights)
    return path_words(lattice, best_path(replace(lattice, total=total)))


def _best_words_at(lattice: Lattice, stored: Weights, points: Sequence[Point]) -> Iterator[list[Label]]:
    """Yield the best words at each point. One sum gives the totals of many points, and few paths differ."""
    words: dict[bytes, list[Label]] = {}
    step = max(_TOTALS_AT_ONCE // max(lattice.num_arcs, 1), 1)
    for first in range(0, len(points), step):
        columns = Point(*np.array(points[first : first + step]).T[:, :, None])
        for total in total_scores(lattice.scores, lattice.label > 0, columns.weights(stored)):
            arcs = best_path(replace(lattice, total=total))
            if (path := arcs.tobytes()) not in words:
                words[path] = path_labels(lattice, arcs)
            yield words[path]


def _lattice_files(folder: Path) -> list[Path]:
    paths = [path for path in folder.iterdir() if _LATTICE_NAME.fullmatch(path.name) and path.is_file()]
    if not paths:
        raise InputError(f"{folder}: holds no lattices named lat.N.gz, *.lat, *.pt, *.slf or *.plf")
    return sorted(paths, key=lambda path: (len(path.name), path.name))


def _find_words(folder: Path) -> Path | None:
    """Look where Kaldi and icefall recipes keep words.txt, as seen from a decode directory."""
    places = folder / "words.txt", *sorted(folder.resolve().parent.glob("graph*/words.txt"))
    if len({path.read_bytes() for path in places[1:]}) > 1:
        places = places[:1]
    return next((path for path in places if path.is_file()), None)


def _job(
    paths: Sequence[Path],
    models: Mapping[str, Any],
    words: Path | None,
    points: list[Point],
    out: Path,
    among_others: bool,
) -> tuple[list[_Row], list[str]]:
    """Return each id with its best words at each point, and the faults. A refused file gives no words."""
    rescorer = Rescorer(**models)

    def rescored(inputs: Inputs) -> list[_Row]:
        check_old_lm(inputs, models.get("old_lm"))
        weights, rows = inputs.scaled(inputs.weights or Weights()), []

        def visit(key: str, lattice: Lattice) -> None:
            rows.append((key, list(_best_words_at(lattice, weights, points))))

        rescore_all(inputs, rescorer, weights, lattices_out=out / inputs.path.name, visit=visit)
        return rows

    found = []
    faults: list[str] = []
    for path in paths:
        with collect_faults(faults):
            inputs = Inputs([path], words=words, among_others=among_others)
            found += rescored(inputs)
            faults += inputs.faults
    return found, faults


def sweep(
    folder: Path,
    reference: Path,
    out: Path,
    models: Mapping[str, Any],
    grid: Grid,
    *,
    words: Path | None = None,
    jobs: int = 1,
) -> tuple[str, list[str]]:
    """Fill `out` with new lattices and error rates. `models` are the arguments of `Rescorer`.

    Returns the line of best_wer, and the faults of the lattices that were left out.
    """
    check_jobs(jobs)
    claim_folder(out, marker=_MARKER)
    paths, references = _lattice_files(folder), read_transcripts(reference)
    words = words or _find_words(folder)
    first = Inputs(paths, words=words)
    check_old_lm(first, models.get("old_lm"))
    if (key := next(iter(first))[0]) not in references:  # before the long work
        raise InputError(f"{reference}: has no line for utterance {key!r}; give the text of the decoded set")
    points, jobs = grid.points(kaldi=first.is_kaldi), min(jobs, len(paths))
    with atomic_folder(out, marker=_MARKER) as aside:
        job = partial(_job, models=models, words=words, points=points, out=aside, among_others=len(paths) > 1)
        if jobs == 1:
            results = [job(paths)]
        else:
            with ProcessPoolExecutor(jobs, initializer=end_with_parent) as pool:
                results = list(pool.map(job, [paths[n::jobs] for n in range(jobs)]))
        faults = [fault for _, some in results for fault in some]
        found = [{key: texts[n] for some, _ in results for key, texts in some} for n in range(len(points))]
        if not found[0]:
            raise InputError(faults[0])
        if len(found[0]) < sum(len(some) for some, _ in results):
            raise InputError(f"{folder}: an utterance id is in two files; keep one decode in a directory")
        if missing := len(references.keys() - found[0].keys()):
            log.warning("%d utterances have no lattice, and count as deleted", missing)
        errors = [
            _write_wer(aside / point.name, each, len(found[0]))
            for point, each in zip(points, _errors(references, found, folder), strict=True)
        ]
        best = min(range(len(points)), key=lambda n: errors[n].total)
        line = f"{errors[best].line()} {out / points[best].name}"
        with atomic_write(aside / BEST_WER) as file:
            print(line, file=file)
        write_transcripts(aside / _MARKER, {key: stretches(found[best][key]) for key in sorted(found[best])})
        (aside / "num_jobs").write_text(f"{len(paths)}\n")
    return line, faults


def _errors(
    references: Hypotheses, found: Sequence[Mapping[str, list[Label]]], source: Path
) -> Iterator[list[Errors]]:
    """Yield each point's errors by utterance. Only words that differ from the last point's are aligned."""
    if any(label.attached for labels in found[0].values() for label in labels[1:]):
        heard = {label.word for each in found for labels in each.values() for label in labels}
        references = in_words_of(heard, references)
    first = {key: [label.word for label in labels] for key, labels in found[0].items()}
    errors = dict(zip(references, utterance_errors(references, first, source=str(source)), strict=True))
    yield list(errors.values())
    for last, hypotheses in pairwise(found):
        for key, labels in hypotheses.items():
            if labels != last[key]:
                errors[key] = count_errors(references[key], [label.word for label in labels])
        yield list(errors.values())


def _write_wer(path: Path, each: Sequence[Errors], present: int) -> Errors:
    """Write the three lines of Kaldi's compute-wer."""
    errors, wrong = sum(each, Errors()), sum(x.total > 0 for x in each)
    with atomic_write(path) as file:
        print(errors.line(), file=file)
        print(f"%SER {100 * wrong / len(each):.2f} [ {wrong} / {len(each)} ]", file=file)
        print(f"Scored {len(each)} sentences, {len(each) - present} not present in hyp.", file=file)
    return errors

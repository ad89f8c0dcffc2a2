"""A lesson for a model that knows most of the speech: what it hears, and for how long."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from plm.acoustic.options import AcousticOptions
from plm.corpora.corpus import Record
from plm.corpora.manifests import record_lines
from plm.files.atomic import atomic_write
from plm.lexicon.entries import Lexicon
from plm.recipe.schedule import Lesson
from plm.recipe.stages.data import read_records
from plm.tasks.digests import digest_of

Speech = tuple[Path, Lexicon]

_MOST_REPEATS = 3  # of the new speech in an epoch, or a few sentences would be learnt by heart
_LEAST_SAMPLE = 20  # utterances, so that some are sure to be fit for training


def plan_brief_lesson(
    lesson: Lesson,
    first: AcousticOptions,
    speech: Sequence[Speech],
    pooled: Sequence[Speech],
    new: Collection[str],
    stressed: Collection[Path],
    scratch: Path,
) -> tuple[list[Speech], list[Speech], AcousticOptions]:
    """Return the language's speech, the pooled speech and the options, with any new manifests in `scratch`.

    New to the model are the utterances `new` of the first manifest, and all of the manifests `stressed`. The
    lesson's length is a share of what a full training on the rest would hear. If that is less than an epoch,
    the speech that the model knows is sampled.
    """
    cuts, own = {path: read_records(path) for path, _ in (*speech, *pooled)}, speech[0][0]
    times = Counter(path for path, _ in (*speech, *pooled) if path not in stressed)
    whole = sum(_seconds(cuts[path]) for path in times)
    added = [cut for cut in cuts[own] if _utterance(cut) in new]
    cuts[own] = [cut for cut in cuts[own] if _utterance(cut) not in new]
    held_out = [part for part in dict(speech).items() if part[0] in stressed]

    known = sum(_seconds(cuts[path]) for path in times.elements())
    unknown = times[own] * (_seconds(added) + sum(_seconds(cuts[path]) for path, _ in held_out))
    wanted = lesson.new / (1 - lesson.new) * known
    repeats = min(max(round(wanted / unknown), 1), _MOST_REPEATS) if unknown else 0
    length, stress = lesson.length * first.epochs(whole) * whole, repeats * unknown
    share = min(max(length - stress, length / 2, stress / 2) / known, 1.0) if known else 1.0

    samples = {path: scratch / f"{number}.jsonl" for number, path in enumerate(times)}
    for path, sample in samples.items():
        shuffled = sorted(cuts[path], key=lambda cut: digest_of([cut["id"], whole]))  # anew in each run
        kept = shuffled[: max(math.ceil(share * len(shuffled)), _LEAST_SAMPLE)]
        with atomic_write(sample) as file:
            file.writelines(record_lines([*kept, *(added * repeats if path == own else ())]))
    heard, others = (
        [(samples[path], lexicon) for path, lexicon in parts if path in samples] for parts in (speech, pooled)
    )
    epochs = max(1, round(length / (share * known + stress)))
    options = replace(lesson.options(first.eased(whole)), hours=first.hours, max_epochs=epochs, plenty=0.0)
    return heard + held_out * repeats * times[own], others, options


def _utterance(cut: Record) -> str:
    """Give the id of the utterance, of which the cut may be a copy at another speed."""
    return str(cut["id"]).removesuffix(f"_sp{(cut.get('custom') or {}).get('speed')}")


def _seconds(cuts: Iterable[Record]) -> float:
    return sum(cut["duration"] for cut in cuts)

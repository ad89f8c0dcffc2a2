"""A lesson for a model that knows most of the speech: what it hears, and for how long."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import count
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
    numbers, cuts = count(), {path: read_records(path) for path, _ in (*speech, *pooled)}

    def written(records: Iterable[Record], lexicon: Lexicon) -> Speech:
        with atomic_write(path := scratch / f"{next(numbers)}.jsonl") as file:
            file.writelines(record_lines(records))
        return path, lexicon

    fresh = [(cuts[path], lexicon) for path, lexicon in dict(speech).items() if path in stressed]
    if own := [cut for cut in cuts[speech[0][0]] if _utterance(cut) in new]:
        fresh.append((own, speech[0][1]))
    times = Counter(path for path, _ in (*speech, *pooled) if path not in stressed)
    whole, known = (sum(_seconds(cuts[path]) for path in paths) for paths in (times, times.elements()))
    unknown, included = sum(_seconds(records) for records, _ in fresh), _seconds(own)
    wanted = lesson.new / (1 - lesson.new) * (known - included)
    repeats = min(max(round(wanted / unknown), 1), _MOST_REPEATS) if unknown else 0
    length = lesson.length * first.epochs(whole) * whole
    share = min(max(length - repeats * unknown, repeats * unknown / 2, length / 2) / known, 1.0)

    def sampled(part: Speech) -> Speech:
        if share == 1 and not (own and part is speech[0]):
            return part
        others = [cut for cut in cuts[part[0]] if part is not speech[0] or _utterance(cut) not in new]
        others.sort(key=lambda cut: digest_of([cut["id"], len(others)]))
        return written(others[: max(1, round(share * len(others)))] or own, part[1])

    samples = {part[0]: sampled(part) for part in {one[0]: one for one in (*speech, *pooled)}.values()}
    heard = [samples[path] for path, _ in speech if path not in stressed]
    heard += [written(*part) for part in fresh] * repeats
    epoch = share * (known - included) + repeats * unknown
    options = lesson.options(first.eased(whole))
    options = replace(options, hours=first.hours, max_epochs=max(1, round(length / epoch)), plenty=0.0)
    return heard, [samples[path] for path, _ in pooled], options


def _utterance(cut: Record) -> str:
    """Give the id of the utterance, of which the cut may be a copy at another speed."""
    return str(cut["id"]).removesuffix(f"_sp{(cut.get('custom') or {}).get('speed')}")


def _seconds(cuts: Iterable[Record]) -> float:
    return sum(cut["duration"] for cut in cuts)

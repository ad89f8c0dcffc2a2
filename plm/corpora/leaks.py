"""Finding training speech that dev or test has too, in the same recording or in a copy of it."""

from collections import defaultdict
from collections.abc import Sequence

from plm.annotations.spans import Timeline, shared_seconds
from plm.corpora.corpus import CORRECTED, TOUCHING_SECONDS, span_of
from plm.corpora.measurements import Measurements, Spoken, in_order


def in_same_files(
    utterances: Sequence[Spoken], held_out: Sequence[Spoken], measured: Measurements
) -> set[str]:
    """Return the ids of those that share time with held-out speech, in files with the same content."""
    spans = defaultdict(list)
    for one in held_out:
        spans[measured.content(one.recording)].append(span_of(one.record))
    timelines, found = {content: Timeline(own) for content, own in spans.items()}, set()
    for one in utterances:
        span, timeline = span_of(one.record), timelines.get(measured.content(one.recording))
        if timeline and any(shared_seconds(span, other) > TOUCHING_SECONDS for other in timeline.at(span)):
            found.add(one.record["id"])
    return found


def leaked_by_corrections(
    train: Sequence[Spoken], held_out: Sequence[Spoken], measured: Measurements
) -> set[str]:
    """Return the ids in `train` of speech that is held out too, where either is a corrected draft.

    A recording may have been transcribed again under another name, in another format or as part of a longer
    one, so the sound itself is compared.
    """
    corrected = [one for one in train if _is_corrected(one)]
    others = [one for one in train if not _is_corrected(one)]
    leaked: set[str] = set()
    for suspects, held in ((corrected, held_out), (others, list(filter(_is_corrected, held_out)))):
        if suspects and held:
            leaked |= in_same_files(suspects, held, measured)
            known = measured.index(held)
            leaked |= {one.record["id"] for one in in_order(suspects) if known.find(measured.bits(one))}
    return leaked


def _is_corrected(one: Spoken) -> bool:
    return bool(one.record["custom"].get(CORRECTED))

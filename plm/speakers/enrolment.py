"""Measuring the voices of a corpus's named speakers, from a bounded amount of their speech."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import regex
from lhotse import Recording, SupervisionSegment, load_manifest

from plm.acoustic.utterances import utterance_audio
from plm.speakers.features import RATE, span_sums
from plm.speakers.labelling import MOST_SPEAKERS
from plm.speakers.voice import Voice, difference

log = logging.getLogger(__name__)

_FEWEST_SECONDS, _MOST_SECONDS = 20.0, 120.0  # of a speaker's utterances
_UTTERANCE_SECONDS = 10.0  # the most that is heard of one

# What tools and templates call a speaker or a tier, and the digests that stand for Common Voice's clients.
_NO_NAME = regex.compile(
    r"(?i).*@.*|[\da-f]{32,}|(.*[\W_])?(speaker|spkr?|participant|unknown|default|tier|plm)([\W_]*\d+|[\W_]+\w)?"
    r"|(tx|text|transcription|utterances?|phrase|words?|none|null)[\W_\d]*"
)
_WORD = regex.compile(r"\p{L}\p{M}*\p{L}|\p{Lo}")


def enrol_splits(splits: Iterable[Sequence[Path]]) -> dict[str, Voice]:
    """Each split is the manifest of its recordings and that of its supervisions."""
    recordings, supervisions = (
        {one.id: one for path in paths for one in load_manifest(path) or ()}
        for paths in zip(*splits, strict=True)
    )
    return enrol(recordings.values(), supervisions.values())


def enrol(recordings: Iterable[Recording], supervisions: Iterable[SupervisionSegment]) -> dict[str, Voice]:
    """Return the voices of those named speakers who say most. Audio that cannot be read is passed over."""
    by_name = defaultdict(list)
    for one in supervisions:
        if is_name(one):
            by_name[str(one.speaker)].append(replace(one, duration=min(one.duration, _UTTERANCE_SECONDS)))
    seconds = {name: sum(one.duration for one in own) for name, own in by_name.items()}
    names = [
        name for name in sorted(seconds, key=lambda name: -seconds[name]) if seconds[name] >= _FEWEST_SECONDS
    ]
    chosen = {name: _spread(by_name[name], seconds[name]) for name in names[:MOST_SPEAKERS]}
    heard = utterance_audio(recordings, [one for own in chosen.values() for one in own], RATE, faults=[])
    sums = {key: span_sums(samples, [(0, len(samples) / RATE)])[0] for key, samples in heard}
    known = {}
    for name, own in chosen.items():
        rows = np.array([sums[one.id] for one in own if one.id in sums])
        if len(rows) > 1 and difference(*(Voice.of(half.sum(0)) for half in np.array_split(rows, 2))) <= 1:
            known[name] = Voice.of(rows.sum(0))
        elif len(rows) > 1:
            log.info("the speaker %s sounds like several people, so no voice is given that name", name)
    return known


def is_name(supervision: SupervisionSegment) -> bool:
    """Tell a person's name or code from what a corpus has for want of one."""
    speaker = supervision.speaker or ""
    stand_ins = supervision.id, supervision.recording_id
    return bool(_WORD.search(speaker)) and not _NO_NAME.fullmatch(speaker) and speaker not in stand_ins


def _spread(utterances: Sequence[SupervisionSegment], seconds: float) -> list[SupervisionSegment]:
    """Choose about _MOST_SECONDS, evenly from all the recordings and in their order."""
    ordered = sorted(utterances, key=lambda one: (one.recording_id, one.start))
    wanted = min(round(len(ordered) * _MOST_SECONDS / seconds), len(ordered))
    return [ordered[place * len(ordered) // wanted] for place in range(wanted)]

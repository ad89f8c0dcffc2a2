"""Finding training speech that dev or test has too, in the same recording or in a copy of it."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from plm.annotations.spans import shared_seconds
from plm.audio.fingerprints import Fingerprint, KnownUtterances
from plm.corpora.channels import channel_choices, recording_sound
from plm.corpora.corpus import CORRECTED, TOUCHING_SECONDS, Record, span_of

_RATE = 16000


class Utterance(NamedTuple):
    recording: Record
    record: Record

    @property
    def file(self) -> Path:
        return Path(self.recording["sources"][0]["source"])

    @property
    def is_corrected(self) -> bool:
        return bool(self.record["custom"].get(CORRECTED))


def in_same_files(utterances: Sequence[Utterance], held_out: Sequence[Utterance]) -> set[str]:
    """Return the ids of those that share time with held-out speech, in files with the same content."""
    size, digest = cache(lambda file: file.stat().st_size), cache(_content)
    sizes = {size(one.file) for one in utterances} & {size(one.file) for one in held_out}
    spans = defaultdict(list)
    for one in (one for one in held_out if size(one.file) in sizes):
        spans[digest(one.file)].append(span_of(one.record))
    return {
        one.record["id"]
        for one in utterances
        if size(one.file) in sizes
        and any(
            shared_seconds(span_of(one.record), span) > TOUCHING_SECONDS for span in spans[digest(one.file)]
        )
    }


def leaked_by_corrections(train: Sequence[Utterance], held_out: Sequence[Utterance]) -> set[str]:
    """Return the ids in `train` of speech that is held out too, where either is a corrected draft.

    A recording may have been transcribed again under another name, in another format or as part of a longer
    one, so the sound itself is compared.
    """
    corrected = [one for one in train if one.is_corrected]
    others = [one for one in train if not one.is_corrected]
    leaked: set[str] = set()
    for suspects, held in ((corrected, held_out), (others, [one for one in held_out if one.is_corrected])):
        if suspects and held:
            leaked |= in_same_files(suspects, held)
            known = KnownUtterances([_fingerprint(one).loud_bits() for one in _in_order(held)])
            leaked |= {one.record["id"] for one in _in_order(suspects) if known.find(_fingerprint(one))}
    return leaked


def _in_order(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Sort them so that each file is decoded once."""
    return sorted(utterances, key=lambda one: (one.recording["id"], one.record["start"]))


def _fingerprint(one: Utterance) -> Fingerprint:
    channels, fingerprint = channel_choices(one.record)[0], Fingerprint(_RATE)
    fingerprint.add(recording_sound(one.recording).stretch(*span_of(one.record), _RATE, channels))
    return fingerprint


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()

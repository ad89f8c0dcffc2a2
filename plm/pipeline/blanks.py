"""Which tiers of an ELAN or Praat file are to be filled, and the drafts for their empty annotations."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from plm.annotations.document import Document, Segment, Tier
from plm.annotations.elan_fill import ElanFile
from plm.annotations.gaps import LONGEST_SECONDS, find_segments
from plm.annotations.purposes import list_tiers, matching_tiers, sharing_a_root, sure_transcripts
from plm.annotations.textgrid_edit import TextGridFile
from plm.annotations.tiers import Annotation
from plm.audio.sound import Sound
from plm.corpora.channels import assign_tiers, choose_recordings, records_of
from plm.errors import InputError

if TYPE_CHECKING:
    from plm.pipeline.transcriber import Transcriber

log = logging.getLogger(__name__)

type AnnotationFile = ElanFile | TextGridFile


def open_tiers(file: AnnotationFile) -> list[Tier]:
    """Return the tiers that can take any text."""
    closed = file.with_vocabulary if isinstance(file, ElanFile) else ()
    return [one for one in file.document.tiers if one.role in ("", "drafts") and one.name not in closed]


def choose_tiers(file: AnnotationFile, path: Path, patterns: Sequence[str]) -> list[str]:
    """Return the tiers that the patterns match. With no pattern, there must be no doubt."""
    document, tiers, others = file.document, open_tiers(file), file.other_tiers
    if patterns:
        chosen = list(
            dict.fromkeys(one for pattern in patterns for one in matching_tiers(tiers, pattern, others))
        )
    else:
        own = [one for one in tiers if not one.role] or tiers
        if not (chosen := sure_transcripts(one for one in own if one.name not in others)):
            raise InputError(f"{path}: say with --tier which tiers to fill: {list_tiers(document, tiers)}")
    if twice := sharing_a_root(chosen) or (_twins(file, chosen) if isinstance(file, TextGridFile) else []):
        raise InputError(
            f"{path}: these tiers annotate the same speech; choose one: {list_tiers(document, twice)}"
        )
    return [tier.name for tier in chosen]


def _twins(file: TextGridFile, tiers: Sequence[Tier]) -> list[Tier]:
    """Return tiers that have the same intervals, unless a tier of turns says who speaks in each."""
    labels, alike = {one.text for one in file.document.segments}, defaultdict(list)
    for tier in tiers:
        if labels.isdisjoint({tier.name, tier.speaker} - {""}):
            alike[tuple(file.intervals(tier.name))].append(tier)
    return next((group for rows, group in alike.items() if len(group) > 1 and len(rows) > 1), [])


def draft_blanks(
    transcriber: "Transcriber",
    file: AnnotationFile,
    tiers: Sequence[str],
    recordings: Sequence[tuple[Path, float]],
    channel: int | None = None,
) -> list[Segment]:
    """Return a draft for each empty annotation in which words are heard, at the file's own times.

    Each recording comes with the time in it that the file calls zero. A `channel` is one of the first's.
    """
    if isinstance(file, ElanFile):
        blanks = [one for tier in tiers for one in file.blanks(tier) if one.timed]
    else:
        blanks = _praat_segments(file, tiers, Sound.open(recordings[0][0]), channel)
    written = [one for one in file.document.segments if one.tier in tiers and one.text and one.timed]
    # How much of a tier has been written says nothing of whose voice it is.
    segments = [*blanks, *(replace(one, text="") for one in written)]
    numbers = choose_recordings(recordings if channel is None else recordings[:1], segments)
    drafts = []
    for number in sorted(set(numbers[: len(blanks)])):
        audio, offset = recordings[number]
        own = [one for one, its in zip(segments, numbers, strict=True) if its == number]
        count = numbers[: len(blanks)].count(number)
        drafts += _drafts(transcriber, own[:count], own[count:], Sound.open(audio), offset, channel)
    drafts.sort(key=lambda one: (tiers.index(one.tier), one.begin))
    return transcriber.written(Document(drafts), her_segments=True).segments


def _drafts(
    transcriber: "Transcriber",
    blanks: Sequence[Segment],
    written: Sequence[Segment],
    sound: Sound,
    offset: float,
    channel: int | None,
) -> list[Segment]:
    from plm.pipeline.stretches import Stretch, decode_stretches

    if late := sum(one.begin + offset >= sound.count_frames() / sound.rate for one in blanks):
        log.warning("%s: ends before %d of the empty annotations begin", sound.name, late)
    if channel is None:
        channels = _channels([one.shifted(offset) for one in (*blanks, *written)], sound)
    else:
        channels = [(channel,)] * len(blanks)
    stretches = [
        Stretch(one.begin + offset, one.end + offset, own) for one, own in zip(blanks, channels, strict=False)
    ]
    return [
        replace(
            found.shifted(-offset), begin=blank.begin, end=blank.end, tier=blank.tier, speaker=blank.speaker
        )
        for blank, found in zip(blanks, decode_stretches(transcriber, sound, stretches), strict=True)
        if found.words
    ]


def _channels(segments: Sequence[Segment], sound: Sound) -> list[tuple[int, ...]]:
    """Return the channels of each segment's speaker, as `plm import` finds them."""
    records, tiers = records_of(segments)
    assign_tiers(sound, tiers)
    return [tuple(np.ravel(record.get("channel", [])).tolist()) for record in records]


def _praat_segments(
    file: TextGridFile, tiers: Sequence[str], sound: Sound, channel: int | None
) -> list[Segment]:
    hers = [one for one in file.document.tiers if not one.role or one.name in tiers]
    speech = list(_speech(sound, channel))
    found = find_segments({one.name: file.intervals(one.name) for one in hers}, tiers, speech)
    for name in tiers:
        for one in set(file.intervals(name)).difference(found[name]):
            if not one.text and one.end - one.begin > LONGEST_SECONDS:
                log.info("%s: %.0f to %.0f s of %r is too long for a segment", sound.name, *one[:2], name)
    segments = [
        Segment(one.begin, one.end, speaker=tier.speaker, tier=tier.name)
        for tier in hers
        for one in found.get(tier.name, ())
    ]
    return segments + [one for one in file.document.segments if one.tier in tiers and not one.text]


def _speech(sound: Sound, channel: int | None) -> Iterator[Annotation]:
    from plm.audio.speech_detection import SpeechOptions, find_speech

    rate = 16_000
    blocks = sound.stream(rate, None if channel is None else [channel])
    for piece in find_speech(blocks, rate, SpeechOptions(pause=0.1, margin=0)):
        yield Annotation(piece.begin / rate, piece.end / rate, "")

"""Hearing each tier of an ELAN or Praat file on its speaker's channel, where speakers have their own.

A tier belongs to the channels that have speech in its annotations, and the least speech outside them. If
times cannot tell two tiers apart, the one with more text gets the channel with more speech, and failing
that, tiers and channels are paired in order. Such a choice is a guess, and says so.
"""

import logging
import mimetypes
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import scipy  # its parts load on first use, and a corpus of mono recordings needs none

from plm.annotations.document import Segment
from plm.audio.sound import Sound
from plm.audio.voices import Voices, find_voices
from plm.corpora.corpus import FOUND_CHANNEL, Corpus, Record

log = logging.getLogger(__name__)

OTHER_CHANNELS = (
    "other_channels"  # in a supervision's `custom`: its channel is a guess, and these may be right
)

_HEARD = 0.3  # of the speech that the busiest group has in an annotation; with less, a group is silent there
_COVERED = 0.8  # the share of a tier's annotated time in which its group must be heard
_CLEAR_LEAD = 0.15  # in the share of a group's speech that a tier's annotations hold
_SHORT_GAP_SECONDS = 0.3
_COMPARING_RATE = 16000
_OUT_OF_ORDER = 0.03  # a cost per tier; speaking rates that differ by under about a third cannot outweigh it


def assign_channels(corpus: Corpus) -> None:
    """Change the channels of the corpus's supervisions. Those of ordinary recordings stay mixed."""
    tiers: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in corpus.supervisions.values():
        if isinstance(record["channel"], list):
            tiers[record["recording_id"]][record["custom"]["tier"]].append(record)
    for key, by_name in tiers.items():
        assign_tiers(recording_sound(corpus.recordings[key]), by_name)


def assign_tiers(sound: Sound, tiers: Mapping[str, Sequence[Record]]) -> None:
    """Set `channel` in one recording's records, which need `start`, `duration`, `text` and `custom`."""
    voices = find_voices(sound)
    if voices.groups != [sound.channels]:
        _assign(voices, [_Tier(name, records, voices) for name, records in tiers.items()])


def records_of(segments: Sequence[Segment]) -> tuple[list[Record], dict[str, list[Record]]]:
    """Return what `assign_tiers` needs of each annotation, and the same by tier."""
    records: list[Record] = [
        {"start": max(one.begin, 0), "duration": one.end - one.begin, "text": one.text, "custom": {}}
        for one in segments
    ]
    tiers = defaultdict(list)
    for segment, record in zip(segments, records, strict=True):
        tiers[segment.tier].append(record)
    return records, tiers


def choose_recordings(recordings: Sequence[tuple[Path, float]], segments: Sequence[Segment]) -> list[int]:
    """Say in which of an ELAN file's recordings, each with its offset, each annotation is to be heard.

    That is the first, unless speakers have recordings of their own. Later videos are not listened to.
    """
    numbers = [n for n, (audio, _) in enumerate(recordings) if not (n and _is_video(audio))]
    if len(numbers) == 1 or not segments:
        return [0] * len(segments)
    sounds = [(Sound.open(recordings[number][0]), max(recordings[number][1], 0)) for number in numbers]
    voices = find_voices(Sound.side_by_side(sounds, _COMPARING_RATE))
    if voices.groups == [voices.sound.channels]:
        return [0] * len(segments)
    records, by_name = records_of(segments)
    _assign(voices, tiers := [_Tier(name, own, voices) for name, own in by_name.items()])
    for tier in tiers:
        for record, speech in zip(tier.records, tier.speech, strict=True):  # recordings are never mixed
            record.setdefault("channel", voices.groups[speech.argmax()])
    return [numbers[channel_choices(record)[0][0]] for record in records]


def _is_video(path: Path) -> bool:
    return (mimetypes.guess_type(path.name)[0] or "").startswith("video/")


def recording_sound(recording: Record) -> Sound:
    return Sound.of_files([(source["source"], source["channels"]) for source in recording["sources"]])


def channel_choices(supervision: Record) -> list[list[int]]:
    """Return the supervision's channels, and after them any others that a model should try."""
    others = (supervision.get("custom") or {}).get(OTHER_CHANNELS, [])
    return [np.ravel(supervision["channel"]).tolist(), *others]


class _Tier:
    """A tier's annotations, set against the speech of each group of channels."""

    def __init__(self, name: str, records: Sequence[Record], voices: Voices) -> None:
        self.name, self.records = name, records
        times = np.array([(one["start"], one["start"] + one["duration"]) for one in records])
        spans = np.round(times / voices.frame_seconds).astype(int)
        # These two are (annotations, groups).
        self.speech = np.array([voices.speaking[:, first:last].sum(axis=1) for first, last in spans])
        # How much of a word counts as speech differs by voice, so a pace counts the short gaps too.
        gap = np.ones((1, round(_SHORT_GAP_SECONDS / voices.frame_seconds)), bool)
        talking = voices.speaking | scipy.ndimage.binary_closing(voices.speaking, gap)
        self.talking = np.sum([talking[:, first:last].sum(axis=1) for first, last in spans], axis=0)
        self.heard = self.speech >= _HEARD * self.speech.max(axis=1, keepdims=True)
        covered = np.average(self.heard, axis=0, weights=times[:, 1] - times[:, 0] + 1e-6)
        explained = self.speech.sum(axis=0) / np.maximum(voices.speaking.sum(axis=1), 1)
        fits = covered >= _COVERED
        best = explained.max(where=fits, initial=0)
        self.candidates = tuple(np.flatnonzero(fits & (explained >= best - _CLEAR_LEAD)).tolist())
        self.letters = sum(character.isalnum() for one in records for character in one["text"])

    def settle(self, voices: Voices, group: int, others: Sequence[int] = ()) -> None:
        """An annotation in which only other groups speak stays mixed."""
        channels = voices.groups[group]
        for record, heard in zip(self.records, self.heard[:, group], strict=True):
            if heard:
                record["channel"] = channels if len(channels) > 1 else channels[0]
                record["custom"][FOUND_CHANNEL] = True
                if others:
                    record["custom"][OTHER_CHANNELS] = [voices.groups[other] for other in others]


def _assign(voices: Voices, tiers: Sequence[_Tier]) -> None:
    taken = {tier.candidates[0] for tier in tiers if len(tier.candidates) == 1}
    rivals = defaultdict(list)
    for tier in tiers:
        free = tuple(group for group in tier.candidates if group not in taken) or tier.candidates
        if len(free) == 1:
            tier.settle(voices, free[0])
        elif free:
            rivals[free].append(tier)
    for groups, tied in rivals.items():
        if len(tied) != len(groups):  # the tiers stay mixed, since one may hold the words of several speakers
            for record in (record for tier in tied for record in tier.records):
                record["custom"][OTHER_CHANNELS] = [voices.groups[group] for group in groups]
            continue
        for tier, group in zip(tied, _guess(tied, groups), strict=True):
            tier.settle(voices, group, [other for other in groups if other != group])
            log.warning(
                "%s: tier %s is guessed to be on channel %s, since its times fit another channel as well",
                voices.sound.name,
                tier.name,
                "+".join(map(str, voices.groups[group])),
            )


def _guess(tiers: Sequence[_Tier], groups: Sequence[int]) -> list[int]:
    """Return a group for each tier, such that the speakers talk about equally fast."""
    speech = np.array([tier.talking[list(groups)] for tier in tiers])
    pace = np.log1p([[tier.letters] for tier in tiers]) - np.log1p(speech)
    costs = (pace - pace.mean()) ** 2 + _OUT_OF_ORDER * (1 - np.eye(len(tiers)))
    return [groups[column] for column in scipy.optimize.linear_sum_assignment(costs)[1]]

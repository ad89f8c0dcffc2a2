"""Which channels of a recording belong to different speakers, as with a microphone on each of them.

Two channels are apart if they rise and fall at different times, and the balance between them swings widely
as one speaker or the other talks. Only that swing counts, and not how loud a channel was recorded.
Everything is measured in frames of `FRAME_SECONDS`, in the band of speech.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, permutations

import numpy as np
import scipy  # its parts load on first use, and a mono recording needs none

from plm.audio.mixing import speech_spectra
from plm.audio.sound import Sound

FRAME_SECONDS = 0.04

_BLOCK = 250  # frames that are read at a time
_SILENCE_DB = -110.0  # relative to a full-scale tone; the rounding of 16-bit samples is just above it
_FLOOR_PERCENTILE, _PEAK_PERCENTILE = 3, 90  # of all frames, and of those above the floor
_ACTIVE_DB = 10.0  # above a channel's floor
_LOUD_DB, _RANGE_DB = 15.0, 30.0  # below its peak: the heart of syllables, and the faintest speech
_FEWEST_FRAMES, _SMALLEST_SHARE = 6, 0.02  # of loud frames, that make a speaker
_APART_DB = 18.0  # the swing in balance; each microphone hears the other speaker 9 dB lower
_SAME_SOUND = 0.9  # the correlation of two channels' amplitudes
_LONGEST_DELAY = 12  # frames by which one channel may lag behind another
_ECHO_DB = 2.5  # by which an echo fades in a frame, in a room that rings for a second
_ECHO_FRAMES = 12  # in which it fades to nothing
_LEAK_DB = 6.0  # how far the balance may stray while only a neighbour talks
_HANGOVER = 5  # frames on each side of a speaker's own sound that are never muted


@dataclass(frozen=True)
class Voices:
    """Groups of channels that are to be heard apart. An ordinary recording has one, with all its channels."""

    sound: Sound
    groups: list[list[int]]
    speaking: np.ndarray  # (groups, frames): the group's own speaker is heard
    leaking: np.ndarray  # (groups, frames): the group hears only another group's speaker
    frame_seconds: float = FRAME_SECONDS  # exactly, since a frame is a whole number of samples

    def stream(self, group: int, rate: int) -> Iterator[np.ndarray]:
        """Yield the blocks of one group. Other groups' speech is muted, so that no word is heard twice."""
        muted, at = self.leaking[group], 0
        for block in self.sound.stream(rate, self.groups[group]):
            if muted.any():
                frames = np.arange(at, at + len(block)) / (rate * self.frame_seconds) - 0.5
                near = np.arange(int(max(frames[0], 0)), int(frames[-1]) + 2).clip(max=len(muted) - 1)
                block = block * np.interp(frames, near, ~muted[near]).astype(np.float32)
            at += len(block)
            yield block


def find_voices(sound: Sound) -> Voices:
    """Read a recording once, unless it has only one channel."""
    nothing = np.zeros((1, 0), bool)
    together = Voices(sound, [sound.channels], nothing, nothing)
    if len(sound.channels) == 1:
        return together
    frame = round(FRAME_SECONDS * sound.rate)
    if not (power := _measure(sound, frame)).size:
        return together
    channels = [_Levels(row) for row in power]
    if not (live := [row for row, one in enumerate(channels) if one.is_live]):
        return together
    linked = np.eye(len(live), dtype=bool)
    for one, other in combinations(range(len(live)), 2):
        linked[one, other] = not _are_apart(channels[live[one]], channels[live[other]])
    count, labels = scipy.sparse.csgraph.connected_components(linked, directed=False)
    rows = [[live[at] for at in np.flatnonzero(labels == label)] for label in range(count)]
    groups = [_Levels(power[members].mean(axis=0)) for members in rows]
    # A channel with only steady noise is left out if it would drown the speech.
    noise = np.delete(power, live, axis=0).sum(axis=0).mean(keepdims=True)
    if count == 1 and _decibels(noise).item() < groups[0].peak - _RANGE_DB:
        return together
    borrowed, echoed = np.zeros((2, count, power.shape[1]), bool)
    for one, other in permutations(range(count), 2):
        near, far = groups[one], groups[other]
        limit = _leak_limit(near, far)
        borrowed[one] |= far.active & (near.level - far.level < limit)
        echoed[one] |= far.ringing & (near.level - far.echo < limit)
    speaking = np.array([group.active for group in groups]) & ~borrowed
    widened = partial(scipy.ndimage.maximum_filter1d, size=2 * _HANGOVER + 1, axis=1)
    clear = scipy.ndimage.binary_opening(
        speaking & ~echoed, np.ones((1, 2), bool)
    )  # one frame alone may be a click
    # A few frames hold no neighbour's word, and are more likely a soft sound of the group's own speaker.
    leaking = scipy.ndimage.binary_opening(widened(echoed) & ~widened(clear), np.ones((1, _HANGOVER), bool))
    numbers = [[sound.channels[row] for row in members] for members in rows]
    return Voices(sound, numbers, speaking, leaking, frame / sound.rate)


def _measure(sound: Sound, frame: int) -> np.ndarray:
    """Return the (channels, frames) power."""
    parts, at = [np.zeros((0, len(sound.channels)))], 0
    while (samples := sound.read_channels(sound.channels, at, at + _BLOCK * frame)).size:
        at += samples.shape[1]
        spectra = speech_spectra(samples, sound.rate, frame, tapered=True)
        parts.append((abs(spectra).astype(np.float64) * (4 / frame)) ** 2 @ np.ones(spectra.shape[-1]))
    return np.concatenate(parts).T


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + 10 ** (_SILENCE_DB / 10))


class _Levels:
    """How loud a channel or a group is in each frame."""

    def __init__(self, power: np.ndarray) -> None:
        self.amplitude, self.level = np.sqrt(power), _decibels(power)
        above = self.level > np.percentile(self.level, _FLOOR_PERCENTILE) + _ACTIVE_DB
        self.is_live = np.count_nonzero(above) >= _FEWEST_FRAMES
        self.peak = np.percentile(self.level[above] if above.any() else self.level, _PEAK_PERCENTILE)
        self.active = above & (self.level > self.peak - _RANGE_DB)
        self.loud = above & (self.level > self.peak - _LOUD_DB)
        # The most that another microphone in the room can hear of this one's sound, but for its gain.
        decay = _ECHO_DB * np.arange(len(power))
        early = scipy.ndimage.maximum_filter1d(self.level, 3)
        self.echo = np.maximum.accumulate(early + decay) - decay
        self.ringing = scipy.ndimage.maximum_filter1d(self.active, 2 * _ECHO_FRAMES + 1)


def _lead(one: _Levels, other: _Levels) -> float:
    """Return the decibels by which `one` is above `other` when its own speaker talks."""
    balance = np.sort((one.level - other.level)[one.loud])
    count = max(_FEWEST_FRAMES, round(_SMALLEST_SHARE * len(balance)))
    return float(balance[-min(count, len(balance))]) if len(balance) else 0.0


def _are_apart(one: _Levels, other: _Levels) -> bool:
    first, second = (levels.amplitude - levels.amplitude.mean() for levels in (one, other))
    products = scipy.signal.correlate(np.pad(first, _LONGEST_DELAY), second, "valid")
    if products.max() > _SAME_SOUND * np.linalg.norm(first) * np.linalg.norm(second):
        return False
    return _lead(one, other) + _lead(other, one) > _APART_DB


def _leak_limit(one: _Levels, other: _Levels) -> float:
    """Return the balance under which `one` hears nothing but the speaker of `other`."""
    own, leak = _lead(one, other), -_lead(other, one)
    middle = (own + leak) / 2
    return max(min(leak + _LEAK_DB, middle), (middle + leak) / 2)

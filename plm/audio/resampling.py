"""The one resampler. Its filter is Lhotse's windowed sinc, which stored models have learnt.

Output sample `n` lies at input sample `n / ratio`. The ratio is exact, so times never drift.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from plm.audio.track import Track

# From `first` and `last` to the samples between them, on the last axis. Past its end, a sound gives fewer.
Read = Callable[[int, int], np.ndarray]

BLOCK_SECONDS = 8

_ZERO_CROSSINGS = 6  # of the sinc, on each side
_ROLLOFF = 0.99  # the cutoff, as a share of the lower Nyquist frequency
_SHORTEST_PERIOD = 128  # samples, in and out; BLAS needs rows that do not overlap
_BAND = 32  # outputs that are computed from one window of inputs


class _Filter(NamedTuple):
    """The weights repeat every `outputs` samples, in which time `inputs` samples are read."""

    inputs: int
    outputs: int
    reach: int  # how many inputs on each side an output depends on
    bands: list[tuple[int, np.ndarray]]  # where each window starts, and its (inputs, outputs) weights


@lru_cache(maxsize=8)
def _design(ratio: Fraction) -> _Filter:
    repeats = math.ceil(_SHORTEST_PERIOD / min(ratio.numerator, ratio.denominator))
    inputs, outputs = repeats * ratio.denominator, repeats * ratio.numerator
    cutoff = _ROLLOFF * min(float(ratio), 1)
    reach, bands = math.ceil(_ZERO_CROSSINGS / cutoff), []
    for first in range(0, outputs, _BAND):
        places = reach + np.arange(first, min(first + _BAND, outputs)) * inputs / outputs
        window = np.arange(int(places[0]) - reach, int(places[-1]) + reach + 1)
        distance = np.clip(cutoff * (window[:, None] - places), -_ZERO_CROSSINGS, _ZERO_CROSSINGS)
        weights = cutoff * np.sinc(distance) * np.cos(distance * np.pi / _ZERO_CROSSINGS / 2) ** 2
        bands.append((int(window[0]), weights.astype(np.float32)))
    return _Filter(inputs, outputs, reach, bands)


def read_resampled(read: Read, ratio: Fraction, first: int, last: int) -> np.ndarray:
    """Return samples `first` to `last` of what `read` gives, with its rate multiplied by `ratio`."""
    if ratio == 1:
        return read(first, last)
    inputs, outputs, reach, bands = _design(ratio)
    skipped = first // outputs
    periods = max(math.ceil(last / outputs) - skipped, 1)
    low, high = skipped * inputs - reach, (skipped + periods) * inputs + reach
    found = read(max(low, 0), high)
    rows, lead = found.shape[:-1], max(-low, 0)
    padded = np.zeros((*rows, high - low + inputs), np.float32)
    padded[..., lead : lead + found.shape[-1]] = found
    made = np.empty((*rows, periods, outputs), np.float32)
    for number, (start, weights) in enumerate(bands):
        windows = padded[..., start : start + periods * inputs].reshape(*rows, periods, inputs)
        np.matmul(windows[..., : len(weights)], weights, out=made[..., number * _BAND : (number + 1) * _BAND])
    end = math.ceil((max(low, 0) + found.shape[-1]) * ratio)
    last = max(first, min(last, end))
    return made.reshape(*rows, -1)[..., first - skipped * outputs : last - skipped * outputs]


def resample(samples: np.ndarray, ratio: Fraction) -> np.ndarray:
    """Return all the samples, with their rate multiplied by `ratio`."""
    count = math.ceil(samples.shape[-1] * ratio)
    return read_resampled(lambda first, last: samples[..., first:last], ratio, 0, count)


def blocks_of(read: Read, rate: int) -> Iterator[np.ndarray]:
    """Yield all that `read` gives, a few seconds at a time."""
    at = 0
    while (block := read(at, at + BLOCK_SECONDS * rate)).size:
        yield block
        at += block.shape[-1]


def resample_blocks(
    blocks: Iterable[np.ndarray], channels: int, found: int, rate: int
) -> Iterable[np.ndarray]:
    """Convert consecutive (channels, samples) blocks from the rate `found` to `rate`."""
    if found == rate:
        return blocks
    track = Track(found, channels, lambda _: (0, iter(blocks)))
    return blocks_of(partial(read_resampled, track.read, Fraction(rate, found)), rate)

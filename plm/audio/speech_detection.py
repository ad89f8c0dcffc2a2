"""Finding the speech in a stream of samples, with no model and whatever its volume.

A frame is active when some of its frequency bands stand above their own floors. A floor follows whatever
lasts, such as hiss, hum or silence, but not the rise and fall of syllables. Active frames between two pauses
are speech if some of them are voiced, which clicks and rustles are not.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from plm.errors import InputError

# Lengths are in frames, of which there are about 100 a second.
_PER_SECOND = 100
_SMOOTHING = 5
_FLOOR = 150  # a sound that stays this long is background
_NEARBY = 200  # the span in which a faint sound is measured against the loudest
_SETTLED = 300  # no decision depends on sound that is further away
_CONTEXT = 150  # what a model hears beyond a cut that falls in speech
_SHORTEST_PAUSE = 20  # a shorter silence may be the closure of a stop
_BUFFER = 12_000

_BAND_EDGES = (100, 300, 500, 750, 1000, 1300, 1650, 2000, 2500, 3000, 3500, 4000, 5500, 7500)  # Hz
_BEST_BANDS = 4
_SILENCE = 1e-11  # a band's power, well under that of the rounding of 16-bit samples
_ACTIVE_DB, _CLEAR_DB = 7.0, 9.0  # above the floor; steady noise reaches neither
_RANGE_DB = 30.0  # below the loudest sound nearby: breaths and echoes
_PITCH = (60, 500)  # Hz
_PERIODIC, _VOICED_FRAMES, _TRIED_FRAMES = 0.35, 3, 60


@dataclass(frozen=True)
class SpeechOptions:
    pause: float = 0.7  # seconds; a pause this long ends a piece
    margin: float = 0.3  # of the pause that is kept on each side
    longest: float = 25.0  # a longer stretch is cut at its longest pause

    def __post_init__(self) -> None:
        for name, low, high in (("pause", 0.1, 10), ("margin", 0, 1), ("longest", 4, 60)):
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(f"{name} must be from {low} to {high} seconds, not {value}")


class Piece(NamedTuple):
    """Places are in samples from the start of the recording."""

    begin: int
    end: int
    samples: np.ndarray  # with some of its neighbours', at an edge that falls in speech
    origin: int  # of `samples`
    continues: bool  # there was no pause to cut at, so a word may go on in the next piece


def find_speech(
    blocks: Iterable[np.ndarray], rate: int, options: SpeechOptions | None = None
) -> Iterator[Piece]:
    """The pieces of speech, in order. About two minutes of samples are held at a time."""
    options, hop = options or SpeechOptions(), rate // _PER_SECOND
    held, size = [np.zeros(0, np.float32)], 0
    origin = done = 0  # the frame that `held` starts with, and how many of its frames are dealt with
    joined = False
    for block in chain(blocks, [None]):
        if block is not None:
            held.append(block)
            size += len(block)
            if size < _BUFFER * hop:
                continue
        samples = np.concatenate(held)
        rise, active, audible = _measure(samples, rate)
        limit = len(rise) if block is None else len(rise) - _SETTLED - round(options.pause * _PER_SECOND)
        for begin, end, continues, seen in _cuts(active, audible, done, joined, options):
            if block is not None and seen > limit:
                limit = begin
                break
            if joined or continues or _is_speech(samples, rate, rise, begin, end):
                first, last = max(begin - _CONTEXT * joined, 0), end + _CONTEXT * continues
                yield Piece(
                    (origin + begin) * hop,
                    origin * hop + min(end * hop, size),
                    samples[first * hop : last * hop].copy(),
                    (origin + first) * hop,
                    continues,
                )
            done, joined = end, continues
        done = max(done, limit if joined else limit - _PER_SECOND)
        dropped = max(done - _SETTLED, 0)
        held, origin, done = [samples[dropped * hop :]], origin + dropped, done - dropped
        size = len(held[0])


def _windows(samples: np.ndarray, hop: int, hops: int) -> np.ndarray:
    """A view of `hops` frames' samples around each frame."""
    padded = np.pad(samples, ((hops - 1) * hop // 2, hops * hop), mode="symmetric")
    return sliding_window_view(padded, hops * hop)[::hop][: -(-len(samples) // hop)]


def _measure(samples: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each frame's decibels above the floor, whether it is active, and whether it has any sound at all."""
    hop = rate // _PER_SECOND
    if len(samples) < _SMOOTHING * hop:
        return np.zeros(0), np.zeros(0, bool), np.zeros(0, bool)
    window = np.hanning(3 * hop).astype(np.float32) / hop
    spectra = np.abs(fft.rfft(_windows(samples, hop, 3) * window)).astype(np.float64) ** 2
    edges = np.unique(np.searchsorted(fft.rfftfreq(3 * hop, 1 / rate)[:-1], _BAND_EDGES))
    power = np.add.reduceat(spectra, edges, axis=1)[:, :-1]
    audible = power.sum(axis=1) > _SILENCE
    power = ndimage.convolve1d(power, np.full(_SMOOTHING, 1 / _SMOOTHING), axis=0) + _SILENCE
    above = ndimage.white_tophat(10 * np.log10(power), size=(_FLOOR, 1))
    rise = np.sort(above, axis=1)[:, -_BEST_BANDS:].mean(axis=1)
    loudness = 10 * np.log10(power.sum(axis=1))
    near_peak = loudness > ndimage.maximum_filter1d(loudness, _NEARBY) - _RANGE_DB
    return rise, (rise > _ACTIVE_DB) & near_peak, audible


def _cuts(
    active: np.ndarray, audible: np.ndarray, done: int, joined: bool, options: SpeechOptions
) -> Iterator[tuple[int, int, bool, int]]:
    """From frame `done` on: each piece's begin and end, whether it continues, and the last frame seen."""
    pause, margin, longest = (
        round(_PER_SECOND * s) for s in (options.pause, options.margin, options.longest)
    )
    active = active.copy()
    active[done : done + joined] = True
    frames = done + np.flatnonzero(active[done:])
    gaps = np.append(np.diff(frames) - 1, len(active) + 2 * margin + pause)  # after each active frame
    at = 0
    while at < len(frames):
        start = int(frames[at])
        near = gaps[at : np.searchsorted(frames, start + longest)]
        if (pauses := np.flatnonzero(near >= pause)).size:
            last, seen = at + pauses[0], frames[at + pauses[0]]
        else:
            skipped = len(near) // 4
            last, seen = at + skipped + near[skipped:].argmax(), start + longest
        continues = not pauses.size and gaps[last] < _SHORTEST_PAUSE
        if continues:
            last = at + len(near) - 1
        before = audible[max(start - margin, done) : start][::-1]
        after = audible[frames[last] + 1 :][: min(margin, gaps[last] // 2)]
        begin = done if joined else start - int(np.cumprod(before).sum())
        done, joined, at = int(frames[last] + 1 + np.cumprod(after).sum()), bool(continues), last + 1
        yield begin, done, joined, int(seen)


def _is_speech(samples: np.ndarray, rate: int, rise: np.ndarray, begin: int, end: int) -> bool:
    hop, clear = rate // _PER_SECOND, np.flatnonzero(rise[begin:end] > _CLEAR_DB)
    if len(clear) <= 2 * _SMOOTHING:  # a click is smeared this far
        return False
    tried = clear[:: -(-len(clear) // _TRIED_FRAMES)]
    windows = _windows(samples[begin * hop : end * hop], hop, 4)[tried] * np.hanning(4 * hop)
    # Magnitudes in place of powers flatten the spectrum, so that a rumble does not look periodic.
    spectra, hertz = np.abs(fft.rfft(windows, 8 * hop)), fft.rfftfreq(8 * hop, 1 / rate)
    spectra[:, (hertz < _BAND_EDGES[0]) | (hertz > 3000)] = 0
    likeness = fft.irfft(spectra)
    best = likeness[:, rate // _PITCH[1] : rate // _PITCH[0]].max(axis=1)
    return bool(np.count_nonzero(best > _PERIODIC * likeness[:, 0]) >= _VOICED_FRAMES)

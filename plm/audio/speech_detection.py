"""Finding the speech in a stream of samples, with no model and whatever its volume.

A frame is active when some of its frequency bands stand above their own floors. A floor follows whatever
lasts, such as hiss, hum or silence, but not the rise and fall of syllables. Active frames between two pauses
are speech if some of them are voiced, which clicks and rustles are not.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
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
_LONGEST_MARGIN = 100
_BUFFER = 12_000  # how much is gathered before it is measured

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
    # A longer stretch is cut at its longest pause. Models normalise over all that they hear at once, so one
    # that learnt from short utterances misses words in a long piece, above all where the voice changes.
    longest: float = 8.0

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


class _Frames(NamedTuple):
    """What is measured in each frame."""

    rise: np.ndarray  # decibels above the floor
    active: np.ndarray
    sounding: np.ndarray  # it is not digital silence


class _Cut(NamedTuple):
    """A stretch of active frames with its margins, which may become a piece."""

    begin: int
    end: int
    resumes: bool  # the cut before it fell in speech
    continues: bool  # and so does its own end
    last_seen: int  # the latest frame that had a say in where it ends


def find_speech(
    blocks: Iterable[np.ndarray], rate: int, options: SpeechOptions | None = None
) -> Iterator[Piece]:
    """Yield the pieces of speech, in order. About two minutes of samples are held at a time."""
    finder = _Finder(rate, options or SpeechOptions())
    for block in blocks:
        finder.add(block)
        if finder.is_full():
            yield from finder.take_settled()
    yield from finder.take_rest()


class _Finder:
    """Holds the latest part of a recording. Places are in frames from the start of that part."""

    def __init__(self, rate: int, options: SpeechOptions) -> None:
        self._rate, self._hop = rate, rate // _PER_SECOND
        self._pause, self._margin, self._longest = (
            round(_PER_SECOND * seconds) for seconds in (options.pause, options.margin, options.longest)
        )
        self._blocks = [np.zeros(0, np.float32)]
        self._held_samples = 0
        self._dropped = 0  # how many frames came before this part
        self._done = 0  # everything before this place has been handed out or passed over
        self._in_speech = False  # the cut at that place fell in speech
        self._promised = False  # the last piece said that it continues

    def add(self, block: np.ndarray) -> None:
        self._blocks.append(block)
        self._held_samples += len(block)

    def is_full(self) -> bool:
        return self._held_samples >= _BUFFER * self._hop

    def take_settled(self) -> Iterator[Piece]:
        """Yield the pieces that later sound cannot change, and drop the samples that are done with."""
        samples = np.concatenate(self._blocks)
        frames = _measure(samples, self._rate)
        settled = len(frames.active) - _SETTLED - self._pause
        for cut in self._cuts(frames):
            if cut.last_seen > settled:
                settled = cut.begin
                break
            yield from self._take(cut, samples, frames)
        if not self._in_speech:  # the silence is passed over, except for room for the next piece's margin
            self._done = max(self._done, settled - _LONGEST_MARGIN)
        dropped = max(self._done - _SETTLED, 0)
        self._blocks = [samples[dropped * self._hop :]]
        self._held_samples = len(self._blocks[0])
        self._dropped += dropped
        self._done -= dropped

    def take_rest(self) -> Iterator[Piece]:
        """Yield the last pieces, once the recording has ended."""
        samples = np.concatenate(self._blocks)
        frames = _measure(samples, self._rate)
        for cut in self._cuts(frames):
            yield from self._take(cut, samples, frames)

    def _take(self, cut: _Cut, samples: np.ndarray, frames: _Frames) -> Iterator[Piece]:
        """Move past the cut, and yield its piece if it holds speech."""
        self._done, self._in_speech = cut.end, cut.continues
        is_speech = _is_speech(samples, self._rate, frames.rise, cut.begin, cut.end)
        was_promised, self._promised = self._promised, is_speech and cut.continues
        if is_speech or was_promised:
            first = max(cut.begin - _CONTEXT, 0) if cut.resumes else cut.begin
            last = cut.end + _CONTEXT if cut.continues else cut.end
            hop, offset = self._hop, self._dropped * self._hop  # a piece's places are in samples
            yield Piece(
                begin=offset + cut.begin * hop,
                end=offset + min(cut.end * hop, len(samples)),
                samples=samples[first * hop : last * hop].copy(),
                origin=offset + first * hop,
                continues=self._promised,
            )

    def _cuts(self, frames: _Frames) -> list[_Cut]:
        """Divide the active frames that are not yet done."""
        done, resumes = self._done, self._in_speech
        active = frames.active.copy()
        if resumes:
            active[done : done + 1] = True
        places = done + np.flatnonzero(active[done:])
        endless = len(active) + 2 * self._margin + self._pause
        gaps = np.append(np.diff(places) - 1, endless)  # the silence after each active frame
        cuts = []
        while len(places):
            start = int(places[0])
            within_reach = gaps[: np.searchsorted(places, start + self._longest)]
            last, continues = self._choose_gap(within_reach)
            stop, gap = int(places[last]) + 1, int(gaps[last])
            before = frames.sounding[max(start - self._margin, done) : start]
            after = frames.sounding[stop : stop + min(self._margin, gap // 2)]
            begin = done if resumes else start - _leading(before[::-1])
            last_seen = stop - 1 if gap >= self._pause else start + self._longest
            cuts.append(_Cut(begin, stop + _leading(after), resumes, continues, last_seen))
            done, resumes = cuts[-1].end, continues
            places, gaps = places[last + 1 :], gaps[last + 1 :]
        return cuts

    def _choose_gap(self, gaps: np.ndarray) -> tuple[int, bool]:
        """Return which of the gaps ends a piece, and whether it falls in speech."""
        if (pauses := np.flatnonzero(gaps >= self._pause)).size:
            return int(pauses[0]), False
        skipped = len(gaps) // 4  # so that the piece is not very short
        longest = skipped + int(gaps[skipped:].argmax())
        if gaps[longest] >= _SHORTEST_PAUSE:
            return longest, False
        return len(gaps) - 1, True


def _leading(flags: np.ndarray) -> int:
    """Count the flags before the first false one."""
    return len(flags) if flags.all() else int(flags.argmin())


def _windows(samples: np.ndarray, hop: int, hops: int) -> np.ndarray:
    """Return a view of `hops` frames' samples around each frame."""
    padded = np.pad(samples, ((hops - 1) * hop // 2, hops * hop), mode="symmetric")
    return sliding_window_view(padded, hops * hop)[::hop][: -(-len(samples) // hop)]


def _measure(samples: np.ndarray, rate: int) -> _Frames:
    hop = rate // _PER_SECOND
    if len(samples) < _SMOOTHING * hop:
        return _Frames(np.zeros(0), np.zeros(0, bool), np.zeros(0, bool))
    window = np.hanning(3 * hop).astype(np.float32) / hop
    spectra = np.abs(fft.rfft(_windows(samples, hop, 3) * window)).astype(np.float64) ** 2
    edges = np.unique(np.searchsorted(fft.rfftfreq(3 * hop, 1 / rate)[:-1], _BAND_EDGES))
    power = np.add.reduceat(spectra, edges, axis=1)[:, :-1]
    sounding = power.sum(axis=1) > _SILENCE
    power = ndimage.convolve1d(power, np.full(_SMOOTHING, 1 / _SMOOTHING), axis=0) + _SILENCE
    above = ndimage.white_tophat(10 * np.log10(power), size=(_FLOOR, 1))
    rise = np.sort(above, axis=1)[:, -_BEST_BANDS:].mean(axis=1)
    loudness = 10 * np.log10(power.sum(axis=1))
    near_peak = loudness > ndimage.maximum_filter1d(loudness, _NEARBY) - _RANGE_DB
    return _Frames(rise, (rise > _ACTIVE_DB) & near_peak, sounding)


def _is_speech(samples: np.ndarray, rate: int, rise: np.ndarray, begin: int, end: int) -> bool:
    """Say whether some of the clear frames between `begin` and `end` have a pitch."""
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

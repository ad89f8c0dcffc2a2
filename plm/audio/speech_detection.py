"""Finding the speech in a stream of samples, whatever its volume, and cutting it into pieces at pauses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from plm.audio import silero
from plm.audio.resampling import resample
from plm.errors import InputError

# Lengths are in frames, of which there are about 100 a second.
_PER_SECOND = 100
_SETTLED = 300  # sound that is further away has next to no say in a decision
_CONTEXT = 150  # what a model hears beyond a cut that falls in speech
_SHORTEST_PAUSE = 3
_LONGEST_MARGIN = 100
_LONGEST_PIECE = 6000
_BUFFER = 12_000  # how much is gathered before it is measured
_SILENCE = 1e-6  # well under the rounding of 16-bit samples

# These lengths are in the detector's frames.
_NEARBY = 125  # the span whose loudest frame is brought to `_LEVEL`, since the detector misses faint speech
_LEVEL = 1.5
_POSSIBLE, _LIKELY = 0.15, 0.25  # probabilities of speech, which are low in loud noise
_FEWEST_LIKELY, _APART = 8, 22  # fewer likely frames, this far from any others, may be a note or a knock
_WORD, _SONG = 1.0, 25.0  # the least that the probabilities of their likely frames add up to
_HASTE, _SHORTEST_SUNG = 3, 5  # singing is sped up this many times, and then lasts this long
_ABOVE_FLOOR, _BELOW_LOUDEST = 2.8, 30  # times the amplitude nearby, in a sound that stands out
_BANDS = range(2, 67, 8)  # their edges in its spectra, from 125 Hz to 4 kHz
_WITHIN_PHRASE = 9  # a shorter gap does not end such a sound


@dataclass(frozen=True)
class SpeechOptions:
    pause: float = 0.7  # seconds; a pause this long ends a segment
    margin: float = 0.3  # of the pause that is kept on each side
    longest: float = 8.0  # a longer stretch is cut at its best pauses
    any_sound: bool = False  # a person says that there is speech, so all that stands out is heard, music too

    def __post_init__(self) -> None:
        for name, low, high in (("pause", 0.1, 10), ("margin", 0, 1), ("longest", 1, 600)):
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(f"{name} must be from {low} to {high} seconds, not {value}")


class Piece(NamedTuple):
    """Places are in samples from the start of the recording."""

    begin: int
    end: int
    samples: np.ndarray  # with some of its neighbours', at an edge that falls in speech
    origin: int  # of `samples`
    continues: bool  # there was no pause to cut at, so a word may go on in the next piece
    speech: tuple[int, int]  # where it begins and ends without its margins


class _Frames(NamedTuple):
    """What is measured in each frame."""

    active: np.ndarray
    sounding: np.ndarray  # it is not digital silence


class _Cut(NamedTuple):
    """A stretch of active frames with its margins, which may become a piece."""

    begin: int
    end: int
    speech: tuple[int, int]
    resumes: bool  # the cut before it fell in speech
    continues: bool  # and so does its own end
    last_seen: int  # the latest frame that had a say in where it ends


def find_speech(
    blocks: Iterable[np.ndarray], rate: int, options: SpeechOptions | None = None
) -> Iterator[Piece]:
    """Yield the pieces of speech, in order. About two minutes of samples are held at a time.

    A piece has up to `options.longest` seconds of speech, and its margins.
    """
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
        self._longest, self._any_sound = min(self._longest, _LONGEST_PIECE), options.any_sound
        self._blocks = [np.zeros(0, np.float32)]
        self._held_samples = 0
        self._dropped = 0  # how many frames came before this part
        self._done = 0  # everything before this place has been handed out or passed over
        self._in_speech = False  # the cut at that place fell in speech

    def add(self, block: np.ndarray) -> None:
        self._blocks.append(block)
        self._held_samples += len(block)

    def is_full(self) -> bool:
        return self._held_samples >= _BUFFER * self._hop

    def take_settled(self) -> Iterator[Piece]:
        """Yield the pieces that later sound cannot change, and drop the samples that are done with."""
        samples = np.concatenate(self._blocks)
        frames = _measure(samples, self._rate, self._any_sound)
        settled = len(frames.active) - _SETTLED - self._pause
        for cut in self._cuts(frames):
            if cut.last_seen > settled:
                settled = cut.begin
                break
            yield self._take(cut, samples)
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
        frames = _measure(samples, self._rate, self._any_sound)
        for cut in self._cuts(frames):
            yield self._take(cut, samples)

    def _take(self, cut: _Cut, samples: np.ndarray) -> Piece:
        """Move past the cut, and return its piece."""
        self._done, self._in_speech = cut.end, cut.continues
        first = max(cut.begin - _CONTEXT, 0) if cut.resumes else cut.begin
        last = cut.end + _CONTEXT if cut.continues else cut.end
        hop, offset = self._hop, self._dropped * self._hop  # a piece's places are in samples
        return Piece(
            begin=offset + cut.begin * hop,
            end=offset + min(cut.end * hop, len(samples)),
            samples=samples[first * hop : last * hop].copy(),
            origin=offset + first * hop,
            continues=cut.continues,
            speech=(offset + cut.speech[0] * hop, offset + cut.speech[1] * hop),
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
            cuts.append(_Cut(begin, stop + _leading(after), (start, stop), resumes, continues, last_seen))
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


def _measure(samples: np.ndarray, rate: int, any_sound: bool) -> _Frames:
    if not len(samples):
        return _Frames(np.zeros(0, bool), np.zeros(0, bool))
    starts = np.arange(0, len(samples), rate // _PER_SECOND)
    sounding = np.maximum.reduceat(abs(samples), starts) > _SILENCE
    spectra = silero.frame_spectra(resample(samples.astype(np.float32), Fraction(silero.RATE, rate)))
    level = np.sqrt(np.einsum("ijk,ijk->i", spectra, spectra) / spectra[0].size)
    loudest = ndimage.maximum_filter1d(level, _NEARBY)
    spectra *= (_LEVEL / (loudest + _SILENCE))[:, None, None]
    is_speech = _with_missed(_spoken(spectra, level**2), _sung(spectra))
    if any_sound:
        stands_out = _rises(spectra, loudest) & (level > loudest / _BELOW_LOUDEST)
        is_speech = _with_missed(is_speech, ndimage.grey_closing(stands_out, _WITHIN_PHRASE))
    return _Frames(is_speech[starts * silero.RATE // (rate * silero.HOP)] & sounding, sounding)


def _spoken(spectra: np.ndarray, power: np.ndarray) -> np.ndarray:
    """A few likely frames are a note's onset if the sound goes on around them, and otherwise a short word."""
    runs, groups, likely = _candidates(spectra)
    is_alone = np.bincount(groups, ndimage.maximum_filter1d(runs, 3) * power) > np.bincount(groups, power) / 2
    is_word = is_alone & (np.bincount(groups, likely) >= _WORD)
    return runs & (is_word | (np.bincount(groups, likely > 0) >= _FEWEST_LIKELY))[groups]


def _sung(spectra: np.ndarray) -> np.ndarray:
    """The detector takes singing for music, but knows much of it for a voice when it is sped up."""
    runs, groups, likely = _candidates(spectra[::_HASTE])
    sung = ndimage.grey_opening(runs, _SHORTEST_SUNG) & (np.bincount(groups, likely) >= _SONG)[groups]
    return np.repeat(sung, _HASTE)[: len(spectra)]


def _candidates(spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mark the runs of possible speech that have a likely frame, and number the groups that they form.

    The third array has the probabilities of the likely frames, and 0 for the others.
    """
    probabilities = silero.speech_probabilities(spectra)
    is_likely = probabilities > _LIKELY
    runs = ndimage.binary_propagation(is_likely, mask=probabilities > _POSSIBLE)
    groups = ndimage.label(ndimage.maximum_filter1d(runs, _APART))[0]
    return runs, groups, np.where(is_likely, probabilities, 0)


def _rises(levelled: np.ndarray, loudest: np.ndarray) -> np.ndarray:
    """Mark the frames in which some band of frequencies is well above its floor, as no steady noise is."""
    bands = np.add.reduceat(levelled.sum(axis=1), _BANDS, axis=1)[:, :-1] * loudest[:, None]
    bands = ndimage.convolve1d(bands, np.ones(3), axis=0)
    return (bands > _ABOVE_FLOOR * ndimage.minimum_filter1d(bands, _NEARBY, axis=0)).any(axis=1)


def _with_missed(found: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Add each run of `others` of which under half is found. The rest would only blur the pauses."""
    runs = ndimage.label(others)[0]
    return found | (others & (2 * np.bincount(runs, found) < np.bincount(runs))[runs])

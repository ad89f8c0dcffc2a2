"""Finding known utterances in other recordings, even after cutting, a change of volume or a lossy codec.

Each frame gets 32 bits, which say how the balance between neighbouring bands is changing (Haitsma and
Kalker, 2002). A frame that resembles one of a known utterance suggests where that lies, and the frames around
it confirm it. Two takes of one sentence do not match.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

_PER_SECOND = 50  # frames
_WINDOW, _LAG = 12, 2  # in frames: the sound that one measures, and the span of the change
_BAND_EDGES = np.geomspace(250, 3400, 34)  # Hz
_SILENCE = 1e-9  # a band's power
_RANGE_DB = 30.0  # below a known utterance's loudest frame; codecs do not keep what is fainter
_KEY = 0xFFFFFF  # the bits by which a frame is looked up; the fewer, the likelier that a codec kept them all
_MOST_REPEATS = 8  # a key that is commoner among the known ones is a hum or a tone
_FEWEST_FRAMES = 20  # that confirm a match
_MOST_DIFFERENT = 0.3  # the share of their bits; other speech by the same voice differs in 0.4 or more
_NOTHING = 0  # the bits of a frame that is too faint


class Fingerprint:
    """The fingerprint of a stream of samples, of which it keeps only the last few."""

    def __init__(self, rate: int) -> None:
        self._hop = rate // _PER_SECOND
        self._taper = np.hanning(_WINDOW * self._hop).astype(np.float32)
        self._edges = np.searchsorted(fft.rfftfreq(len(self._taper), 1 / rate), _BAND_EDGES)
        self._unread = np.zeros(0, np.float32)
        self._bits, self._levels = [np.zeros(0, np.uint32)], [np.zeros(0, np.float32)]

    def add(self, block: np.ndarray) -> None:
        for first in range(0, len(block), step := 500 * self._hop):  # spectra are many times the size
            self._unread = np.concatenate((self._unread, block[first : first + step]))
            if len(self._unread) >= (_WINDOW + _LAG) * self._hop:
                self._measure()

    def passing(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Add the blocks on their way to another reader."""
        for block in blocks:
            self.add(block)
            yield block

    def _measure(self) -> None:
        windows = sliding_window_view(self._unread, len(self._taper))[:: self._hop]
        spectra = np.abs(fft.rfft(windows * self._taper)[:, : self._edges[-1]]) ** 2
        power = np.add.reduceat(spectra, self._edges[:-1], axis=1) + _SILENCE
        balance = np.diff(np.log(power), axis=1)
        rising = balance[_LAG:] > balance[:-_LAG]
        self._bits.append(np.packbits(rising, axis=1).view(np.uint32).ravel())
        self._levels.append(10 * np.log10(power[_LAG:].sum(axis=1)))
        self._unread = self._unread[len(rising) * self._hop :]

    def bits(self) -> np.ndarray:
        return np.concatenate(self._bits)

    def loud_bits(self) -> np.ndarray:
        levels = np.concatenate(self._levels)
        return np.where(levels > levels.max(initial=-np.inf) - _RANGE_DB, self.bits(), _NOTHING)


class KnownUtterances:
    """An index of the `loud_bits` of each."""

    def __init__(self, utterances: Sequence[np.ndarray]) -> None:
        self._utterances = utterances
        self._firsts = np.cumsum([0, *map(len, utterances)])
        keys = np.concatenate([np.zeros(0, np.uint32), *utterances]) & _KEY
        self._places = np.argsort(keys, kind="stable")
        self._sorted = keys[self._places]

    def find(self, bits: np.ndarray) -> list[tuple[float, float]]:
        """Return the start and end of each one among these bits, in seconds. They may overrun the edges."""
        lows, highs = (np.searchsorted(self._sorted, bits & _KEY, side) for side in ("left", "right"))
        guesses = set()
        for frame in np.flatnonzero((lows < highs) & (highs - lows <= _MOST_REPEATS) & (bits != _NOTHING)):
            places = self._places[lows[frame] : highs[frame]]
            numbers = np.searchsorted(self._firsts, places, "right") - 1
            guesses |= set(
                zip(numbers.tolist(), (frame - places + self._firsts[numbers]).tolist(), strict=True)
            )
        return sorted(
            (start / _PER_SECOND, (start + len(known) + _WINDOW + _LAG) / _PER_SECOND)
            for number, start in guesses
            if _is_at(known := self._utterances[number], bits, start)
        )


def _is_at(known: np.ndarray, bits: np.ndarray, start: int) -> bool:
    heard = bits[max(start, 0) : start + len(known)]
    known = known[max(-start, 0) :][: len(heard)]
    different = np.bitwise_count(known ^ heard)[known != _NOTHING]
    return len(different) >= _FEWEST_FRAMES and different.mean() < 32 * _MOST_DIFFERENT

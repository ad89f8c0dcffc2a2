"""The spectrum of a recording every 10 ms, and from it the features that tell where one phone ends."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

BANDS = ((80, 400), (500, 2500), (3000, 7600))  # Hz: voicing, formants and friction

_MELS, _CEPSTRA, _SLOPES = 24, 13, 6
_SILENCE_DB = -120.0
_LEAST_RANGE_DB, _MOST_RANGE_DB = 25.0, 50.0  # from a band's background to its peaks
_MEL_RANGE_DB = 60.0
_FALL, _FALL_FRAMES = 0.005, 3  # the fall in level for each frame that is no chance, and its smoothing
_AT_ONCE = 2000  # frames


class Spectra:
    """Takes a recording a block at a time, and keeps 19 MB for each hour."""

    def __init__(self, rate: int) -> None:
        self._hop = rate // 100
        self.frame_seconds = self._hop / rate
        self._size = fft.next_fast_len(3 * self._hop, real=True)
        hertz = fft.rfftfreq(self._size, 1 / rate)[:, None]
        low, high = np.log1p([60 / 700, min(7600, rate / 2) / 700])
        centres, spacing = np.linspace(low, high, _MELS + 2, retstep=True)
        mels = np.maximum(0, 1 - abs(np.log1p(hertz / 700) - centres[1:-1]) / spacing)
        self._filters = np.hstack([*((low <= hertz) & (hertz < high) for low, high in BANDS), mels])
        self._waiting = np.zeros(self._hop // 2, np.float32)  # a window is centred on its frame
        self._done = [np.zeros((0, self._filters.shape[1]), np.float16)]

    def add(self, block: np.ndarray) -> None:
        samples, hop = np.concatenate((self._waiting, block)), self._hop
        count = max(len(samples) // hop - 1, 0)
        for first in range(0, count, _AT_ONCE):
            windows = sliding_window_view(samples, 2 * hop)[::hop][first : first + _AT_ONCE]
            windows = (windows - windows.mean(axis=1, keepdims=True)) * np.hanning(2 * hop)
            power = abs(fft.rfft(windows, self._size)) ** 2 @ self._filters
            self._done.append((10 * np.log10(power + 10 ** (_SILENCE_DB / 10))).astype(np.float16))
        self._waiting = samples[count * hop :]

    def decibels(self) -> np.ndarray:
        """Return a row for each frame so far: the bands, then a mel filter bank."""
        self._done = [np.concatenate(self._done)]
        return self._done[0]


def is_silent(decibels: np.ndarray) -> bool:
    """Say whether most of the frames are digital silence."""
    return bool(np.median(decibels.max(axis=1)) < _SILENCE_DB + _LEAST_RANGE_DB)


def levels(decibels: np.ndarray) -> np.ndarray:
    """Return each band's level, from 0 for the background of these frames to 1 for their peaks."""
    bands = decibels[:, : len(BANDS)].astype(float)
    floor, peak = np.percentile(bands, (5, 95), axis=0)
    span = np.clip(peak - floor, _LEAST_RANGE_DB, _MOST_RANGE_DB)
    return np.clip(1 + (bands - peak) / span, 0, 1.1)


def falls(level: np.ndarray) -> np.ndarray:
    """Return from -1 to 1 how steadily the sound is dying away, as an echo does."""
    slope = ndimage.gaussian_filter1d(level.mean(axis=1), _FALL_FRAMES, order=1, mode="nearest")
    return np.tanh(-slope / _FALL - 1)


def cepstra(decibels: np.ndarray) -> np.ndarray:
    """Return mel cepstra and the slopes of the first few, each with a mean of 0 and a variance of 1."""
    mels = decibels[:, len(BANDS) :].astype(float)
    values = fft.dct(np.maximum(mels, np.percentile(mels.max(axis=1), 95) - _MEL_RANGE_DB), norm="ortho")
    slopes = ndimage.convolve1d(values[:, :_SLOPES], [2, 1, 0, -1, -2], axis=0)
    values = np.hstack((values[:, :_CEPSTRA], slopes))
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)

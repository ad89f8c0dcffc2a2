"""What a stretch of speech shows of its voice: sums over its frames of cepstra and pitch.

Sums add up, so those of a speaker are the sums of their words, and no frame has to be kept.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

RATE = 16000
CEPSTRA = 24
PITCHES = np.linspace(np.log(60), np.log(440), 8)  # the centres of overlapping bands, in log hertz
BROAD = 12  # the first cepstra, which give the spectrum's outline
PAIRS = np.triu_indices(BROAD)

# The columns of a row of sums. Each frame counts for its seconds, or for less if it is faint.
SECONDS = 0
CEPSTRUM = slice(1, 1 + CEPSTRA)
PITCH = slice(CEPSTRUM.stop, CEPSTRUM.stop + len(PITCHES))
PRODUCTS = slice(PITCH.stop, PITCH.stop + len(PAIRS[0]))  # of each pair of broad cepstra
COLUMNS = PRODUCTS.stop

_HOP = 320
_PER_SECOND = RATE // _HOP
_BANDS, _FFT = 64, 512
_SPECTRUM_SAMPLES, _PITCH_SAMPLES = 480, 800
_PITCH_RATE = 4000  # the harmonics under 2 kHz give the pitch
_FAINT_DB, _FULL_DB = -30, -15  # beside the loudest frame within half a second
_NEAR_VOICING = 21  # frames; a sound with no voiced frame in this span is no speech


def span_sums(samples: np.ndarray, spans: Sequence[tuple[float, float]]) -> np.ndarray:
    """Return (spans, COLUMNS) for samples at RATE. Times are seconds from the first sample."""
    samples = samples / max(np.abs(samples).max(initial=0), 1e-9)
    power = np.square(np.abs(fft.rfft(_frames(samples, _SPECTRUM_SAMPLES), _FFT)))
    bands = power @ _filters()
    logs = np.log(bands + 1e-4 * bands.mean(1, keepdims=True) + 1e-12)
    cepstra = fft.dct(logs, norm="ortho")[:, 1 : CEPSTRA + 1]  # the first is only the volume
    pitch, voicing = _pitch(samples)
    in_bands = np.exp(-0.5 * np.square((pitch[:, None] - PITCHES) / 0.25)) * voicing[:, None]
    level = 10 * np.log10(power[:, 4:128].sum(1) + 1e-10)
    level -= ndimage.maximum_filter1d(level, _PER_SECOND + 1)
    weights = np.interp(level, (_FAINT_DB, _FULL_DB), (0, 1)) * ndimage.maximum_filter1d(
        voicing, _NEAR_VOICING
    )
    weights = (weights + 1e-3) / _PER_SECOND
    sums = np.empty((len(spans), COLUMNS), np.float32)
    for row, (begin, end) in zip(sums, spans, strict=True):
        first = min(max(round(begin * _PER_SECOND), 0), len(weights) - 1)
        own = slice(first, max(round(end * _PER_SECOND), first + 1))
        row[SECONDS] = weights[own].sum()
        row[CEPSTRUM], row[PITCH] = weights[own] @ cepstra[own], weights[own] @ in_bands[own]
        row[PRODUCTS] = ((cepstra[own].T * weights[own]) @ cepstra[own])[PAIRS]
    return sums


def _frames(samples: np.ndarray, length: int) -> np.ndarray:
    padded = np.pad(samples.astype(np.float32), ((length - _HOP) // 2, length))
    frames = sliding_window_view(padded, length)[: max(len(samples), 1) : _HOP]
    return (frames - frames.mean(1, keepdims=True)) * np.hanning(length).astype(np.float32)


def _pitch(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each frame's log pitch, and how surely it is voiced, from 0 to 1.

    The autocorrelation is taken from magnitudes, not powers, so that no formant outweighs the harmonics.
    """
    size = 1280  # holds a frame and its longest period
    magnitudes = np.abs(fft.rfft(_frames(samples, _PITCH_SAMPLES), size))[
        :, : size * _PITCH_RATE // RATE // 2
    ]
    shortest, longest = (RATE / np.exp(PITCHES[[-1, 0]])).astype(int)
    correlation = fft.irfft(magnitudes, size)[:, :longest]
    periods = shortest + correlation[:, shortest:].argmax(1)
    peaks = correlation[:, shortest:].max(1) / (correlation[:, 0] + 1e-9)
    return np.log(RATE / periods), np.interp(peaks, (0.2, 0.4), (0, 1))


@cache
def _filters() -> np.ndarray:
    """Make (frequencies, bands) triangles on the mel scale, from 50 to 7,600 Hz."""
    mels = np.log1p(np.fft.rfftfreq(_FFT, 1 / RATE) / 700)
    edges, step = np.linspace(np.log1p(50 / 700), np.log1p(7600 / 700), _BANDS + 2, retstep=True)
    return np.maximum(1 - np.abs(mels[:, None] - edges[1:-1]) / step, 0).astype(np.float32)

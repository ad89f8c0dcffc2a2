"""Mixing channels into one, so that no sound cancels itself.

The mix is the channels' mean, with two exceptions. A channel that is opposite in phase to another is
inverted, and one that only repeats another a little earlier or later is left out. Both are decided for each
cell of a fixed grid, from that cell's samples alone. So the mix follows a change of polarity within a file,
needs no pass over the whole, and is the same wherever reading starts.
"""

import math

import numpy as np
import scipy  # its parts load on first use

from plm.audio.resampling import Read

_CELLS_PER_SECOND = 4
_FADE_SECONDS = 0.01  # from one cell's weights to the next one's
_ANALYSIS_RATE = 7000  # or a little more
_SPEECH_BAND = (150, 3000)  # Hz; hum and rumble are often in phase when the speech is not
_OPPOSITE, _IN_PHASE = -0.3, 0.5  # correlations
_COPY = 0.7  # the correlation, at the best delay, of a channel that holds nothing of its own
_AS_LOUD = 0.5  # of the loudest channel's power


def read_mixed(read: Read, rate: int, first: int, last: int) -> np.ndarray:
    """Return samples `first` to `last` of the mix of the (channels, samples) that `read` gives."""
    cell = rate // _CELLS_PER_SECOND
    low = max(first // cell - 1, 0) * cell  # the cell before is faded from
    samples = read(low, math.ceil(last / cell) * cell)
    mixed = samples.mean(axis=0, dtype=np.float32)
    if not samples.size:
        return mixed
    weights = _weights(speech_spectra(samples, rate, cell))
    before = np.concatenate([weights[:1], weights[:-1]])
    fade = np.linspace(1, 0, round(_FADE_SECONDS * rate), dtype=np.float32)
    for number in np.flatnonzero((weights != 1).any(axis=1) | (before != 1).any(axis=1)):
        part, out = (array[..., number * cell : (number + 1) * cell] for array in (samples, mixed))
        out[:] = _weighted(part, weights[number])
        edge = out[: len(fade)]
        edge += fade[: len(edge)] * (_weighted(part[:, : len(edge)], before[number]) - edge)
    return mixed[first - low : last - low]


def speech_spectra(samples: np.ndarray, rate: int, cell: int, *, tapered: bool = False) -> np.ndarray:
    """Return the (cells, channels, bins) spectra of `cell` samples each, with only the band of speech."""
    step = max(rate // _ANALYSIS_RATE, 1)
    if missing := -samples.shape[1] % cell:
        samples = np.pad(samples, ((0, 0), (0, missing)))
    cells = samples.reshape(len(samples), -1, cell)[..., : cell - cell % step]
    slow = cells[..., ::step].copy()
    for offset in range(1, step):
        slow += cells[..., offset::step]
    if tapered:  # or else hum spreads into the band, which matters in a short cell
        slow *= np.hanning(slow.shape[-1]).astype(np.float32)
    size = scipy.fft.next_fast_len(slow.shape[-1], real=True)
    spectra, hertz = scipy.fft.rfft(slow, size), scipy.fft.rfftfreq(size, step / rate)
    spectra[..., (hertz < _SPEECH_BAND[0]) | (hertz > _SPEECH_BAND[1])] = 0
    return spectra.swapaxes(0, 1)


def _weighted(samples: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (samples * weights[:, None]).sum(axis=0) / np.float32(np.count_nonzero(weights))


def _weights(spectra: np.ndarray) -> np.ndarray:
    """Return 1, -1 or 0 for each cell and channel."""
    parts = spectra.view(np.float32)
    products = (parts @ parts.swapaxes(1, 2)).astype(np.float64)
    power = np.einsum("cii->ci", products)
    correlation = products / np.sqrt(power[:, :, None] * power[:, None, :] + 1e-60)
    cells, weights = np.arange(len(spectra)), np.ones(power.shape, np.float32)
    for channel in range(1, power.shape[1]):
        closest = abs(correlation[:, channel, :channel]).argmax(axis=1)
        likeness = correlation[cells, channel, closest]
        related = np.sign(likeness) * weights[cells, closest]
        weights[:, channel] = np.where(abs(likeness) > -_OPPOSITE, related, 1)
    leader = (power >= _AS_LOUD * power.max(axis=1, keepdims=True)).argmax(axis=1)
    cell, channel = np.nonzero((abs(correlation[cells, leader]) < _IN_PHASE) & (power > 0))
    if cell.size:
        copies = _best_correlation(spectra[cell, leader[cell]], spectra[cell, channel]) > _COPY
        weights[cell[copies], channel[copies]] = 0
    return weights


def _best_correlation(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return each pair's highest correlation at any delay.

    The spectra are flattened first, or else any two vowels of one pitch would look alike.
    """
    one, other = (spectrum / np.sqrt(abs(spectrum) + 1e-20) for spectrum in (one, other))
    peaks = abs(scipy.fft.irfft(one * other.conj())).max(axis=1) * (one.shape[1] - 1)
    return peaks / (np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1) + 1e-30)

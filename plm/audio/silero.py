"""Silero's voice activity detector, run in NumPy from the weights in its makers' package.

Their own code imports torch or needs onnxruntime, and is slower, since it takes one frame at a time.
"""

from collections.abc import Callable
from functools import cache
from importlib.metadata import distribution

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file
from scipy import fft

RATE = 16000
HOP = 512  # samples in a frame

_OVERLAP = 64  # samples that a frame hears of the one before it
_WINDOW = 256
_STRIDES = 1, 2, 2, 1  # of the convolutions
_BLOCK = 256  # frames, which fit in the processor's cache
_LEAD, _STRETCH = 64, 192  # frames


@cache
def _weights() -> dict[str, np.ndarray]:
    return load_file(
        str(distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors"))
    )


def frame_spectra(samples: np.ndarray) -> np.ndarray:
    """Return the (frames, 4, bins) magnitudes of float32 samples. The last frame is filled with silence."""
    frames = sliding_window_view(np.pad(samples, (_OVERLAP, -len(samples) % HOP)), _OVERLAP + HOP)[::HOP]
    window = _weights()["stft_conv.weight"][0, 0]

    def spectra(some: np.ndarray) -> np.ndarray:
        mirrored = np.concatenate((some, some[:, -2 : -2 - _OVERLAP : -1]), axis=1)
        return np.abs(fft.rfft(sliding_window_view(mirrored, _WINDOW, axis=1)[:, :: _WINDOW // 2] * window))

    return _by_block(spectra, frames)


def speech_probabilities(spectra: np.ndarray) -> np.ndarray:
    """Return each frame's probability of speech, given that frame and some seconds before it."""
    weights = _weights()
    hidden = np.maximum(_lstm(_by_block(_convolved, spectra), weights), 0)
    scores = hidden @ weights["final_conv.weight"].ravel() + weights["final_conv.bias"]
    return 0.5 + 0.5 * np.tanh(scores / 2)


def _by_block(function: Callable[[np.ndarray], np.ndarray], frames: np.ndarray) -> np.ndarray:
    return np.concatenate([function(frames[at : at + _BLOCK]) for at in range(0, len(frames), _BLOCK)])


@cache
def _kernel(number: int) -> np.ndarray:
    """Return a convolution's (inputs, 3 * outputs) weights."""
    kernel = _weights()[f"conv{number}.weight"]
    return kernel.transpose(1, 2, 0).reshape(kernel.shape[1], -1)


def _convolved(x: np.ndarray) -> np.ndarray:
    for number, stride in enumerate(_STRIDES, 1):
        terms = (x.reshape(-1, x.shape[2]) @ _kernel(number)).reshape(*x.shape[:2], 3, -1)
        x = terms[:, :, 1] + _weights()[f"conv{number}.bias"]
        x[:, 1:] += terms[:, :-1, 0]
        x[:, :-1] += terms[:, 1:, 2]
        x = np.maximum(x[:, ::stride], 0)
    return x[:, 0]


def _lstm(x: np.ndarray, weights: dict[str, np.ndarray]) -> np.ndarray:
    """Run over all stretches side by side. Each but the first starts early, to gain its memory."""
    count, size = x.shape
    starts = np.arange(0, max(count - _LEAD, 1), _STRETCH)
    # A sigmoid is (1 + tanh(x / 2)) / 2, so one tanh serves all four gates.
    half = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), size)
    inputs = x @ (weights["lstm_cell.weight_ih"].T * half)
    inputs += (weights["lstm_cell.bias_ih"] + weights["lstm_cell.bias_hh"]) * half
    recurrent, offset = np.ascontiguousarray(weights["lstm_cell.weight_hh"].T * half), 1 - half
    hidden, cell = np.zeros((2, len(starts), size), np.float32)
    outputs = np.empty((starts[-1] + _LEAD + _STRETCH, size), np.float32)
    for step in range(min(_LEAD + _STRETCH, count)):
        gates = np.tanh(inputs.take(starts + step, 0, mode="clip") + hidden @ recurrent) * half + offset
        admitted, kept, candidate, shown = gates.reshape(-1, 4, size).swapaxes(0, 1)
        cell = kept * cell + admitted * candidate
        outputs[starts + step] = hidden = shown * np.tanh(cell)  # the stretch before overwrites a lead
    return outputs[:count]

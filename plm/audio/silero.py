"""Silero's voice activity detector, run in NumPy from the weights in its makers' package.

Their own code imports torch or needs onnxruntime, and is slower, since it takes one frame at a time.
"""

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


@cache
def _weights() -> dict[str, np.ndarray]:
    return load_file(
        str(distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors"))
    )


def frame_spectra(samples: np.ndarray) -> np.ndarray:
    """Return the (frames, 4, bins) magnitudes of float32 samples. The last frame is filled with silence."""
    padded = np.pad(samples, (_OVERLAP, -len(samples) % HOP))
    frames = np.pad(sliding_window_view(padded, _OVERLAP + HOP)[::HOP], ((0, 0), (0, _OVERLAP)), "reflect")
    window = _weights()["stft_conv.weight"][0, 0]
    return np.abs(fft.rfft(sliding_window_view(frames, _WINDOW, axis=1)[:, :: _WINDOW // 2] * window))


def speech_probabilities(spectra: np.ndarray) -> np.ndarray:
    """Return each frame's probability of speech, given that frame and those before it."""
    weights, x = _weights(), spectra
    for number, stride in enumerate(_STRIDES, 1):
        kernel, bias = weights[f"conv{number}.weight"], weights[f"conv{number}.bias"]
        padded = np.pad(x, ((0, 0), (1, 1), (0, 0)))
        rows = sliding_window_view(padded, kernel.shape[:0:-1], axis=(1, 2))[:, ::stride, 0]
        x = np.maximum(np.tensordot(rows, kernel.T) + bias, 0)
    hidden = np.maximum(_lstm(x[:, 0], weights), 0)
    return 0.5 + 0.5 * np.tanh(
        (hidden @ weights["final_conv.weight"].ravel() + weights["final_conv.bias"]) / 2
    )


def _lstm(x: np.ndarray, weights: dict[str, np.ndarray]) -> np.ndarray:
    # A sigmoid is (1 + tanh(x / 2)) / 2, so one tanh serves all four gates.
    size = x.shape[1]
    half = np.repeat(np.float32([0.5, 0.5, 1, 0.5]), size)
    bias = weights["lstm_cell.bias_ih"] + weights["lstm_cell.bias_hh"]
    inputs = (x @ weights["lstm_cell.weight_ih"].T + bias) * half
    recurrent = np.ascontiguousarray(weights["lstm_cell.weight_hh"].T * half)
    gates, offset = np.empty_like(half), 1 - half
    admitted, kept, candidate, shown = gates.reshape(4, size)
    outputs, (hidden, cell) = np.empty_like(x), np.zeros((2, size), np.float32)
    for row, output in zip(inputs, outputs, strict=True):
        np.add(np.tanh(row + hidden @ recurrent) * half, offset, out=gates)
        cell = kept * cell + admitted * candidate
        hidden = np.multiply(shown, np.tanh(cell), out=output)
    return outputs

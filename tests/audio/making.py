"""Sound files for tests, made by the ffmpeg program."""

import shutil
import subprocess

import numpy as np
import pytest
from scipy.signal import correlate, lfilter

from plm.audio.sound import Sound


def ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def voice(seconds, rate, seed=0):
    """Return syllables of random length and pitch, which are the same sound at every rate."""
    rng, samples, at = np.random.default_rng(seed), np.zeros(round(seconds * rate)), 0.05
    while at < seconds - 0.4:
        length, pitch, glide = rng.uniform(0.12, 0.3), rng.uniform(100, 220), rng.uniform(-150, 150)
        places = np.arange(int(at * rate) + 1, int((at + length) * rate))
        time = places / rate - at
        phase = 2 * np.pi * (pitch * time + glide * time**2)
        wave = sum(rng.uniform(0.2, 1) * np.sin(k * phase + rng.uniform(0, 6)) / k**0.5 for k in range(1, 11))
        samples[places] = 0.1 * wave * np.sin(np.pi * time / length) ** 0.5
        at += length + rng.uniform(0.02, 0.1)
    return samples.astype(np.float32)


def hiss(count, level, seed=0):
    return lfilter([level], [1, -0.5], np.random.default_rng(seed).normal(size=count)).astype(np.float32)


def whole(path, rate=16000, channels=None):
    return np.concatenate([np.zeros(0, np.float32), *Sound.open(path).stream(rate, channels)])


def place_of(part, samples, rate=16000):
    """Return the time at which `part` is found in `samples`."""
    return (correlate(samples, part).argmax() - len(part) + 1) / rate

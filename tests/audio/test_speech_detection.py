"""Silero's detector, on synthesised and real speech."""

from importlib.metadata import distribution

import numpy as np
import onnxruntime
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from plm.audio import silero
from plm.audio.speech_detection import find_speech
from tests.audio.making import hiss, voice, whole

pytestmark = pytest.mark.real_detector
RATE = silero.RATE


def test_the_network_agrees_with_its_makers_own():
    samples = voice(5, RATE) + hiss(5 * RATE, 0.003)
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    frames = sliding_window_view(np.pad(samples, (64, -len(samples) % 512)), 576)[::512]
    state = np.zeros((1, 1, 128), np.float32)
    inputs = {"input": frames.copy(), "h": state, "c": state}
    [expected] = onnxruntime.InferenceSession(str(path)).run(["speech_probs"], inputs)
    assert np.ptp(expected) > 0.1
    assert silero.speech_probabilities(silero.frame_spectra(samples)) == pytest.approx(
        expected.ravel(), abs=1e-3
    )


def test_a_tune_is_not_speech():
    time = np.arange(RATE // 3) / RATE
    pitches = 220 * 2 ** (np.random.default_rng(0).integers(0, 12, 30) / 12)
    notes = [
        sum(np.sin(2 * np.pi * k * f * time) / k for k in range(1, 6)) * np.exp(-6 * time) for f in pitches
    ]
    assert not list(find_speech([0.2 * np.concatenate(notes).astype(np.float32)], RATE))


@pytest.mark.parametrize(("rate", "gain", "noise"), [(16000, 1, 1), (8000, 1e-3, 0), (22050, 1, 0)])
def test_speech_is_found_at_0_db_at_any_volume_and_rate(shared, rate, gain, noise):
    speech = whole(min((shared / "data/speech/swahili").rglob("*.opus")), rate)[: 8 * rate]
    samples = np.pad(speech, 5 * rate)
    samples += noise * speech.std() * np.random.default_rng(0).normal(size=len(samples))
    spans = np.array([(one.begin, one.end) for one in find_speech([gain * samples], rate)]) / rate
    assert spans.min() > 4.5 and spans.max() < 13.7 and np.diff(spans).sum() > 6.5

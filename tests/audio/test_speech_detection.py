"""Silero's detector, on synthesised and real speech."""

from importlib.metadata import distribution

import numpy as np
import onnxruntime
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from plm.audio import silero
from plm.audio.speech_detection import SpeechOptions, find_speech
from tests.audio.making import hiss, voice, whole
from tests.bench.speech_detection import chanted, griko_words

pytestmark = pytest.mark.real_detector
RATE = silero.RATE


@pytest.mark.parametrize("seconds", [1, 20])
def test_the_network_agrees_with_its_makers_own(seconds):
    """Each 192 frames after the first 256 are heard with the memory of 64 more."""
    samples = voice(seconds, RATE) + hiss(seconds * RATE, 0.003)
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    frames = sliding_window_view(np.pad(samples, (64, -len(samples) % 512)), 576)[::512]
    theirs, state = onnxruntime.InferenceSession(str(path)), np.zeros((1, 1, 128), np.float32)
    expected = []
    for first in range(0, len(frames), 192):
        inputs = {"input": frames[first : first + 256].copy(), "h": state, "c": state}
        expected += theirs.run(["speech_probs"], inputs)[0].ravel()[64 if first else 0 :].tolist()
    assert np.ptp(expected) > 0.1
    assert silero.speech_probabilities(silero.frame_spectra(samples)) == pytest.approx(expected, abs=1e-3)


def test_a_tune_is_heard_only_where_a_person_says_that_there_is_speech():
    time = np.arange(RATE // 3) / RATE
    pitches = 220 * 2 ** (np.random.default_rng(0).integers(0, 12, 30) / 12)
    notes = [
        sum(np.sin(2 * np.pi * k * f * time) / k for k in range(1, 6)) * np.exp(-6 * time) for f in pitches
    ]
    tune, stated = 0.2 * np.concatenate(notes).astype(np.float32), SpeechOptions(any_sound=True)
    assert not list(find_speech([tune], RATE))
    assert sum(one.end - one.begin for one in find_speech([tune], RATE, stated)) > 0.95 * len(tune)
    assert not list(find_speech([hiss(10 * RATE, 0.1)], RATE, stated))


def test_the_short_words_of_a_list_are_found(shared):
    folder = shared / "data/speech/griko"
    words = [one for one in griko_words(folder, "dev") if len(one) < RATE / 4][:25]
    for word in words:
        assert list(find_speech([word], RATE))
    samples = np.concatenate([np.pad(0.05 * word / word.std(), RATE) for word in words])
    assert len(list(find_speech([samples + hiss(len(samples), 1e-3)], RATE))) >= 21


def test_a_chant_is_found(shared):
    speech = whole(min((shared / "data/speech/swahili").rglob("*.opus")))[: 5 * RATE]
    samples = np.pad(chanted(speech), RATE)
    pieces = find_speech([samples + hiss(len(samples), samples.std() / 100)], RATE)
    assert sum(one.end - one.begin for one in pieces) > 0.7 * 15 * RATE


@pytest.mark.parametrize(("rate", "gain", "noise"), [(16000, 1, 1), (8000, 1e-3, 0), (22050, 1, 0)])
def test_speech_is_found_at_0_db_at_any_volume_and_rate(shared, rate, gain, noise):
    speech = whole(min((shared / "data/speech/swahili").rglob("*.opus")), rate)[: 8 * rate]
    samples = np.pad(speech, 5 * rate)
    samples += noise * speech.std() * np.random.default_rng(0).normal(size=len(samples))
    spans = np.array([(one.begin, one.end) for one in find_speech([gain * samples], rate)]) / rate
    assert spans.min() > 4.5 and spans.max() < 13.7 and np.diff(spans).sum() > 6.5

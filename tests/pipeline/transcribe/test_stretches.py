import numpy as np
import pytest

from plm import Aligner
from plm.audio.sound import Sound
from plm.pipeline.stretches import Stretch, decode_stretches
from tests.pipeline.transcribe.conftest import PHRASE, RATE, phrases

LINE = " ".join(PHRASE)


def test_each_stretch_gets_its_own_words_in_the_order_given(transcriber):
    samples, starts = phrases(16, pause=1.5)
    length, (first, second, third, *_) = len(samples) / RATE, starts
    assert length > 25
    wanted = {
        Stretch(second - 0.1, third - 1.3): LINE,
        Stretch(-2.0, second - 1.3): LINE,
        Stretch(second - 1.3, second - 0.2): "",  # a pause
        Stretch(second - 0.1, length + 9): " ".join([LINE] * 15),
        Stretch(length + 1, length + 2): "",
        Stretch(first, first + 0.003): "",
        Stretch(first, first): "",
    }
    found = decode_stretches(transcriber, Sound.of_samples("x", samples[None], RATE), list(wanted))
    assert [(one.begin, one.end, one.text) for one in found] == [(*k[:2], v) for k, v in wanted.items()]
    assert all(one.begin <= w.begin < w.end <= one.end for one in found for w in one.words)


@pytest.mark.parametrize("count", [1, 16])
def test_her_segment_or_text_is_heard_though_the_detector_finds_no_speech(transcriber, count, monkeypatch):
    monkeypatch.setattr("plm.audio.silero.speech_probabilities", lambda spectra: np.zeros(len(spectra)))
    samples, _ = phrases(count, pause=1.5)
    assert not transcriber(samples, RATE).words
    sound = Sound.of_samples("x", samples[None], RATE)
    [found] = decode_stretches(transcriber, sound, [Stretch(0, len(samples) / RATE)])
    assert found.text.split() == PHRASE * count
    aligner = Aligner(transcriber.model.acoustic, lexicon=transcriber.model.lexicon)
    begins = [word.begin for word in aligner(samples, [LINE] * count, RATE).words]
    assert begins == pytest.approx([word.begin for word in found.words], abs=0.3)


def test_a_word_is_heard_in_its_context_and_a_channel_alone(transcriber):
    samples, _ = phrases(1)
    sound = Sound.of_samples("x", np.array([0 * samples, samples]), RATE, [0, 1])
    words = transcriber(samples, RATE).words
    asked = [Stretch(word.begin, word.end, (channel,)) for channel in (1, 0) for word in words]
    assert [one.text for one in decode_stretches(transcriber, sound, asked)] == [*PHRASE, "", "", ""]

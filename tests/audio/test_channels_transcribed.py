"""`Transcriber` hears each speaker on their own channel."""

import numpy as np
import pytest
import soundfile

from plm import Transcriber
from tests.pipeline.transcribe.conftest import ACOUSTIC, PHRASE, RATE, parts, phrases  # noqa: F401


@pytest.fixture(scope="module")
def transcriber(parts):  # noqa: F811
    return Transcriber(ACOUSTIC, **parts)


@pytest.mark.parametrize("leak", [0, 0.03])
def test_speakers_who_talk_at_once_lose_no_word(transcriber, tmp_path, leak):
    speech, starts = phrases(3, pause=2)
    lag = round(0.7 * RATE)
    one, other = np.pad(speech, (lag, 0)), np.pad(speech, (0, lag))
    soundfile.write(path := tmp_path / "talk.wav", np.c_[one + leak * other, other + leak * one], RATE)
    document = transcriber(path)
    assert [(one.channel, one.text.split()) for one in document.segments] == [(1, PHRASE), (0, PHRASE)] * 3
    begins = [one.words[0].begin for one in document.segments]
    assert begins == pytest.approx(np.add.outer(starts, [0, 0.7]).ravel(), abs=0.12)
    assert document.duration == pytest.approx(len(one) / RATE)
    assert [one.channel for one in transcriber.segments(path)] == [1, 0] * 3


def test_ordinary_stereo_is_heard_once(transcriber, tmp_path):
    soundfile.write(path := tmp_path / "talk.wav", np.outer(phrases(2)[0], [1, 0.4]), RATE)
    assert [(one.channel, one.text.split()) for one in transcriber(path).segments] == [(None, PHRASE)] * 2

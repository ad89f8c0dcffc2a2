"""Which outputs have the transcripts' style, and which keep the decoded words."""

import json

import pytest
import soundfile

from plm import Transcriber
from plm.pipeline.bundle import export_model
from tests.pipeline.transcribe.conftest import ACOUSTIC, PHRASE, RATE, phrases
from tests.writing.test_writer import PLAIN, style_of

WRITTEN = "Chai, Ia ich!"


@pytest.fixture(scope="module")
def styled(tmp_path_factory, parts):
    folder = tmp_path_factory.mktemp("styled")
    for name in "ab":
        soundfile.write(folder / f"{name}.wav", phrases(1)[0], RATE)
    style = style_of([WRITTEN, "Ich Ia chai, Ia ich!", "Ich chai, Ia ich!", "Ich chai, Ia Ia ich!"])
    return export_model(folder / "model", acoustic=ACOUSTIC, normaliser=PLAIN, style=style, **parts)


def test_texts_are_written_and_what_is_scored_stays_plain(plm, styled):
    def output(*arguments):
        status, out, *_ = plm("transcribe", styled.parent / "a.wav", *arguments, "--model", styled)
        assert status == 0
        return out

    assert output() == f"{WRITTEN}\n"
    assert WRITTEN in output("--format", "srt")
    assert output("--plain").split() == PHRASE
    assert output(styled.parent / "b.wav").split() == ["a", *PHRASE, "b", *PHRASE]
    (segment,) = json.loads(output("--format", "json"))["segments"]
    assert (segment["text"], [word["word"] for word in segment["words"]]) == (WRITTEN, PHRASE)
    assert [one.text for one in Transcriber(styled).segments(styled.parent / "a.wav")] == [WRITTEN]


def test_a_shared_model_writes_so_too(plm, styled, tmp_path):
    assert plm("share", styled, "--out", tmp_path / "a.plm")[0] == 0
    text = Transcriber(tmp_path / "a.plm")(styled.parent / "a.wav").text
    assert (text[0], text[-1], PLAIN(text)) == ("C", "!", PHRASE)
    assert "Ia" in text

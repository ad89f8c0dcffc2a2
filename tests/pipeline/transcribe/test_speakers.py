"""`--speakers`, from the command to the files."""

import zipfile

import numpy as np
import pytest
import soundfile

from plm import Transcriber, read_document
from plm.annotations import elan, textgrid
from plm.audio.sound import Sound
from plm.corpora.annotated import read as read_annotated
from plm.corpora.corpus import ReadOptions
from plm.pipeline.bundle import export_model
from plm.speakers.features import span_sums
from plm.speakers.voice import Voice
from tests.pipeline.transcribe.conftest import ACOUSTIC, PHRASE, RATE, phrases


@pytest.fixture
def two(tmp_path):
    """Two people, with a channel each."""
    said = phrases(2)[0]
    soundfile.write(tmp_path / "two.wav", np.kron(np.eye(2), said).T, RATE)
    return tmp_path / "two.wav"


@pytest.mark.parametrize("suffix", [".json", ".rttm", ".eaf", ".TextGrid"])
def test_files_hold_the_speakers(plm, model, two, suffix):
    out = two.with_suffix(suffix)
    assert plm("transcribe", two, "--model", model, "--speakers", "auto", "--out", out)[0] == 0
    heard = [(one.speaker, one.text.split()) for one in read_document(out).in_time_order()]
    assert heard == [(f"speaker{number}", PHRASE) for number in (1, 1, 2, 2)]
    if reader := {".eaf": elan, ".TextGrid": textgrid}.get(suffix):
        tiers = reader.read_tiers(out).tiers
        assert [one.name for one in tiers if one.role == "drafts"] == ["plm@speaker1", "plm@speaker2"]
        assert all("@" in one.name for one in tiers)


def test_an_unnamed_speaker_belongs_to_one_recording(plm, model, two):
    out = two.with_suffix(".eaf")
    plm("transcribe", two, "--model", model, "--speakers", "2", "--out", out)
    assert "plm@speaker1" in plm("transcribe", two, "--model", model, "--add-to", out)[2]
    assert plm("mark", out)[0] == 0
    corpus = read_annotated(two.parent, ReadOptions())
    assert {one["speaker"] for one in corpus.supervisions.values()} == {"two-speaker1", "two-speaker2"}


def test_a_model_names_its_voices_and_its_shared_file_does_not(plm, parts, tmp_path):
    samples = phrases(4)[0]
    words = Transcriber(export_model(tmp_path / "bare", acoustic=ACOUSTIC, **parts))(samples, RATE).words
    heard = np.concatenate([*Sound.of_samples("", samples[None], RATE).stream(16000)])
    voice = Voice.of(span_sums(heard, [(one.begin, one.end) for one in words]).sum(0))
    model = export_model(tmp_path / "model", acoustic=ACOUSTIC, voices={"Zenobia": voice}, **parts)
    assert {one.speaker for one in Transcriber(model, speakers=1).segments(samples, RATE)} == {"Zenobia"}
    assert {one.speaker for one in Transcriber(model)(samples, RATE).segments} == {""}

    assert plm("share", model, "--out", tmp_path / "a.plm")[0] == 0
    assert not any("voices" in name for name in zipfile.ZipFile(tmp_path / "a.plm").namelist())
    assert b"Zenobia" not in (tmp_path / "a.plm").read_bytes()
    assert Transcriber(tmp_path / "a.plm", speakers=1)(samples, RATE).segments[0].speaker == "speaker1"


@pytest.mark.parametrize("value", ["0", "two", "99"])
def test_an_impossible_number_is_refused(plm, model, two, value):
    status, out, error, *_ = plm("transcribe", two, "--model", model, "--speakers", value)
    assert status
    assert not out
    assert "auto or a number" in error

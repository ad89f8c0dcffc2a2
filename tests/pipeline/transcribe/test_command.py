import json
import shutil

import numpy as np
import pytest
import soundfile
from lxml import etree
from pympi.Elan import Eaf

from plm.annotations import elan
from plm.annotations.document import Document, Segment
from plm.annotations.files import read_document, render
from plm.annotations.json_format import to_data
from plm.corpora.corpus import ReadOptions
from plm.corpora.speech import read_corpus
from plm.lattice.word import Word
from plm.pipeline.recordings import OutputOptions, TranscriptionRun, recording_ids, transcribe_recording
from tests.pipeline.transcribe.conftest import PHRASE, RATE, phrases

LINE = " ".join(PHRASE)
OWN_EAF = """<?xml version="1.0" encoding="UTF-8"?>
<!-- mine -->
<ANNOTATION_DOCUMENT AUTHOR="Ngɔ" DATE="2020-01-01T00:00:00Z" VERSION="3.0" FORMAT="3.0">
<HEADER TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///old/a%20b.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="1500"/>
<PROPERTY NAME="lastUsedAnnotationId">40</PROPERTY></HEADER>
<TIME_ORDER><TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="5"/><TIME_SLOT TIME_SLOT_ID="ts7" TIME_VALUE="90"/>
</TIME_ORDER>
<TIER TIER_ID="tx" LINGUISTIC_TYPE_REF="plm word" OWN="x"><!-- check this --><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a3" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts7">
<ANNOTATION_VALUE> e\u0301 &amp; ɛ</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="plm word" TIME_ALIGNABLE="true"/>
<CONTROLLED_VOCABULARY CV_ID="mine"/>
</ANNOTATION_DOCUMENT>"""


@pytest.mark.parametrize(("heard", "written"), [([1, 1], ["1", "1"]), ([0, 1], ["1", "2"])])
def test_a_ctm_numbers_channels_only_if_several_were_heard(audio, capsys, heard, written):
    document = Document([Segment(n, n + 1, "ia", channel=channel) for n, channel in enumerate(heard)])
    TranscriptionRun([audio], OutputOptions("ctm")).write([{"document": to_data(document), "faults": []}])
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()] == written


@pytest.fixture
def audio(tmp_path):
    soundfile.write(tmp_path / "a b.wav", phrases(2)[0], RATE)
    return tmp_path / "a b.wav"


@pytest.fixture
def transcribe(plm, model):
    return lambda *args: plm("transcribe", *args, "--model", model)


def test_every_format_has_the_same_words_and_times(transcribe, audio, tmp_path):
    assert transcribe(audio)[:2] == (0, f"{LINE}\n{LINE}\n")
    result = json.loads(transcribe(audio, "--format", "json")[1])
    words = [(w["begin"], w["end"], w["word"]) for one in result["segments"] for w in one["words"]]
    assert [word for *_, word in words] == PHRASE * 2
    ctm = [line.split() for line in transcribe(audio, "--format", "ctm")[1].splitlines()]
    assert [(float(f[2]), round(float(f[2]) + float(f[3]), 3), f[4]) for f in ctm] == words
    assert {fields[0] for fields in ctm} == {result["id"]} == {"a_b"}
    for name in ("out/x.rttm", "out/x.TextGrid", "out/x.eaf"):
        assert transcribe(audio, "--out", tmp_path / name)[:2] == (0, "")
        document = read_document(tmp_path / name)
        assert [(w.begin, w.end, w.word) for w in document.words] == words
        assert [one.text for one in document.segments] == [LINE, LINE]
        assert [w.confidence for w in document.words] == pytest.approx([float(f[5]) for f in ctm], abs=0.01)
    assert [one.checked for one in document.segments] == [False, False]
    assert [one["checked"] for one in result["segments"]] == [False, False]
    assert elan.read_tiers(tmp_path / name).media[0].places[0] == "../a b.wav" and document.audio == str(
        audio
    )
    assert len(Eaf(tmp_path / name).get_annotation_data_for_tier("plm confidence")) == 6
    assert transcribe(audio, "--format", "srt")[1].splitlines()[2::4] == [LINE, LINE]
    assert transcribe(audio, "--format", "vtt")[1].splitlines()[3::3] == [LINE, LINE]


def test_long_subtitles_are_parted_at_a_gap():
    words = [Word(f"w{n}", begin, begin + 1.5, 1) for n, begin in enumerate([3598, 3600, 3605, 3607])]
    assert render(Document([Segment(3598, 3609, "w0 w1 w2 w3", words)]), "srt") == (
        "1\n00:59:58,000 --> 01:00:01,500\nw0 w1\n\n2\n01:00:05,000 --> 01:00:08,500\nw2 w3\n\n"
    )


def test_broken_files_are_named_and_the_rest_are_done(transcribe, audio, tmp_path):
    (tmp_path / "0 broken.wav").write_text("not a sound")
    (tmp_path / "empty.mp3").touch()
    soundfile.write(tmp_path / "short.wav", np.ones(3), RATE)
    status, out, err = transcribe(tmp_path, tmp_path / "missing.wav")
    assert (status, out) == (1, f"a_b {LINE} {LINE}\nshort\n")
    assert all(f"plm transcribe: {tmp_path / name}" in err for name in ("0 broken", "empty", "missing"))


@pytest.mark.parametrize("name", ["x.eaf", "x.TextGrid"])
@pytest.mark.parametrize("length", [0, RATE])
def test_silence_gives_an_empty_document(transcribe, tmp_path, name, length):
    soundfile.write(tmp_path / "x.wav", np.zeros(length), RATE)
    assert transcribe(tmp_path / "x.wav", "--out", tmp_path / name)[0] == 0
    assert read_document(tmp_path / name).segments == []
    assert all(f'"plm{end}"' in (tmp_path / name).read_text() for end in ("", " words", " confidence"))


def test_namesakes_are_kept_apart(transcribe, audio, tmp_path):
    names = ["in/x/a.wav", "in/y/a.wav", "in/y/b.wav", "in/y/B.flac", "in/y/c.wav"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(audio, tmp_path / name)
    files, out = [tmp_path / name for name in names], tmp_path / "out"
    assert transcribe(*files, files[0], "--format", "srt", "--out", out)[0] == 0
    written = {path.relative_to(out).as_posix() for path in out.rglob("*.srt")}
    assert written == {"x/a.srt", "y/a.srt", "y/b.wav.srt", "y/B.flac.srt", "c.srt"}
    assert transcribe(tmp_path / "in", "--out", out / "all.txt")[0] == 0
    ids = [line.split()[0] for line in (out / "all.txt").read_text().splitlines()]
    assert ids == ["x-a", "y-B", "y-a", "y-b", "y-c"]
    assert "give a folder" in transcribe(*files, "--format", "eaf")[2]


@pytest.mark.parametrize(
    ("names", "ids"),
    [(["x/a b", "y/e\u0301"], ["a_b", "é"]), (["x/a", "x/b", "y/a"], ["x-a", "x-b", "y-a"])],
)
def test_ids_are_those_of_a_corpus(audio, tmp_path, names, ids):
    for name in names:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(audio, tmp_path / "in" / f"{name}.wav")
    assert list(read_corpus(tmp_path / "in", ReadOptions(needs_text=False)).supervisions) == ids
    assert list(recording_ids([tmp_path / "in"], []).values()) == ids


def test_results_are_written_from_json_without_a_model(transcribe, transcriber, audio, tmp_path):
    (tmp_path / "broken.wav").write_text("not a sound")
    batch = TranscriptionRun([tmp_path], OutputOptions(out=tmp_path / "a.json"))
    results = [transcribe_recording(transcriber, path) for path in batch.recordings]
    stored = json.loads(json.dumps(results))
    assert stored == results
    batch.write(stored)
    assert len(batch.faults) == 1 and read_document(tmp_path / "a.json") == transcriber(audio)


def test_nothing_is_replaced_unasked(transcribe, audio, tmp_path):
    shutil.copy(audio, tmp_path / "other.wav")
    (own := tmp_path / "a b.txt").write_text("mine")
    status, _, err = transcribe(tmp_path, "--out", tmp_path)
    assert (status, own.read_text()) == (1, "mine") and "--force" in err
    assert (tmp_path / "other.txt").read_text() == f"{LINE}\n{LINE}\n"
    assert transcribe(tmp_path, "--out", own)[0] == transcribe(audio, "--out", audio, "--force")[0] == 1
    assert transcribe(audio, "--out", own, "--force")[0] == 0 and own.read_text() == f"{LINE}\n{LINE}\n"


def check_only_added(before, after):
    """Take the additions away again, and compare the canonical forms."""
    old, new = (etree.fromstring(data, etree.XMLParser(remove_blank_text=True)) for data in (before, after))
    ids = new.xpath("//@ANNOTATION_ID | //@TIME_SLOT_ID")
    assert len(ids) == len(set(ids))
    for name in ("TIER_ID", "TIME_SLOT_ID", "LINGUISTIC_TYPE_ID", "STEREOTYPE"):
        known = set(old.xpath(f"//@{name}"))
        for element in new.xpath(f"//*[@{name}]"):
            if element.get(name) not in known:
                element.getparent().remove(element)
    for marks in (one for root in (old, new) for one in root.xpath("HEADER/PROPERTY[@NAME='plm marks']")):
        marks.getparent().remove(marks)
    for counter in (one for root in (old, new) for one in root.xpath("//*[@NAME='lastUsedAnnotationId']")):
        counter.text = ""
    assert etree.tostring(old.getroottree(), method="c14n") == etree.tostring(
        new.getroottree(), method="c14n"
    )


def test_a_tier_is_added_and_nothing_else_changes(transcribe, audio, tmp_path):
    (own := tmp_path / "a b.eaf").write_text(OWN_EAF, encoding="utf-8")
    assert transcribe(audio, "--add-to", tmp_path)[0] == 0
    check_only_added(OWN_EAF.encode(), added := own.read_bytes())
    words = read_document(own).words
    assert [word.word for word in words] == PHRASE  # the first phrase is before the file's TIME_ORIGIN
    assert words[0].begin == pytest.approx(phrases(2)[1][1], abs=0.12)
    root = etree.fromstring(added)
    assert root.findtext("HEADER/PROPERTY") == str(40 + len(root.xpath("//@ANNOTATION_ID")) - 1)
    assert root[-1].tag == "CONTROLLED_VOCABULARY"
    assert root.xpath("*[@LINGUISTIC_TYPE_ID=../*[@TIER_ID='plm words']/@LINGUISTIC_TYPE_REF]/@CONSTRAINTS")
    status, _, err = transcribe(audio, "--add-to", own, "--force")
    assert (status, own.read_bytes()) == (1, added) and "--tier" in err
    assert transcribe(audio, "--add-to", own, "--tier", "again", "--out", tmp_path / "copy.eaf")[0] == 0
    assert own.read_bytes() == added
    check_only_added(added, (tmp_path / "copy.eaf").read_bytes())


def test_linguists_files_keep_all_they_hold(transcribe, audio, shared, tmp_path):
    paths = sorted((shared / "data/formats/elan").glob("*.eaf"))
    assert paths
    for path in paths:
        assert transcribe(audio, "--add-to", shutil.copyfile(path, tmp_path / path.name))[0] == 0
        check_only_added(path.read_bytes(), (tmp_path / path.name).read_bytes())
        assert "plm words" in [tier.name for tier in elan.read_tiers(tmp_path / path.name).tiers]

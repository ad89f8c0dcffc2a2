"""Each format gives back what it can hold, and other programs read it as plm does."""

import json
import random
import shutil
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import av
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from praatio.textgrid import openTextgrid
from pympi.Elan import Eaf

from plm.annotations.document import Alignment, Alternative, Document, Passage, Segment
from plm.annotations.elan_edit import eaf_text_with
from plm.annotations.files import read_document, read_documents, render, write_document
from plm.annotations.json_format import from_data, to_data
from plm.annotations.names import SUFFIXES
from plm.corpora.corpus import ReadOptions
from plm.corpora.speech import read_corpus
from plm.errors import InputError
from plm.lattice.word import Phone, Word
from tests.corpora.test_bibles import SAVED
from tests.corpora.test_importers import silence

SAMPLES = Path(__file__).parent / "samples"  # as 0.3.0 wrote them
TIMED = [name for name in SUFFIXES if name not in ("text", "flextext")]  # FLEx takes only a baseline
MARKS = st.sampled_from(["", "", *"\"'<>&,;|!=\\[]{}1", "<i>", "&amp;", "-->", "]:", "(1)"])
TOKEN = st.tuples(MARKS, st.text("aéɓሰ", min_size=1, max_size=2), MARKS).map("".join)
TALK = Document(
    [
        Segment(0.5, 2.0, "one two", (Word("one", 0.5, 1.0, 0.9), Word("two", 1.25, 2.0, 0.5)), "Ana", 0),
        Segment(1.5, 3.0, "three", (Word("three", 1.5, 3.0, 1.0),), "Ben", 0, checked=True),
    ],
    4.0,
    "talk",
)


@st.composite
def documents(draw):
    """Speakers overlap each other, but not themselves."""
    segments = []
    for channel, speaker in enumerate(draw(st.lists(TOKEN | st.just(""), unique=True, max_size=3))):
        at = 100 * draw(st.integers(0, 40_000)) + channel
        for _ in range(draw(st.integers(1, 2))):
            words = []
            for token in draw(st.lists(TOKEN, min_size=1, max_size=3)):
                phones = tuple(
                    Phone(phone, (at + 10 * n) / 1000, (at + 10 * n + 10) / 1000)
                    for n, phone in enumerate(draw(st.lists(TOKEN, max_size=2)))
                )
                confidence, said = draw(st.sampled_from([None, 0.0, 0.25])), tuple(p.phone for p in phones)
                words.append(Word(token, at / 1000, (at := at + 300) / 1000, confidence, phones, said))
            others = st.builds(Alternative, TOKEN | st.just(""), st.sampled_from([0.0, -1.125]))
            segments.append(
                Segment(
                    *(words[0].begin, words[-1].end, " ".join(word.word for word in words), tuple(words)),
                    *(speaker, channel, "tx", tuple(draw(st.lists(others, max_size=2)))),
                    checked=draw(st.sampled_from([None, False, True])),
                )
            )
            at += 1000
    return Document(sorted(segments, key=lambda one: one.begin), 5000.0, "r")


def held(segment, format):
    """What the format can hold of a segment."""
    if format == "textgrid":
        segment = replace(segment, checked=segment.checked is not False)
    if format in ("eaf", "textgrid"):
        return replace(segment, channel=None, tier="")
    bare = Segment(segment.begin, segment.end, segment.text, speaker=segment.speaker)
    if format in ("ctm", "rttm"):
        return replace(bare, words=tuple(Word(*word[:4]) for word in segment.words), channel=segment.channel)
    return segment if format == "json" else bare


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("documents")


@pytest.mark.parametrize("format", TIMED)
@settings(max_examples=30)
@given(documents(), st.sampled_from([SAVED["clean"], SAVED["bom and crlf"], SAVED["gzip"]]))
def test_round_trip(folder, format, document, save):
    (path := folder / f"r{SUFFIXES[format]}").write_bytes(save(render(document, format)))
    found = read_document(path).in_time_order()
    if format in ("eaf", "textgrid"):
        assert {one.tier.partition("@")[0] for one in found} <= {"tx"}
        found = [replace(one, tier="") for one in found]
    assert found == [held(one, format) for one in document.segments]


@pytest.mark.parametrize("format", [name for name in TIMED if name != "ctm"])
def test_turns_without_text_keep_their_speakers(tmp_path, format):
    turns = [(0.5, 2.0, "", "Ana"), (1.0, 3.0, "", "Ben"), (1.5, 2.5, "", "Ana")]
    write_document(Document([Segment(*turn[:3], speaker=turn[3]) for turn in turns]), tmp_path / "a", format)
    found = read_document(tmp_path / "a", format).in_time_order()
    assert [(one.begin, one.end, one.text, one.speaker) for one in found] == turns


@pytest.mark.parametrize("name", ["a.json", "a.vtt"])
def test_a_failed_export_is_not_taken_for_silence(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(InputError, match="is empty"):
        read_document(tmp_path / name)


def test_an_alignment_goes_to_json_and_back_exactly(tmp_path):
    lost = Segment(0, 0, "é", timed=False, doubt=14.0, fault="lost", passage=Passage("É!", "MAT 5:3"))
    alignment = Alignment([lost, Segment(0.1 + 0.2, 1 / 3, "a")], 1 / 3, "a", "caf\udce9.wav")
    assert from_data(json.loads(json.dumps(to_data(alignment)))) == alignment
    write_document(alignment, tmp_path / "a.json")
    assert read_document(tmp_path / "a.json").utterances == alignment.utterances


def test_files_of_the_first_version_open():
    alignment = read_document(SAMPLES / "alignment-v1.json")
    assert [(one.text, one.timed) for one in alignment.utterances] == [("mtu ana", True), ("habari", False)]
    assert alignment.words[1][:4] == ("ana", 1.4, 1.7, 1.0) and alignment.phones[0] == ("m", 1.0, 1.1)
    assert [one.passage.text for one in alignment.kept] == ["Mtu, ana!"]
    (one,) = read_document(SAMPLES / "transcript.json").segments
    assert (one.words, one.checked) == ((Word("chai", 1.0, 1.5, 0.75, (), ("t͡ʃ", "a", "i")),), False)


def test_pympi_and_praatio_see_the_speakers_and_the_mark(tmp_path):
    for name in ("a.eaf", "a.TextGrid"):
        write_document(TALK, tmp_path / name)
    eaf = Eaf(tmp_path / "a.eaf")
    assert eaf.get_parameters_for_tier("plm@Ben")["PARTICIPANT"] == "Ben"
    assert eaf.get_annotation_data_for_tier("plm@Ana words") == [(500, 1000, "one"), (1250, 2000, "two")]
    assert eaf.get_annotation_data_for_tier("plm@Ben checked") == [(1500, 3000, "yes", "three")]
    grid = openTextgrid(tmp_path / "a.TextGrid", False)
    ((begin, end, label),) = grid.getTier("plm@Ben checked").entries
    assert (begin, end, label.split()[0]) == (1.5, 3.0, "yes")


@pytest.mark.parametrize(
    ("name", "texts"), [("a.srt", ["[Ana]: one two", "[Ben]: three"]), ("a.vtt", ["one two", "three"])]
)
def test_ffmpeg_reads_the_subtitles(tmp_path, name, texts):
    write_document(TALK, tmp_path / name)
    with av.open(tmp_path / name) as file:
        cues = [
            (p.pts, p.duration, cue.dialogue.decode()) for p in file.demux() if p.size for cue in p.decode()
        ]
    assert cues == [(500, 1500, texts[0]), (1500, 1500, texts[1])]


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs sctk")
@pytest.mark.parametrize("speakers", [True, False])
@pytest.mark.parametrize("command", [["ctmValidator"], ["rttmValidator", "-u", "-e"]])
def test_nist_validates_the_files(tmp_path, command, speakers):
    document = TALK if speakers else replace(TALK, segments=[replace(TALK.segments[0], speaker="")])
    write_document(document, path := tmp_path / f"talk.{command[0].removesuffix('Validator')}")
    done = subprocess.run(["sctk", *command, "-i", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_subtitles_as_others_write_them(tmp_path):
    (tmp_path / "a.vtt").write_text(
        "WEBVTT - talk\nKind: captions\n\nNOTE mine\nand more\n\nSTYLE\n::cue { color: red }\n\n"
        "first\n00:01.000 --> 00:02.500 align:start\n"
        "<v.loud Ana B>a <i>b</i>&amp;\n<00:02.000>c</v> <v Ben>d\n"
    )
    assert read_document(tmp_path / "a.vtt").segments == [
        Segment(1, 2.5, "a b& c", speaker="Ana B"),
        Segment(1, 2.5, "d", speaker="Ben"),
    ]
    (tmp_path / "a.srt").write_text(
        "\n1\n0:00:01.5 --> 0:00:02,000 X1:1\n{\\an8}<i>a</i> <3\n\nb\n2\n00:00:03,000-->00:00:04,000\n1994"
    )
    assert read_document(tmp_path / "a.srt").segments == [Segment(1.5, 2, "a <3 b"), Segment(3, 4, "1994")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n00:00:0x,000 --> 00:00:04,000\nb", "srt:6"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\na\n\n2\nb", "srt:5"),
        ("a.vtt", "WEBVTT\n\n00:03.000 --> 00:02.000\na", "vtt:3"),
        ("a.ctm", "r 1 0,5 1 a", "ctm:1: expected a number"),
        ("a.ctm", "r 1 0 1 a\ns 1 0 1 a", "2 recordings"),
        ("a.rttm", "r 1 0 1 a", "rttm:1"),
        ("a.json", '{"format": "plm transcript", "version": 2, "segments": []}', "upgrade plm"),
        ("a.json", '{"segments": [{"begin": "1", "end": 2}]}', '"begin" cannot be'),
        ("a.txt", "a", "no times"),
        ("a.doc", "a", "must end in"),
    ],
)
def test_mistakes_are_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_document(tmp_path / name)


@pytest.mark.parametrize("format", [*TIMED, "flextext"])
def test_damage_gives_a_message_or_a_document_that_can_be_written(tmp_path, format):
    rng, text, path = random.Random(0), render(TALK, format), tmp_path / f"a{SUFFIXES[format]}"
    for _ in range(100):
        at = rng.randrange(len(text))
        path.write_text(text[:at] + rng.choice(["", *'"9-x\n ']) + text[at + rng.choice([1, 5, 30]) :])
        with suppress(InputError):
            for document in read_documents(path):
                render(document, rng.choice(TIMED))


def test_a_tier_that_only_has_the_name_of_a_detail_loses_nothing(tmp_path):
    segments = [Segment(0, 1, "a", tier="tx"), Segment(2, 3, "b", tier="tx words")]
    write_document(Document(segments), tmp_path / "a.eaf")
    assert read_document(tmp_path / "a.eaf").segments == segments


def test_praats_tiers_of_one_name_stay_apart_in_a_corpus(tmp_path):
    silence(tmp_path / "a.wav", 3)
    segments = [Segment(n, n + 1, name, tier=name) for n, name in enumerate("abc")]
    (tmp_path / "a.TextGrid").write_text(
        render(Document(segments), "textgrid").replace('name = "c"', 'name = "a"')
    )
    found = read_corpus(tmp_path, ReadOptions(tiers=("a", "b"))).supervisions.values()
    assert [(one["text"], one["speaker"]) for one in found] == [("a", "a"), ("b", "b"), ("c", "a")]


def test_new_time_slots_are_merged_in_by_time(tmp_path):
    (tmp_path / "a.eaf").write_text(
        '<ANNOTATION_DOCUMENT><HEADER/><TIME_ORDER><TIME_SLOT TIME_SLOT_ID="x" TIME_VALUE="1000"/>'
        '<TIME_SLOT TIME_SLOT_ID="y"/><TIME_SLOT TIME_SLOT_ID="z" TIME_VALUE="2000"/></TIME_ORDER>'
        "</ANNOTATION_DOCUMENT>"
    )
    text = eaf_text_with(Document([Segment(0.5, 1.5, "a"), Segment(2, 3, "b")]), tmp_path / "a.eaf")
    times = [slot.get("TIME_VALUE") for slot in etree.fromstring(text.encode()).iter("TIME_SLOT")]
    assert times == ["500", "1000", None, "1500", "2000", "2000", "3000"]


def test_real_files_keep_their_words_in_every_format(shared, tmp_path):
    paths = [path for kind in ("elan", "textgrid") for path in (shared / "data/formats" / kind).iterdir()]
    assert paths
    for path in paths:
        document = read_document(path)
        words = sorted(word for one in document.in_time_order() for word in one.text.split())
        for format in TIMED:
            write_document(
                replace(document, segments=document.in_time_order()), copy := tmp_path / "a", format
            )
            assert sorted(read_document(copy, format).text.split()) == words, (path.name, format)

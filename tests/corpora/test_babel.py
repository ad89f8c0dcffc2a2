import codecs

import numpy as np
import pytest

from plm.corpora.corpus import ReadOptions
from plm.corpora.speech import read_corpus
from plm.errors import InputError
from plm.text.markup import HOLE, UNKNOWN_TAGS
from tests.babel_pack import make_pack, write_sphere

NAME = "BABEL_OP2_202_10001_20140101_101010_outLine"
TRANSCRIPT = """[0.000]
<no-speech>
[0.500]
<breath> *habari* ya- -ko <laugh> B_B_C ~
[1.000]
[1.500]
<hes> ((sawa)) <ululation> <female-to-male>
[2.000]
<foreign>
[2.500]
ndiyo (()) kesho
[3.000]
mwisho
"""


def one_call(folder, transcript=TRANSCRIPT.encode(), coding="alaw"):  # noqa: B008
    for name in ("audio", "transcription"):
        (folder / name).mkdir()
    write_sphere(folder / "audio" / f"{NAME}.sph", np.zeros(24000), coding)
    (folder / "transcription" / f"{NAME}.txt").write_bytes(transcript)
    return read_corpus(folder, ReadOptions())


@pytest.mark.parametrize(
    "saved", [TRANSCRIPT.encode(), codecs.BOM_UTF8 + TRANSCRIPT.replace("\n", " \r\n\r\n").encode()]
)
def test_markup_goes_and_adjacent_marks_stretch_nothing(tmp_path, saved):
    corpus = one_call(tmp_path, saved)
    records = corpus.supervisions.values()
    assert [(r["id"], r["start"], r["duration"], r["text"]) for r in records] == [
        ("202_10001_B_20140101_101010_000050", 0.5, 0.5, "habari ya ko B B C"),
        ("202_10001_B_20140101_101010_000150", 1.5, 0.5, "sawa"),
    ]
    assert [r["custom"]["raw_text"] for r in records] == TRANSCRIPT.splitlines()[3:7:3]
    assert corpus.passed_over.by_reason()[UNKNOWN_TAGS] == ["<ululation>"]
    assert corpus.dropped.by_reason()[HOLE] == ["<foreign>", "ndiyo (()) kesho"]
    assert "dropped 1: the last text of the file has no time mark" in "".join(corpus.describe_dropped())


def test_shorten_is_refused_with_a_way_out(tmp_path):
    with pytest.raises(InputError, match=r"compressed with shorten.*\.wav"):
        one_call(tmp_path, coding="ulaw,embedded-shorten-v2.00")


def test_transcript_without_time_marks_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"txt:1: expected a time mark"):
        one_call(tmp_path, b"habari\n")


def test_import_of_a_pack_agrees_with_lhotse(tmp_path, plm):
    from lhotse import load_manifest
    from lhotse.audio.backend import audio_backend
    from lhotse.recipes.babel import prepare_single_babel_language

    pack = make_pack(tmp_path, "swahili")
    plm("import", tmp_path / "LDC pack", "--out", tmp_path / "out")
    ours = load_manifest(tmp_path / "out" / "supervisions.jsonl.gz")
    assert {r.sampling_rate for r in load_manifest(tmp_path / "out" / "recordings.jsonl.gz")} == {8000, 48000}

    (pack / "eval" / "transcription").symlink_to(pack / "dev" / "transcription")  # or else Lhotse fails
    (pack / "eval" / "audio").rename(pack / "eval" / "unused")
    (pack / "eval" / "audio").symlink_to(pack / "dev" / "audio")
    with audio_backend("LibsndfileBackend"):
        theirs = prepare_single_babel_language(pack.parent)
    assert {(s.id, s.speaker, s.start, round(s.duration, 2), s.babel_split) for s in ours} == {
        (s.id, s.speaker, s.start, round(s.duration, 2), split)
        for split in ("training", "dev")
        for s in theirs[split]["supervisions"]
        if s.text != "<silence>"
    }

import gzip
import json
import lzma
import random
import re
import shutil
import unicodedata

import numpy as np
import pytest
import soundfile

from plm.annotations import elan, textgrid
from plm.audio.sound import Sound
from plm.corpora.corpus import ReadOptions
from plm.corpora.prepare import CorpusOptions, split_corpus
from plm.corpora.speech import read_corpus
from plm.errors import InputError
from plm.text.normalise import Normaliser


def timed(key, first, last, text):
    slots = f'TIME_SLOT_REF1="ts{first}" TIME_SLOT_REF2="ts{last}"'
    value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
    inner = f'<ALIGNABLE_ANNOTATION ANNOTATION_ID="{key}" {slots}>{value}</ALIGNABLE_ANNOTATION>'
    return f"<ANNOTATION>{inner}</ANNOTATION>"


def child(key, parent, text, previous=""):
    links = f'ANNOTATION_REF="{parent}"' + (f' PREVIOUS_ANNOTATION="{previous}"' if previous else "")
    value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
    return f'<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="{key}" {links}>{value}</REF_ANNOTATION></ANNOTATION>'


EAF = f"""<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="" DATE="2020-01-01T00:00:00Z" FORMAT="3.0" VERSION="3.0">
<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/Users/me/first%20story.wav"
 MIME_TYPE="audio/x-wav" TIME_ORIGIN="500"/>
</HEADER>
<TIME_ORDER>
{"".join(f'<TIME_SLOT TIME_SLOT_ID="ts{i}" TIME_VALUE="{i * 1000}"/>' for i in range(4))}
</TIME_ORDER>
<TIER TIER_ID="ref@A" PARTICIPANT="Ana Z" LINGUISTIC_TYPE_REF="t">{timed("a1", 0, 1, "001")}</TIER>
<TIER TIER_ID="tx@A" PARENT_REF="ref@A" LINGUISTIC_TYPE_REF="t">
{child("a3", "a1", "té", "a2")}{child("a2", "a1", "mbo")}</TIER>
<TIER TIER_ID="tx@B" LINGUISTIC_TYPE_REF="t">{timed("a4", 1, 3, "sango nini")}{timed("a5", 3, 3, "")}</TIER>
</ANNOTATION_DOCUMENT>
"""
GRID = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 3
tiers? <exists>
size = 1
item []:
    item [1]:
        class = "IntervalTier"
        name = "words"
        xmin = 0
        xmax = 3
        intervals: size = 2
        intervals [1]:
            xmin = 0
            xmax = 5e-1
            text = ""
        intervals [2]:
            xmin = 0.5
            xmax = 3
            text = "té ""2"" ba"
"""


def silence(path, seconds=4, rate=8000, channels=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.zeros((round(seconds * rate), channels), np.int16), rate)


def spoken(source, **options):
    records = read_corpus(source, ReadOptions(**options)).supervisions.values()
    return [(r["start"], r["duration"], r.get("speaker"), r["text"]) for r in records]


SAVED = {
    "clean": str.encode,
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "nfd": lambda text: unicodedata.normalize("NFD", text).encode(),
    "utf-16": lambda text: text.replace("UTF-8", "UTF-16").encode("utf-16"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_elan_tiers_speakers_offset_and_moved_media(tmp_path, save):
    (tmp_path / "my file.eaf").write_bytes(save(EAF))
    silence(tmp_path / "first story.wav")
    expected = [(0.5, 1, "Ana_Z", "mbo té"), (1.5, 2, "B", "sango nini")]
    assert spoken(tmp_path, tiers=("tx@*",)) == expected
    assert spoken(tmp_path / "my file.eaf", tiers=("tx@B", "tx@A")) == expected


@pytest.mark.parametrize(
    ("tiers", "cause"),
    [
        ([], r"several tiers have text.*'ref@A' \(1, such as '001'\).*'tx@B'"),
        (["--tier", "words"], "no tier with text is like 'words'.*'tx@A'"),
        (["--tier", "*@A"], "annotate the same speech"),
        (["--tier", "tx@A"], "recording is missing.*story.wav"),
    ],
)
def test_elan_messages(plm, tmp_path, tiers, cause):
    (tmp_path / "a.eaf").write_text(EAF)
    status, _, err = plm("import", tmp_path / "a.eaf", "--out", tmp_path / "out", *tiers)
    assert status == 1
    assert re.search(cause, err)


@pytest.mark.parametrize("place", ["sango", "Ana Z"])
def test_elan_entities_are_not_expanded(tmp_path, place):
    text = EAF.replace("<ANNOTATION_DOC", '<!DOCTYPE x [<!ENTITY e "long">]><ANNOTATION_DOC', 1)
    (tmp_path / "a.eaf").write_text(text.replace(place, "&e;"))
    with pytest.raises(InputError, match="not expanded"):
        spoken(tmp_path, tiers=("tx@*",))


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_textgrid(tmp_path, save):
    (tmp_path / "a.TextGrid").write_bytes(save(GRID))
    silence(tmp_path / "a.flac", rate=44100, channels=2)
    assert spoken(tmp_path) == [(0.5, 2.5, None, 'té "2" ba')]


@pytest.mark.parametrize(("name", "text", "reader"), [("a.eaf", EAF, elan), ("a.TextGrid", GRID, textgrid)])
def test_damaged_annotation_files_get_a_message(tmp_path, name, text, reader):
    rng, refused = random.Random(0), 0
    for _ in range(300):
        start = rng.randrange(len(text))
        damage = rng.choice(["", '"', "9", "-", "x", "\n"])
        (tmp_path / name).write_text(text[:start] + damage + text[start + rng.choice([1, 5, 30, 999]) :])
        try:
            reader.read_tiers(tmp_path / name)
        except InputError as error:
            assert name in str(error)
            refused += 1
    assert refused > 100


def test_real_elan_files(shared):
    """Every word of every tier comes out, against a plain search of the XML."""
    paths = sorted((shared / "data/formats/elan").iterdir())
    assert len(paths) == 4
    for path in paths:
        data = path.read_bytes()
        text = (lzma.decompress(data) if path.suffix == ".xz" else data).decode()
        tiers = re.findall(r"<TIER [^>]*?(?:/>|>.*?</TIER>)", text, re.DOTALL)
        document = elan.read_tiers(path)
        for raw, tier in zip(tiers, document.tiers, strict=True):
            values = re.findall("<ANNOTATION_VALUE>(.*?)</ANNOTATION_VALUE>", raw, re.DOTALL)
            assert sum(len(one.text.split()) for one in document.segments if one.tier == tier.name) == len(
                " ".join(values).split()
            )


def test_real_textgrids(shared):
    from praatio.textgrid import openTextgrid

    paths = sorted((shared / "data/formats/textgrid").iterdir())
    assert len(paths) == 9
    for path in paths:
        theirs = openTextgrid(str(path), False, reportingMode="silence").tiers
        expected = [[tuple(x) for x in tier.entries] for tier in theirs if tier.tierType == "IntervalTier"]
        document = textgrid.read_tiers(path)
        found = [
            [(one.begin, one.end, one.text) for one in document.segments if one.tier == tier.name]
            for tier in document.tiers
        ]
        assert found == expected, path.name


@pytest.mark.parametrize("name", ["en_validated.tsv", "pl_validated.tsv", "old_layout_train.tsv"])
def test_real_common_voice_tables(shared, tmp_path, name):
    shutil.copy(shared / "data/formats/commonvoice" / name, tmp_path / "validated.tsv")
    header, *rows = (line.split("\t") for line in (tmp_path / "validated.tsv").read_text().splitlines())
    for row in rows:
        silence((tmp_path / "clips" / row[1]).with_suffix(".mp3"), 0.2)
    corpus = read_corpus(tmp_path, ReadOptions())
    expected = {
        row[1].removesuffix(".mp3"): (row[0], re.sub('^"(.*)"$', r"\1", row[header.index("sentence")]))
        for row in rows
    }
    assert {key: (r["speaker"], r["text"]) for key, r in corpus.supervisions.items()} == expected


def test_real_kaldi_directory(shared, tmp_path):
    source = shared / "data/formats/kaldi/data_with_segments"
    for name in ("segments", "text", "utt2spk"):
        shutil.copy(source / name, tmp_path / name)
    segments = [line.split() for line in (source / "segments").read_text().splitlines()]
    silence(tmp_path / "a.wav", max(float(row[3]) for row in segments) + 1)
    (tmp_path / "wav.scp").write_text("".join(f"{key} a.wav\n" for key in {row[1] for row in segments}))
    assert len(spoken(tmp_path)) == 250


def test_common_voice_quotes_stay_in_their_row(tmp_path):
    (tmp_path / "validated.tsv").write_text('client_id\tpath\tsentence\nx\ta.mp3\t"Go, he\ny\tb.mp3\tsaid"\n')
    for name in "ab":
        silence(tmp_path / "clips" / f"{name}.mp3", 1)
    assert [row[2:] for row in spoken(tmp_path)] == [("x", '"Go, he'), ("y", 'said"')]


def test_commands_run_only_when_asked_and_write_inside_the_output(plm, tmp_path):
    silence(tmp_path / "a.wav")
    (tmp_path / "wav.scp").write_text(f"../r touch '{tmp_path}/ran'; cat '{tmp_path}/a.wav' |\n")
    (tmp_path / "text").write_text("../r hello\n")
    status, _, err = plm("import", tmp_path, "--out", tmp_path / "out")
    assert (status, "--run-commands" in err, (tmp_path / "ran").exists()) == (1, True, False)
    assert plm("import", tmp_path, "--out", tmp_path / "out", "--run-commands")[0] == 0
    recording = json.loads(gzip.decompress((tmp_path / "out/recordings.jsonl.gz").read_bytes()))
    assert (recording["duration"], recording["sources"][0]["source"].startswith(f"{tmp_path}/out/")) == (
        4,
        True,
    )


@pytest.mark.parametrize("suffix", [".m4a", ".mp4", ".mka"])
def test_sound_in_other_containers_keeps_its_times(tmp_path, suffix):
    import av

    path, rate = tmp_path / f"a{suffix}", 44100
    tone = np.sin(np.arange(4 * rate) / 10).astype(np.float32) * (np.arange(4 * rate) >= 2.5 * rate) / 2
    with av.open(path, "w") as file:
        stream = file.add_stream("aac", rate, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.stack([tone, tone]), "fltp", "stereo")
        frame.sample_rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    (tmp_path / "a.txt").write_text("hello")
    assert spoken(tmp_path)[0][:2] == pytest.approx((0, 4), abs=0.06)
    samples = Sound.open(path).stretch(2, 3, rate)
    assert samples.shape == (rate,)
    assert np.argmax(abs(samples) > 0.2) / rate == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(("speakers", "apart"), [(3, False), (12, True)])
def test_speakers_are_kept_apart_where_there_are_enough(tmp_path, speakers, apart):
    for i in range(60):
        silence(tmp_path / f"s{i % speakers}_{i}.wav", 0.1)
        (tmp_path / f"s{i % speakers}_{i}.txt").write_text(f"word {'a' * (i + 1)}")
    splits = split_corpus(tmp_path, CorpusOptions(speaker="^[^_]+"), Normaliser("mdw"))
    sets = [{record["speaker"] for record in records} for _, records in splits.values()]
    assert all(sets)
    assert (sum(map(len, sets)) == speakers) == apart
    assert len(splits["train"][1]) >= 40

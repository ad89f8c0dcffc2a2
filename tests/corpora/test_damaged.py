"""Whatever has happened to a file, its reader gives a result or one line."""

import bz2
import gzip
import io
import json
import lzma
import struct
import tarfile
import zipfile
import zlib

import numpy as np
import pytest
import soundfile

from plm.annotations import elan, elan_edit
from plm.annotations.document import Document, Segment
from plm.audio.files import probe
from plm.audio.sound import Sound
from plm.corpora.bibles.chapters import Chapters
from plm.corpora.bibles.sources import read_verses
from plm.corpora.corpus import ReadOptions, describe
from plm.corpora.manifests import write_manifests
from plm.corpora.speech import read_corpus
from plm.errors import InputError
from plm.files import lines
from plm.lattice.word import Word
from tests.corpora.test_bibles import SAMPLES, USFM
from tests.corpora.test_importers import EAF, GRID, silence
from tests.damage import fuzz

RECORDING = {"id": "r", "sources": [{"type": "file", "channels": [0], "source": "r.wav"}]}
FASTER = RECORDING | {"transforms": [{"name": "Speed", "kwargs": {"factor": 1.1}}]}
SUPERVISION = {"id": "u", "recording_id": "r", "start": 0.5, "duration": 1, "channel": 0, "text": "a b"}
SUPERVISION |= {"speaker": "s", "custom": {"raw_text": "A b"}}
CUT = {"id": "c", "start": 1, "duration": 2, "recording": FASTER, "supervisions": [SUPERVISION]}
CALL = "BABEL_OP2_202_10524_20131009_200043_inLine"
CORPORA = {
    "kaldi": {
        "wav.scp": "r r.wav\n",
        "segments": "u r 0.5 1.5\nv r 2 -1 0\n",
        "text": "u a b\nv c\n",
        "utt2spk": "u s\nv s\n",
    },
    "lhotse": {"recordings.jsonl": json.dumps(FASTER), "supervisions.jsonl": json.dumps(SUPERVISION)},
    "cuts": {"cuts.jsonl": json.dumps(CUT)},
    "common voice": {"validated.tsv": 'client_id\tpath\tsentence\tgender\ns\tr.wav\t"A ""b"""\tmale\n'},
    "babel": {f"transcription/{CALL}.txt": "[0.000]\n<breath> a *b*\n[1.5]\n(()) c_d\n[3.25]\n"},
    "elan": {"first story.eaf": EAF},
    "praat": {"r.TextGrid": GRID},
    "beside": {"r.txt": "a b\nc\n"},
    "list": {"list": "; title\nr.wav: a b\nclips/r: c\n"},
}


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in CORPORA for name in CORPORA[kind]])
def test_speech_corpora(tmp_path, kind, name):
    folder = tmp_path / "corpus"
    for audio in ("r.wav", "clips/r.wav", "first story.wav", f"audio/{CALL}.wav"):
        silence(folder / audio)
    for file, text in CORPORA[kind].items():
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_text(text, encoding="utf-8")
    listed = folder / "list" if kind == "list" else None
    options = ReadOptions(transcripts=listed, tiers=("tx@*",) if kind == "elan" else ())

    def read(_):
        corpus = read_corpus(folder, options)
        describe(corpus.supervisions.values())
        for record in corpus.supervisions.values():
            assert 0 <= record["start"] <= record["start"] + record["duration"] <= 4.001
            record["text"].encode(), record["custom"]["raw_text"].encode()
        return corpus

    write_manifests(tmp_path / "out", corpus := read(None))
    assert read_corpus(tmp_path / "out", options).supervisions == corpus.supervisions
    fuzz(folder / name, CORPORA[kind][name].encode(), read)


def test_an_elan_file_that_gets_new_tiers(tmp_path):
    def add(path):
        segment = Segment(1, 2, "a", (Word("a", 1, 2, 0.5),), tier="new", checked=False)
        elan_edit.eaf_text_with(Document([segment], audio=str(tmp_path / "first story.wav")), path)

    fuzz(tmp_path / "a.eaf", EAF.encode(), add, 100)


def verses(path):
    return [(text + reference).encode() for text, reference in read_verses(path)]


@pytest.mark.parametrize("sample", SAMPLES)
def test_bibles(tmp_path, sample):
    fuzz(tmp_path / "bible", SAMPLES[sample].encode(), verses, 20)


@pytest.mark.parametrize("sample", ["usfm", "csv", "names", "json maps"])
def test_chapters(tmp_path, sample):
    fuzz(tmp_path / "bible", SAMPLES[sample].encode(), Chapters, 20)


def zipped(data, name="a/MRK.usfm"):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        (member := tarfile.TarInfo("é/MRK.usfm")).size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()[:3072]


PACKINGS = {
    "zip": zipped,
    "tar": tarred,
    "tar.gz": lambda data: gzip.compress(tarred(data), mtime=0),
    "gz": lambda data: gzip.compress(data, mtime=0),
    "bz2": bz2.compress,
    "xz": lzma.compress,
}


@pytest.mark.parametrize("suffix", PACKINGS)
def test_archives_and_compression(tmp_path, suffix):
    fuzz(tmp_path / f"bible.{suffix}", PACKINGS[suffix](USFM.encode()), verses)


@pytest.mark.parametrize("name", ["mods.d/a.conf", "a/nt.bzs", "a/nt.bzv", "a/nt.bzz"])
def test_sword_modules(tmp_path, name):
    block = zlib.compress(text := b"Mtu <note>ni</note>alikuja")
    verse, nothing = struct.pack("<IIH", 0, 0, len(text)), bytes(10)
    files = {
        "mods.d/a.conf": b"[A]\nDataPath=./a/\nModDrv=zText\nSourceType=OSIS\nEncoding=UTF-8\n",
        "a/nt.bzs": struct.pack("<III", 0, len(block), len(text)),
        "a/nt.bzv": nothing * 4 + verse + nothing * 8300,  # four headings come before Matthew 1:1
        "a/nt.bzz": block,
    }
    for file, data in files.items():
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_bytes(data)
    assert list(read_verses(tmp_path)) == [("Mtu alikuja", "Matt 1:1")]
    fuzz(tmp_path / name, files[name], lambda _: verses(tmp_path), 4)


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3", "aiff"])
def test_sound_files(tmp_path, capfd, suffix):
    def read(path):
        if info := probe(path):
            end = min(info.frames / info.rate, 1)
            Sound.open(path).stretch(end / 2, end, info.rate)
        list(Sound.open(path).stream(16000))

    count = 100 if suffix in ("wav", "aiff") else 4000  # so that much of the damage is to the header
    soundfile.write(path := tmp_path / f"a.{suffix}", np.sin(np.arange(count) / 9) / 2, 16000)
    fuzz(path, path.read_bytes(), read, 20)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["a.eaf", "a.TextGrid", "a.txt", "usfm", "usx", "json maps", "csv", "codes"])
def test_a_file_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(lines, "MAX_WHOLE_BYTES", 1 << 20)
    text = (SAMPLES | {"a.eaf": EAF, "a.TextGrid": GRID, "a.txt": "a"})[name]
    (tmp_path / name).write_bytes(gzip.compress(text.encode() + b"\n" * (1 << 20)))
    silence(tmp_path / "a.wav")
    with pytest.raises(InputError, match="may hold 1 MB"):
        verses(tmp_path / name) if name in SAMPLES else read_corpus(tmp_path, ReadOptions())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"<osis>" + b"<q>" * 300 + b"</q>" * 300 + b"</osis>", "depth"),
        (b'{"a":' * 101 + b"1" + b"}" * 101, "nested over 100 deep"),
        (b'{"a":' * 100_000, "nested over 100 deep"),
        (zipped(b"", "a/" * 60 + "MRK.usfm"), "nested over 50 deep"),
    ],
    ids=["xml", "json", "endless json", "zip"],
)
def test_deep_nesting_is_refused(tmp_path, data, cause):
    (tmp_path / "bible").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        verses(tmp_path / "bible")


def test_deep_tiers_are_refused(tmp_path):
    tiers = "".join(f'<TIER TIER_ID="{i}" PARENT_REF="{i + 1}" LINGUISTIC_TYPE_REF="t"/>' for i in range(60))
    (tmp_path / "a.eaf").write_text(EAF.replace("</TIME_ORDER>", f"</TIME_ORDER>{tiers}"), encoding="utf-8")
    with pytest.raises(InputError, match="nested 50 deep"):
        elan.read_tiers(tmp_path / "a.eaf")


def test_a_textgrid_whose_end_is_past_any_number(tmp_path):
    (tmp_path / "a.TextGrid").write_text(GRID.replace("xmax = 3", "xmax = " + "9" * 400), encoding="utf-8")
    with pytest.raises(InputError, match="damaged TextGrid"):
        read_corpus(tmp_path, ReadOptions())

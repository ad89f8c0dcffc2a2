import pytest

from plm.annotations.document import Document, Segment
from plm.annotations.files import read_document, write_document
from plm.corpora.corpus import ReadOptions
from plm.corpora.pairing import MISSING, NAMESAKE, TOO_SHORT
from plm.corpora.speech import read_corpus
from tests.corpora.test_accounting import eaf, textgrid, write
from tests.corpora.test_importers import silence


def paired(folder, files):
    """`a.eaf>link` links to a recording, and `a.wav<` is too short. Each file's text is its own name."""
    for file in [*files.split(), "sound.eaf", "sound.wav"]:
        name, _, link = file.partition(">")
        if name.endswith((".eaf", ".TextGrid")):
            write(folder / name, eaf(name, link) if name.endswith(".eaf") else textgrid(name))
        else:
            silence(folder / name.rstrip("<"), 0.2 if name.endswith("<") else 1)
    corpus = read_corpus(folder, ReadOptions(tiers=("tx",)))
    found = {one.place: why for why, items in corpus.dropped.left_out.items() for one in items if one.place}
    for one in corpus.supervisions.values():
        audio = corpus.recordings[one["recording_id"]]["sources"][0]["source"]
        found[one["text"]] = audio.removeprefix(f"{folder}/")
    return [found[name] for file in files.split() if (name := file.partition(">")[0]) in found]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        # Moved, converted, renamed or rearranged.
        ("a.eaf>file:///C:/old/b.wav b.flac", ["b.flac"]),
        ("a.eaf>file:///C:/old/b.wav a.wav", ["a.wav"]),
        ("elan/a.eaf>a.wav audio/a.wav", ["audio/a.wav"]),
        ("grids/a.TextGrid Aufnahmen/day1/a.wav", ["Aufnahmen/day1/a.wav"]),
        ("ours/a.eaf>file:///D:/tapes/a.wav tapes/a.wav", ["tapes/a.wav"]),
        ("eaf/1/a.eaf eaf/2/a.eaf wav/1/a.wav wav/2/a.wav", ["wav/1/a.wav", "wav/2/a.wav"]),
        ("1/eaf/a.eaf 2/eaf/a.eaf 2/audio/a.wav", [NAMESAKE, "2/audio/a.wav"]),
        ("eaf/ana.eaf>a.wav eaf/ali.eaf>a.wav wav/a.wav", ["wav/a.wav"] * 2),
        # SayMore.
        ("s/a.wav.annotations.eaf s/a.wav s/a.wav.oralAnnotations.wav", ["s/a.wav"]),
        ("s/a_StandardAudio.wav.annotations.eaf>a_StandardAudio.wav s/a.mp3", ["s/a.mp3"]),
        # Namesakes.
        ("2021/z.eaf>z.wav 2023/z.eaf>z.wav 2021/z.wav", ["2021/z.wav", NAMESAKE]),
        ("2023/z.eaf>z.wav 2021/z.wav", [NAMESAKE]),
        ("ana/frog.TextGrid juan/frog.wav", [NAMESAKE]),
        ("2021/z.eaf 2023/z.eaf audio/z.wav", [NAMESAKE] * 2),
        ("z.eaf 2021/z.wav 2023/z.wav", [NAMESAKE]),
        ("z.eaf 2021/z.eaf 2021/z.wav", [NAMESAKE, "2021/z.wav"]),
        ("elan/z.eaf>file:///C:/2023/z.wav 2021/z.wav", [NAMESAKE]),
        ("2023/z.eaf>file:///E:/FOLDER01/z.wav 2021/FOLDER01/z.wav", [NAMESAKE]),
        ("a.eaf>lost.wav b.eaf>a.wav a.wav", [NAMESAKE, "a.wav"]),
        ("a.eaf>a.wav b.wav", [MISSING]),
        ("a.eaf>a.wav a.wav<", [TOO_SHORT]),
        ("elan/a.eaf>a.wav audio/a.wav<", [TOO_SHORT]),
    ],
)
def test_a_recording_is_taken_only_if_it_is_surely_the_files_own(tmp_path, files, expected):
    assert paired(tmp_path, files) == expected


@pytest.mark.parametrize(("seconds", "kept"), [(3.2, 3), (2.2, 0)])
def test_one_late_annotation_is_a_slip_and_more_are_another_recording(tmp_path, seconds, kept):
    write_document(Document([Segment(n, n + 1, "neno") for n in range(4)]), tmp_path / "a.eaf")
    silence(tmp_path / "a.wav", seconds)
    write(tmp_path / "b.TextGrid", textgrid("neno"))
    silence(tmp_path / "b.wav")
    assert len(read_corpus(tmp_path, ReadOptions()).supervisions) == kept + 1


def test_a_saymore_session_needs_no_option(tmp_path):
    text = (
        eaf("habari", "a.wav").replace('"tx"', '"Transcription"').replace('"ft"', '"Phrase Free Translation"')
    )
    write(tmp_path / "a.wav.annotations.eaf", text)
    for name in ("a.wav", "a.wav.oralAnnotations.wav", "a.wav_Annotations/0_to_1_Careful.wav"):
        silence(tmp_path / name)
    corpus = read_corpus(tmp_path, ReadOptions())
    assert [one["text"] for one in corpus.supervisions.values()] == ["habari"]
    assert not corpus.dropped.left_out


def test_trigraphs_are_read_as_praat_shows_them_and_a_backslash_comes_back(tmp_path):
    write(path := tmp_path / "a.TextGrid", textgrid(r"ba\ng\sw \sha\:f e\'^\-5 \bsng \qq 5\% ."))
    assert read_document(path).text == "baŋə ʃaː e\u0301˥ \\ng \\qq 5%."
    write_document(read_document(path), tmp_path / "b.TextGrid")
    assert read_document(tmp_path / "b.TextGrid").text == read_document(path).text

"""Only checked speech reaches a corpus, whatever kind of corpus the corrected file lies in."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

from plm.aligning.inputs import read_material
from plm.annotations.document import Document, Segment
from plm.annotations.elan_edit import eaf_text_with
from plm.annotations.files import write_document
from plm.audio.sound import Sound
from plm.cli.main import main
from plm.corpora.corpus import UNCHECKED, ReadOptions
from plm.corpora.manifests import write_manifests
from plm.corpora.measurements import Measurements
from plm.corpora.prepare import CorpusOptions, split_corpus
from plm.corpora.speech import read_corpus
from plm.errors import InputError
from plm.files.draft_texts import note_draft
from plm.tasks.digests import Memo
from plm.text.normalise import Normaliser
from tests.annotations.test_marks import ROWS, A, B, drafts, editor

FIXED = "habari za jioni"


def noise(path, seconds=12):
    """It differs from file to file, and changes as speech does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(list(f"{path.parent.name}{path.stem}".encode()))
    soundfile.write(path, random.normal(0, 0.1, 8000 * seconds), 8000)
    return path


def corrected(audio, suffix=".eaf", tier="plm", **fields):
    """The second of its three drafts is edited."""
    path = audio.with_suffix(suffix)
    write_document(replace(drafts(tier=tier, **fields), audio=str(audio)), path)
    file = editor(path)
    file.put(file.names()[0], [ROWS[0], (4, 6.5, FIXED), ROWS[2]])
    file.save()
    return path


def texts(source, **options):
    return sorted(one["text"] for one in read_corpus(source, ReadOptions(**options)).supervisions.values())


def with_texts(folder, *said):
    for text in said:
        noise(folder / f"{text}.wav", 1).with_suffix(".txt").write_text(text)


def kaldi(folder, audio, *said):
    folder.mkdir(exist_ok=True)
    (folder / "wav.scp").write_text("".join(f"{t} {noise(audio / f'{t}.wav', 1)}\n" for t in said))
    (folder / "text").write_text("".join(f"{text} {text}\n" for text in said))


def splits(folder, more=(), untranscribed=(), measured=None, **options):
    found = split_corpus(
        folder,
        CorpusOptions(**options),
        Normaliser("und"),
        more,
        untranscribed=untranscribed,
        measured=measured,
    )
    return {name: sorted(one["text"] for one in records) for name, (_, records) in found.items()}


@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid"])
@pytest.mark.parametrize("tiers", [(), ("plm",), ("*",), ("tx",)])
def test_only_checked_drafts_are_read_and_the_rest_are_counted(tmp_path, suffix, tiers):
    corrected(noise(tmp_path / "a.wav"), suffix, speaker="Ana")
    corpus = read_corpus(tmp_path, ReadOptions(tiers=tiers))
    assert [(key, one["text"], one["speaker"]) for key, one in corpus.supervisions.items()] == [
        ("a-00002", FIXED, "Ana")
    ]
    file = f"a{suffix}, '{'plm' if suffix == '.eaf' else 'plm@Ana'}'"
    assert corpus.describe_unused() == [
        f"dropped 2: {UNCHECKED} ({file} at 0.5 s: a-00001, {file} at 7.5 s: a-00003)"
    ]


def test_a_draft_that_is_typed_again_is_named_until_it_is_marked(tmp_path):
    write_document(drafts(), path := noise(tmp_path / "a.wav").with_suffix(".eaf"))
    file = editor(path)
    file.put("tx", [(0.4, 3.1, A), (4, 6.5, FIXED)])
    file.save()
    said = read_corpus(tmp_path, ReadOptions(tiers=("tx",))).describe_dropped()[0]
    assert said.endswith("`plm mark FILE --tier NAME` (a.eaf, 'tx' at 0.4 s: a-00001)")
    assert main(["mark", str(path), "--tier", "tx"]) == 0
    assert texts(tmp_path, tiers=("tx",)) == [FIXED, A]


def test_a_speaker_is_named_by_renaming_their_tier(tmp_path):
    file = editor(corrected(noise(tmp_path / "a.wav"), speaker="speaker1"))
    for name, speaker in (("plm", "a-speaker1"), ("plm@Ana", "Ana")):
        file.rename("plm", name)
        file.save()
        assert [one["speaker"] for one in read_corpus(tmp_path, ReadOptions()).supervisions.values()] == [
            speaker
        ]


def test_a_file_of_drafts_alone_says_how_to_mark_them(tmp_path):
    write_document(drafts(), noise(tmp_path / "a.wav").with_suffix(".eaf"))
    with pytest.raises(InputError, match=r"dropped 3: .*plm mark"):
        read_material(tmp_path)


def test_a_persons_tier_wins_and_plms_serves_for_the_rest(tmp_path):
    path = noise(tmp_path / "a.wav").with_suffix(".eaf")
    write_document(Document([Segment(3, 6, "habari yako", tier="tx")]), path)
    path.write_text(eaf_text_with(drafts(), path))
    assert texts(tmp_path) == ["habari yako"]
    file = editor(path)
    file.put("auto", [(0.5, 3.1, A.title()), (4, 6.5, FIXED), ROWS[2]])
    file.save()
    assert texts(tmp_path, tiers=("tx",)) == [A.title(), "habari yako"]
    with pytest.raises(InputError, match=r"several tiers have text.*'tx'.*'auto' \(3, [^)]*\)$"):
        texts(tmp_path)  # it may be a translation


@pytest.mark.parametrize("speaker", ["", "speaker1", "Ana"])
def test_a_persons_tier_is_scored_against_the_unchecked_draft_that_it_covers(tmp_path, speaker, capsys):
    write_document(Document([Segment(4, 6.5, FIXED, tier="tx", speaker="Ana")]), path := tmp_path / "a.eaf")
    path.write_text(eaf_text_with(drafts(speaker=speaker), path))
    assert main(["score", str(path), str(path), "--tier", "tx"]) == 0
    assert "[ 2 / 3, 1 ins, 0 del, 1 sub ]" in capsys.readouterr().out


def test_a_persons_file_wins_over_plms_for_the_same_recording(tmp_path):
    audio = noise(tmp_path / "a.wav")
    file = editor(corrected(audio))
    file.put("plm", [(0.5, 3, "watu"), (4, 6.5, FIXED)])
    file.save()
    write_document(Document([Segment(4, 6, "habari yako", tier="tx")]), audio.with_suffix(".TextGrid"))
    assert texts(tmp_path) == ["habari yako", "watu"]


@pytest.mark.parametrize("kind", ["texts", "list", "kaldi", "lhotse", "common voice", "table"])
def test_a_corrected_file_is_used_in_a_corpus_of_any_kind(tmp_path, kind):
    options, source = {}, tmp_path
    if kind in ("kaldi", "lhotse"):
        kaldi(tmp_path, tmp_path / "wav", "moja")
        if kind == "lhotse":
            write_manifests(tmp_path, read_corpus(tmp_path, ReadOptions()))
            (tmp_path / "wav.scp").unlink()
    elif kind == "texts":
        with_texts(tmp_path, "moja")
    else:
        noise(tmp_path / "clips" / "moja.wav", 1)
        if kind == "list":
            options["transcripts"] = tmp_path / "list.txt"
            options["transcripts"].write_text("moja:moja\n")
        else:
            (tmp_path / "validated.tsv").write_text("path\tsentence\nmoja.wav\tmoja\n")
    if kind == "table":
        source, options["around"] = tmp_path / "validated.tsv", (tmp_path,)
    corrected(noise(tmp_path / "clips" / "story.wav"))
    (tmp_path / "clips" / "broken.eaf").write_text("<")
    corpus = read_corpus(source, ReadOptions(**options))
    assert sorted(one["text"] for one in corpus.supervisions.values()) == [FIXED, "moja"]
    assert list(corpus.dropped.left_out) == ["the annotation file cannot be used", UNCHECKED]


def test_the_corpus_own_transcript_comes_before_a_corrected_draft(tmp_path):
    corrected(noise(tmp_path / "a.wav"))
    (tmp_path / "a.txt").write_text("yote")
    assert texts(tmp_path) == ["yote"]


@pytest.mark.parametrize("place", ["corpus/train", "corpus/new", "wav", "field/2024"])
def test_with_given_splits_a_corrected_file_goes_to_train_alone(tmp_path, place):
    (corpus := tmp_path / "corpus").mkdir()
    for name, text in (("train", "moja"), ("dev", "mbili"), ("test", "tatu")):
        kaldi(corpus / name, tmp_path / "wav", text)
    corrected(noise(tmp_path / place / "story.wav"))
    assert splits(corpus, untranscribed=[tmp_path / "field"]) == {
        "train": [FIXED, "moja"],
        "dev": ["mbili"],
        "test": ["tatu"],
    }
    unused = read_corpus(corpus / "test", ReadOptions()).describe_unused()
    assert ("story.eaf" in "".join(unused)) == (place == "wav")


@pytest.mark.parametrize("is_more", [False, True])
@pytest.mark.parametrize("copy", ["same", "converted"])
def test_a_corrected_copy_of_held_out_audio_is_not_trained_on(tmp_path, copy, is_more, monkeypatch):
    for name, text in (("train", "moja"), ("dev", "mbili")):
        with_texts(tmp_path / "corpus" / name, text)
    (held := noise(tmp_path / "corpus" / "test" / "tatu.wav")).with_suffix(".txt").write_text("tatu")
    (folder := tmp_path / ("more" if is_more else "corpus/train")).mkdir(exist_ok=True)
    if copy == "same":
        shutil.copy(held, audio := folder / "again.wav")
    else:
        samples = resample_poly(np.concatenate([np.zeros(1234), soundfile.read(held)[0]]), 2, 1)
        soundfile.write(audio := folder / "again.flac", samples / 2, 16000)
    corrected(audio)
    file = editor(corrected(noise(folder / "other.wav")))
    file.put("plm", [(4, 6.5, "nne")])
    file.save()
    given = {"train": "train", "dev": "dev", "test": "test", "more": [folder] if is_more else []}
    for _ in range(2):  # the second run decodes nothing
        memo = Memo(tmp_path / "memo")
        found = splits(tmp_path / "corpus", measured=Measurements(memo=memo), **given)
        assert found["train"] == ["moja", "nne"]
        memo.save()
        monkeypatch.setattr(Sound, "stretch", None)


def test_a_text_that_plm_wrote_is_a_draft_while_a_line_of_it_is_left(tmp_path):
    with_texts(tmp_path / "a", "moja")
    note_draft("moja\n", tmp_path / "a" / "moja.wav", ".txt")  # plm only agrees
    note_draft(f"{A}\n{B}\n", noise(tmp_path / "a" / "story.wav"), ".txt")
    text = (tmp_path / "a").rename(tmp_path / "b") / "story.txt"
    for written in (f"{A} {B}", f"{A}\r\n{FIXED}\r\n"):
        text.write_text(written)
        assert texts(text.parent) == ["moja"]
        with pytest.raises(InputError, match="plm mark"):
            read_material(text.with_suffix(".wav"), text=text)
    assert main(["mark", str(text)]) == 0 and texts(text.parent) == ["moja", f"{A} {FIXED}"]
    text.write_text(f"{A}!\n{FIXED}\n")
    assert texts(text.parent) == ["moja", f"{A}! {FIXED}"]

import gzip
import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from plm.corpora.corpus import ReadOptions
from plm.corpora.prepare import CorpusOptions, prepare_corpus, split_corpus
from plm.corpora.speech import read_corpus
from plm.errors import InputError
from plm.text.normalise import Normaliser

SWAHILI = Normaliser("swa")


def record(path, seconds=3.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.zeros(int(8000 * seconds)), 8000)


def supervisions(folder):
    with gzip.open(folder / "supervisions.jsonl.gz") as file:
        return {entry["id"]: entry for entry in map(json.loads, file)}


@pytest.fixture
def kaldi(tmp_path):
    record(tmp_path / "the audio/r1.wav")
    folder = tmp_path / "train"
    folder.mkdir()
    (folder / "wav.scp").write_text("r1 the audio/r1.wav\nr2 gone.wav\n")
    (folder / "segments").write_text("u1 r1 1.0 -1\nu2 r1 0 3.2\nu3 r1 2 9\nu4 r2 0 1\nu5 r1 0 1\n")
    (folder / "text").write_bytes(
        b"\xef\xbb\xbfu1\tHabari, [noise] yako?\r\n\r\nu2 a\nu3 b\nu4 c\nu5 <unk>\n"
    )
    (folder / "utt2spk").write_text("u1 ana\nu2 ali\n")
    return folder


def test_kaldi_segments_and_what_is_dropped(plm, kaldi, tmp_path):
    status, out, _ = plm("import", kaldi, "--lang", "swa", "--out", tmp_path / "out")
    kept = supervisions(tmp_path / "out")
    assert status == 0
    assert {key: (s["start"], s["duration"]) for key, s in kept.items()} == {"u1": (1, 2), "u2": (0, 3)}
    assert (kept["u1"]["text"], kept["u1"]["custom"]["raw_text"]) == ("habari yako", "Habari, [noise] yako?")
    for line in (
        "2 speakers",
        "outside the recording (u3)",
        "unreadable (u4)",
        "not written out (u5: <unk>)",
    ):
        assert line in out


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("wav.scp", "r1 sox r1.flac -t wav - |", "wav.scp:1: r1 is a command"),
        ("segments", "u1 r1 1,5 2", "segments:1: expected"),
        ("segments", "u1 r1 0 nan", "segments:1: expected"),
        ("text", "u1 a\nu1 b", "text:2: id 'u1' appears twice"),
        ("wav.scp", "r1 gone.wav", "no usable utterance; dropped 5: the audio is missing"),
    ],
)
def test_bad_kaldi_files_are_refused(plm, kaldi, tmp_path, name, content, cause):
    (kaldi / name).write_text(content)
    status, _, err = plm("import", kaldi, "--out", tmp_path / "out")
    assert status == 1 and cause in err and not (tmp_path / "out").exists()


def test_manifests_are_read_back_but_never_overwritten_or_run(plm, kaldi, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    plm("import", kaldi, "--out", first)
    assert plm("import", first, "--out", second)[0] == 0
    assert supervisions(first) == supervisions(second)
    assert plm("import", first, "--out", first)[0] == 1
    manifest = first / "recordings.jsonl.gz"
    manifest.write_bytes(
        gzip.compress(gzip.decompress(manifest.read_bytes()).replace(b'"file"', b'"command"'))
    )
    assert "command is never read" in plm("import", first, "--out", second)[2]


def test_importing_needs_no_torch(kaldi, tmp_path):
    code = "import sys; from plm.cli.main import main; sys.exit(main() or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, "import", kaldi, "--out", tmp_path / "out"], check=True)


def test_text_files_beside_the_audio(tmp_path):
    for name in ("ana_1.v2", "ali_2"):
        record(tmp_path / "day" / f"{name}.wav")
    (tmp_path / "day/ana_1.v2.mb").write_text("Wó\ntwεrε\n")
    corpus = read_corpus(tmp_path, ReadOptions(suffix=".mb", speaker="^[^_]+"), Normaliser("mdw"))
    assert [(s["id"], s["speaker"], s["text"]) for s in corpus.supervisions.values()] == [
        ("ana_1.v2", "ana", "wó twεrε")
    ]
    with pytest.raises(InputError, match="--suffix"):
        read_corpus(tmp_path, ReadOptions())


def test_a_list_of_sentences(tmp_path):
    for name in ("a/at", "b/at", "b/only", "beep", "twice"):
        record(tmp_path / f"{name}.wav")
    (tmp_path / "list").write_text(
        "; Title\na/at: Uno: dos\nonly.wav:tres\nbeep: (beep)\ntwice: x\ntwice: y\n"
    )
    corpus = read_corpus(tmp_path, ReadOptions(transcripts=tmp_path / "list"), Normaliser("spa"))
    assert {key: s["text"] for key, s in corpus.supervisions.items()} == {"a-at": "uno dos", "b-only": "tres"}
    assert sorted(key for keys in corpus.dropped.by_reason().values() for key in keys) == [
        "b-at",
        "beep",
        "twice",
    ]


def sentences(folder, seed):
    texts = [f"neno {a}{b}" for a in "abcde" for b in "abcd"]
    texts += [f"{text.upper()}!" for text in texts] + ["watu 13", "g20 leo", "ndefu sana"]
    np.random.default_rng(seed).shuffle(texts)
    for number, text in enumerate(texts):
        record(folder / f"deep/wav/{number}.wav", 2 if text == "ndefu sana" else 0.1)
    (folder / "deep/list.txt").write_text("".join(f"{number}:{text}\n" for number, text in enumerate(texts)))
    options = CorpusOptions(train="0.wav", transcripts="list.*", held_out=0.2, held_out_max_seconds=1)
    return {
        name: {s["text"] for s in split}
        for name, (_, split) in split_corpus(folder, options, SWAHILI).items()
    }


def test_splits_keep_equal_sentences_together_whatever_the_file_names(tmp_path):
    splits = sentences(tmp_path / "one", 1)
    assert splits == sentences(tmp_path / "two", 2)
    assert [len(split) for split in splits.values()] == [
        14,
        4,
        4,
    ]
    assert len(set.union(*splits.values())) == 22
    assert {"watu kumi na tatu", "ndefu sana"} <= splits["train"]


def test_more_speech_is_trained_on_and_changes_no_held_out_set(tmp_path):
    for folder, last in (("own", "neno"), ("more", "soma")):
        for number, text in enumerate([*"abcdefghi", last]):
            record(tmp_path / folder / f"{number}.wav", 0.1)
            (tmp_path / folder / f"{number}.txt").write_text(text)
    before = split_corpus(tmp_path / "own", CorpusOptions(), SWAHILI)
    after = split_corpus(tmp_path / "own", CorpusOptions(), SWAHILI, [tmp_path / "more"])
    assert (after["dev"], after["test"]) == (before["dev"], before["test"])
    files = {one["id"]: one["sources"][0]["source"] for one in after["train"][0]}
    added = {s["text"] for s in after["train"][1] if files[s["recording_id"]].startswith(f"{tmp_path}/more")}
    assert added == {s["text"] for s in before["train"][1]} - {"neno"} | {"soma"}
    assert len({s["id"] for s in after["train"][1]}) == len(before["train"][1]) + len(added)


def test_more_speech_loses_what_is_held_out_of_a_copy_that_is_cut_otherwise(tmp_path):
    for folder, spans in (("own", [(n, n + 1) for n in range(10)]), ("more", [(n, n + 2) for n in range(9)])):
        record(tmp_path / folder / "story.wav", 10)
        names = [folder + letter for letter in "abcdefghij"[: len(spans)]]
        (tmp_path / folder / "wav.scp").write_text("story story.wav\n")
        (tmp_path / folder / "text").write_text("".join(f"{name} {name}\n" for name in names))
        rows = (f"{name} story {start} {end}\n" for name, (start, end) in zip(names, spans, strict=True))
        (tmp_path / folder / "segments").write_text("".join(rows))
    splits = split_corpus(tmp_path / "own", CorpusOptions(), SWAHILI, [tmp_path / "more"])
    held = {one["start"] for name in ("dev", "test") for one in splits[name][1]}
    added = {one["start"] for one in splits["train"][1] if one["text"].startswith("more")}
    assert len(held) == 2 and added == set(range(9)) - held - {start - 1 for start in held}


def test_too_few_sentences_to_split(kaldi):
    with pytest.raises(InputError, match="too few different sentences"):
        split_corpus(kaldi.parent, CorpusOptions(), SWAHILI)


def test_given_splits_load_in_lhotse(shared):
    from lhotse import CutSet, validate_recordings_and_supervisions

    splits = prepare_corpus(shared / "data/speech/mboshi", CorpusOptions(train="absent"), Normaliser("mdw"))
    assert {name: len(split[1]) for name, split in splits.items()} == {"train": 4016, "dev": 300, "test": 514}
    validate_recordings_and_supervisions(*splits["dev"])
    cut = next(iter(CutSet.from_manifests(*splits["dev"]).trim_to_supervisions()))
    assert cut.load_audio().shape == (1, round(16000 * cut.supervisions[0].duration))


def test_a_kaldi_segment_may_name_its_channel(kaldi):
    soundfile.write(kaldi.parent / "the audio/r1.wav", np.zeros((8000, 2)), 8000)
    (kaldi / "segments").write_text("u1 r1 0 1 1\nu2 r1 0 1\nu3 r1 0 1 2\n")
    corpus = read_corpus(kaldi, ReadOptions())
    assert {key: s["channel"] for key, s in corpus.supervisions.items()} == {"u1": 1, "u2": [0, 1]}
    assert corpus.dropped.by_reason()["the recording has no such channel"] == ["u3"]


def test_guessed_numbers_are_not_held_out_with_their_speaker(tmp_path):
    for speaker in "abcdefghij":
        for number, text in enumerate([f"neno {speaker}", f"{speaker} 13"]):
            record(tmp_path / f"{speaker}_{number}.wav", 0.1)
            (tmp_path / f"{speaker}_{number}.txt").write_text(text)
    splits = split_corpus(tmp_path, CorpusOptions(speaker="^."), SWAHILI)
    held = splits["dev"][1] + splits["test"][1]
    assert {s["text"].split()[0] for s in held} == {"neno"}
    assert {s["speaker"] for s in held}.isdisjoint(s["speaker"] for s in splits["train"][1])


@pytest.mark.parametrize(("word_rules", "words"), [(1, "ma ka"), (2, "ma˥ ka'")])
def test_the_orthography_is_worked_out_unless_the_rules_are_early(tmp_path, word_rules, words):
    soundfile.write(tmp_path / "a.wav", np.zeros(8000), 8000)
    (tmp_path / "a.txt").write_text("ma˥ [noise] ka'", encoding="utf-8")
    corpus = read_corpus(tmp_path, ReadOptions(), Normaliser("und", word_rules=word_rules))
    assert corpus.supervisions["a"]["text"] == words


def test_speech_in_angle_quotes_is_not_a_tag(kaldi):
    (kaldi / "text").write_text("u1 Alisema <<njoo hapa>> <laugh>")
    assert read_corpus(kaldi, ReadOptions(), SWAHILI).supervisions["u1"]["text"] == "alisema njoo hapa"


def test_text_files_may_have_a_folder_of_their_own(tmp_path):
    for name in ("a/1", "b/1", "b/2"):
        record(tmp_path / f"wavs/{name}.wav")
    for name, text in {"a/1": "moja", "b/1": "mbili", "b/3": "tatu"}.items():
        (tmp_path / "texts" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"texts/{name}.words").write_text(text)
    corpus = read_corpus(tmp_path / "wavs", ReadOptions(transcripts=tmp_path / "texts", suffix=".words"))
    assert {key: one["text"] for key, one in corpus.supervisions.items()} == {"a-1": "moja", "b-1": "mbili"}
    assert len(corpus.describe_unused()) == 2


def test_the_dialogue_of_fish_fillets(tmp_path):
    for name in ("ship/cs/a", "ship/cs/b", "ship/nl/a", "share/jokes/cs/a"):
        record(tmp_path / f"sound/{name}.ogg")
    for name, text in {
        "ship/dialogs_cs": 'dialogId("a", "font_big",\n"A \\"ship\\")")\r\ndialogStr(\n"To je \\"loď\\".")',
        "share/joke_dialogs_cs": 'dialogId("z", "", "")\ndialogId("a", "font_small", "Yes") dialogStr("Jo!")',
    }.items():
        (tmp_path / "script" / name).parent.mkdir(parents=True)
        (tmp_path / f"script/{name}.lua").write_text(text, encoding="utf-8")
    corpus = read_corpus(tmp_path, ReadOptions())
    assert {key: (one["speaker"], one["text"]) for key, one in corpus.supervisions.items()} == {
        "ship-a": ("big", 'To je "loď".'),
        "share_jokes-a": ("small", "Jo!"),
    }
    assert corpus.dropped.by_reason() == {"the transcript is missing or empty": ["ship-b"]}

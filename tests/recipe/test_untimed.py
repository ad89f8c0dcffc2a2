"""Training on speech with no times, in a language of tones whose true times are known."""

import shutil
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile

from plm.acoustic.options import acoustic_options
from plm.acoustic.posteriors import log_softmax
from plm.files.lines import read_text
from plm.pipeline import bundle
from plm.recipe.stages.data import read_records
from plm.recipe.untimed import own
from plm.recipe.untimed.settling import Edges
from plm.recipe.untimed.weak_models import EagerModel
from plm.text.tokens import Tokens
from tests.recipe.conftest import PITCHES, RATE, SETTINGS, speak

CYRILLIC = str.maketrans("aiukmst", "аиукмст")
SYLLABLES = [consonant + vowel for consonant in "kmst" for vowel in "aiu"]
WORDS = [first + second for first in SYLLABLES for second in SYLLABLES][::3]
TABLES = (
    SETTINGS[SETTINGS.index("[language]") :].replace("swa", "mis").replace("effort = 0.3", "effort = 0.01")
)


class Foreign:
    """Stands for the pretrained model. It marks the start of each tone, but is never sure of one."""

    tokens = Tokens.from_symbols(["<blk>", "|", *map(str.upper, PITCHES)])
    sample_rate, frame_seconds = RATE, 0.02

    def __init__(self):
        self.seconds = 0

    def posteriors(self, utterances):
        for key, samples in utterances:
            self.seconds += len(samples) / RATE
            frames = samples[: len(samples) // 160 * 160].reshape(-1, 160)
            waves = np.exp(2j * np.pi * np.outer(np.arange(160) / RATE, [*PITCHES.values()]))
            power = np.abs(frames @ waves)
            best = np.where(power.max(axis=1) > 8, 2 + power.argmax(axis=1), 0)
            scores = np.full((len(frames), len(self.tokens)), -12.0)
            scores[:, 0], starts = 0, np.flatnonzero(np.diff(best, prepend=0) * best)
            scores[starts, best[starts]] = -0.5
            yield key, log_softmax(scores.astype(np.float32))


@pytest.fixture
def foreign(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("K2_PYTHON", "none")
    model, real = Foreign(), bundle.open_acoustic
    monkeypatch.setattr(
        bundle, "open_acoustic", lambda name, **more: model if "wav2vec2" in str(name) else real(name, **more)
    )
    plain = dict.fromkeys(("warp", "time_masking", "frequency_masking"), 0)
    tiny = partial(acoustic_options, width=32, coarse_blocks=1, batch_seconds=8, **plain)
    monkeypatch.setattr(own, "acoustic_options", tiny)
    return model


def settings(sources):
    Path("settings.toml").write_text(f"{sources}\n{TABLES}\n[aligning]\nminutes = 1\nhours = 0.4\n")


def read_aloud(path, count, rng):
    """Record sentences after an introduction, and return the times of each by its words."""
    path.parent.mkdir(exist_ok=True)
    clips, times = [], {}
    for _ in range(count + 1):
        words, begin = rng.choice(WORDS, 5).tolist(), sum(map(len, clips)) / RATE
        clips += [speak(words, rng), rng.normal(0, 0.005, RATE // 4)]
        times[" ".join(words)] = begin, begin + len(clips[-2]) / RATE
    soundfile.write(path, np.concatenate(clips), RATE)
    return dict(list(times.items())[1:])


def make_bible(chapters, rng):
    """The Bible is in Cyrillic letters, and the third verse of each chapter is not read."""
    lines, truth = ["\\id MRK"], {}
    for chapter in range(1, chapters + 1):
        times = read_aloud(Path(f"chapters/B02___{chapter:02}_Marko_____MISWBTN2DA.flac"), 15, rng)
        verses = [text.translate(CYRILLIC) for text in times]
        truth |= dict(zip(verses, times.values(), strict=True))
        verses.insert(2, " ".join(rng.choice(WORDS, 5)).translate(CYRILLIC))
        lines += [f"\\c {chapter}", *(f"\\v {n} {text.capitalize()}." for n, text in enumerate(verses, 1))]
    Path("bible.usfm").write_text("\n".join(lines), encoding="utf-8")
    return truth


def split(name):
    return read_records(Path(f"exp/data/{name}/supervisions.jsonl.gz"))


def check_times(records, truth):
    assert len(records) > 0.8 * len(truth)
    for record in records:
        found = record["start"], record["start"] + record["duration"]
        assert found == pytest.approx(truth[record["text"]], abs=0.55)


def test_from_an_audio_bible_alone_to_a_model(plm, foreign):
    truth = make_bible(5, np.random.default_rng(0))
    shutil.copy(min(Path("chapters").iterdir()), "chapters/jingle.flac")
    settings('audio_bible = "chapters"\nbible = "bible.usfm"')
    status, out, err = plm("train", ".", "--check", "--nj", 1)
    assert (status, foreign.seconds) == (0, 0), err
    assert "jingle: names no book" in err and "5 recordings to align" in err and "(aligning " in out

    status, out, err = plm("train", ".", "--nj", 1)
    assert status == 0, err
    assert 60 < foreign.seconds < 130  # of 190
    check_times([*split("train"), *split("dev"), *split("test")], truth)
    assert "held-out aligned verses" in out
    assert "held out of the verses that plm aligned" in read_text(Path("exp/RESULTS.md"))
    texts = {
        line
        for name in ("bible", "transcripts")
        for line in read_text(Path(f"exp/text/{name}.txt")).split("\n")
    }
    assert truth.keys() - texts == {record["text"] for record in split("dev") + split("test")}
    assert Path("exp/model/plm.json").exists()
    assert "starting" not in plm("train", ".", "--nj", 1)[2]


@pytest.mark.parametrize("is_alone", [True, False])
def test_another_books_text_stops_the_run(plm, foreign, toy_recipe, is_alone):
    rng = np.random.default_rng(0)
    read_aloud(Path("read/story.wav"), 25, rng)
    Path("read/story.txt").write_text("".join(f"{' '.join(rng.choice(WORDS, 5))}\n" for _ in range(25)))
    corpus = "" if is_alone else f'corpus_dir = "{(toy_recipe / "speech files").as_posix()}"'
    settings(f'audio_bible = "read"\n{corpus}')
    status, _, err = plm("train", ".", "--nj", 1)
    assert status == 1 and "another book or language" in err.splitlines()[-1]
    assert Path("exp/aligned/aligner").exists() != is_alone and not Path("exp/data/train").exists()


def test_long_recordings_are_a_corpus(plm, foreign):
    truth = read_aloud(Path("stories/long.wav"), 55, np.random.default_rng(1))
    Path("stories/long.txt").write_text("".join(f"{text.capitalize()}.\n" for text in truth) + "Kaka xxx.\n")
    settings('corpus_dir = "stories"')
    assert plm("train", ".", "--check", "--nj", 1)[0] == 0
    status, _, err = plm("stage", "data", "--recipe", ".", "--exp-dir", "exp", "--nj", 1)
    assert status == 0, err
    check_times([*split("train"), *split("dev"), *split("test")], truth)


def test_beside_transcripts_a_bible_is_only_trained_on(plm, foreign, toy_recipe):
    settings(f'corpus_dir = "{(toy_recipe / "speech files").as_posix()}"')
    stage = partial(plm, "stage", "data", "--recipe", ".", "--exp-dir", "exp", "--nj", 1)
    assert stage()[0] == 0 and not Path("exp/aligned").exists()
    before = [split(name) for name in ("train", "dev", "test")]
    truth = read_aloud(Path("read/story.wav"), 15, np.random.default_rng(2))
    Path("read/story.txt").write_text("\n".join(truth))
    status, _, err = stage("--set", "audio_bible=read")
    assert (status, foreign.seconds) == (0, 0), err
    assert [split("dev"), split("test")] == before[1:]
    check_times([record for record in split("train") if record not in before[0]], truth)
    assert stage()[0] == 0 and split("train") == before[0]


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ('audio_bible = "chapters"', "set bible to its text"),
        ('audio_bible = "music"\nbible = "bible.usfm"', "names no book and chapter"),
        ('audio_bible = "none"', "no such file or folder"),
    ],
)
def test_audio_with_no_text_is_refused_at_once(plm, foreign, sources, message):
    make_bible(1, rng := np.random.default_rng(0))
    read_aloud(Path("music/jingle.wav"), 1, rng)
    settings(sources)
    status, _, err = plm("train", ".")
    assert status == 1 and message in err.splitlines()[-1]


def test_an_eager_model_halves_the_blank_and_the_boundary_and_lets_the_blank_stand_for_both():
    model = Mock(tokens=Tokens.from_symbols(["<blk>", "|", "a"]))
    model.posteriors.return_value = [("one", np.log([[0.6, 0.2, 0.2]]))]
    [(_, scores)] = EagerModel(model, np.log(2)).posteriors([])
    np.testing.assert_allclose(np.exp(scores), [[4 / 7, 1 / 7, 2 / 7]], rtol=1e-5)


@pytest.mark.parametrize(
    ("earlier", "stays"),
    [((1.1, 2.8), True), ((0.9, 3.3), True), ((1.0, 3.4), False), ((1.24, 2.76), False), ((5.0, 3.0), False)],
)
def test_an_utterance_keeps_earlier_times_that_hold_its_words(earlier, stays):
    words = [["a", 1.15, 1.0, 1], ["b", 2.5, 1.3, 1]]
    new = {"recording_id": "r", "start": 1.0, "duration": 3.0, "alignment": {"word": words}}
    old = {"recording_id": "r", "start": earlier[0], "duration": earlier[1]}
    assert Edges([old]).settle(new) == (new | old if stays else new)
    assert Edges([old | {"recording_id": "other"}]).settle(new) == new

"""`plm train` after more speech. Each test starts from a copy of one finished run."""

import json
import os
import re
import shutil
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import soundfile

from plm.acoustic.options import AcousticOptions
from plm.cli.main import main
from plm.corpora.identity import Utterance
from plm.corpora.manifests import record_lines
from plm.files.temporary import aside_for
from plm.lexicon.entries import read_lexicon
from plm.recipe import final_model, learning
from plm.recipe.brief_lesson import plan_brief_lesson
from plm.recipe.continuing import has_lost_recording, lm_start
from plm.recipe.last_run import Past
from plm.recipe.runner import run_stage
from plm.recipe.schedule import Lesson
from plm.recipe.settings import read_recipe
from plm.recipe.stages.data import read_records
from plm.recipe.train import model_experiment
from plm.text.transcripts import read_transcripts
from tests.recipe.conftest import RATE, SETTINGS, speak

WORDS = ["".join(letters) for letters in product("kms", "aiu", repeat=2)]
OLD, NEW = WORDS[::4], ["tata", "titu", "tuti"]  # the new ones bring a letter


def add(project, name, count, words, said=None):
    rng = np.random.default_rng(len(name))
    for number in range(count):
        sentence = [*rng.choice(OLD, 2), *rng.choice(words, 2)]
        path = project / "speech files" / f"{name}{number}.wav"
        soundfile.write(path, speak(sentence, rng), RATE)
        path.with_suffix(".txt").write_text(" ".join(said or sentence))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    (folder / "speech files").mkdir()
    add(folder, "old", 50, OLD)
    settings = SETTINGS.replace('bible = "bible.txt"', "").replace("max_epochs = 8", "max_epochs = 14")
    (folder / "settings.toml").write_text(settings + "[report]\naudio = false")
    assert main(["train", str(folder), "--nj", "1"]) == 0
    return folder


@pytest.fixture
def project(first, tmp_path):
    return shutil.copytree(first, tmp_path / "project")


@pytest.fixture
def train(plm, project):
    def run(*options):
        status, out, err = plm("train", project, "--nj", 1, *options)
        assert status == 0, err
        return out, err

    return run


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


def runs(project):
    return json.loads((project / "exp/runs.json").read_bytes())["runs"]


def experiment(project, *changes):
    settings = project / "settings.toml"
    return replace(model_experiment(settings, read_recipe(settings, changes), None, 1), continues=True)


def started(err):
    return set(re.findall(r"(\S+): starting", err))


def test_more_speech_goes_on_from_the_scored_model(first, project, train, monkeypatch):
    add(project, "newer", 16, NEW)
    record = json.loads((path := project / "exp/last-run/run.json").read_bytes())
    audio, recording, *_ = record["acoustic"]["speech"][0]
    record["acoustic"]["speech"].append([audio, recording, 9, 10, "an annotation that she deleted", "train"])
    path.write_text(json.dumps(record), encoding="utf-8")
    starts, real = [], learning.train_further

    def spy(exp, start, *args, **options):
        starts.append((weights(start), set(options["new"])))
        real(exp, start, *args, **options)

    monkeypatch.setattr(learning, "train_further", spy)
    out, err = train()
    assert starts == [(weights(first / "exp/scored-model/acoustic"), {f"newer{n}" for n in range(16)})]
    assert "the LSTM goes on" in err and "trying the costs" not in err
    assert re.findall(r"(\d+) were computed", err)[0] == "16"
    assert (project / "exp/data/test/text").read_bytes() == (first / "exp/data/test/text").read_bytes()
    assert set(NEW) <= read_lexicon(project / "exp/scored-model/lexicon.txt").keys()
    assert [run["training"] for run in runs(project)] == ["afresh", "continued"]
    for page in (
        out,
        *((project / "exp" / name).read_text("utf-8") for name in ("RESULTS.md", "report.html")),
    ):
        assert "continued" in page and "not comparable" not in page and "removed (1 of them)" in page

    assert not started(train()[1]) and len(runs(project)) == 2
    assert {"acoustic/model", "lm/transcripts/models"} <= started(train("--afresh")[1])
    assert runs(project)[-1]["training"] == "afresh" and not runs(project)[-1]["why"]


def test_a_brief_lesson_keeps_to_its_length_and_stresses_what_is_new(tmp_path):
    def heard(hours, added):
        cuts = [{"id": f"u{n}_sp0.9", "duration": 6, "custom": {"speed": 0.9}} for n in range(600 * hours)]
        (path := tmp_path / "cuts.jsonl").write_text("".join(record_lines(cuts)))
        lesson, first = Lesson(0.1, new=0.5), AcousticOptions(hours=40, max_epochs=40)
        new = {f"u{n}" for n in range(added)}
        [(sample, _)], _, options = plan_brief_lesson(lesson, first, [(path, {})], [], new, [], tmp_path)
        times = Counter(cut["id"] for cut in read_records(sample))
        assert [times[f"{key}_sp0.9"] for key in new] == [3] * added
        return options.max_epochs, times.total() / 600

    assert heard(1, 100) == (3, pytest.approx(80 / 60))  # four hours in all
    assert heard(20, 100) == (1, pytest.approx(4, rel=0.01))


def test_a_worse_model_is_not_taken_but_its_words_are(first, project, train, monkeypatch):
    def train_badly(exp, start, out, *_, **__):
        options = replace(exp.recipe.acoustic, learning_rate=0, max_epochs=1)
        learning._train(exp, out, options, learning.cuts_of(exp, "train"), [])

    monkeypatch.setattr(learning, "train_further", train_badly)
    add(project, "newer", 8, OLD, said=["mimimi", "kakaka"])
    out, _ = train()
    assert "earlier one is kept" in out and runs(project)[-1]["training"] == "kept"
    for model in ("model", "scored-model"):
        assert weights(project / "exp" / model / "acoustic") == weights(first / "exp" / model / "acoustic")
        assert "mimimi" in read_lexicon(project / "exp" / model / "lexicon.txt")
    assert len(learning.find_start(experiment(project)).new) == 8

    key = next(iter(read_transcripts(project / "exp/data/test/text")))
    (project / "speech files" / f"{key}.txt").unlink()  # which the final model has learnt
    train()
    assert runs(project)[-1]["training"] == "kept"
    assert weights(project / "exp/model/acoustic") != weights(first / "exp/model/acoustic")


def test_a_failed_run_loses_nothing_and_resumes(first, project, plm, train, monkeypatch):
    add(project, "newer", 8, OLD)
    with monkeypatch.context() as patch:
        patch.setattr(final_model, "train_further", lambda *_, **__: 1 / 0)
        assert plm("train", project, "--nj", 1)[0]
    for model in ("model", "last-run/scored-model"):
        assert weights(project / "exp" / model / "acoustic") == weights(first / "exp" / model / "acoustic")
    (project / "exp/model/notes.txt").write_text("hers")
    with monkeypatch.context() as patch:  # as if killed between the two renames that replace a folder
        patch.setattr(os, "getpid", lambda: 999_999_999)
        for folder in (project / "exp/model", project / "exp/last-run"):
            folder.rename(aside_for(folder, replaced=True))
    assert "acoustic/model" not in started(train()[1])
    assert [run["training"] for run in runs(project)] == ["afresh", "continued"]
    assert (project / "exp/model/notes.txt").exists() and not [*project.glob("exp/.partial*")]


def test_an_edited_reference_scores_the_earlier_model_again(first, project, train):
    key, words = next(iter(read_transcripts(project / "exp/data/test/text").items()))
    (project / "speech files" / f"{key}.txt").write_text(" ".join([*words, "kakaka", "mimimi"]))
    out, _ = train()
    before, now = runs(project)
    assert key in read_transcripts(project / "exp/data/test/text") and "not comparable" in out
    assert now["before"] == pytest.approx(now["test"]) != before["test"]
    assert weights(project / "exp/acoustic") == weights(first / "exp/acoustic")


@pytest.mark.parametrize(
    ("change", "reason"),
    [("held out", "now held out"), ("removed", "now removed"), ("doubled", "most of the speech is new")],
)
def test_training_starts_afresh_where_it_must(project, change, reason):
    if change == "removed":
        key = next(iter(read_transcripts(project / "exp/data/train/text")))
        for path in project.glob(f"speech files/{key}.*"):
            path.unlink()
    add(project, "newer", 60 if change == "doubled" else 0, OLD)
    exp = experiment(project, *([("corpus.held_out", 0.2)] if change == "held out" else []))
    for stage in ("data", "lexicon"):
        run_stage(exp, stage)
    for start in (learning.find_start(exp), lm_start(exp, "transcripts")):
        assert reason in start.why_afresh and bool(start.last) == (change == "doubled")


def test_a_model_of_other_settings_is_never_kept(project):
    start = learning.find_start(experiment(project, ("acoustic.width", 24)))
    assert start.why_afresh.endswith("acoustic.width") and not start.last


def test_a_lost_recording_is_told_from_one_that_was_edited_or_converted():
    def speech(audio, name, split="train", text="ka"):
        return [Utterance(audio, name, 0, 1, text, split), Utterance(audio, name, 2, 4, text * 2, split)]

    def is_lost(before, now):
        return has_lost_recording(Past({}, 3, before), now)

    story, heard = speech("1", "story"), speech("1", "story", "untranscribed", "")
    for now in (story[:1], speech("1", "renamed"), speech("2", "story"), speech("2", "renamed"), heard):
        assert not is_lost(story, now)
    assert is_lost(story, speech("2", "another")[:1]) and not is_lost(heard, story[:1])
    assert is_lost(heard, speech("2", "another", "untranscribed", ""))


def test_an_experiment_with_no_record_is_continued_but_not_by_a_recipe(project, plm, train, monkeypatch):
    shutil.rmtree(project / "exp/last-run")
    (project / "exp/runs.json").unlink()
    add(project, "newer", 8, OLD)
    train("--check")
    assert "the acoustic model goes on" in train()[1] and len(runs(project)) == 2
    monkeypatch.setenv("K2_PYTHON", "none")
    _, _, err = plm("stage", "lm", "--recipe", project, "--exp-dir", project / "exp", "--nj", 1)
    assert "lm/transcripts/models: starting (it went on from an earlier model)" in err

"""Learning from untranscribed audio and from held-out speech. The tests share one experiment."""

import json
import pickle
import re
import shutil
from itertools import product

import numpy as np
import pytest
import soundfile

from plm.annotations.document import Document, Segment
from plm.annotations.files import write_document
from plm.cli.main import main
from plm.corpora.prepare import CorpusOptions, split_corpus
from plm.lexicon.entries import read_lexicon
from plm.ngram.load import load_trie
from plm.recipe import final_model, rounds, schedule
from plm.recipe.experiment import HELD_OUT, UNTRANSCRIBED
from plm.recipe.learning import cuts_of
from plm.recipe.pseudo_labels import read_labels
from plm.recipe.settings import read_recipe
from plm.recipe.stages import stage_tasks
from plm.recipe.train import model_experiment
from plm.text.normalise import Normaliser
from plm.text.transcripts import read_transcripts
from tests.recipe.conftest import RATE, SETTINGS, speak

WORDS = ["".join(letters) for letters in product("kmst", "aiu", repeat=2)]
COMMON, RARE, NEW = WORDS[::12], [word for word in WORDS[:70] if word not in WORDS[::12]], WORDS[73:84]
STORY = [[COMMON[number], word, COMMON[-number]] for number, word in enumerate(NEW)]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Each sentence has a word of its own. The untranscribed audio includes a copy of the whole corpus."""
    folder, rng = tmp_path_factory.mktemp("project"), np.random.default_rng(0)
    (corpus := folder / "speech files").mkdir()
    for word in RARE:
        sentence = rng.permutation([word, *rng.choice(COMMON, 3)])
        soundfile.write(corpus / f"{word}.wav", speak(sentence, rng), RATE)
        (corpus / f"{word}.txt").write_text(" ".join(sentence))
    shutil.copytree(corpus, folder / "more/copy")
    story = [part for words in STORY for part in (speak(words, rng), rng.normal(0, 0.005, 2 * RATE))]
    soundfile.write(folder / "more/story.flac", np.concatenate(story), RATE)
    soundfile.write(folder / "more/silence.wav", np.zeros(RATE), RATE)
    (folder / "more/broken.mp3").write_text("no sound")
    settings = SETTINGS.replace('bible = "bible.txt"', 'untranscribed = ["more"]')
    (folder / "settings.toml").write_text(
        settings.replace("max_epochs = 8", "max_epochs = 12") + "[report]\naudio = false"
    )
    assert main(["train", str(folder), "--nj", "1"]) == 0
    return folder


def experiment(project, *changes):
    settings = project / "settings.toml"
    return model_experiment(settings, read_recipe(settings, changes), None, 1)


def test_a_student_learns_the_new_speech_alone_with_its_new_words(project):
    exp = experiment(project)
    assert len(read_transcripts(exp.reference("train"))) < len(RARE)
    labels = read_labels(exp.rounds / "1/labels.json")[0]
    heard = [["".join(entry.split()[1:]) for entry in words] for words in labels.values()]
    assert len(heard) >= 2 and all(words in STORY for words in heard)
    assert not set(NEW) & read_lexicon(exp.lexicon).keys()
    results = exp.results.read_text(encoding="utf-8")
    teacher = float(re.search(r"Self-training took dev WER from ([\d.]+)", results)[1])
    assert float(re.search(r"fused +\| +([\d.]+)", results)[1]) <= teacher
    assert not (exp.rounds / str(len(schedule.ROUNDS))).exists()  # tones are soon learnt


def test_held_out_speech_that_stage_1_did_not_know_gets_no_label(project, tmp_path):
    exp = experiment(shutil.copytree(project, tmp_path / "moved"))
    for split in HELD_OUT:
        shutil.copyfile(cuts_of(exp, split), cuts_of(exp, UNTRANSCRIBED))
        rounds._label(first := rounds.Round(exp, 1))
        assert not read_labels(first.labels)[0]


def test_the_exported_model_has_learnt_what_the_scored_one_has_not(project):
    exp = experiment(project)
    held_out = {*read_transcripts(exp.reference("dev")), *read_transcripts(exp.reference("test"))}
    for words in (lambda model: read_lexicon(model / "lexicon.txt"), lambda model: load_trie(model).words):
        assert held_out <= set(words(exp.model)) and held_out.isdisjoint(words(exp.scored_model))
    settings, weights = (
        {next(model.glob(pattern)).read_bytes() for model in (exp.model, exp.scored_model)}
        for pattern in ("settings.json", "acoustic/*.safetensors")
    )
    assert len(settings) == 1 and len(weights) == 2
    assert json.loads((exp.model / "plm.json").read_bytes())["learnt_held_out"] == ["dev", "test"]
    for page in (exp.results, exp.folder / "report.html"):
        assert "scored-model" in page.read_text(encoding="utf-8")


def test_sharing_is_tuned_and_measured_on_the_scored_model(project, plm, tmp_path):
    final, scored = (
        plm("share", project / "exp" / name, "--out", tmp_path / name, "--jobs", 1)[1].splitlines()
        for name in ("model", "scored-model")
    )
    assert final[1] == scored[1] and "with this file" in final[1] and "scored-model" in final[2]
    assert read_lexicon(tmp_path / "model").keys() > read_lexicon(tmp_path / "scored-model").keys()


def test_a_given_model_is_not_trained_and_its_figures_are_doubted(project):
    exp = experiment(project, ("acoustic_model", str(project / "exp/model")))
    names = {task.name for stage in ("data", "acoustic", "score") for task in stage_tasks(exp, stage)}
    assert "final/lm" in names and not any(
        re.match("rounds|final/acoustic|.*untranscribed", n) for n in names
    )
    assert exp.untranscribed_notice and final_model.given_notice(exp)


def test_the_heavy_tasks_can_be_sent_to_slurm(project):
    tasks = [
        task for stage in ("data", "acoustic", "score") for task in stage_tasks(experiment(project), stage)
    ]
    sent = {pickle.loads(pickle.dumps(task)).name for task in tasks if task.heavy}
    assert {"data/untranscribed", "rounds/1/model", "final/lm", "final/acoustic"} < sent


def test_a_test_set_that_the_user_gave_is_not_marked_for_learning(project, tmp_path):
    for split in ("train", "test"):
        shutil.copytree(project / "exp/data" / split, tmp_path / split)
    splits = split_corpus(tmp_path, CorpusOptions(), Normaliser("swa"))
    marks = {
        name: {one["custom"].get("to_learn") for one in records} for name, (_, records) in splits.items()
    }
    assert marks == {"train": {None}, "dev": {True}, "test": {None}}


def test_nothing_is_trained_again_after_a_move(project, plm, tmp_path):
    _, out, err = plm("train", project)
    assert set(re.findall(r"ran (\d+)", err)) == {"0"} and "scored-model" in out
    status, _, err = plm("train", shutil.copytree(project, tmp_path / "moved"), "--nj", 1)
    ran = set(re.findall(r"(\S+): starting", err))
    assert status == 0 and "data/untranscribed" in ran
    assert not any(re.fullmatch(r".*/(models?|labels|acoustic|lm)", name) for name in ran)


def test_with_no_new_speech_the_first_model_is_scored(project, plm, tmp_path):
    moved = shutil.copytree(project, tmp_path / "moved")
    changes = (
        'untranscribed=["speech files"]'.replace("speech", f"{moved.as_posix()}/speech"),
        "learn_held_out=false",
    )
    status, out, err = plm("train", moved, "--nj", 1, *(f"--set={change}" for change in changes))
    assert status == 0 and "adds nothing" in err and "scored-model" not in out
    [weights] = (moved / "exp/acoustic").glob("*.safetensors")
    assert (moved / "exp/model/acoustic" / weights.name).read_bytes() == weights.read_bytes()


def test_after_corrections_one_round_goes_on_from_the_student(project, plm, tmp_path):
    moved = shutil.copytree(project, tmp_path / "moved")
    said = next(iter(read_transcripts(moved / "exp/data/test/text").values()))
    soundfile.write(moved / "speech files/new.wav", speak(STORY[0], np.random.default_rng(1)), RATE)
    (moved / "speech files/new.txt").write_text(" ".join(STORY[0]))
    shutil.copyfile(moved / "more/story.flac", moved / "speech files/story.flac")
    tiers = [Segment(0, 1.5, " ".join(said), tier="words")]  # a sentence of test, in speech that was heard
    write_document(Document(tiers, 3.0), moved / "speech files/story.TextGrid")
    status, out, err = plm("train", moved, "--nj", 1)
    assert status == 0 and "acoustic model goes on from the last run's: 2 utterances" in err
    assert re.findall(r"rounds/(\d)/model: starting", err) == ["1"] and "not comparable" not in out
    weights = [
        path / "acoustic/weights.safetensors" for path in (moved / "exp", project / "exp/scored-model")
    ]
    assert weights[0].read_bytes() == weights[1].read_bytes()

"""Training is redone when what the user gave changes, and not after an upgrade or a move."""

import re
import shutil
import tarfile
from pathlib import Path

import pytest
import soundfile

from plm.corpora.manifests import record_lines
from plm.files.atomic import atomic_write
from plm.recipe.history import read_runs
from plm.recipe.settings import read_recipe
from plm.recipe.stages import lexicon
from plm.recipe.stages.data import manifests_task, read_records
from plm.recipe.train import model_experiment
from plm.recipe.upgrade import expire_learnt_drafts
from plm.tasks import code, stamps

# `plm train` of release 0.3.0 made it in another folder. Only the files of stages 1 to 4 were kept.
STORED = Path(__file__).with_name("experiment-0.3.0.tar.xz")
FINISHED = STORED.with_name("finished-0.3.0.tar.xz")  # the same project, with all stages
TRAINING = {"acoustic/model", "lm/transcripts/models", "lm/transcripts/counts"}


@pytest.fixture
def project(tmp_path):
    with tarfile.open(STORED) as archive:
        archive.extractall(tmp_path / "project", filter="data")
    return tmp_path / "project"


@pytest.fixture
def ran(plm, monkeypatch):
    monkeypatch.setenv("K2_PYTHON", "none")

    def run(project, *options):
        names = set()
        for stage in ("data", "lexicon", "lm", "acoustic"):
            status, _, err = plm("stage", stage, "--recipe", project, "--exp-dir", project / "exp", *options)
            assert status == 0, err
            names |= set(re.findall(r"(\S+): starting", err))
        return names

    return run


def weights(project):
    return [path.read_bytes() for path in sorted((project / "exp").rglob("*.safetensors"))]


def test_an_upgraded_and_moved_experiment_keeps_its_models(ran, plm, project):
    before, names = weights(project), ran(project)
    assert {"features/train", "posteriors/dev"} <= names and not names & {*TRAINING, "data/manifests"}
    moved = project.rename(project.with_name("elsewhere"))
    assert not ran(moved) & {*TRAINING, "data/manifests"}  # a later release might read the corpus otherwise
    assert len(before) == 2 and weights(moved) == before
    status, _, err = plm("train", moved)
    assert status == 0 and not set(re.findall(r"(\S+): starting", err)) & TRAINING


def experiment(project):
    return model_experiment(project / "settings.toml", read_recipe(project / "settings.toml"), None, 1)


def test_a_finished_experiment_goes_on_from_its_models(plm, tmp_path):
    with tarfile.open(FINISHED) as archive:
        archive.extractall(tmp_path, filter="data")
    old = min(tmp_path.glob("speech/*.wav"))
    samples, rate = soundfile.read(old)
    soundfile.write(new := old.with_stem("new"), samples[::-1], rate)
    new.with_suffix(".txt").write_text("ki mi su ka")
    status, _, err = plm("train", tmp_path, "--nj", 1)
    assert status == 0, err
    assert "the acoustic model goes on from the last run's: 1 " in err and "the LSTM goes on" in err
    before, now = read_runs(experiment(tmp_path))
    assert now.training in ("continued", "kept") and now.references == before.references


def test_a_corpus_is_read_again_if_its_drafts_were_learnt(project):
    exp = experiment(project)
    task, stamped = manifests_task(exp), stamps.Stamps(exp.folder / stamps.CACHE)
    shutil.copy(STORED.parents[1] / "annotations/samples/drafts.eaf", project / "speech")
    assert not expire_learnt_drafts(exp)
    records = read_records(manifest := exp.manifests("test")[1])
    records[0]["custom"]["raw_text"] = "mtu ana kitabu kizuri"
    with atomic_write(manifest) as file:
        file.writelines(record_lines(records))
    stamped.restate(task)
    assert not stamped.why_stale(task)
    assert expire_learnt_drafts(exp) and stamped.why_stale(task)


@pytest.mark.parametrize("upgraded", [False, True])
@pytest.mark.parametrize("change", ["audio", "features.mel_bins=20", "acoustic.seed=1"])
def test_a_real_change_trains_again(ran, project, change, upgraded):
    if upgraded:
        ran(project)
    if change == "audio":
        for path in (project / "speech").glob("*.wav"):
            samples, rate = soundfile.read(path)
            soundfile.write(path, samples / 2, rate)
    assert ran(project, *([] if change == "audio" else ["--set", change])) & TRAINING == {"acoustic/model"}


def test_an_early_experiment_keeps_its_split_until_other_shares_are_asked_for(plm, project):
    def held_out(*options):
        status, _, err = plm("stage", "data", "--recipe", project, "--exp-dir", project / "exp", *options)
        assert status == 0, err
        return ids()

    def ids():
        texts = (project / "exp/data" / split / "text" for split in ("dev", "test"))
        return [
            {line.split()[0].removeprefix("new") for line in text.read_text().splitlines()} for text in texts
        ]

    before = ids()
    for path in [*(project / "speech").iterdir()]:
        path = path.rename(path.with_stem(f"new{path.stem}"))
        if path.suffix == ".txt":
            path.write_text(f"ka {path.read_text()}")
    assert held_out() == before
    assert len(held_out("--set", "corpus.held_out=0.4")[0]) > len(before[0])


def edit(monkeypatch, *modules):
    source = code._source
    monkeypatch.setattr(
        code, "_source", lambda name: source(name) + b"x = 1" if name in modules else source(name)
    )


def test_changed_code_redoes_all_but_training(ran, project, monkeypatch):
    shutil.rmtree(project / "exp/pronunciations")
    ran(project)
    edit(monkeypatch, "plm.recipe.stages.lexicon", "plm.acoustic.features", "plm.lm.train")
    names = ran(project)
    assert {"pronunciations/dev", "features/train"} <= names and not names & TRAINING


@pytest.mark.parametrize("since", ["0.3.0", "this release"])
def test_a_release_that_pronounces_otherwise_keeps_the_models(ran, project, monkeypatch, since):
    if since == "this release":
        shutil.rmtree(project / "exp/pronunciations")
        shutil.rmtree(project / "exp/lang")
        ran(project)
        monkeypatch.setattr(stamps, "__version__", "99")
    edit(monkeypatch, "plm.recipe.stages.lexicon")
    monkeypatch.setattr(lexicon, "pronunciations", lambda _, words: {word: [("a",)] for word in words})
    assert not ran(project) & TRAINING
    shutil.rmtree(project / "exp/pronunciations")
    assert ran(project) >= TRAINING


def test_an_early_experiment_keeps_its_word_rules_until_told_otherwise(plm, project):
    def words(*options):
        settings = ("--recipe", project, "--exp-dir", project / "exp", "--set", f"texts.more={text}")
        status, _, err = plm("stage", "data", *settings, *options)
        assert status == 0, err
        return (project / "exp/text/more.txt").read_text(encoding="utf-8").split()

    (text := project / "more.txt").write_text("ma˥", encoding="utf-8")
    assert words() == ["ma"]
    text.write_text("ta˩", encoding="utf-8")
    assert words() == ["ta"]
    assert words("--set", "language.word_rules=2") == ["ta˩"] == words()

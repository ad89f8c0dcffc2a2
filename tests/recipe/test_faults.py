"""Stages that are killed or run out of room, and the recipe's settings `pooled` and `columns`."""

import shutil

import pytest

from plm.files.lines import read_text
from plm.tasks.slurm import _asks_for_gpus
from tests.faults import hidden, kill_at_rename, room_for


def options(recipe, exp):
    return ["--recipe", recipe, "--exp-dir", exp, "--nj", 1, "--set", "acoustic.max_epochs=2"]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def stages(plm, toy_recipe, monkeypatch):
    monkeypatch.setenv("K2_PYTHON", "none")

    def run(exp, *names, recipe=toy_recipe, more=()):
        for name in names:
            status, _, err = plm("stage", name, *options(recipe, exp), *more)
            assert status == 0, err
        return err

    return run


def test_killed_training_resumes_to_the_same_model(stages, toy_recipe, tmp_path):
    stages(tmp_path, "data", "lexicon", "acoustic")
    whole = contents(tmp_path / "acoustic")
    shutil.rmtree(tmp_path / "acoustic")
    command = "from plm.cli.main import main; main(sys.argv[1:])"
    kill_at_rename(2, command, "stage", "acoustic", *options(toy_recipe, tmp_path), ending="checkpoint")
    assert hidden(tmp_path)
    assert "resuming after epoch 1" in stages(tmp_path, "acoustic")
    assert contents(tmp_path / "acoustic") == whole and not hidden(tmp_path)


def test_a_full_disk_costs_no_finished_work(plm, stages, toy_recipe, tmp_path):
    stages(tmp_path, "data")
    whole = contents(tmp_path / "features")
    with room_for(100):  # too little for the log, too
        status, _, err = plm("stage", "data", *options(toy_recipe, tmp_path), "--set", "features.mel_bins=20")
    assert status == 1 and "Traceback" not in err
    assert f"{tmp_path / 'features/train'}: File too large; make room" in err.splitlines()[-1]
    assert contents(tmp_path / "features") == whole and not hidden(tmp_path)
    assert "ran 0," in stages(tmp_path, "data")


def test_more_speech_may_be_moved(stages, toy_recipe, tmp_path):
    (more := tmp_path / "more").mkdir()
    shutil.copy(toy_recipe / "speech files/0.wav", more / "extra.wav")
    (more / "extra.txt").write_text("kaka mimi")
    stages(tmp_path / "exp", "data", more=["--set", f"more_speech=['{more}']"])
    moved = more.rename(tmp_path / "moved")
    stages(tmp_path / "exp", "data", more=["--set", f"more_speech=['{moved}']"])
    assert str(moved / "extra.wav") in read_text(tmp_path / "exp/data/train/recordings.jsonl.gz")


def test_deleted_lattices_cost_only_the_report(plm, stages, toy_recipe, tmp_path):
    more = ["--set", 'decoding.methods=["fused"]', "--set", "decoding.rescore=[]", "--set", "lm.effort=0.01"]
    stages(tmp_path, "data", "lexicon", "lm", "acoustic", "decode", more=more)
    for path in tmp_path.rglob("*.lattices"):
        path.unlink()
    status, _, err = plm("stage", "score", *options(toy_recipe, tmp_path), *more)
    assert status == 1 and (tmp_path / "RESULTS.md").is_file() and (tmp_path / "model/plm.json").is_file()
    for part in (".lattices is missing", "RESULTS.md and model/ are written", "from stage 6"):
        assert part in err.splitlines()[-1]


def test_pooling_another_languages_speech(plm, stages, toy_recipe, tmp_path):
    other = shutil.copytree(toy_recipe, tmp_path / "other")
    for text in other.rglob("*.txt"):
        text.write_text(text.read_text().lower().replace("s", "z"))
    exp, pooled = tmp_path / "exp", ["--set", f"pooled=['{other / 'exp'}']"]
    stages(exp, "data", "lexicon", more=pooled)
    assert "run its recipe up to stage 2" in plm("stage", "acoustic", *options(toy_recipe, exp), *pooled)[2]
    stages(other / "exp", "data", "lexicon", recipe=other)
    stages(exp, "acoustic")
    alone = contents(exp / "acoustic")
    assert "acoustic/model: starting (its inputs changed)" in stages(exp, "acoustic", more=pooled)
    assert contents(exp / "acoustic") != alone
    assert "z" in (other / "exp/tokens.txt").read_text().split()
    assert "z" not in (exp / "acoustic/tokens.txt").read_text().split()


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ({"gres": "gpu"}, True),
        ({"gres": "tmp:10G,gpu:a100:2"}, True),
        ({"gpus-per-node": "4"}, True),
        ({"gres": "scratch:100"}, False),
        ({"gres": "gpu:0", "gpus": "0"}, False),
    ],
)
def test_which_slurm_options_ask_for_gpus(given, wanted):
    assert _asks_for_gpus(given) == wanted


def test_a_recipe_names_a_tables_column_and_reports_what_it_leaves_out(plm, stages, toy_recipe, tmp_path):
    bible = tmp_path / "bible.csv"
    bible.write_text("Chapter,Verse,Old,New\n1,1,ma ma,mi mi\n1,2,ma am,mi im\n", encoding="utf-8")
    exp, more = tmp_path / "exp", ["--bible", bible]
    status, _, err = plm("stage", "data", *options(toy_recipe, exp), *more)
    assert status == 1 and 'columns = ["NAME"]' in err
    for name, other, text in (("New", "Old", "mi mi"), ("Old", "New", "ma ma")):
        err = stages(exp, "data", more=[*more, "--set", f'columns=["{name}"]'])
        assert f"left out 2: cells of column '{other}'" in err
        assert read_text(next(exp.rglob("text/bible.txt"))).startswith(text)

"""Every stage through run.sh, with real k2. The tests share one experiment and leave it finished."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from plm.errors import InputError
from plm.graph.process import find_k2_python
from plm.text.transcripts import read_transcripts

ROOT = Path(__file__).resolve().parents[3]
K2_METHODS = ["wfst", "wfst_lexicon", "graph"]
SEARCH_METHODS = ["open", "targeted", "fused"]


@pytest.fixture(scope="module")
def run(toy_recipe):
    """Runs a script from outside the checkout, with relative paths; returns the process and what ran."""
    try:
        k2_python = find_k2_python()
    except InputError as error:
        pytest.skip(str(error))

    def run(*options, script="run.sh", exp="my exp", **environment):
        done = subprocess.run(
            [ROOT / script, "--recipe", toy_recipe.name, "--exp-dir", exp, "--nj", "2", *options],
            cwd=toy_recipe.parent,
            env=os.environ | {"PLM_PYTHON": sys.executable, "K2_PYTHON": k2_python} | environment,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stderr
        return done, set(re.findall(r"^\[\d+/\d+\] (\S+):", done.stderr, re.MULTILINE))

    return run


@pytest.fixture(scope="module")
def exp(run, toy_recipe):
    done, _ = run("--stage", "0")
    folder = toy_recipe.parent / "my exp"
    assert done.stdout == (folder / "RESULTS.md").read_text(encoding="utf-8")
    return folder


def table(exp):
    rows = [re.split(r" *\| *", line)[1:-1] for line in (exp / "RESULTS.md").read_text("utf-8").splitlines()]
    header, _, *rows = [row for row in rows if len(row) == 8]
    return {(row[0], row[1]): dict(zip(header, row, strict=True)) for row in rows}


def test_every_decoder_recognises_the_tones(exp):
    rows, methods = table(exp), K2_METHODS + SEARCH_METHODS
    labels = ["greedy", *methods, *(f"{method}_rescored" for method in methods)]
    assert list(rows) == [(text, label) for text in ("transcripts", "bible") for label in labels]
    for (text, label), row in rows.items():
        closed = text == "bible" and label in ("wfst", "wfst_rescored")  # it cannot say what the Bible lacks
        if closed:
            assert row["Unseen recall"] == "0.0"
        else:
            assert float(row["Test WER"]) < 20, (text, label)
        errors = (exp / label / f"errs-test-{text}.txt").read_text("utf-8")
        assert float(errors.split()[2]) == pytest.approx(float(row["Test WER"]), abs=0.06)
    assert float(rows["bible", "graph"]["Unseen recall"]) > 70
    assert (exp / "lang" / "L_disambig.pt").is_file()


def test_held_out_sentences_reach_no_lm(exp):
    trained = set((exp / "text" / "transcripts.txt").read_text().splitlines())
    for split in ("dev", "test"):
        sentences = {" ".join(words) for words in read_transcripts(exp / "data" / split / "text").values()}
        assert sentences and not sentences & trained


def test_second_run_skips_everything_and_imports_no_torch(run, exp):
    done, ran = run(PYTHONPROFILEIMPORTTIME="1")
    imported = set(re.findall(r"^import time:.*\| +(\S+)$", done.stderr, re.MULTILINE))
    assert not ran
    assert "plm.pipeline.recipe.cache" in imported and "torch" not in imported


def test_changed_option_reruns_only_its_dependents(run, exp, toy_recipe):
    settings = toy_recipe / "settings.toml"
    settings.write_text(settings.read_text().replace("graph_order = 4", "graph_order = 2"))
    _, ran = run()
    dependents = {
        f"{stage}/{text}/graph"
        for stage in ("graphs", "decode", "rescore")
        for text in ("transcripts", "bible")
    }
    assert (
        dependents | {"score/table"}
        <= ran
        <= dependents | {"score/table", "score/graph", "score/graph_rescored"}
    )


def test_half_written_files_are_not_taken_for_whole_ones(run, exp):
    hypotheses = exp / "decode" / "greedy" / "test.txt"
    whole = hypotheses.read_bytes()
    hypotheses.write_bytes(whole[:20])
    aside = hypotheses.with_name(".partial-12345678-test.txt")
    aside.write_bytes(whole[:10])
    assert run(script="steps/decode.sh")[1] == {"decode/greedy"}
    assert hypotheses.read_bytes() == whole and not aside.exists()


def test_trained_model_is_reused_and_k2_may_be_missing(run, exp):
    options = ["--acoustic-model", "my exp/acoustic", "--set", 'decoding.methods=["greedy", "wfst"]']
    done, ran = run(*options, "--set", "lm.effort=0.01", exp="second", K2_PYTHON="none")
    assert not ran & {"acoustic/model", "features/train"}
    assert "not trained in this run" in done.stdout and "k2 decoders are left out" in done.stdout
    rows = table(exp.with_name("second"))
    assert list(rows) == [("transcripts", "greedy"), ("bible", "greedy")]
    assert rows["bible", "greedy"]["Test WER"] == table(exp)["bible", "greedy"]["Test WER"]

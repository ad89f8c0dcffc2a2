"""Every stage through run.sh, with real k2. The tests share one experiment and leave it finished."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import lxml.html
import pytest

from plm.errors import InputError
from plm.graph.process import find_k2_python
from plm.lm.folder import LmFolder
from plm.pipeline.bundle import own_style, read_parts
from plm.text.transcripts import read_transcripts

ROOT = Path(__file__).resolve().parents[2]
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
    header, _, *rows = [row for row in rows if len(row) == 10]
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


def test_counts_are_stored_once(exp):
    counts = [path for path in (exp / "lm/bible.counts").rglob("[!.]*") if path.is_file()]
    assert counts and all(p.samefile(exp / "lm/bible" / p.parent.name / p.name) for p in counts)


def report(exp):
    """The page, and each utterance's listing and details."""
    page = lxml.html.parse(exp / "report.html").getroot()
    lines = (exp / "report-private/speech.js").read_text("utf-8").split("\n")
    index, details = zip(*(json.loads(line[:-1]) for line in lines if line.startswith("[{")), strict=True)
    return page, index, details


def test_the_report_agrees_with_the_table_and_keeps_to_its_limits(run, exp):
    page, index, details = report(exp)
    rows = [[x.text_content() for x in row.xpath("td[not(div)]")] for row in page.xpath("(//tbody)[1]/tr")]
    assert rows == [list(row.values()) for row in table(exp).values()]
    said = {one["id"]: [word for word, _ in one["pairs"] if word] for one in index}
    assert said == read_transcripts(exp / "data/test/text") and all("audio" in one for one in details)
    sent = (exp / "report.html").read_text("utf-8")
    assert not any(f'"{key}"' in sent for key in said) and str(exp.parent) not in sent
    assert not page.xpath("//button") and '"pairs"' not in sent and '"mp3"' not in sent
    assert {"Acoustic model", "Phoneme LSTM: bible", "bible, rescored"} < set(
        page.xpath("//svg//text/text()")
    )

    minutes = f"report.max_audio_minutes={(details[0]['audio']['seconds'] + 0.1) / 60}"
    _, ran = run("--set", "report.max_utterances=2", "--set", minutes, script="steps/score.sh")
    page, _, details = report(exp)
    assert ran == {"score/report"} and ["audio" in one for one in details] == [True, False]
    assert "report.max_audio_minutes" in page.text_content()
    run("--set", "report.audio=false", script="steps/score.sh")
    assert not any("audio" in one for one in report(exp)[2])
    run(script="steps/score.sh")


def test_held_out_sentences_reach_no_lm(exp):
    trained = set((exp / "text" / "transcripts.txt").read_text().splitlines())
    for split in ("dev", "test"):
        sentences = {" ".join(words) for words in read_transcripts(exp / "data" / split / "text").values()}
        assert sentences and not sentences & trained


def test_second_run_skips_everything_and_imports_no_torch(run, exp):
    done, ran = run(PYTHONPROFILEIMPORTTIME="1")
    imported = set(re.findall(r"^import time:.*\| +(\S+)$", done.stderr, re.MULTILINE))
    assert not ran
    assert "plm.tasks.stamps" in imported and "torch" not in imported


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
        dependents | {"score/table", "score/report"}
        <= ran
        <= dependents | {"score/table", "score/report", "score/advice", "score/graph", "score/graph_rescored"}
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


def test_the_model_that_is_best_on_dev_is_exported(exp):
    rows = {key: float(row["Dev WER"]) for key, row in table(exp).items() if key[1] in SEARCH_METHODS}
    method = json.loads((exp / "model/plm.json").read_text())["method"]
    [text] = [
        text
        for text in ("transcripts", "bible")
        if contents(exp / "lm" / text / "words.model") == contents(exp / "scored-model/lm/words.model")
    ]
    assert rows[text, method] == min(rows.values())
    assert own_style(read_parts(exp / "model")[1]).sentence_marks.labels == ["_."]
    assert (exp / "model/settings.json").read_text() == (
        exp / "decode" / text / method / "settings.json"
    ).read_text()


def contents(folder):
    """Without the files that hold a time, or the hidden record of their checksums."""
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {
        p.relative_to(folder): p.read_bytes() for p in files if p.name not in ("timing.json", "cuts.jsonl.gz")
    }


@pytest.fixture
def on_slurm(slurm, plm, exp, toy_recipe, monkeypatch):
    """Runs a stage of the finished experiment again; returns its status, its log and its units' jobs."""
    monkeypatch.setenv("SLURM_CONF", str(slurm))
    monkeypatch.setenv("PLM_SLURM", "--partition test --cpus-per-task=2 --time=10")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    for name in ("SBATCH_JOB_NAME", "SBATCH_PARTITION", "SQUEUE_PARTITION"):  # as a user's profile may
        monkeypatch.setenv(name, "other")

    def run(stage):
        options = ["--recipe", toy_recipe, "--exp-dir", exp, "--set", 'decoding.methods=["fused"]']
        status, _, err = plm("stage", stage, *options)
        return status, err, dict(re.findall(r"^(\S+): job (\S+)", err, re.MULTILINE))

    return run


@pytest.mark.parametrize(
    ("stage", "outputs"),
    [
        ("data", ["features/dev", "features/test"]),
        ("lm", ["lm/transcripts.counts", "lm/bible.counts"]),
        ("rescore", ["decode/transcripts/fused_rescored", "decode/bible/fused_rescored"]),
    ],
)
def test_a_job_array_gives_the_files_of_a_local_run(on_slurm, exp, stage, outputs):
    local = [contents(exp / output) for output in outputs]
    for output in outputs:
        shutil.rmtree(exp / output)
    status, err, jobs = on_slurm(stage)
    assert status == 0, err
    assert re.fullmatch(r"(\d+)_0 \1_1", " ".join(jobs.values()))
    assert all(local) and [contents(exp / output) for output in outputs] == local


def test_a_failed_job_is_named_and_alone_is_run_again(on_slurm, exp):
    folders = [exp / "decode" / text / "fused" for text in ("transcripts", "bible")]
    local, weights = [*map(contents, folders)], exp / "lm/bible/lstm.safetensors"
    whole = weights.read_bytes()
    weights.write_bytes(whole[:100])
    for folder in folders:
        shutil.rmtree(folder)
    status, err, jobs = on_slurm("decode")
    weights.write_bytes(whole)
    message = err.splitlines()[-1]
    assert (
        status == 1
        and f"failed in decode/bible/fused: job {jobs['decode/bible/fused']}: {weights}" in message
    )
    assert "Traceback" in Path(re.search(r"job's log: (.*?)\)", message)[1]).read_text()
    status, err, jobs = on_slurm("decode")
    assert status == 0 and list(jobs) == ["decode/bible/fused"], err
    assert [*map(contents, folders)] == local


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--partition=absent", "invalid partition"),
        ("-p test", "expected long options"),
        ("--array=1-3", "sets --array itself"),
        ("--parsable", "cannot follow"),
        ("--nodes=two", "whole number"),
    ],
)
def test_wrong_slurm_options(on_slurm, exp, monkeypatch, options, cause):
    monkeypatch.setenv("PLM_SLURM", options)
    output = exp / "decode/bible/fused_rescored/test.txt"
    whole = output.read_bytes()
    output.unlink()
    status, err, _ = on_slurm("rescore")
    output.write_bytes(whole)
    assert status == 1 and cause in err.splitlines()[-1]


def test_a_training_job_runs_two_processes(on_slurm, exp, monkeypatch):
    """Last, since its model is near the local one and not the same."""
    monkeypatch.setenv("PLM_SLURM_PROCESSES", "2")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    local = LmFolder(exp / "lm/bible").description["history"]
    shutil.rmtree(exp / "lm/bible")
    status, err, jobs = on_slurm("lm")
    assert status == 0 and list(jobs) == ["lm/bible/models"], err
    assert "as 2 processes" in (exp / "log/slurm" / f"{jobs['lm/bible/models']}_0_log.out").read_text()
    shared = LmFolder(exp / "lm/bible").description["history"]
    assert shared[-1]["train_loss"] == pytest.approx(local[-1]["train_loss"], rel=0.05)

import errno
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from tests.faults import without_locks


def test_failing_stage_names_itself_the_cause_and_its_log(plm, toy_recipe, tmp_path):
    (tmp_path / "bad.txt").write_bytes(b"caf\xe9\n")
    options = ["--recipe", toy_recipe, "--bible", tmp_path / "bad.txt", "--exp-dir", tmp_path / "exp"]
    status, _, err = plm("stage", "data", *options)
    log = tmp_path / "exp" / "log" / "1-data.log"
    assert status == 1 and "Traceback" not in err and "Traceback" in log.read_text()
    for part in ("Stage 1 (data) failed in text/bible", "bad.txt:1: not UTF-8", str(log)):
        assert part in err.splitlines()[-1]


def test_stage_run_too_early_names_the_one_to_run(plm, toy_recipe, tmp_path):
    status, _, err = plm("stage", "lm", "--recipe", toy_recipe, "--exp-dir", tmp_path)
    assert status == 1 and "is missing; run stage 1 (data)" in err


def test_failing_download(plm, tmp_path):
    (tmp_path / "get.sh").write_text("echo 'the server is down' >&2; exit 3")
    (tmp_path / "mine.toml").write_text('download.script = "get.sh"\nlanguage.lang = "swa"')
    status, _, err = plm(
        "stage", "download", "--recipe", tmp_path / "mine.toml", "--exp-dir", tmp_path / "exp"
    )
    assert status == 1 and "Stage 0 (download) failed: the server is down" in err


def test_folder_of_the_users_is_left_alone(plm, toy_recipe, tmp_path):
    (tmp_path / "data").mkdir()
    status, _, err = plm("stage", "data", "--recipe", toy_recipe, "--exp-dir", tmp_path)
    assert status == 1 and "choose another --exp-dir" in err
    assert [path.name for path in tmp_path.rglob("*")] == ["data"]


def test_second_run_waits_for_the_first(toy_recipe, tmp_path):
    command = [
        sys.executable,
        "-m",
        "plm",
        "stage",
        "download",
        "--recipe",
        toy_recipe,
        "--exp-dir",
        tmp_path,
    ]
    with FileLock(tmp_path / ".cache" / "stage.lock"):
        second = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert "Waiting for another stage" in second.stderr.readline()
        assert not (tmp_path / "log").exists()
    assert "Stage 0" in second.communicate()[1] and second.returncode == 0


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_without_locks_a_stage_runs_and_spares_other_machines(plm, toy_recipe, tmp_path, monkeypatch, number):
    without_locks(monkeypatch, number)
    (tmp_path / ".cache").mkdir()
    (tmp_path / ".cache/stage.lock").write_text("1\nanother-node\n")
    (theirs := tmp_path / ".partial-12345678.00000000.1-acoustic").mkdir()
    status, _, err = plm("stage", "data", "--recipe", toy_recipe, "--exp-dir", tmp_path, "--nj", 1)
    assert status == 0 and "cannot be locked" in err and theirs.exists()


def test_without_locks_the_scripts_go_on(tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec 9>&-\nexec "{sys.executable}" "$@"\n')  # so flock fails
    python.chmod(0o755)
    script = Path(__file__).parents[2] / "local/lock.sh"
    command = ["bash", "-ec", '. "$0"; hold_lock "$1" "$2" run', script, python, tmp_path / "lock"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_file_that_a_stage_writes_cannot_be_a_source(plm, toy_recipe, tmp_path):
    command = "train", toy_recipe, "--check", "--exp-dir", tmp_path
    assert plm(*command)[0] == 0
    (tmp_path / "lang/mine.txt").write_text("kata k a t a\n")
    status, _, err = plm(*command, "--set", f"lexicon.dictionaries=['{tmp_path}/lang/lexicon.txt']")
    assert status == 1 and "is an input, but stage lexicon writes it" in err
    assert plm(*command, "--set", f"lexicon.dictionaries=['{tmp_path}/lang/mine.txt']")[0] == 0
    assert (tmp_path / "lang/mine.txt").exists() and not (tmp_path / "edited").exists()

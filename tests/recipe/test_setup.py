"""local/setup.sh in a scratch checkout whose one requirement is pytest, and with no package index."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "a checkout"
    shutil.copytree(ROOT / "local", folder / "local")
    shutil.copy(ROOT / "path.sh", folder)
    (folder / ".python-version").write_text("{}.{}\n".format(*sys.version_info))
    (folder / "requirements.txt").write_text(f"pytest=={version('pytest')}\n")
    (folder / ".venv" / "bin").mkdir(parents=True)
    for name, command in {"python": "", "plm": "-m plm"}.items():
        (folder / ".venv" / "bin" / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {command} "$@"\n')
        (folder / ".venv" / "bin" / name).chmod(0o755)
    return folder


def set_up(checkout):
    environment = os.environ | {
        "PLM_PYTHON": "",
        "K2_PYTHON": "none",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": "",
    }
    return subprocess.run([checkout / "local" / "setup.sh"], env=environment, capture_output=True, text=True)


def test_environment_that_has_the_requirements_is_adopted(checkout):
    done = set_up(checkout)
    assert (done.returncode, done.stderr) == (0, "")


def test_failed_download_leaves_a_working_environment_as_it_was(checkout):
    (checkout / "requirements.txt").write_text("no-such-package==1.0\n")
    assert set_up(checkout).returncode == 1
    assert [path.name for path in (checkout / ".venv").iterdir()] == ["bin"]


def test_killed_install_is_begun_again(checkout):
    (checkout / ".venv" / "unfinished").touch()
    done = set_up(checkout)
    assert done.returncode == 1 and "could not install .venv" in done.stderr
    assert (checkout / ".venv" / "pyvenv.cfg").exists() and (checkout / ".venv" / "unfinished").exists()


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("run.sh --stage 1", "setting up"),
        ("run.sh --recipe snips", "setting up"),
        ("steps/score.sh", "half installed; run"),
    ],
)
def test_no_recipe_runs_on_a_killed_install(checkout, command, said):
    for folder in ("steps", "egs/snips"):
        shutil.copytree(ROOT / folder, checkout / folder)
    for script in ("run.sh", "cmd.sh"):
        shutil.copy(ROOT / script, checkout)
    (checkout / "local/setup.sh").write_text("#!/bin/sh\necho setting up >&2; exit 1\n")
    (checkout / ".venv/bin/python").write_text("#!/bin/sh\n")
    (checkout / ".venv/unfinished").touch()
    script, *options = command.split()
    environment = os.environ | {"PLM_PYTHON": "", "K2_PYTHON": "none"}
    done = subprocess.run([checkout / script, *options], env=environment, capture_output=True, text=True)
    assert done.returncode and said in done.stderr


@pytest.mark.parametrize("pin", ["pytest==0.1", "no-such-package==1.0"])
def test_unmet_requirement_is_noticed(tmp_path, pin):
    (tmp_path / "pins.txt").write_text(f"numpy=={version('numpy')}\n{pin}\n")
    assert (
        subprocess.run([sys.executable, ROOT / "local/has_requirements.py", tmp_path / "pins.txt"]).returncode
        == 1
    )

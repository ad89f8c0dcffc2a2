"""What a recipe keeps about its own work, as version 0.2.0 wrote it."""

import shutil
from functools import partial
from pathlib import Path

import pytest

from plm.errors import InputError
from plm.recipe.systems import TIMING
from plm.studies.study_tasks import finished_result, is_finished, study_task

STORED = Path(__file__).with_name("stored_experiment")


@pytest.fixture
def exp(tmp_path):
    exp = shutil.copytree(STORED, tmp_path / "exp")
    (exp / "cache").rename(exp / ".cache")
    return exp


def task(exp):
    return study_task(exp, "train", partial(dict, words=0), [exp / "text"], [], {"units": 64})


def test_a_finished_job_stays_finished(exp):
    assert finished_result(task(exp), exp) == {"version": 1, "words": 2}
    (exp / "text").write_text("changed")
    assert finished_result(task(exp), exp) == {"version": 1, "words": 0}


def test_a_newer_experiment_is_not_done_again(exp):
    stamp = exp / ".cache/stamps/train.json"
    stamp.write_text(stamp.read_text().replace('"version": 1', '"version": 9'))
    with pytest.raises(InputError, match="upgrade plm"):
        is_finished(task(exp), exp)


def test_decoding_time():
    assert TIMING.read(STORED / "timing.json")["seconds"] == 0.5

import errno
import os
import threading
from dataclasses import replace
from functools import partial

import pytest
from filelock import FileLock

from plm.errors import InputError
from plm.studies.study_tasks import is_finished, read_result, run_tasks, study_task
from plm.tasks.task import find_needs, with_needs
from tests.faults import without_locks


def copy(source, target):
    with (source.parent / "order").open("a") as order:
        print(target.name, file=order)
    target.write_text(source.read_text())
    return {"threads": os.environ["OMP_NUM_THREADS"]}


def task(folder, source, name, cost=0):
    return study_task(
        folder,
        name,
        partial(copy, folder / source, folder / name),
        [folder / source],
        [folder / name],
        {},
        cost,
    )


def order(folder):
    names = (folder / "order").read_text().split()
    (folder / "order").write_text("")
    return names


def test_longest_first_and_only_what_changed(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    (tmp_path / "text").write_text("one")
    base, alone = task(tmp_path, "text", "base", 1), task(tmp_path, "text", "alone", 3)
    adapted = task(tmp_path, "base", "adapted", 5)
    assert with_needs([adapted], find_needs([base, alone, adapted])) == [base, adapted]
    run_tasks([alone, adapted, base], tmp_path)
    assert order(tmp_path) == ["base", "adapted", "alone"]
    assert read_result(tmp_path, "base")["threads"] == "1"
    run_tasks([alone, adapted, replace(base, options={"seed": 1})], tmp_path)
    assert order(tmp_path) == ["base"]  # which wrote the same again
    (tmp_path / "text").write_text("two")
    assert not is_finished(alone, tmp_path)


def test_a_failure_stops_only_what_waits_for_it(tmp_path):
    (tmp_path / "text").write_text("one")
    tasks = [
        task(tmp_path, "gone", "base", 9),
        task(tmp_path, "base", "adapted"),
        task(tmp_path, "text", "alone"),
    ]
    with pytest.raises(InputError, match=r"base failed: .*gone: No such file.*1 more"):
        run_tasks(tasks, tmp_path)
    assert order(tmp_path) == ["base", "alone"]
    assert "Traceback" in (tmp_path / "log/base.log").read_text()


def test_a_job_that_another_run_holds_is_left_until_last(tmp_path):
    (tmp_path / "text").write_text("one")
    held, free = task(tmp_path, "text", "held", 9), task(tmp_path, "text", "free")
    run = threading.Thread(target=run_tasks, args=([held, free], tmp_path))
    with FileLock(tmp_path / ".cache/locks/held.lock"):
        run.start()
        while run.is_alive() and not read_result(tmp_path, "free"):
            run.join(0.05)
    run.join()
    assert order(tmp_path) == ["free", "held"]


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_disk_without_locks(tmp_path, monkeypatch, number):
    without_locks(monkeypatch, number)
    (tmp_path / ".cache/locks").mkdir(parents=True)
    (tmp_path / ".cache/locks/alone.lock").write_text("1\nanother-node\n")
    run_tasks([study_task(tmp_path, "alone", dict)], tmp_path)
    assert read_result(tmp_path, "alone")


def test_a_killed_task(tmp_path):
    with pytest.raises(InputError, match="fewer --jobs"):
        run_tasks([study_task(tmp_path, "dies", partial(os._exit, 9))], tmp_path)


def test_torchrun_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "none")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(InputError, match="cannot run under torchrun"):
        run_tasks([task(tmp_path, "text", "alone")], tmp_path)

import errno
import logging
import os
import threading
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plm.errors import InputError
from plm.files.atomic import atomic_folder, atomic_write
from plm.files.formats import Format
from plm.files.locks import sole_writer
from plm.files.temporary import tidy_tree
from tests.faults import hidden, kill_at_rename, room_for, without_locks

WRITE_FILE = """
from plm.files.atomic import atomic_write
with atomic_write(sys.argv[1]) as file:
    file.write("new")
"""
WRITE_FOLDER = """
from plm.files.atomic import atomic_folder
with atomic_folder(sys.argv[1], marker="mark") as folder:
    (folder / "mark").write_text("new")
"""


def write_folder(path, text):
    with atomic_folder(path, marker="mark") as folder, atomic_write(folder / "mark") as file:
        file.write(text)


def test_the_next_writer_clears_up_after_a_killed_one(tmp_path):
    (out := tmp_path / "out").write_text("old")
    kill_at_rename(1, WRITE_FILE, out)
    assert out.read_text() == "old" and hidden(tmp_path)
    with atomic_write(out) as file:
        file.write("third")
    assert not hidden(tmp_path)


@pytest.mark.parametrize("rename", [1, 2])
def test_a_folder_outlasts_a_kill_and_then_a_full_disk(tmp_path, rename):
    write_folder(out := tmp_path / "out", "old")
    kill_at_rename(rename, WRITE_FOLDER, out)
    with pytest.raises(OSError, match="make room") as caught, room_for(10):
        write_folder(out, "long" * 10)
    assert caught.value.filename == str(out)
    assert (out / "mark").read_text() == "old" and not hidden(tmp_path)


@pytest.mark.parametrize("name", ["out", "out.gz", "ŋ" * 127])
def test_a_full_disk_names_the_file_and_leaves_the_old_one(tmp_path, name):
    (out := tmp_path / name).write_text("old")
    with (
        pytest.raises(OSError, match="too large; make room") as caught,
        room_for(10),
        atomic_write(out) as file,
    ):
        file.write("long" * 10)
    assert caught.value.filename == str(out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_fault_of_an_input_is_not_laid_on_the_output(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"), atomic_write(tmp_path / "out"):
        (tmp_path / "absent").read_text()


@pytest.mark.parametrize("kind", [InputError, FileNotFoundError])
def test_nor_is_it_laid_on_a_pipe(kind):
    reading, writing = os.pipe()
    fault = kind("bad line") if kind is InputError else kind(errno.ENOENT, "absent", f"take{writing}.wav")
    with (
        os.fdopen(reading),
        os.fdopen(writing, "w"),
        pytest.raises(kind) as caught,
        atomic_write(f"/dev/fd/{writing}"),
    ):
        raise fault
    assert caught.value is fault


def test_a_disk_without_locks_gets_none_that_would_outlast_a_kill(tmp_path, monkeypatch):
    without_locks(monkeypatch, errno.ENOSYS)
    with sole_writer(tmp_path / "out") as alone:
        assert not alone
    assert not hidden(tmp_path)


def test_tidying_spares_a_living_writer(tmp_path):
    (tmp_path / ".partial-12345678-stale").touch()
    with atomic_write(tmp_path / "deep/out") as file:
        tidy_tree(tmp_path, alone=True)
        file.write("whole")
    assert (tmp_path / "deep/out").read_text() == "whole" and not hidden(tmp_path)


def test_writers_of_one_folder_take_turns(tmp_path, caplog):
    out = tmp_path / "out"
    second = threading.Thread(target=write_folder, args=(out, "second"))
    with caplog.at_level(logging.WARNING), atomic_folder(out, marker="mark") as folder:
        second.start()
        while second.is_alive() and "Waiting for another run" not in caplog.text:
            second.join(0.01)
        (folder / "mark").write_text("first")
    second.join()
    assert (out / "mark").read_text() == "second" and not hidden(tmp_path)


def test_a_folder_that_the_user_made_meanwhile_is_kept(tmp_path):
    with pytest.raises(InputError), atomic_folder(tmp_path / "out", marker="mark"):
        (tmp_path / "out/thesis").mkdir(parents=True)
    assert (tmp_path / "out/thesis").is_dir()


JSON = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(
    JSON,
    st.integers(0, 60),
    st.integers(0, 3),
    st.text(max_size=3) | st.sampled_from(["9" * 5000, "[" * 5000]),
)
def test_descriptions_come_back_and_damaged_ones_raise_only_input_errors(value, place, cut, insert):
    kind = Format("thing", 2)
    text = kind.describe(value=value)
    assert kind.parse(text, "file") == {"version": 2, "value": value}
    with suppress(InputError):
        assert kind.parse(text[:place] + insert + text[place + cut :], "file")["version"] in (1, 2)

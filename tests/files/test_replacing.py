"""What outlasts the replacement of a file or folder: users' files, their edits, and access rights."""

import logging
import os
import stat
import struct
import subprocess
import sys
import threading

import pytest

from plm.errors import InputError
from plm.files.atomic import atomic_folder, atomic_path, atomic_write
from plm.files.contents import RECORD
from plm.files.edits import discard_checkpoint
from plm.files.guard import claim, guarded
from plm.tasks.stamps import CACHE, Stamps
from plm.tasks.task import Task
from tests.faults import hidden, kill_at_rename
from tests.files.test_faults import WRITE_FOLDER
from tests.skips import excuse

ACL = "system.posix_acl_access"
ANYONE = 2**32 - 1


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def write_file(path, text="new"):
    with atomic_write(path) as file:
        file.write(text)


def write_folder(path, text="new", marker="mark", names=()):
    with atomic_folder(path, marker=marker) as folder:
        for name in (marker, *names):
            write_file(folder / name, text)


def texts(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text()
        for path in folder.rglob("[!.]*")
        if path.is_file()
    }


def refuse(*_, **__):
    raise PermissionError


def test_what_is_written_aside_is_private_from_the_start(tmp_path):
    write_file(tmp_path / "file")
    write_folder(tmp_path / "folder")
    with atomic_path(tmp_path / "file") as file, atomic_folder(tmp_path / "folder", marker="mark") as folder:
        assert (mode(file), mode(folder)) == (0o600, 0o700)


def test_a_new_file_among_private_ones_is_private(tmp_path):
    write_folder(out := tmp_path / "out", names=["inner/old"])
    (out / "mark").chmod(0o600)
    (out / "inner").chmod(0o500)
    write_folder(out, names=["inner/new"])
    assert (mode(out / "inner/new"), mode(out / "inner")) == (0o600, 0o500) and not hidden(tmp_path)


@pytest.mark.parametrize("write", [write_file, write_folder])
def test_the_group_is_kept_or_else_shut_out(tmp_path, monkeypatch, write):
    write(out := tmp_path / "out")
    others = {os.getegid() + 1} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not others:
        excuse("the user is in one group only")
    os.chown(out, -1, min(others))
    out.chmod(0o750)
    write(out)
    assert (out.stat().st_gid, mode(out)) == (min(others), 0o750)
    monkeypatch.setattr(os, "chown", refuse)
    write(out)
    assert mode(out) == 0o700


@pytest.mark.parametrize("write", [write_file, write_folder])
def test_an_acl_is_kept_and_none_is_inherited(tmp_path, write):
    # The owner, user 4242 who may not read, the group, the mask and the others.
    entries = [(1, 7, ANYONE), (2, 0, 4242), (4, 5, ANYONE), (16, 5, ANYONE), (32, 5, ANYONE)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    write(listed := tmp_path / "listed")
    write(plain := tmp_path / "plain")
    try:
        os.setxattr(listed, ACL, acl)
        os.setxattr(tmp_path, "system.posix_acl_default", acl)
    except (OSError, AttributeError):
        excuse("the disk has no ACLs")
    write(listed)
    write(plain)
    assert os.getxattr(listed, ACL) == acl and ACL not in os.listxattr(plain)


@pytest.mark.parametrize("hard_links", [True, False])
def test_whatever_is_added_to_a_folder_stays(tmp_path, monkeypatch, hard_links):
    write_folder(out := tmp_path / "out", "old", names=["a/stale"])
    (out / "a/notes").write_text("mine")
    (out / "empty").mkdir(0o700)
    (out / "link").symlink_to("../elsewhere")
    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    write_folder(out)
    assert texts(out) == {"mark": "new", "a/notes": "mine"}
    assert mode(out / "empty") == 0o700 and str((out / "link").readlink()) == "../elsewhere"
    with pytest.raises(InputError, match="notes: plm did not write it"):
        write_folder(out, names=["a/notes"])
    assert texts(out) == {"mark": "new", "a/notes": "mine"}


@pytest.mark.parametrize("rename", [1, 2])
def test_a_kill_loses_no_added_file(tmp_path, rename):
    write_folder(out := tmp_path / "out", "old")
    (out / "notes").write_text("mine")
    kill_at_rename(rename, WRITE_FOLDER, out)
    write_folder(out)
    assert texts(out) == {"mark": "new", "notes": "mine"} and not hidden(tmp_path)


def test_an_edit_made_during_the_work_is_kept(tmp_path):
    with guarded():
        write_file(out := tmp_path / "out", "old")
    with pytest.raises(InputError, match="has been changed"), guarded(), atomic_write(out) as file:
        file.write("new")
        out.write_text("mine")
    assert out.read_text() == "mine"


def test_a_read_in_another_thread_is_seen(tmp_path):
    with guarded():
        write_file(out := tmp_path / "out")
    with pytest.raises(InputError, match="an input"), guarded():
        (reader := threading.Thread(target=out.read_bytes)).start()
        reader.join()
        claim(out)


def test_writers_of_one_file_take_turns(tmp_path):
    code = """
import pathlib, sys
from plm.files.atomic import atomic_path
path = pathlib.Path(sys.argv[1])
for _ in range(100):
    with atomic_path(path) as aside:
        aside.write_bytes(path.read_bytes() + b"x")
"""
    (out := tmp_path / "out").touch()
    writers = [subprocess.Popen([sys.executable, "-c", code, out]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(out.read_bytes()) == 300 and not hidden(tmp_path)


def test_redirected_standard_output_is_added_to(tmp_path):
    code = "from tests.files.test_replacing import write_file; write_file('/dev/stdout')"
    (out := tmp_path / "log").write_text("old ")
    with out.open("ab") as file:
        subprocess.run([sys.executable, "-c", code], stdout=file, check=True)
    assert out.read_text() == "old new"


@pytest.mark.parametrize("recorded", [True, False])
def test_a_task_keeps_edits_and_additions_and_no_more(tmp_path, caplog, recorded):
    stamps, lang = Stamps(tmp_path / CACHE), tmp_path / "lang"

    def run(text):
        def make():
            write_file(tmp_path / "file", text)
            write_folder(lang, text, "lexicon_disambig.txt", ["lexicon.txt"])

        stamps.run(task := Task("task", make, [], [tmp_path / "file", lang], revision=1))
        return task

    for text in ("first", "second"):
        task = run(text)
        if not recorded:
            (lang / RECORD).unlink()
    assert not (tmp_path / "edited").exists()
    (lang / "notes").write_text("mine")
    assert bool(stamps.why_stale(task)) != recorded  # a note costs no training
    for name in ("file", "lang/lexicon.txt"):
        (tmp_path / name).write_text("edited")
    with caplog.at_level(logging.WARNING):
        assert not stamps.why_stale(run("second"))
    assert texts(tmp_path / "edited") == {"file": "edited", "lang/lexicon.txt": "edited"}
    assert texts(lang) == {"lexicon_disambig.txt": "second", "lexicon.txt": "second", "notes": "mine"}
    assert len(caplog.records) == 2


def test_a_checkpoint_stays_until_its_task_is_stamped(tmp_path):
    stamps, checkpoint = Stamps(tmp_path / CACHE), tmp_path / "checkpoint"

    def train(stopped):
        write_file(tmp_path / "model")
        discard_checkpoint(checkpoint)
        if stopped:
            raise KeyboardInterrupt

    checkpoint.touch()
    with pytest.raises(KeyboardInterrupt):
        stamps.run(Task("task", lambda: train(True), [], [tmp_path / "model"], revision=1))
    assert checkpoint.exists()
    stamps.run(Task("task", lambda: train(False), [], [tmp_path / "model"], revision=1))
    assert not checkpoint.exists()

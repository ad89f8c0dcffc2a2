"""Faults to inflict: a disk that fills or has no locks, and a process killed as it finishes a file."""

import fcntl
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

from plm.files.contents import RECORD

_KILLER = """
import itertools, os, signal, sys
renames = itertools.count(1)
def kill(event, args):
    if event == "os.rename" and ".partial-" in str(args) and os.fspath(args[1]).endswith({ending!r}):
        if next(renames) == {number}:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill)
"""


@contextmanager
def room_for(size):
    """No file can grow past this many bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def without_locks(monkeypatch, number):
    """Lustre answers ENOSYS, and NFS ENOLCK."""

    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)


def kill_at_rename(number, code, *args, ending=""):
    """Run Python code until just before that rename to a name with that ending."""
    script = _KILLER.format(number=number, ending=ending) + code
    done = subprocess.run([sys.executable, "-c", script, *map(str, args)], capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL, done.stderr


def hidden(folder):
    return sorted(path.name for path in folder.rglob(".*") if path.name not in (".cache", RECORD))

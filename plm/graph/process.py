"""Finding an interpreter that has k2, and keeping a worker alive in it."""

import contextlib
import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Self

from plm.errors import InputError
from plm.graph import worker

_HOW_TO_GET_K2 = (
    "set K2_PYTHON to a Python that imports k2 (./run.sh makes one in .venv-k2; see docs/graphs.md), "
    "or choose a method that needs no k2"
)
_CHECKOUT_PYTHON = Path(__file__).resolve().parents[2] / ".venv-k2" / "bin" / "python"
_OUT_OF_MEMORY = re.compile(r"bad_alloc|MemoryError|out of memory|allocate memory|posix_memalign")


def find_k2_python() -> str:
    if named := os.environ.get("K2_PYTHON"):
        if found := shutil.which(named):
            return found
        raise InputError(f"K2_PYTHON names no program; {_HOW_TO_GET_K2}")  # reports quote it, so no path
    if importlib.util.find_spec("k2"):
        return sys.executable
    if _CHECKOUT_PYTHON.is_file() and not (_CHECKOUT_PYTHON.parents[1] / "unfinished").exists():
        return str(_CHECKOUT_PYTHON)
    raise InputError(f"k2 is not installed; {_HOW_TO_GET_K2}")


def why_no_k2() -> str:
    """Say why k2 cannot be used, or return an empty text if it can."""
    try:
        find_k2_python()
    except InputError as error:
        return str(error)
    return ""


class K2Process:
    """One running `plm.graph.worker`. It starts loading k2 at once, and the first call waits for that."""

    def __init__(self) -> None:
        self._python = find_k2_python()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (closed with the process)
        self._process: Any = subprocess.Popen(
            [self._python, worker.__file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
        )
        self._ready = False

    def call(self, name: str, *, doing: str, advice: str, **arguments: Any) -> worker.Message:
        """Make one request. Should the worker die, the error says what it was `doing` and gives `advice`."""
        try:
            if not self._ready:
                worker.receive(self._process.stdout)
                self._ready = True
            worker.send(self._process.stdin, {"call": name, **arguments})
            reply = worker.receive(self._process.stdout)
        except (EOFError, BrokenPipeError, ValueError) as error:
            cause = self._cause_of_death()
            if not self._ready:
                raise InputError(f"{self._python} cannot run k2 ({cause}); {_HOW_TO_GET_K2}") from error
            raise InputError(f"k2 stopped while {doing} ({cause}); {advice}") from error
        if number := reply.get("errno"):  # the worker could not write a file
            raise OSError(number, os.strerror(number), reply["path"])
        return reply

    def _cause_of_death(self) -> str:
        try:
            status = self._process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            return "its answer could not be read"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 20_000))
        log = self._log.read().decode(errors="replace")
        if status == -signal.SIGKILL:
            return "it was killed, most likely for lack of memory"
        if _OUT_OF_MEMORY.search(log):
            return "it ran out of memory"
        # k2 marks a failed check with [F], and the exception that follows it says nothing more.
        reasons = re.findall(r"^\[F\] (.*)", log, re.M) or re.findall(r"^[\w.]*Error: .*", log, re.M)
        return reasons[-1].strip()[-300:] if reasons else f"exit status {status}"

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in (self._process.stdin, self._process.stdout, self._log):
            with contextlib.suppress(BrokenPipeError):
                stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

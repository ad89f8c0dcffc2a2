"""Decoding before the code is compiled, and compiling it on several cores.

`precompile.json` lists the functions that decoding calls, with the types of their arguments; so any process
can compile them. Until one is compiled it is interpreted, for as long as that is the cheaper way. The list
decides only when code is compiled, never what it does.
`python -m tests.pipeline.precompiled` writes it.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from plm.files.locks import locked
from plm.jit import stand_ins
from plm.jit_cache import announce, saving, writable_folder
from plm.jit_interpreter import GaveUpError, Interpreted
from plm.jit_types import rebuild
from plm.tasks.cores import usable_cores

LIST = Path(__file__).with_suffix(".json")

_MOST_WORKERS = 4  # with more, all would wait for the one that compiles the search
_MOST_RUNS = 5  # that interpret a function. Together they have lost about as much time as compiling takes


class Listed(NamedTuple):
    function: str  # module:name
    is_for_search: bool  # or else every method needs it, to read its lattices
    arguments: list[Any]  # as `jit_types.describe` gives them

    def resolved(self) -> tuple[Any, tuple[Any, ...]]:
        return resolve_name(self.function), tuple(map(rebuild, self.arguments))


@cache
def listed() -> list[Listed]:
    return [Listed(*entry) for entry in json.loads(LIST.read_bytes())]


def _versions(entries: list[Listed]) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Yield each entry's function and types, unless the entry is outdated."""
    for entry in entries:
        with suppress(Exception):
            yield entry.resolved()


def _pending(function: Any, types: tuple[Any, ...]) -> Path | None:
    """Name the file that is locked while this code compiles. It has a byte for each run that did without."""
    folder = writable_folder()
    return folder and folder / f"{function.file_name(types)}.pending"


@contextmanager
def _claimed(function: Any, types: tuple[Any, ...], *, wait: bool) -> Iterator[None]:
    """Keep other processes from compiling this code. If one is, wait or else raise TimeoutError."""
    if (pending := _pending(function, types)) is None:
        yield
        return
    with locked(pending, "compiler", wait=wait):
        yield
        with suppress(OSError):
            pending.unlink()


def _start_worker() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


class _Workers:
    """Other processes that compile the list. They end with this one, if not before."""

    def __init__(self) -> None:
        self.are_wanted = False
        self._started: list[subprocess.Popen[bytes]] = []
        self._lock, self._held = threading.Lock(), ExitStack()
        atexit.register(self._stop)

    def start(self, *, is_waiting: bool) -> None:
        """Give each core a worker, but for the one that this process needs unless it `is_waiting`."""
        cores, folder = usable_cores(), writable_folder()
        # In a frozen program, or a server that embeds Python, `sys.executable` is something else.
        is_python = Path(sys.executable or "").name.lower().startswith("python")
        if not (self.are_wanted and cores > 1 and folder and is_python):
            return
        with self._lock, suppress(OSError):  # such as the TimeoutError that says that another run has workers
            if not self._started:
                self._held.enter_context(locked(folder / "workers.lock", "compiler", wait=False))
                announce()
            while len(self._started) < min(cores if is_waiting else cores - 1, _MOST_WORKERS):
                self._started.append(_start_worker())

    def wait(self) -> None:
        for worker in self._started:
            worker.wait()
        self._held.close()

    def _stop(self) -> None:
        for worker in self._started:
            worker.communicate(b"\n")
        self._held.close()


_workers = _Workers()


@cache
def _interpreted(function: Any, types: tuple[Any, ...]) -> Interpreted | None:
    if (function, types) not in _versions([entry for entry in listed() if entry.function == function.name]):
        return None  # only the listed versions are tested against their compiled code
    _workers.start(is_waiting=False)
    if function.is_vectorised:
        return None
    if pending := _pending(function, types):
        with suppress(OSError), pending.open("ab") as runs:
            if runs.tell() >= _MOST_RUNS:
                return None
            runs.write(b".")
    return Interpreted(function)


def _load(function: Any, types: tuple[Any, ...]) -> Any:
    """Return the compiled code. If another process is compiling it, wait for that."""
    if function.stored(types):
        return function.compile(types)
    with suppress(TimeoutError), _claimed(function, types, wait=False):
        return function.compile(types)
    _workers.start(is_waiting=True)
    with _claimed(function, types, wait=True):
        return function.compile(types)


def _call_early(function: Any, types: tuple[Any, ...], *arguments: Any) -> Any:
    if interpreted := _interpreted(function, types):
        with suppress(GaveUpError):
            return interpreted(*arguments)
    return _load(function, types)(*arguments)


def expect_decoding(*, for_search: bool) -> None:
    """Let the listed functions run before they are compiled. `for_search` lets workers compile meanwhile."""
    stand_ins.update({entry.function: _call_early for entry in listed()})
    _workers.are_wanted |= for_search


def load_listed(*, for_search: bool) -> None:
    """Load all the code that a method may call, which is compiled if it is not stored."""
    versions = list(_versions([entry for entry in listed() if for_search or not entry.is_for_search]))
    if for_search:
        if not all(types in function.overloads or function.stored(types) for function, types in versions):
            _workers.start(is_waiting=True)
        _workers.wait()
    for function, types in versions:
        if types not in function.overloads:
            with suppress(Exception):  # a real fault shows again when the function is called
                _load(function, types)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # also returns when the pipe closes, however the parent ends
    with saving:
        os._exit(1)


def _work() -> None:
    """Compile each missing entry that no other process has claimed."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for function, types in _versions(listed()):
        if not function.stored(types):
            with suppress(Exception), _claimed(function, types, wait=False):
                function.compile(types)
    os._exit(0)  # freeing the compiler's objects one by one would take a second


if __name__ == "__main__":
    _work()

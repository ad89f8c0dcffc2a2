"""Compiling a decoder's code before it is called, and on several cores.

numba compiles a function at its first call, one function at a time. `precompile.json` lists the functions
that decoding calls, the slowest to compile first, with the types of their arguments; so they can be compiled
in any order, by any process. The list decides only when code is compiled, never what it does.
`python -m tests.pipeline.precompiled` writes it.
"""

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
from plm.files.temporary import scratch_folder
from plm.jit_cache import announce, writable_folder
from plm.jit_types import rebuild
from plm.tasks.cores import usable_cores

LIST = Path(__file__).with_suffix(".json")

_MOST_WORKERS = 4  # with more, all would wait for the one that compiles the search


class Listed(NamedTuple):
    function: str  # module:name
    is_for_search: bool  # or else every method needs it, to read its lattices
    arguments: list[Any]  # as `jit_types.describe` gives them

    def _resolved(self) -> tuple[Any, tuple[Any, ...]]:
        return resolve_name(self.function), tuple(map(rebuild, self.arguments))

    def missing_file(self) -> str | None:
        """Name the file that its code would have, unless that is stored or the entry is outdated."""
        with suppress(Exception):
            function, types = self._resolved()
            return None if function.stored(types) else function.file_name(types)
        return None

    def load(self) -> None:
        """Load its code, which is compiled if it is not stored."""
        with suppress(Exception):  # a real fault shows again when the function is called
            function, types = self._resolved()
            function.compile(types)


@cache
def listed() -> list[Listed]:
    return [Listed(*entry) for entry in json.loads(LIST.read_bytes())]


def _can_start_workers() -> bool:
    """In a frozen program, or a server that embeds Python, `sys.executable` is something else."""
    return usable_cores() > 1 and Path(sys.executable or "").name.lower().startswith("python")


def _start_worker(claims: Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, claims],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


@contextmanager
def compiling_meanwhile() -> Iterator[None]:
    """If the search has yet to be compiled, have other processes compile the list while the block runs.

    They have ended when the block has. Whatever they leave undone is compiled at its first call.
    """
    name = listed()[0].missing_file() if _can_start_workers() else None
    folder = name and writable_folder()
    if not folder or (tried := folder / f"{name}.tried").exists():
        yield
        return
    with ExitStack() as stack:
        workers = []
        with suppress(OSError):  # such as the TimeoutError that says that another decoder has workers
            stack.enter_context(locked(folder / "workers.lock", "compiler", wait=False))
            claims = stack.enter_context(scratch_folder())
            announce()
            for _ in range(min(usable_cores(), _MOST_WORKERS)):
                workers.append(stack.enter_context(_start_worker(claims)))
                stack.callback(workers[-1].kill)
        yield
        for worker in workers:
            worker.wait()
        if workers and listed()[0].missing_file():
            with suppress(OSError):
                tried.touch()  # so that workers that cannot help do not hold up every start


def load_listed(*, for_search: bool) -> None:
    """Load all the code that a method may call."""
    for entry in listed():
        if for_search or not entry.is_for_search:
            entry.load()


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the pipe closes, however the parent ends
    os._exit(1)


def _work(claims: Path) -> None:
    """Compile each missing entry that no other worker has claimed."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for number, entry in enumerate(listed()):
        with suppress(FileExistsError):
            (claims / str(number)).touch(exist_ok=False)
            if entry.missing_file():
                entry.load()
    os._exit(0)  # freeing the compiler's objects one by one would take a second


if __name__ == "__main__":
    _work(Path(sys.argv[1]))

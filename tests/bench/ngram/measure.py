"""The wall time and peak memory of a command, and the size of what it wrote."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

COUNT_COMMAND = (str(Path(sys.executable).with_name("plm")), "ngram", "count")

# A child's peak starts from its parent's size, so the command is started by a small process.
_LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
os.write(int(sys.argv[1]), f"{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}".encode())
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def measure(command: Sequence[str | Path], feed: Iterable[bytes] = ()) -> Cost:
    """Run a command with `feed` on its standard input."""
    reading, writing = os.pipe()
    launcher = [sys.executable, "-IS", "-c", _LAUNCHER, str(writing), *command]
    start = time.perf_counter()
    with subprocess.Popen(launcher, stdin=subprocess.PIPE, pass_fds=[writing]) as process:
        os.close(writing)
        assert process.stdin
        process.stdin.writelines(feed)
    seconds = time.perf_counter() - start
    with os.fdopen(reading) as report:
        cpu_seconds, peak = report.read().split()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(seconds, float(cpu_seconds), int(peak) * (1 if sys.platform == "darwin" else 1024))


def folder_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())

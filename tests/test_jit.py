import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest

import plm
from plm.jit import jit
from plm.jit_target import Compiled

INTRINSIC = """
from numba import float64
from plm.jit import intrinsic
@intrinsic
def one(_):
    return float64(), lambda context, *_: context.get_constant(float64, {})
"""


@pytest.mark.parametrize(
    ("use", "inner"),
    [
        ("one()", "from plm.jit import inline\n@inline\ndef one():\n    return {}\n"),
        ("one()", INTRINSIC),
        ("one", "one = {}\n"),
    ],
    ids=["function", "intrinsic", "number"],
)
def test_a_cached_function_follows_a_change_in_a_file_that_it_imports(tmp_path, use, inner):
    (tmp_path / "outer.py").write_text(
        f"from inner import one\nfrom plm.jit import jit\nprint(jit(lambda: {use} + 10)())\n"
    )
    for value in (1, 2.5):
        (tmp_path / "inner.py").write_text(inner.format(value))
        result = subprocess.run([sys.executable, tmp_path / "outer.py"], capture_output=True, check=True)
        assert float(result.stdout) == value + 10


# Prints a result and the number of cache hits. It may write nothing under READ_ONLY.
SCRIPT = """
import os
may = os.access
def access(path, mode):
    is_read_only = os.path.abspath(path).startswith(os.environ["READ_ONLY"])
    return may(path, mode) and not (mode == os.W_OK and is_read_only)
os.access = access
from plm.jit import jit
@jit
def double(x):
    return 2 * x
print(double(21), len(double.stats.cache_hits))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    environment |= {"HOME": str(tmp_path / "home"), "READ_ONLY": str(Path(plm.__file__).parent)}

    def run(**more):
        command = [sys.executable, tmp_path / "script.py"]
        return subprocess.check_output(command, env=environment | more, cwd=tmp_path, text=True)

    return run


def test_an_install_that_cannot_be_written_to_caches_in_the_home_folder_and_survives_damage(run, tmp_path):
    assert run() == "42 0\n"
    (code,) = (tmp_path / "home").rglob("*.nbc")
    code.write_bytes(code.read_bytes()[:100])
    assert [run(), run()] == ["42 0\n", "42 1\n"]
    code.write_bytes(code.read_bytes().replace(b"numba.core", b"numba.gone"))  # as if a module had moved
    assert [run(), run()] == ["42 0\n", "42 1\n"]


def test_stored_code_serves_a_copy_with_other_times_from_a_folder_that_cannot_be_written_to(run, tmp_path):
    """So it is in an image."""
    assert run(NUMBA_CACHE_DIR="built") == "42 0\n"
    (tmp_path / "built").rename(tmp_path / "moved")
    os.utime(tmp_path / "script.py", (0, 0))
    assert run(NUMBA_CACHE_DIR="moved", READ_ONLY="/") == "42 1\n"


def test_code_for_another_processor_is_not_used(run):
    other = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    assert [run(), run(**other), run(**other), run()] == ["42 0\n", "42 0\n", "42 1\n", "42 1\n"]


def test_with_no_home_either_every_run_compiles(run):
    assert [run(READ_ONLY="/"), run(READ_ONLY="/")] == ["42 0\n", "42 0\n"]


class Pair(NamedTuple):
    first: np.ndarray
    second: np.ndarray


def test_a_borrowed_argument_is_neither_freed_nor_leaked():
    @jit
    def longer(pair, rows):
        for _ in range(2):
            rows = rows[1:]
        return pair.first if len(pair.first) > len(rows) else rows

    pair, rows = Pair(np.arange(3), np.arange(4)), np.arange(9)
    before = sys.getrefcount(pair.first), sys.getrefcount(rows)
    assert longer(pair, rows).tolist() == list(range(2, 9))
    assert longer(pair, rows[:3]).tolist() == [0, 1, 2]
    assert (sys.getrefcount(pair.first), sys.getrefcount(rows)) == before


def test_other_users_of_numba_are_left_alone():
    assert jit(lambda x: np.zeros(3).sum() + max(x, 2))(1) == 2
    assert numba.njit(lambda x: np.zeros(3).sum() + max(x, 2))(5) == 5


def test_a_plain_loop_becomes_plain_vector_code():
    def halved(source, target):
        for i in range(len(source)):
            target[i] = source[i] >> 1

    compiled, values = Compiled(halved, {}), np.arange(99, dtype=np.int32)
    compiled(values, out := np.empty_like(values))
    code = compiled.inspect_llvm(compiled.signatures[0])
    assert out.tolist() == [value // 2 for value in range(99)]
    assert "x i32>" in code
    assert "gather" not in code

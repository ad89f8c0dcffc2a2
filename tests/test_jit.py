import os
import subprocess
import sys

import pytest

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


# Prints a result and the number of cache hits. numba's own folders are made unusable by being files.
SCRIPT = """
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
    environment |= {"HOME": str(tmp_path / "home")}

    def run():
        command = [sys.executable, tmp_path / "script.py"]
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True, text=True).stdout

    return run


def test_an_install_that_cannot_be_written_to_caches_in_the_home_folder_and_survives_damage(run, tmp_path):
    (tmp_path / "__pycache__").touch()
    assert run() == "42 0\n"
    (code,) = (tmp_path / "home").rglob("*.nbc")
    code.write_bytes(code.read_bytes()[:100])
    assert [run(), run()] == ["42 0\n", "42 1\n"]
    (index,) = (tmp_path / "home").rglob("*.nbi")
    index.write_bytes(index.read_bytes().replace(b"numba.core", b"numba.gone"))  # as if a module had moved
    assert [run(), run()] == ["42 0\n", "42 1\n"]


def test_with_no_home_either_every_run_compiles(run, tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert [run(), run()] == ["42 0\n", "42 0\n"]

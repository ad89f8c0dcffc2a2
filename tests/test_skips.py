import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest
from tests.skips import excuse

@pytest.fixture(scope="session")
def tool():
    pytest.skip("no tool")

@pytest.fixture(scope="session")
def data():
    excuse("no data")

def test_in_the_body(): pytest.importorskip("no_such_module")
def test_in_a_fixture(tool): pass
@pytest.mark.skipif(True, reason="no tool")
def test_by_a_mark(): pass
def test_excused(data): pass
def test_excused_again(data): pass
"""


@pytest.mark.parametrize(
    ("strict", "status", "summary"), [("", 0, "6 skipped in"), ("1", 1, "1 failed, 2 skipped, 3 errors in")]
)
def test_only_an_excused_skip_passes_when_strict(tmp_path, strict, status, summary):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "test_whole.py").write_text("import pytest\npytest.importorskip('no_such_module')\n")
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors", tmp_path]
    environment = os.environ | {"PLM_STRICT_SKIPS": strict}
    root = Path(__file__).parents[1]
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert (done.returncode, summary in done.stdout) == (status, True), done.stdout

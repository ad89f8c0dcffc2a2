"""Each test has a process of its own, since compiled code stays loaded."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from plm.pipeline import precompile

ROOT = Path(__file__).parents[2]

AFTER_WARM_UP = """
import json, sys
import numpy as np
from plm import Decoder
from plm.search.searcher import Searcher
from tests.pipeline.precompiled import ARPA, TOKENS, use_fully, watching
from tests.search.toys import random_lstm
kind, path = sys.argv[1:]
with open(path, "w") as file:
    file.write(ARPA)
decoder = Decoder(TOKENS, **{"greedy": {"method": "greedy"}, "no LM": {}}.get(kind, {"lm": path}))
if kind == "LSTM":
    old, lstm = decoder.backend.searcher, random_lstm("dgo", np.random.default_rng(0))
    decoder.backend.searcher = Searcher(old.tokens, old.lexicon, old.word_lm, lstm)
decoder.warm_up()
with watching() as seen:
    use_fully(decoder)
print(json.dumps([name for name, _ in seen]))
"""

OBSERVED = """
import json, pathlib, sys
from tests.pipeline.precompiled import observe
print(json.dumps(observe(pathlib.Path(sys.argv[1]))))
"""


def result_of(script, *args):
    return json.loads(subprocess.check_output([sys.executable, "-c", script, *args], cwd=ROOT))


@pytest.mark.parametrize("kind", ["greedy", "no LM", "n-gram", "LSTM"])
def test_nothing_compiles_after_warm_up(kind, tmp_path):
    assert result_of(AFTER_WARM_UP, kind, tmp_path / "lm.arpa") == []


def test_the_list_is_what_a_decoder_compiles(tmp_path):
    observed, written = (
        set(map(json.dumps, x)) for x in (result_of(OBSERVED, tmp_path), precompile.listed())
    )
    assert observed == written, "run python -m tests.pipeline.precompiled"
    assert precompile.listed()[0].is_for_search


WORKERS = """
import sys
from plm.pipeline import precompile
precompile.usable_cores = lambda: 2
with precompile.compiling_meanwhile():
    print(flush=True)
    if sys.stdin.readline().strip() == "fail":
        raise SystemExit
"""


@pytest.fixture
def working(tmp_path):
    """A process within `compiling_meanwhile`, with nothing compiled, and its workers."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WORKERS], env=environment, cwd=ROOT, **pipes) as parent:
        parent.stdout.readline()
        workers = psutil.Process(parent.pid).children()
        assert len(workers) == 2
        yield parent, workers
        parent.kill()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_workers_end_with_a_block_that_fails(working, tmp_path):
    parent, workers = working
    parent.communicate(b"fail\n")
    assert all(map(has_ended, workers)) and not list(tmp_path.rglob("search-*"))


def test_workers_end_with_a_parent_that_is_killed(working, tmp_path):
    parent, workers = working
    parent.kill()
    while not all(map(has_ended, workers)):
        psutil.wait_procs(workers, timeout=0.1)
    assert not list(tmp_path.rglob("search-*"))


def test_a_worker_stores_the_entries_that_no_other_has_claimed(tmp_path):
    *others, smallest = precompile.listed()
    for number in range(len(others)):
        (tmp_path / str(number)).touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
        with precompile._start_worker(tmp_path) as worker:
            assert worker.wait() == 0
    function, types = smallest._resolved()
    assert [path.name for path in (tmp_path / "cache/plm").iterdir()] == [function.file_name(types)]

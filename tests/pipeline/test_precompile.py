"""Each test has a process of its own, since compiled code stays loaded."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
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


FIRST_RESULT = """
import sys
import numpy as np
from plm import Decoder
from plm.pipeline import precompile
from tests.pipeline.precompiled import TOKENS
precompile.usable_cores = lambda: 2
assert Decoder(TOKENS)(20 * np.eye(5)[[2, 3, 0, 1, 3]]).text == "go do"
print(flush=True)
sys.stdin.readline()
"""


@pytest.fixture
def working(tmp_path):
    """A process that began with nothing compiled and has its first result, and its workers."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", FIRST_RESULT], env=environment, cwd=ROOT, **pipes) as parent:
        assert parent.stdout.readline()
        workers = psutil.Process(parent.pid).children()
        assert len(workers) in (1, 2) and not list(tmp_path.rglob("search-*.nbc"))
        yield parent, workers
        parent.kill()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_workers_end_before_their_parent_does(working, tmp_path):
    parent, workers = working
    parent.communicate()
    assert all(map(has_ended, workers)) and not list(tmp_path.rglob("*.partial"))


def test_workers_end_with_a_parent_that_is_killed(working, tmp_path):
    parent, workers = working
    parent.kill()
    while not all(map(has_ended, workers)):
        psutil.wait_procs(workers, timeout=0.1)
    assert not list(tmp_path.rglob("search-*.nbc"))


def test_a_worker_stores_the_entries_that_no_other_has_claimed(tmp_path, monkeypatch):
    *others, (function, types) = (entry.resolved() for entry in precompile.listed())
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    with ExitStack() as claims:
        for other in others:
            claims.enter_context(precompile._claimed(*other, wait=False))
        with precompile._start_worker() as worker:
            assert worker.wait() == 0
    assert [path.name for path in (tmp_path / "plm").iterdir()] == [function.file_name(types)]


# Prints whether a call compiled its function.
ONE_CALL = """
import sys
import numpy as np
from plm.ngram import hashing
from plm.pipeline import precompile
precompile._MOST_RUNS = 2
precompile.expect_decoding(for_search=False)
keys = np.arange(int(sys.argv[1]))
slots = hashing.KeyTable(keys).slots
assert sorted(slots["key"][slots["place"] >= 0]) == keys.tolist()
print(len(hashing._insert.overloads))
"""


@pytest.mark.parametrize(("sizes", "compiled"), [([9, 9, 9], [0, 0, 1]), ([300_000, 9], [1, 1])])
def test_a_function_is_compiled_for_much_work_or_after_some_runs(sizes, compiled, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert [result_of(ONE_CALL, str(size)) for size in sizes] == compiled
    assert [path.suffix for path in (tmp_path / "plm").iterdir()] == [".nbc"]

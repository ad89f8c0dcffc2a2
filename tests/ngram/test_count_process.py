"""Counting as a process of its own: pipes, signals, a full disk and peak memory."""

import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from plm.ngram.count import count_files, count_sentences
from tests.bench.ngram.measure import COUNT_COMMAND, measure
from tests.bench.ngram.synthetic import vocabulary, zipf_text
from tests.ngram import reference
from tests.ngram.test_count import contents


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def store(tmp_path):
    """An earlier store, alone in its folder."""
    text = reference.write_text(tmp_path / "text", reference.random_text(0))
    return count_files([text], tmp_path / "out" / "my [old] store", order=4)


def counting_a_pipe(store):
    """A count into `store` that has read much of its text and waits for more."""
    command = [*COUNT_COMMAND, store.path, "-", "--memory", "1M", "--out", store.path]
    process = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
    )
    process.stdin.write(b"some more text\n" * 200_000)
    process.stdin.flush()
    return process


def test_interrupted_counts_leave_the_store_and_do_not_pile_up(store):
    before = contents(store)
    for stop, left_over in (signal.SIGKILL, 2), (signal.SIGTERM, 2), (signal.SIGINT, 0):  # a lock, a folder
        with counting_a_pipe(store) as process:
            process.send_signal(stop)
            assert b"Traceback" not in process.communicate()[1]
        assert process.returncode != 0
        assert contents(store) == before
        assert len(names(store.path.parent)) <= 1 + left_over


def test_a_count_under_way_is_not_taken_for_a_killed_one(store):
    with ThreadPoolExecutor() as threads, counting_a_pipe(store) as process:
        second = threads.submit(count_sentences, [["a"]], store.path, order=4)
        wait([second], timeout=0.3)  # it waits for the first
        process.communicate()
    assert process.returncode == 0
    assert second.result().words[3:] == ["a"]
    assert names(store.path.parent) == [store.path.name]


def test_a_kill_while_the_stores_change_places_is_undone_by_the_next_count(store):
    before = contents(store)
    script = """
import os, pathlib, sys
from plm.ngram.count import count_sentences
pathlib.Path.rename = lambda source, target: (os.rename(source, target), os.kill(os.getpid(), 9))
count_sentences([["a"]], sys.argv[1], order=4)
"""
    assert subprocess.run([sys.executable, "-c", script, store.path], check=False).returncode == -9
    assert contents(count_files([store.path], store.path, order=4)) == before
    assert names(store.path.parent) == [store.path.name]


@pytest.mark.parametrize("text", ["a b c\n" * 50_000, "a" * 300_000], ids=["scratch file", "store's file"])
def test_a_full_disk_gives_one_line_and_leaves_the_store(plm, tmp_path, store, text):
    before = contents(store)
    (tmp_path / "text").write_text(text)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        status, _, errors = plm("ngram", "count", tmp_path / "text", "--memory", "1M", "--out", store.path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1 and errors.count("\n") == 1
    assert str(store.path) in errors and "make room" in errors
    assert contents(store) == before
    assert names(store.path.parent) == [store.path.name]


def test_a_pipe_counts_as_a_file_does(tmp_path, store):
    before = contents(store)
    measure([*COUNT_COMMAND, "-", "--out", store.path], [(tmp_path / "text").read_bytes()])
    assert contents(store) == before


def test_memory_is_the_option_plus_a_fixed_part_and_400_bytes_a_distinct_word(store):
    command = [*COUNT_COMMAND, "-", "--memory", "10M", "--out", store.path]
    program = measure(command, [b"a\n"]).peak_bytes
    peak = measure(command, zipf_text(vocabulary(200_000), 4_000_000, exponent=0.5)).peak_bytes
    assert peak - program < 10 * 2**20 + 30 * 2**20 + 400 * 200_000  # all the windows take 100 MB, twice

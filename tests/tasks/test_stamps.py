import json
import os
from dataclasses import dataclass, make_dataclass, replace

import pytest

from plm.recipe.settings import FirstPassOptions
from plm.tasks import code, digests
from plm.tasks.stamps import Stamps
from plm.tasks.task import Task


@dataclass(frozen=True)
class Options:
    times: int = 2


@pytest.fixture
def task(tmp_path):
    source, target = tmp_path / "in.txt", tmp_path / "out" / "doubled.txt"
    source.write_text("abc")

    def make():
        target.parent.mkdir(exist_ok=True)
        target.write_text(source.read_text() * 2)

    return Task(
        "toy/double", make, [source], [target.parent], {"repeat": Options()}, module="plm.text.tokens"
    )


@pytest.fixture
def stamps(tmp_path, task, monkeypatch):
    monkeypatch.setattr(digests, "_CLOCK_TICK_NS", 0)  # so that remembered digests are used
    stamps = Stamps(tmp_path / "cache")
    assert stamps.why_stale(task) == "not done yet"
    stamps.run(task)
    assert stamps.why_stale(task) is None
    return Stamps(tmp_path / "cache")


def test_content_counts_and_times_do_not(stamps, task):
    source = task.inputs[0]
    source.write_text("abc")
    assert stamps.why_stale(task) is None
    before = source.stat()
    source.unlink()
    source.write_text("xyzw")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert stamps.why_stale(task) == "its inputs changed"


def test_changed_option(stamps, task):
    assert (
        stamps.why_stale(replace(task, options={"repeat": Options(3)})) == "its options changed: repeat.times"
    )


def test_an_option_that_a_later_release_adds_counts_only_once_it_is_set(stamps, task):
    @dataclass(frozen=True)
    class Later(Options):
        backwards: bool = False

    assert stamps.why_stale(replace(task, options={"repeat": Later()})) is None
    assert "repeat.backwards" in stamps.why_stale(replace(task, options={"repeat": Later(backwards=True)}))


def edit(monkeypatch, module, change):
    source = code._source
    monkeypatch.setattr(
        code, "_source", lambda name: change(source(name)) if name == module else source(name)
    )


@pytest.mark.parametrize(
    ("module", "change", "reason"),
    [
        ("plm.text.tokens", lambda text: text + b"x = 1", "its code changed"),
        ("plm.text.words", lambda text: text + b"x = 1", "its code changed"),
        ("plm.text.words", lambda text: b"# A comment\n\n" + text.replace(b'"""', b'"""More. ', 1), None),
        ("plm.ngram.model", lambda text: text + b"x = 1", None),
    ],
)
def test_only_code_that_the_task_reaches_counts(stamps, task, monkeypatch, module, change, reason):
    edit(monkeypatch, module, change)
    assert stamps.why_stale(task) == reason


def test_a_stated_revision_takes_the_place_of_the_code(stamps, task, monkeypatch):
    stamps.run(training := replace(task, revision=1))
    edit(monkeypatch, "plm.text.tokens", lambda text: text + b"x = 1")
    assert stamps.why_stale(training) is None
    assert stamps.why_stale(replace(task, revision=2))


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("abca")])
def test_damaged_output(stamps, task, damage):
    damage(task.outputs[0] / "doubled.txt")
    assert stamps.why_stale(task) == "its output is missing or altered"


def test_damaged_stamp(stamps, task, tmp_path):
    (tmp_path / "cache/stamps/toy/double.json").write_text('{"form')
    assert stamps.why_stale(task) == "not done yet"


def test_killed_work_is_not_finished_and_costs_no_earlier_work(stamps, task):
    def killed():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        stamps.run(changed := replace(task, make=killed, options={"other": 1}))
    assert stamps.why_stale(changed) == "its options changed"
    assert stamps.why_stale(task) is None


def test_a_first_stamp_outlives_a_new_field_until_it_is_set(stamps, task, tmp_path):
    path = tmp_path / "cache/stamps/toy/double.json"
    then = digests.digest_of({"first_pass": {"order": 3, "cutoffs": [0, 0, 1]}})
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 1, "options": then}))
    later = make_dataclass("FirstPassOptions", [("size", int, 0)], bases=(FirstPassOptions,), frozen=True)
    assert stamps.why_stale(replace(task, options={"first_pass": later()})) is None
    for changed in (later(size=5), later(order=2)):
        assert stamps.why_stale(replace(task, options={"first_pass": changed})) == "its options changed"

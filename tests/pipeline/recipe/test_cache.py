import os
from dataclasses import dataclass, replace

import pytest

from plm.pipeline.recipe import code, digests
from plm.pipeline.recipe.cache import StageCache, Unit


@dataclass(frozen=True)
class Options:
    times: int = 2


@pytest.fixture
def unit(tmp_path):
    source, target = tmp_path / "in.txt", tmp_path / "out" / "doubled.txt"
    source.write_text("abc")

    def make():
        target.parent.mkdir(exist_ok=True)
        target.write_text(source.read_text() * 2)

    return Unit(
        "toy/double", make, [source], [target.parent], {"repeat": Options()}, module="plm.text.tokens"
    )


@pytest.fixture
def cache(tmp_path, unit, monkeypatch):
    monkeypatch.setattr(digests, "_CLOCK_TICK_NS", 0)  # so that remembered digests are used
    cache = StageCache(tmp_path / "cache")
    assert cache.why_stale(unit) == "not done yet"
    cache.run(unit)
    assert cache.why_stale(unit) is None
    return StageCache(tmp_path / "cache")


def test_content_counts_and_times_do_not(cache, unit):
    source = unit.inputs[0]
    source.write_text("abc")
    assert cache.why_stale(unit) is None
    before = source.stat()
    source.unlink()
    source.write_text("xyzw")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cache.why_stale(unit) == "its inputs changed"


def test_changed_option(cache, unit):
    assert (
        cache.why_stale(replace(unit, options={"repeat": Options(3)})) == "its options changed: repeat.times"
    )


def test_an_option_that_a_later_release_adds_counts_only_once_it_is_set(cache, unit):
    @dataclass(frozen=True)
    class Later(Options):
        backwards: bool = False

    assert cache.why_stale(replace(unit, options={"repeat": Later()})) is None
    assert "repeat.backwards" in cache.why_stale(replace(unit, options={"repeat": Later(backwards=True)}))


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
def test_only_code_that_the_unit_reaches_counts(cache, unit, monkeypatch, module, change, reason):
    edit(monkeypatch, module, change)
    assert cache.why_stale(unit) == reason


def test_a_stated_revision_takes_the_place_of_the_code(cache, unit, monkeypatch):
    cache.run(training := replace(unit, revision=1))
    edit(monkeypatch, "plm.text.tokens", lambda text: text + b"x = 1")
    assert cache.why_stale(training) is None
    assert cache.why_stale(replace(unit, revision=2))


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("abca")])
def test_damaged_output(cache, unit, damage):
    damage(unit.outputs[0] / "doubled.txt")
    assert cache.why_stale(unit) == "its output is missing or altered"


def test_damaged_stamp(cache, unit, tmp_path):
    (tmp_path / "cache/stamps/toy/double.json").write_text('{"form')
    assert cache.why_stale(unit) == "not done yet"


def test_killed_work_is_not_finished_and_costs_no_earlier_work(cache, unit):
    def killed():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.run(changed := replace(unit, make=killed, options={"other": 1}))
    assert cache.why_stale(changed) == "its options changed"
    assert cache.why_stale(unit) is None

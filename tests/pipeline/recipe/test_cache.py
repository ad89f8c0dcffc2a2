import os
from dataclasses import dataclass, replace

import pytest

from plm.pipeline.recipe import digests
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

    return Unit("toy/double", make, [source], [target.parent], {"repeat": Options()}, ["plm.text.tokens"])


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
    assert cache.why_stale(replace(unit, options={"repeat": Options(3)})) == "its options changed"


@pytest.mark.parametrize(("edited", "reason"), [("plm.text.words", "its code changed"), ("plm.jit", None)])
def test_only_code_that_the_unit_reaches_counts(cache, unit, monkeypatch, edited, reason):
    source = digests._source
    monkeypatch.setattr(digests, "_source", lambda name: source(name) + "pass" * (name == edited))
    assert cache.why_stale(unit) == reason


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

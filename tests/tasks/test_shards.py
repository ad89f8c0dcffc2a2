from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plm.errors import InputError
from plm.tasks.shards import Item, shard_results, split_into_shards
from tests.tasks.toy_work import Shouting

WORDS = ["one", "odd", "three", "four", "five", "six"]
SHOUTED = ["ONE", "ODD", "THREE", "FOUR", "FIVE", "SIX"]


@given(st.lists(st.floats(0, 1e5), max_size=700))
def test_shards_hold_every_item_once_in_order_and_are_even(lengths):
    items = [Item(number, seconds) for number, seconds in enumerate(lengths)]
    shards = split_into_shards(items)
    assert [item for shard in shards for item in shard] == items and len(shards) <= 500
    for shard in shards:
        assert sum(item.seconds for item in shard) <= (sum(lengths) + 7) / 16 + max(lengths)


def test_a_thousand_hours_are_an_array_of_two_hours_each():
    assert [len(shard) for shard in split_into_shards([Item(None, 3600)] * 1000)] == [2] * 500


@pytest.fixture(params=["pool", "slurm"])
def shout(request, tmp_path, monkeypatch):
    if request.param == "slurm":
        monkeypatch.setenv("SLURM_CONF", str(request.getfixturevalue("slurm")))
        monkeypatch.setenv("PLM_SLURM", "--partition=test --time=10")
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    for number, word in enumerate(WORDS):
        (tmp_path / str(number)).write_text(word)
    items = [Item(tmp_path / str(number), 1, [tmp_path / str(number)]) for number in range(len(WORDS))]

    def run(seconds=0, merge=list, first=0):
        with shard_results(Shouting(tmp_path / "diary", seconds), items[first:], tmp_path, 4) as results:
            return merge(results)

    return run


def diary(folder):
    rows = [line.split() for line in (folder / "diary").read_text().splitlines()]
    (folder / "diary").unlink()
    return Counter(name for name, _ in rows), {place for _, place in rows}


def test_a_killed_shard_is_redone_alone(shout, tmp_path, caplog):
    (tmp_path / "2.kill").touch()
    assert shout(seconds=2) == SHOUTED
    begun, places = diary(tmp_path)
    assert begun == Counter("0122345") and len(places) > 1
    assert "1: is odd" in caplog.messages and not list(tmp_path.glob(".*"))


def test_a_second_run_adds_only_what_is_missing_or_changed(shout, tmp_path, caplog):
    (tmp_path / "2.kill").touch()
    (tmp_path / "2.kill-again").touch()
    with pytest.raises(InputError, match="shard/3 failed"):
        shout()
    assert "the same command does the rest" in caplog.text
    assert diary(tmp_path)[0] == Counter("0122345")
    (tmp_path / "4").write_text("seven")
    assert shout() == [*SHOUTED[:4], "SEVEN", "SIX"]
    assert diary(tmp_path)[0] == Counter("24")


def test_a_stopped_merge_names_its_shards_and_a_run_on_other_files_removes_them(shout, tmp_path, caplog):
    def stop(results):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        shout(merge=stop)
    [folder] = tmp_path.glob(".*")
    assert str(folder) in caplog.text
    assert shout(first=4) == SHOUTED[4:] and not list(tmp_path.glob(".*"))


def test_a_fault_is_named_and_not_tried_again(shout, tmp_path):
    (tmp_path / "0").write_text("bad")
    with pytest.raises(InputError, match="0: is bad"):
        shout()
    assert diary(tmp_path)[0]["0"] == 1

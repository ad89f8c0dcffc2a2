"""Properties of the held-out sets, on random corpora whose "audio" is only a digest."""

import random
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import pytest

from plm.corpora.corpus import Corpus
from plm.corpora.split_ledger import SplitLedger
from plm.corpora.splits import SplitOptions, draw_splits
from plm.errors import InputError

HELD = ("test", "dev")


def utterances(rng, count, speakers, first=0):
    """Each has a `mark` that no edit changes. Five share a recording, and a fifth repeat a sentence."""
    records = []
    for mark in range(first, first + count):
        sentence = rng.randrange(40) if rng.random() < 0.2 else 1000 + mark
        text = " ".join([f"s{sentence}"] * (2 + sentence % 7))
        record = {"id": f"u{mark}", "mark": mark, "recording_id": f"r{mark // 5}", "audio": f"a{mark // 5}"}
        record |= {"start": 10.0 * (mark % 5), "duration": len(text.split()) * rng.uniform(0.3, 0.9)}
        records.append(record | {"text": text} | ({"speaker": rng.choice(speakers)} if speakers else {}))
    return records


def split(pool, options=SplitOptions(), path=None):  # noqa: B008
    """Return each mark's split, through a ledger at `path` if there is one."""
    recordings = {
        r["recording_id"]: {"id": r["recording_id"], "sources": [{"source": r["audio"]}]} for r in pool
    }
    ledger = path and SplitLedger(path, options, str)
    corpus = Corpus(Path(), recordings=recordings, supervisions={one["id"]: one for one in pool})
    splits = draw_splits(pool, HELD, options, ledger.recall(corpus) if ledger else {})
    if ledger:
        ledger.write({name: (recordings.values(), records) for name, records in splits.items()})
    assert sum(map(len, splits.values())) == len(pool)
    return {one["mark"]: name for name, records in splits.items() for one in records}


def shares(pool, splits, name):
    measures = (lambda one: len(one["text"].split()), lambda one: one["duration"])
    held = [one for one in pool if splits[one["mark"]] == name]
    return [sum(map(measure, held)) / sum(map(measure, pool)) for measure in measures]


def is_whole(pool, splits, field):
    found = defaultdict(set)
    for one in pool:
        found[one[field]].add(splits[one["mark"]])
    return all(len(names) == 1 for names in found.values())


def cast(rng, count):
    return [f"p{n}" for n in range(count) for _ in range(rng.choice([1, 1, 2, 6]))]


@pytest.mark.parametrize("speakers", [0, 1, 3, 6, 7, 9, 14, 40])
def test_no_more_is_held_out_than_the_share(speakers):
    for seed in range(15):
        rng = random.Random(seed)
        pool = utterances(rng, rng.choice([60, 300]), cast(rng, speakers))
        splits = split(pool)
        for name in HELD:
            words, seconds = shares(pool, splits, name)
            assert 0.05 <= words <= 0.11 + 1e-9 and seconds <= 0.11 + 1e-9
        assert is_whole(pool, splits, "text") or is_whole(pool, splits, "speaker")
        rng.shuffle(pool)
        assert split(pool) == splits


def test_a_large_corpus_holds_out_an_hour_for_each_set():
    pool = [one | {"duration": 3 * one["duration"]} for one in utterances(random.Random(0), 10_000, [])]
    hours, splits = sum(one["duration"] for one in pool) / 3600, split(pool)
    assert hours > 20 and all(0.9 < hours * shares(pool, splits, name)[1] <= 1.1 for name in HELD)


def test_sessions_are_held_out_whole():
    pool = utterances(random.Random(0), 300, ["a", "b"])
    splits = split(pool, SplitOptions(session=".*"))
    assert is_whole(pool, splits, "recording_id") and set(splits.values()) == {"train", *HELD}


def edited(rng, pool, step):
    """Each recording is renamed, corrected, retimed or converted, in any way that leaves it recognisable."""
    ways = ["", "name text times", "text", "name audio", "audio text times"]
    way = {name: rng.choice(ways) for name in sorted({one["audio"] for one in pool})}
    for one in pool:
        changes = {
            "name": {"recording_id": f"{one['recording_id']}.{step}", "id": f"{step}.{one['id']}"},
            "text": {"text": f"{one['text']} x{one['mark']}"},
            "times": {"start": one["start"] + 0.1, "duration": one["duration"] + 0.2},
            "audio": {"audio": f"{one['audio']}.{step}"},
        }
        chosen = way[one["audio"]]
        yield one | {key: value for change in chosen.split() for key, value in changes[change].items()}


@pytest.mark.parametrize("speakers", [0, 4, 20])
@pytest.mark.parametrize("seed", range(6))
def test_no_utterance_moves_in_one_experiment(tmp_path, seed, speakers):
    rng, ledger = random.Random(seed), tmp_path / "splits.json"
    pool = utterances(rng, 100, cast(rng, speakers))
    known = split(pool, path=ledger)
    for step in range(5):
        pool = [
            *edited(rng, pool, step),
            *utterances(rng, rng.choice([5, 150]), cast(rng, speakers), len(pool)),
        ]
        away = rng.choice(pool)["audio"]
        for corpus in ([one for one in pool if one["audio"] != away], pool):
            splits = split(corpus, path=ledger)
            assert all(known.setdefault(mark, name) == name for mark, name in splits.items())


def test_the_sets_stay_the_same_until_the_corpus_has_doubled_and_then_keep_up(tmp_path):
    pool = [
        one | {"text": f"a b {one['mark']}", "duration": 2} for one in utterances(random.Random(0), 1000, [])
    ]
    sizes = {}
    for count in [100, 150, *range(200, 1001, 20)]:
        splits = split(pool[:count], path=tmp_path / "splits.json")
        sizes[count] = [[*splits.values()].count(name) for name in HELD]
    assert sizes[100] == sizes[150] == [10, 10] and all(45 <= size <= 110 for size in sizes[1000])


def test_a_fresh_experiment_draws_nearly_the_same_from_a_larger_corpus():
    pool = utterances(random.Random(0), 2000, [])
    before, after = split(pool[:1500]), split(pool)
    assert sum(after[mark] != name for mark, name in before.items()) < 0.03 * 1500


@pytest.mark.parametrize(("apart", "goes_to"), [(False, "train"), (True, "test")])
def test_much_new_speech_of_a_held_out_speaker(tmp_path, caplog, apart, goes_to):
    rng, options = random.Random(0), SplitOptions(keep_speakers_apart=apart)
    pool = utterances(rng, 300, [*"abcdefghijklmnopqrstuvwxyz"])
    splits = split(pool, options, tmp_path / "splits.json")
    speaker = next(one["speaker"] for one in pool if splits[one["mark"]] == "test")
    new = [one | {"text": f"new {one['mark']}"} for one in utterances(rng, 100, [speaker], 300)]
    splits = split(pool + new, options, tmp_path / "splits.json")
    assert {splits[one["mark"]] for one in new} == {goes_to}
    assert ("keep_speakers_apart" in caplog.text) != apart


def test_a_damaged_ledger_is_named(tmp_path):
    (path := tmp_path / "splits.json").write_text('{"format": "plm list of splits", "version": 1}')
    with pytest.raises(InputError, match=r"splits\.json: damaged"):
        SplitLedger(path, SplitOptions(), str)


def test_a_held_out_utterance_stays_when_it_is_edited_unless_it_takes_in_training_speech(tmp_path):
    pool, path = utterances(random.Random(0), 300, []), tmp_path / "splits.json"
    before = split(pool, path=path)
    edited, shifted, merged, *_ = (
        one
        for one, following in pairwise(pool)
        if (before[one["mark"]], before[following["mark"]]) == ("test", "train") and following["start"]
    )
    edited |= {"text": "other words", "start": edited["start"] + 0.3, "duration": edited["duration"] + 0.5}
    shifted |= {"start": 100.0}
    swallowed = pool.pop(merged["mark"] + 1)
    merged |= {"duration": 10 + swallowed["duration"]}
    del before[swallowed["mark"]]
    assert split(pool, path=path) == before | {merged["mark"]: "train"}

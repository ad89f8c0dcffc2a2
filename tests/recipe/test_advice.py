"""A poor model is called so, and each step of the advice follows from evidence."""

import random
import shutil
from dataclasses import replace

import pytest

from plm.recipe.advice import Material, judge, steps
from plm.recipe.evidence import Evidence, are_lengths_unrelated, find_doubts

SOUND = Evidence(200, 0.05, 0.0, False, 0.0, 0.0, train_error=20, dev_error=25)
EVERYTHING = Material(given_model=False, encoder=True, bible=True, untranscribed=True)


@pytest.mark.parametrize(
    ("words", "letters", "verdict"),
    [
        (24, 7, ""),
        (57, 26, "rough draft"),
        (80, 15, "rough draft"),
        (80, 30, "not useful"),
        (130, 90, "100%"),
    ],
)
def test_the_verdict(words, letters, verdict):
    assert verdict in judge(words, letters) and bool(verdict) == bool(judge(words, letters))


@pytest.mark.parametrize(
    ("found", "used", "said"),
    [
        ({"minutes": 12}, {}, "only 12 minutes"),
        ({"train_error": 5}, {}, "5% of the sounds wrong there but 25%"),
        ({"train_error": 60, "dev_error": 65}, {"untranscribed": False}, "even in the speech that it learnt"),
        ({"unseen": 0.3}, {"bible": False}, "Add a Bible"),
        ({"unseen": 0.3}, {}, "Add more written text"),
        ({"doubtful": 0.1}, {}, "doubtful.tsv"),
        ({"long": 0.9}, {}, "plm align"),
        ({"unused_minutes": 300}, {"untranscribed": False}, "hold 300 minutes"),
        ({}, {"encoder": False}, '"auto"'),
        ({"minutes": 3}, {"given_model": True, "encoder": False}, "Remove `acoustic_model`"),
        ({"are_lengths_unrelated": True, "minutes": 3, "unseen": 0.5}, {}, "belongs to its recording"),
    ],
)
def test_each_cause_gives_its_own_step_and_no_other(found, used, said):
    assert steps(SOUND, EVERYTHING) == []
    [step] = steps(replace(SOUND, **found), EVERYTHING._replace(**used))
    assert said in step


def utterances(count):
    rng = random.Random(0)
    texts = ["".join(rng.choices("abcdefg ", k=rng.randrange(16, 90))) for _ in range(count)]
    return [
        {"id": str(n), "text": t, "duration": len(t) * rng.uniform(0.06, 0.12)} for n, t in enumerate(texts)
    ]


def test_transcripts_that_slipped_by_one_are_noticed():
    paired = utterances(100)
    slipped = [one | {"text": paired[number - 1]["text"]} for number, one in enumerate(paired)]
    assert are_lengths_unrelated(slipped) and not are_lengths_unrelated(paired)


def test_doubtful_transcripts():
    records = utterances(20)
    said = {one["id"]: one["text"].split() for one in records}
    records[0]["duration"] *= 20
    records[1]["duration"] /= 20
    assert find_doubts(records, said, said | {"2": ["xyz"]}).keys() == {"0", "1", "2"}
    assert find_doubts(records, said, {}).keys() == {"0", "1"}  # a model that hears nothing is no judge


def test_a_useless_run_says_so_everywhere(plm, toy_recipe, tmp_path):
    shutil.copytree(toy_recipe, project := tmp_path / "project")
    changes = ["acoustic.max_epochs=1", "acoustic.learning_rate=0", "lm.effort=0.02", "corpus.held_out=0.03"]
    status, out, err = plm("train", project, "--nj", 1, *(f"--set={change}" for change in changes))
    assert status == 0, err
    for text in (
        out,
        *((project / "exp" / name).read_text("utf-8") for name in ("RESULTS.md", "report.html")),
    ):
        assert "not useful yet" in text and "even in the speech that it learnt from" in text

"""When the rounds of self-training end, which model they leave, and which labels they keep."""

import numpy as np
import pytest

from plm.pipeline.decoder import Decoder
from plm.recipe.pseudo_labels import Label, label, select
from plm.recipe.schedule import Lesson, Outcome, RoundPlan, choose, is_gaining
from plm.scoring.alignment import Errors


def outcome(words, characters, copies=1):
    return Outcome(Errors(100, words), [Errors(30, count) for count in characters] * copies)


TEACHER, BETTER = [9, 12, 8, 11, 10, 10], [6, 9, 5, 7, 7, 6]
SLIGHTLY_WORSE, MUCH_WORSE = [9, 6, 8, 4, 9, 5], [9, 11, 7, 10, 9, 9]


def test_a_small_loss_ends_the_rounds_only_on_a_large_dev_set_or_twice():
    course = [TEACHER, BETTER, SLIGHTLY_WORSE]
    assert is_gaining([outcome(50, counts) for counts in course])
    assert not is_gaining([outcome(50, counts, copies=100) for counts in course])
    assert not is_gaining([outcome(50, counts) for counts in (*course, SLIGHTLY_WORSE)])
    assert not is_gaining([outcome(50, counts) for counts in (TEACHER, BETTER, MUCH_WORSE)])


def test_the_last_model_is_chosen_unless_dev_shows_it_to_be_worse():
    first = [outcome(50, TEACHER), outcome(40, BETTER)]
    assert choose([*first, outcome(41, SLIGHTLY_WORSE)]) == 2
    assert choose([*first, outcome(41, MUCH_WORSE)]) == 1
    assert choose([*first, outcome(51, SLIGHTLY_WORSE)]) == 1
    assert choose([outcome(50, TEACHER), outcome(51, BETTER)]) == 0


def test_only_the_surest_of_the_plausible_labels_are_kept():
    def heard(key, score, phones=10):
        return Label(key, [("word", ("a",) * phones)], 1.0, score)

    dev = [heard("", -0.4), heard("", -0.6)]
    labels = [
        heard("foreign", -0.9),
        heard("music", -0.1, phones=1),
        heard("unsure", -0.7),
        heard("sure", -0.2),
    ]
    assert [one.key for one in select(labels, dev, RoundPlan(0.5, Lesson(1)))] == ["sure"]
    assert [one.key for one in select(labels, dev, RoundPlan(1.0, Lesson(1)))] == ["sure", "unsure"]
    assert select(labels[:2], dev, RoundPlan(1.0, Lesson(1))) == []


def test_a_label_has_the_phones_that_were_heard_and_their_probability():
    frames = np.log(0.01 + 0.96 * np.eye(4))
    decoder = Decoder(["<blk>", "|", "a", "b"], method="greedy")
    [found] = label(decoder, [("speech", frames[[2, 1, 3, 2]]), ("silence", frames[[0, 0]])], 1)
    assert found.words == [("a", ("a",)), ("ba", ("b", "a"))]
    assert found.score == pytest.approx(np.log(0.97)) and found.seconds == pytest.approx(0.08)

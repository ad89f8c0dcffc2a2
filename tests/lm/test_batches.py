import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from plm.lm import batches
from plm.lm.options import LmOptions
from plm.lm.plan import plan_training
from plm.lm.text import phone_symbols, read_word_text, to_phone_text


@pytest.fixture
def spelled(tmp_path):
    def make(text, **lexicon):
        lexicon = {word: [tuple(variant) for variant in entry.split()] for word, entry in lexicon.items()}
        (tmp_path / "text").write_text(text)
        return to_phone_text(read_word_text([tmp_path / "text"]), lexicon, phone_symbols(lexicon, "lexicon"))

    return make


def letters(text, ids):
    return "".join(text.symbols[index] for index in ids).replace("</s>", ".")


def rows(text, plan):
    source = batches.Batches([text], [plan])
    return [
        letters(text, row) for epoch in range(source.epochs) for batch in source(epoch) for row in batch.ids.T
    ]


def test_every_word_ends_in_a_boundary_and_missing_words_are_reported(spelled, caplog):
    text = spelled("<s> x what y </s>\n\nwhat\ny\n", x="ab cd", y="e")
    assert [letters(text, ids) for ids in text.sentences()] == ["ab|e|.", "e|."]
    assert "lacks 2 of 5 words (1 distinct, such as 'what')" in caplog.text


def test_repeated_lines_count_once(spelled):
    text = spelled("x y\ny\nx y\nx\n", x="a", y="b").without_repeats()
    assert [letters(text, ids) for ids in text.sentences()] == ["a|b|.", "b|.", "a|."]


@pytest.mark.parametrize(("lines", "swap"), [(10, 0.1), (1, 0.5)])
def test_default_swap_is_unseen_words_over_text_words_up_to_a_half(spelled, lines, swap):
    text = spelled("x x\n" * lines, x="a", y="b", z="c")
    assert plan_training(text, LmOptions()).swap == pytest.approx(swap)


def test_nothing_is_swapped_when_the_text_covers_the_lexicon(spelled):
    assert plan_training(spelled("x y", x="a", y="b"), LmOptions(swap=0.5)).swap == 0


def test_rows_start_before_a_word_and_hold_the_swapped_share_and_every_variant(spelled):
    text = spelled("x x x\n" * 100, x="aa bb", y="cc", z="dd")
    found = rows(text, plan_training(text, LmOptions(swap=0.3)))
    assert all(re.fullmatch(r"[|.](\.?([a-d])\2\|)+\.?[a-d]*", row) for row in found)
    counts = Counter(re.findall("[a-d]", "".join(found)))
    shares = [counts[letter] / counts.total() for letter in "abcd"]
    assert shares == pytest.approx([0.35, 0.35, 0.15, 0.15], abs=0.015)


def test_epochs_share_out_whole_passes(spelled, monkeypatch):
    text = spelled("x\ny\nz\n", x="a" * 62, y="b" * 62, z="c" * 62)  # a sentence fills a row
    monkeypatch.setattr(batches, "ROWS", 1)
    plan = replace(plan_training(text, LmOptions()), passes=5, symbols=4 * batches.EPOCH_SYMBOLS)
    assert Counter(rows(text, plan)) == {f".{letter * 62}|.": 5 for letter in "abc"}


def test_batches_follow_the_seed_and_the_epoch_alone(spelled):
    text = spelled("x y\ny\nx\n" * 9, x="ab", y="c", z="d")
    plan = replace(plan_training(text, LmOptions()), symbols=3 * batches.EPOCH_SYMBOLS)
    used = batches.Batches([text], [plan])
    used(0)
    assert np.array_equal(used(1)[0].ids, batches.Batches([text], [plan])(1)[0].ids)
    assert not np.array_equal(used(1)[0].ids, batches.Batches([text], [replace(plan, seed=1)])(1)[0].ids)

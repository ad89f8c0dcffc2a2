"""One small case of our own for each kind of fault that the peers' suites have shown."""

import itertools
from collections import Counter

import numpy as np
import pytest

from plm import Decoder
from plm.ngram.count import count_sentences

LETTERS = ["", " ", *"acdgot"]

# Only "dog" may end a sentence, and it follows "cat".
ARPA = """\\data\\
ngram 1=6
ngram 2=4

\\1-grams:
-9 <unk> 0
-99 <s> 0
-0.5 </s> 0
-0.6 cat 0
-0.6 dog 0
-2 dot 0

\\2-grams:
-0.1 <s> cat
-0.1 cat dog
-12 cat </s>
-0.1 dog </s>

\\end\\
"""


def frames(steps, tokens=LETTERS):
    """Probabilities, with a frame for each step: a token, "_" for the blank, or some tokens' shares."""
    rows = np.zeros((len(steps), len(tokens)))
    for row, step in zip(rows, steps, strict=True):
        for token, share in (step if isinstance(step, dict) else {step: 1}).items():
            row[tokens.index(token.strip("_"))] = share
    return rows


@pytest.fixture
def arpa(tmp_path):
    (tmp_path / "pets.arpa").write_text(ARPA, encoding="utf-8")
    return tmp_path / "pets.arpa"


@pytest.mark.parametrize("seed", range(5))
def test_flat_scores_give_the_text_that_enumeration_does(seed):
    tokens, sums = ["", " ", "a", "b"], Counter()
    rows = np.random.default_rng(seed).dirichlet([2] * 4, 6)
    for path in itertools.product(range(4), repeat=6):
        text = "".join(tokens[token] for token, _ in itertools.groupby(path))
        sums[" ".join(text.split())] += rows[range(6), path].prod()
    assert Decoder(tokens)(rows).text == max(sums, key=sums.get)


def test_an_unlikely_sentence_end_splits_no_word_that_the_model_is_sure_of(arpa):
    assert Decoder(LETTERS, lm=arpa)(frames("cat")).text == "cat"


def test_a_tiny_lm_settles_a_near_tie(arpa):
    rows = frames([*"cat do", {"t": 0.52, "g": 0.48}])
    assert Decoder(LETTERS)(rows).text == "cat dot"
    assert Decoder(LETTERS, lm=arpa)(rows).text == "cat dog"


def test_an_lm_serves_tokens_that_spell_few_of_its_words(arpa):
    tokens = ["", " ", *"act"]
    assert Decoder(tokens, lm=arpa, method="targeted")(frames("cat", tokens)).text == "cat"


def test_a_character_lm_reads_the_space(tmp_path):
    count_sentences([list("cat|dog"), list("dog|cat")] * 5, tmp_path / "counts", order=2)
    rows = frames([*"cat do", {"t": 0.52, "g": 0.48}])
    assert Decoder(LETTERS, lm=tmp_path / "counts")(rows).text == "cat dog"


def test_wordpieces_may_have_a_lone_mark_for_the_space():
    tokens = ["", "▁", "##c", "##a", "##t"]
    assert Decoder(tokens)(frames(["##a", "▁", "##c", "##a", "##t"], tokens)).text == "a cat"


@pytest.mark.parametrize("method", ["fused", "greedy"])
def test_a_word_lasts_as_long_as_its_last_piece_is_held(method):
    tokens = ["", "▁a", "▁kit", "ten"]
    rows = frames(["_", "▁a", "▁a", "▁kit", "ten", "ten", "ten", "_"], tokens)
    words = Decoder(tokens, method=method)(rows).words
    assert [(x.word, round(x.begin * 50), round(x.end * 50)) for x in words] == [
        ("a", 1, 3),
        ("kitten", 3, 7),
    ]


def test_a_hot_word_that_is_withdrawn_half_way_leaves_no_trace():
    stream = Decoder(LETTERS).stream(hot_words=["dog"])
    stream.feed(frames(["d", {"a": 0.52, "o": 0.48}]))
    stream.set_words(hot_words=["cat"])
    stream.feed(frames([{"t": 0.52, "g": 0.48}]))
    assert stream.finish().text == "dat"

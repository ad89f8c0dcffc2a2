import math
import random
import shutil
from pathlib import Path

import numba
import numpy as np
import pytest

from plm.errors import InputError
from plm.ngram.count import count_sentences
from plm.ngram.evaluate import score_words
from plm.ngram.load import load_model
from plm.ngram.mini import Source
from plm.ngram.model import step
from plm.ngram.options import ModelOptions
from plm.text.words import split_words
from tests.ngram import reference

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def model(tmp_path):
    count_sentences(reference.random_text(1, lines=200), tmp_path / "store", order=4)
    return load_model(tmp_path / "store", cutoffs=(0, 0, 1))


def test_following_the_arcs_gives_step_and_dense(model):
    arcs = model.arcs()
    explicit = {(s, w): (p, n) for s, w, p, n in zip(*arcs[:4], strict=True)}
    logp, next_state = model.dense()
    for state, word in np.ndindex(logp.shape):
        at, total = state, 0.0
        while (at, word) not in explicit:
            at, total = arcs.backoff_state[at], total + arcs.backoff_weight[at]
        expected = pytest.approx((total + explicit[at, word][0], explicit[at, word][1]), rel=1e-5)
        assert step(model.tables, state, word) == expected
        assert (logp[state, word], next_state[state, word]) == expected


@pytest.mark.parametrize("count", [1, 7, 500])
def test_a_batch_of_lines_gets_what_step_gives_word_by_word(model, count):
    rng = random.Random(count)
    gaps = [
        *" " * 30,
        *"\t\n\x1c\x85\xa0\u1680\u2028\u3000",
        "  ",
        "\x01",
        "\xa1",
        "\u1200",
        "\u3042 ",
        " new ",
    ]
    lines = [
        "".join(rng.choice(gaps) + word for word in words[: rng.randrange(20)]) + rng.choice(gaps)
        for words in reference.random_text(3, lines=count)
    ]
    expected = []
    for line in lines:
        state = model.start
        for word in [*split_words(line), "</s>"]:
            logp, state = step(model.tables, state, model.ids.get(word, 0))
            expected.append(logp)
    assert model.score_tokens(lines)[0].tolist() == expected
    assert model.score_tokens([*map(split_words, lines)])[0].tolist() == expected


def test_a_line_is_never_taken_letter_by_letter(model, tmp_path):
    words = reference.random_text(1, lines=200)[0]
    line, source = " ".join(words), Source(tmp_path / "store", ModelOptions(cutoffs=(0, 0, 1)))
    expected = pytest.approx(model.score([words]))
    assert model.score(line) == expected
    assert score_words(source, [line]).by_sentence() == expected


def test_decomposed_words_score_as_composed_ones(tmp_path):
    entries = "-99 <s>\n-1 </s>\n-3 <unk>\n-0.5 caf\u00e9\n".replace(" ", "\t")
    arpa = f"\\data\\\nngram 1=4\n\n\\1-grams:\n{entries}\n\\end\\\n"
    (tmp_path / "lm.arpa").write_text(arpa, encoding="utf-8")
    scores = load_model(tmp_path / "lm.arpa").score([["cafe\u0301"], ["caf\u00e9"]])
    assert scores == pytest.approx([-1.5 * math.log(10)] * 2)


def test_states_are_the_contexts_that_matter(model):
    table = reference.kneser_ney(reference.random_text(1, lines=200), 4, (0, 0, 1))
    assert model.num_states == len({ngram[:-1] for ngram in table})


def test_a_saved_model_is_the_same_to_numba_and_to_callers(model, tmp_path):
    model.save(tmp_path / "compiled")
    opened = load_model(tmp_path / "compiled")
    assert numba.typeof(opened.tables) == numba.typeof(model.tables)
    assert (opened.order, opened.words) == (model.order, model.words)
    held_out = reference.random_text(2, vocabulary=30)
    assert opened.score(held_out).tolist() == model.score(held_out).tolist()
    assert opened.score([]).shape == (0,)
    with pytest.raises(InputError, match="count store"):
        load_model(tmp_path / "compiled", cutoffs=(0, 1))


@pytest.mark.parametrize("name", ["store-v1", "store-v2", "compiled-v1", "compiled-v2", "compiled-v3"])
def test_files_of_earlier_releases_open(name):
    sentences = [line.split() for line in (SAMPLES / "text.txt").read_text(encoding="utf-8").splitlines()]
    table = reference.kneser_ney(sentences, 3)
    held_out = [*sentences, *(line[::-1] for line in sentences), ["unseen"]]
    expected = [reference.log10_score(table, 3, line) for line in held_out]
    np.testing.assert_allclose(load_model(SAMPLES / name).score(held_out) / math.log(10), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["store-v1", "store-v2", "compiled-v1", "compiled-v2", "compiled-v3"])
def test_any_file_cut_short_is_named(tmp_path, name):
    for file in (SAMPLES / name).iterdir():
        copy = shutil.copytree(SAMPLES / name, tmp_path / name, dirs_exist_ok=True)
        (copy / file.name).write_bytes(file.read_bytes()[:-8])
        with pytest.raises(InputError, match=file.name):
            load_model(copy).score([["a"]])

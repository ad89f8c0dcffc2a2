import math
import random
from itertools import product

import numpy as np
import pytest

from plm.errors import InputError
from plm.ngram.load import load_model, load_trie
from plm.ngram.pages import CHUNK
from tests.ngram import reference

LOOSE = """\\data\\
ngram 1=4
ngram  2 = 2
ngram 3= 0
\\1-grams:
-99 <s> -0.5
-0.7 </s>
-0.4\ta\t-0.25
-2 <UNK>
\\2-grams:
-0.1 <s> a
-0.2 a </s>
\\3-grams:
\\end\\
"""


def load(tmp_path, text):
    (tmp_path / "lm.arpa").write_bytes(text.encode())
    return load_model(tmp_path / "lm.arpa")


@pytest.mark.parametrize("text", [LOOSE, "\ufeff" + LOOSE.replace("\n", " \r\n\r\n")])
def test_a_loose_layout_loads_as_a_bigram_model_with_its_unknown_word(tmp_path, text):
    model = load(tmp_path, text)
    assert model.order == 2
    assert model.score([["a"], ["a", "x"]]) / math.log(10) == pytest.approx([-0.3, -0.1 - 0.25 - 2 - 0.7])


def test_without_an_unknown_word_the_floor_is_used(tmp_path):
    assert load(tmp_path, LOOSE.replace("<UNK>", "b")).score([["x"]]) / math.log(10) == pytest.approx(
        [-101.2]
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</s>", "b", "lm.arpa: </s> is not among"),
        ("-0.1 <s> a", "-0.1 <s> b", "lm.arpa:11: the word 'b'"),
        ("-0.1 <s> a", "-0.1 <s>", "lm.arpa:11: expected"),
        ("-0.4", "nan", "lm.arpa:8: expected"),
        ("-0.4", "0.4", "lm.arpa:8: expected"),
        ("-0.25", "-0,25", "lm.arpa:8: expected"),
        ("-0.2 a </s>\n", "", "lm.arpa:13: found 1 2-grams"),
        ("\\end\\\n", "", "lm.arpa:13: no .* cut short"),
        ("\\3-", "\\4-", "lm.arpa:13: expected"),
        ("\\3-", "\\2-", "lm.arpa:13: expected the 1-grams first"),
        ("2 = 2", "2 = 1", "lm.arpa:14: found 2 2-grams"),
        ("2 = 2", "2 = 2000000000", "lm.arpa:14: found 2 2-grams"),
        ("2 = 2", "2 = 3000000000", "lm.arpa:3: a model may have"),
        ("-0.2 a </s>", "-0.2 a\0 </s>", "lm.arpa:12: not UTF-8"),
        ("\\data\\", "", "not an ARPA file"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, LOOSE.replace(old, new))


def assert_scores_by_back_off(path):
    table, model = reference.parse_arpa(path), load_model(path)
    generator = random.Random(0)
    phrases = [[word for word in ngram if word not in ("<s>", "</s>")] for ngram in table] + [["unseen"]]
    sentences = [[word for phrase in generator.choices(phrases, k=3) for word in phrase] for _ in range(500)]
    expected = [reference.log10_score(table, model.order, words) for words in sentences]
    np.testing.assert_allclose(model.score(sentences) / math.log(10), expected, atol=1e-4, err_msg=str(path))


def test_files_of_other_tools_score_by_back_off(shared):
    paths = sorted((shared / "data/formats/arpa").iterdir())
    assert paths
    for path in paths:
        assert_scores_by_back_off(path)


@pytest.mark.parametrize("seed", range(4))
def test_ngrams_whose_prefix_or_suffix_is_missing_score_by_back_off(tmp_path, seed):
    generator = random.Random(seed)
    table = reference.kneser_ney(reference.random_text(seed, vocabulary=6), 5)
    orders = [[g for g in table if len(g) == n and (n == 1 or generator.random() < 0.5)] for n in range(1, 6)]
    lines = ["\\data\\", *(f"ngram {n}={len(ngrams)}" for n, ngrams in enumerate(orders, 1))]
    for n, ngrams in enumerate(orders, 1):
        lines += [f"\\{n}-grams:", *(f"{table[g][0]} {' '.join(g)} {table[g][1]}" for g in ngrams)]
    (tmp_path / "lm.arpa").write_text("\n".join([*lines, "\\end\\"]))
    assert_scores_by_back_off(tmp_path / "lm.arpa")


@pytest.mark.parametrize("number", ["-2e-1", "-.2", "-0.02E+1", "-20e-2", "-0.2000000000000000000000001"])
def test_every_spelling_of_a_number_reads_alike(tmp_path, number):
    model = load(tmp_path, LOOSE.replace("-0.2 a", f"{number} a"))
    assert model.score([["a"]]) / math.log(10) == pytest.approx([-0.3])


@pytest.mark.parametrize("line", ["-0.1 a a 1 2", "-0.1a a", "- a a", "0.5 a a", "-0.1 a a x"])
def test_a_bad_line_far_into_a_file_is_named(tmp_path, line):
    with pytest.raises(InputError, match=r"lm.arpa:40011: expected"):
        load(tmp_path, LOOSE.replace("-0.1 <s> a", "-0.1 <s> a\n\n" * 20_000 + line))


@pytest.mark.parametrize(("line", "count"), [("-0.4\ta\t-0.25", "1=4"), ("-0.1 <s> a", "2 = 2")])
@pytest.mark.parametrize("is_first", [False, True])
def test_the_likelier_of_two_listings_is_kept(tmp_path, caplog, line, count, is_first):
    lines = [line, line.replace("-0.", "-3.")]
    text = LOOSE.replace(line, "\n".join(lines if is_first else lines[::-1]))
    model = load(tmp_path, text.replace(count, count[:-1] + str(int(count[-1]) + 1)))
    assert model.score([["a", "a"]]) / math.log(10) == pytest.approx([-0.1 - 0.25 - 0.4 - 0.2])
    assert "1 n-grams are listed again" in caplog.text


def test_a_shuffled_file_of_many_chunks_keeps_every_ngram(tmp_path):
    generator, words = random.Random(0), ["<unk>", "<s>", "</s>", *(f"w{i}" for i in range(200))]
    pairs = generator.sample([*product(words[3:], repeat=2)], CHUNK + 999)
    triples = {(*generator.choice(pairs), generator.choice(words[3:])) for _ in range(2 * CHUNK)}
    orders = [[(word,) for word in words], pairs, generator.sample(sorted(triples), len(triples))]
    lines = ["\\data\\", *(f"ngram {n}={len(ngrams)}" for n, ngrams in enumerate(orders, 1))]
    for n, ngrams in enumerate(orders, 1):
        lines.append(f"\\{n}-grams:")
        lines += [f"-{generator.random():.4f} {' '.join(g)}" + " -0.5" * (n < 3) for g in ngrams]
    (path := tmp_path / "lm.arpa").write_text("\n".join([*lines, "\\end\\"]))
    table, model = reference.parse_arpa(path), load_model(path)
    expected = [reference.log10_score(table, 3, triple) for triple in orders[2]]
    np.testing.assert_allclose(model.score(orders[2]) / math.log(10), expected, atol=1e-4)
    assert list(load_trie(path).sizes) == [*map(len, orders)]

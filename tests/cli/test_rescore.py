import math

import pytest

from plm.lattice.archive import read_lattices, write_lattices
from plm.lattice.paths import best_path
from plm.lattice.weights import Weights
from plm.lm import folder
from plm.ngram.load import load_model
from tests.lattice.examples import from_arcs

ARPA = """\\data\\
ngram 1=5

\\1-grams:
-5\t<unk>
-99\t<s>
-1\t</s>
-1\tcat
-2\tcap

\\end\\
"""


@pytest.fixture
def rescore(plm, tmp_path):
    """`cap` sounds better by 1 nat; `cat` is likelier by 2.3, at a stored LM weight of 0.25."""
    lattice = from_arcs([(0, 1, "cat", -2), (0, 1, "cap", -1), (0, 1, "", -9), (1, 2, "", 0)])
    write_lattices(tmp_path / "in.lat", [("u1", lattice)], Weights(lm_weight=0.25))
    (tmp_path / "lm.arpa").write_text(ARPA)

    def run(*options):
        files = [tmp_path / "in.lat", "--lm", tmp_path / "lm.arpa", "--out", tmp_path / "hyp"]
        status, _, err = plm("rescore", *files, *options)
        return err if status else (tmp_path / "hyp").read_text()

    return run


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "u1 cap"),
        ("--lm-weight 1", "u1 cat"),
        ("--acoustic-scale 0.5", "u1 cat"),
        ("--word-bonus -9", "u1"),
    ],
)
def test_weights_are_the_stored_ones_unless_given(rescore, options, words):
    assert rescore(*options.split()) == words + "\n"


def test_the_rescored_lattices_carry_their_weights(rescore, tmp_path):
    rescore("--lm-weight", 2, "--lattices", tmp_path / "in.lat")
    stored = read_lattices(tmp_path / "in.lat")
    lattice = dict(stored)["u1"]
    assert stored.weights == Weights(lm_weight=2)
    assert lattice.total[best_path(lattice)].sum() == pytest.approx(-2 - 4 * math.log(10))


def test_an_lm_folder(rescore, tmp_path):
    load_model(tmp_path / "lm.arpa").save(tmp_path / "lm" / folder.WORD_MODEL)
    folder.FORMAT.write(tmp_path / "lm" / folder.DESCRIPTION)
    assert rescore("--lm", tmp_path / "lm", "--only", "words", "--lm-weight", 1) == "u1 cat\n"


def test_bad_input_gets_one_line_and_no_output(rescore, tmp_path):
    assert "--acoustic-scale above 0" in rescore("--acoustic-scale", 0)
    (tmp_path / "in.lat").write_bytes((tmp_path / "in.lat").read_bytes()[:-4])
    assert "cut short" in rescore("--lattices", tmp_path / "out.lat")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.lat", "lm.arpa"]

import math
from dataclasses import replace

import numpy as np
import pytest

from plm.errors import InputError
from plm.lattice.formats.files import save_lattices
from plm.lattice.lattice import ACOUSTIC, WORD_LM
from plm.lattice.weights import Weights, reweigh
from plm.pipeline.intents.sources import SourceOptions, Sources
from tests.lattice.examples import from_arcs
from tests.lattice.formats.test_node_list import distribution

KALDI = "u\n0 1 1 1,10,\n0 1 2 2,30,\n1 0,0,\n\n"  # `b` costs 1 more in the graph and 20 more acoustically


def read(*paths, **options):
    with Sources(SourceOptions(**options)) as sources:
        return list(sources.examples(paths)), sources.faults


def log_odds(path, **options):
    [example], [] = read(path, **options)
    found = distribution(example.lattice)
    return math.log(found["a",] / found["b",])


@pytest.fixture
def words(tmp_path):
    (path := tmp_path / "words.txt").write_text("<eps> 0\na 1\nb 2\n")
    return path


def test_kaldis_acoustic_scores_are_scaled(tmp_path, words):
    (path := tmp_path / "lat.txt").write_text(KALDI)
    assert log_odds(path, words=words) == pytest.approx(1 + 0.1 * 20)
    assert log_odds(path, words=words, acoustic_scale=0.5, scale=0.2) == pytest.approx(0.2 * (1 + 0.5 * 20))
    with pytest.raises(InputError, match="give --words"):
        read(path)


@pytest.mark.parametrize("format", ["plm", "slf"])
def test_a_stored_lm_weight_is_divided_out(tmp_path, format):
    lattice, weights = from_arcs([(0, 1, "a", 0), (0, 1, "b", 0), (1, 2, "", 0)]), Weights(lm_weight=10)
    scores = {ACOUSTIC: np.float32([0, -20, 0]), WORD_LM: np.float32([0, -1, 0])}
    pairs = [("u", reweigh(replace(lattice, scores=scores), weights))]
    save_lattices(path := tmp_path / "u.lat", pairs, format, weights=weights)
    assert log_odds(path) == pytest.approx(1 + 20 / 10)
    assert log_odds(path, scale=1) == pytest.approx(10 + 20)


@pytest.mark.parametrize("notes", ["play some jazz\nstop it\n", "play some jazz\n\nstop it\n"])
def test_a_folder_with_bad_lattices_and_a_stray_file(tmp_path, notes):
    (tmp_path / "a.plf").write_text("((('a', 0, 1),),)\n()\n((('a', 0\n((('b', 0, 1),),)\n")
    (tmp_path / "notes.txt").write_text(notes)
    examples, faults = read(tmp_path)
    assert [example.id for example in examples] == ["a.plf-1", "a.plf-4"]
    for fault, start in zip(faults, ["a.plf: id 'a.plf-2'", "a.plf:3: ", "notes.txt: is not"], strict=True):
        assert fault.startswith(str(tmp_path / start))


def test_a_rows_own_label_comes_first(tmp_path):
    (table := tmp_path / "data.txt").write_text("id\ttext\tlabel\n1\ta\tOwn\n2\tb\t\n3\tc\t\n")
    (labels := tmp_path / "labels").write_text("1 Given\n2 Given\n")
    assert [example.label for example in read(table, labels=labels)[0]] == ["Own", "Given", None]

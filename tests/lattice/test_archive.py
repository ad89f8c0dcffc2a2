import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from plm.errors import InputError
from plm.lattice.archive import FORMAT, MAGIC, read_lattices, write_lattices
from plm.lattice.build import make_lattice
from plm.lattice.lattice import ACOUSTIC, Label
from plm.lattice.weights import Weights
from tests.lattice.examples import LABELS, from_arcs, random_lattice

SMALL = from_arcs([(0, 1, "a", -1), (1, 2, "cat", -0.5), (1, 2, "çap", -2), (2, 3, "", 0)])


def assert_same(read, written):
    assert (read.labels, read.partial, list(read.scores)) == (
        written.labels,
        written.partial,
        [*written.scores],
    )
    for name in ("source", "target", "label", "begin", "end", "total"):
        np.testing.assert_array_equal(getattr(read, name), getattr(written, name), strict=True)
    for name, column in written.scores.items():
        np.testing.assert_array_equal(read.scores[name], column, strict=True)


@pytest.mark.parametrize("weights", [None, Weights(lm_weight=0.1, word_bonus=np.float32(-2))])
@pytest.mark.parametrize("name", ["a.lat", "a.lat.gz"])
def test_nothing_is_lost(tmp_path, name, weights):
    lattices = {f"ü{seed}": random_lattice(seed, columns=(ACOUSTIC, "any")) for seed in range(20)}
    lattices["empty"] = make_lattice(LABELS, [], [], [], [], [], {ACOUSTIC: []}, [], start=0, final=1)
    lattices["odd"] = replace(SMALL, begin=SMALL.begin * np.nan, total=np.array([0.1, -np.inf, 1e-300, 0]))
    write_lattices(tmp_path / name, iter(lattices.items()), weights)
    stored = read_lattices(tmp_path / name)
    assert stored.weights == weights
    for (key, lattice), expected in zip(stored, lattices, strict=True):
        assert key == expected
        assert_same(lattice, lattices[key])


def test_version_1_still_opens():
    stored = read_lattices(Path(__file__).with_name("version1.lat"))
    assert stored.weights.lm_weight == 0.75
    assert_same(dict(stored)["u1"], SMALL)


def test_every_cut_is_noticed(tmp_path):
    path = tmp_path / "a.lat"
    write_lattices(path, [("u1", SMALL)], Weights())
    data = path.read_bytes()
    for damaged in [*(data[:place] for place in range(len(data))), data + data]:
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"a\.lat"):
            list(read_lattices(path))


def test_a_changed_byte_is_noticed_or_harmless(tmp_path):
    path = tmp_path / "a.lat"
    write_lattices(path, [("u1", SMALL)], Weights())
    data = path.read_bytes()
    for place in range(len(data)):
        path.write_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
        with suppress(InputError):
            stored = read_lattices(path)
            assert stored.weights == Weights()
            assert_same(dict(stored)["u1"], SMALL)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": np.array([1, 2, 0, 3])}, "cycle"),
        ({"source": np.array([1, 0, 1, 2]), "target": np.array([2, 1, 2, 3])}, "not sorted"),
        ({"target": np.array([1, 2, 2, 2**31 - 1])}, "no path"),
        ({"label": np.array([1, 2, 4, 0])}, "not listed"),
        ({"labels": LABELS[1:]}, "not epsilon"),
        ({"labels": [Label(3)]}, "malformed"),
        ({"begin": np.zeros(3)}, "malformed"),
        ({"total": np.full(4, np.nan)}, "NaN"),
    ],
)
def test_a_broken_lattice_is_refused(tmp_path, change, message):
    write_lattices(tmp_path / "a.lat", [("u1", replace(SMALL, **change))])
    with pytest.raises(InputError, match=message):
        list(read_lattices(tmp_path / "a.lat"))


@pytest.mark.parametrize(
    "description",
    [replace(FORMAT, version=99).describe(), FORMAT.describe(weights={"of the future": 1})],
)
def test_a_newer_file_says_so(tmp_path, description):
    record = zlib.compress(description.encode())
    (tmp_path / "a.lat").write_bytes(MAGIC + len(record).to_bytes(4, "little") + record + bytes(4))
    with pytest.raises(InputError, match="newer"):
        read_lattices(tmp_path / "a.lat")


def test_a_repeated_id_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="twice"):
        write_lattices(tmp_path / "a.lat", [("u1", SMALL)] * 2)
    assert not list(tmp_path.iterdir())

"""Whatever a reader lets through must be safe for all that follows."""

import gzip
import os
import random
import unicodedata
import zlib
from pathlib import Path

import pytest

from plm.errors import InputError
from plm.lattice import archive
from plm.lattice.consensus import consensus
from plm.lattice.formats import arcs, torch_file
from plm.lattice.formats.files import FORMATS, open_lattices, save_lattices
from plm.lattice.paths import nbest
from plm.lattice.prune import prune
from plm.lattice.weights import Weights, reweigh
from plm.rescore.inputs import Inputs
from plm.rescore.ngram import rescore
from tests.damage import fuzz
from tests.lattice.examples import random_lattice
from tests.lattice.formats.test_files import scored
from tests.search.toys import word_model

HERE = Path(__file__).parent
MODEL = word_model(["a b a", "b b ç"])


def use(pairs, weights):
    for _, lattice in pairs:
        assert archive._fault(lattice) is None
        lattice = prune(reweigh(lattice, weights or Weights()), 5.0)
        nbest(lattice, 3)
        consensus(lattice)
        rescore(lattice, MODEL, Weights())


def read_both_ways(path):
    inputs = Inputs([path])
    use(inputs, inputs.weights)
    source = open_lattices(path)
    use(source, source.weights)


def saved(tmp_path, format, table):
    pairs = [(f"u{seed}", random_lattice(seed)) for seed in range(1 if format == "k2-text" else 3)]
    save_lattices(tmp_path / "whole", pairs, format, words=table, weights=Weights(0.5, 1.0))
    return (tmp_path / "whole").read_bytes()


@pytest.fixture
def table(tmp_path):
    (tmp_path / "words.txt").write_text("<eps> 0\na 1\nb 2\nç 7\n")
    return tmp_path / "words.txt"


@pytest.mark.parametrize("format", [*FORMATS, "gzip", "icefall.txt"])
def test_damaged_files(tmp_path, table, format):
    if format == "gzip":
        data = gzip.compress(saved(tmp_path, "kaldi", table), mtime=0)
    else:
        data = saved(tmp_path, format, table) if format in FORMATS else (HERE / format).read_bytes()
    fuzz(tmp_path / "damaged", data, read_both_ways, 60)


@pytest.mark.parametrize("which", [0, 1])
def test_damage_inside_a_record_whose_checksum_is_right(tmp_path, table, which):
    saved(tmp_path, "plm", table)
    records = list(archive._read_records(tmp_path / "whole"))

    def read(path):
        records[which] = path.read_bytes()
        packed = (len(data).to_bytes(4, "little") + data for data in map(zlib.compress, records))
        (tmp_path / "x.lat").write_bytes(archive.MAGIC + b"".join(packed) + bytes(4))
        read_both_ways(tmp_path / "x.lat")

    fuzz(tmp_path / "record", records[which], read, 100)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.nbest", "u1 -4.5 a b\nu1 -5 b\nu2 0\n"),
        ("x.json", '{"id": "u1", "nbest": [{"text": "a b", "acoustic": -4.5, "other": 1}]}\n'),
    ],
)
def test_damaged_nbest_lists(tmp_path, name, text):
    fuzz(tmp_path / name, text.encode(), lambda path: use(Inputs([path]), None), 60)


@pytest.mark.parametrize("name", ["icefall.pt", "../version1.lat"])
def test_a_changed_bit_changes_no_score(tmp_path, name):
    def totals(path):
        return [(key, lattice.total.tolist(), lattice.label.tolist()) for key, lattice in open_lattices(path)]

    whole, rng, expected = (HERE / name).read_bytes(), random.Random(0), totals(HERE / name)
    for _ in range(60 * int(os.environ.get("PLM_FUZZ", 1))):
        data = bytearray(whole)
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        (tmp_path / "x").write_bytes(data)
        try:
            assert totals(tmp_path / "x") == expected
        except InputError as error:
            assert str(tmp_path) in str(error)


@pytest.mark.parametrize("format", ["kaldi-text", "slf", "plf", "k2-text"])
def test_text_reads_alike_however_it_was_saved(tmp_path, table, format):
    clean = saved(tmp_path, format, table).decode()
    messy = "\ufeff" + unicodedata.normalize("NFD", clean).replace(" ", " \t").replace("\n", " \r\n")
    (tmp_path / "messy file").write_bytes(gzip.compress(messy.encode()))
    old, new = (open_lattices(tmp_path / name, words=table) for name in ("whole", "messy file"))
    assert [scored(lattice) for _, lattice in new] == [scored(lattice) for _, lattice in old]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("J=0 S=0", "J=0 S=x"),
        ("J=0", "K=0"),
        ("I=1", "torn I=1"),
        ("N=2", "N"),
        ("I=1\n", ""),
        ("E=1", "E=0"),
    ],
)
def test_a_bad_slf_lattice_costs_only_itself(tmp_path, old, new):
    one = "VERSION=1.0\nN=2 L=1\nI=0\nI=1\nJ=0 S=0 E=1 W=a\n"
    for bad in range(3):
        (tmp_path / "x.slf").write_text("".join(one.replace(old, new) if n == bad else one for n in range(3)))
        faults = []
        keys = [key for key, _ in open_lattices(tmp_path / "x.slf", faults=faults)]
        assert (keys, len(faults)) == ([f"x-{n + 1}" for n in range(3) if n != bad], 1)


@pytest.mark.parametrize("format", ["kaldi", "kaldi-text", "slf", "plf", "k2", "k2-text"])
def test_a_lattice_past_the_limit_is_refused(tmp_path, table, monkeypatch, format):
    saved(tmp_path, format, table)
    monkeypatch.setattr(arcs, "MAX_ARCS", 3)
    with pytest.raises(InputError, match="may have 3 arcs"):
        list(open_lattices(tmp_path / "whole"))


def test_a_pt_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(torch_file, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="one for each batch"):
        open_lattices(HERE / "icefall.pt")

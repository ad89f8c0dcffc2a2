"""Compiled code checks no index, so damage must be found before it reads."""

import json
import math
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

from plm.errors import InputError
from plm.ngram.count import count_files, count_sentences
from plm.ngram.evaluate import score_words
from plm.ngram.load import load_model
from plm.ngram.mini import Source
from plm.ngram.options import SMOOTHINGS, ModelOptions
from plm.rescore.expand import by_model
from tests.damage import damaged, fuzz
from tests.lattice.examples import from_arcs
from tests.ngram import reference
from tests.ngram.test_arpa import LOOSE

SAMPLES = Path(__file__).parent / "samples"
TEXT = [line.split() for line in (SAMPLES / "text.txt").read_text(encoding="utf-8").splitlines()]
TIMES = int(os.environ.get("PLM_FUZZ", 1))


def each_damage(folder, count):
    """Damage one file at a time, keeping the size of those that are mapped."""
    rng = random.Random(0)
    for path in sorted(folder.iterdir()):
        whole = path.read_bytes()
        for _ in range(count * TIMES):
            data, at = bytearray(whole), rng.randrange(len(whole))
            if path.suffix == ".json" and rng.random() < 0.5:
                data = damaged(whole, rng)
            elif rng.random() < 0.6:
                data[at] ^= 1 << rng.randrange(8)
            else:
                size = min(rng.choice([4, 8, 512]), len(data) - at)
                data[at : at + size] = rng.choice([bytes(size), b"\xff" * size, rng.randbytes(size)])
            path.unlink()  # an earlier copy may still be mapped
            path.write_bytes(data)
            yield path
        path.unlink()
        path.write_bytes(whole)


def assert_right_or_refused(folder, score, count):
    expected, refused = score(), set()
    for path in each_damage(folder, count):
        try:
            np.testing.assert_array_equal(score(), expected, err_msg=path.name)
        except InputError as error:
            assert str(folder) in str(error) and "\n" not in str(error)
            refused.add(path)
    assert len(refused) > len(list(folder.iterdir())) / 2


@pytest.fixture
def large_store(tmp_path):
    """Every order has several parts, and one history has thousands of successors."""
    rng = random.Random(0)
    text = [[f"w{int(4000 ** rng.random())}" for _ in range(rng.randint(1, 6))] for _ in range(3000)]
    text += [["w1", f"w{number}"] for number in range(4000)]
    return count_sentences(text, tmp_path / "store", order=3).path, text[::100]


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_a_mini_lm_is_right_or_refused(large_store, smoothing):
    folder, text = large_store
    options = ModelOptions(smoothing, cutoffs=(0, 0, 1))
    assert_right_or_refused(folder, lambda: score_words(Source(folder, options), text).logp, 8)


def test_a_mini_lm_checks_only_what_it_reads(large_store):
    folder, _ = large_store
    expected = score_words(Source(folder), [["unseen"]]).logp
    data = bytearray((folder / "3.entries").read_bytes())
    data[len(data) // 2] ^= 1
    (folder / "3.entries").write_bytes(data)
    np.testing.assert_array_equal(score_words(Source(folder), [["unseen"]]).logp, expected)
    with pytest.raises(InputError, match=r"3\.entries"):
        load_model(folder)


@pytest.mark.parametrize("name", ["store-v2", "compiled-v2", "compiled-v3"])
def test_a_whole_model_is_right_or_refused(tmp_path, name):
    folder = shutil.copytree(SAMPLES / name, tmp_path / name)
    assert_right_or_refused(folder, lambda: load_model(folder).score(TEXT), 8)


def use(model):
    assert np.isfinite(model.dense()[0]).all()
    assert np.isfinite(model.score_tokens(TEXT)[0]).all()
    lattice = from_arcs([(at, at + 1, word, 0) for at, word in enumerate(TEXT[0] + TEXT[1])])
    by_model(lattice, model, 1000, exact=False)


@pytest.mark.parametrize("name", ["store-v1", "compiled-v1"])
def test_version_1_is_safe_or_refused(tmp_path, name):
    """It lacks some checksums, so a changed number may pass."""
    folder, refused = shutil.copytree(SAMPLES / name, tmp_path / name), 0
    for _ in each_damage(folder, 15):
        try:
            score_words(Source(folder), TEXT)
            use(load_model(folder))
        except InputError:
            refused += 1
    assert refused > 20


def test_counting_renews_a_store_of_version_1(tmp_path):
    folder = shutil.copytree(SAMPLES / "store-v1", tmp_path / "store")
    count_files([folder], folder, order=3)
    for path in (SAMPLES / "store-v2").iterdir():
        assert (folder / path.name).read_bytes() == path.read_bytes()


def test_a_damaged_arpa_file_is_safe_or_refused(plm, tmp_path):
    assert plm("ngram", "arpa", SAMPLES / "store-v2", "--cutoffs", 0, 1, "--out", tmp_path / "whole")[0] == 0
    for data in LOOSE.encode(), (tmp_path / "whole").read_bytes():
        fuzz(tmp_path / "lm.arpa", data, lambda path: use(load_model(path)), 100)


def test_a_damaged_mixture_is_safe_or_refused(tmp_path):
    folder = shutil.copytree(SAMPLES, tmp_path / "samples")

    def read(path):
        score_words(Source(path), TEXT[:3])
        use(load_model(path))

    fuzz(folder / "mixed.json", (folder / "mixture-v1.json").read_bytes(), read, 100)


@pytest.mark.parametrize("seed", range(6))
def test_an_arpa_file_gives_back_its_model_however_it_was_saved(plm, tmp_path, seed):
    text = [[word.replace("w1", "é") for word in line] for line in reference.random_text(seed)]
    store = count_sentences(text, tmp_path / "store", order=1 + seed % 4).path
    assert plm("ngram", "arpa", store, "--out", tmp_path / "clean")[0] == 0
    clean = (tmp_path / "clean").read_text(encoding="utf-8")
    messy = "\ufeff" + clean.replace("é", "e\u0301").replace("\t", "  ").replace("\n", " \r\n\r\n")
    (tmp_path / "messy").write_bytes(messy.encode())
    for name in "clean", "messy":
        scores = load_model(tmp_path / name).score(text)
        assert scores == pytest.approx(load_model(store).score(text), abs=1e-4 * math.log(10))


@pytest.mark.parametrize("name", ["store-v2/counts.json", "compiled-v2/ngram-model.json", "mixture-v1.json"])
def test_a_newer_version_says_so(tmp_path, name):
    folder = shutil.copytree(SAMPLES, tmp_path / "samples")
    (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | {"version": 99}))
    with pytest.raises(InputError, match=r"version 99 is newer.*upgrade plm"):
        load_model(folder / name.partition("/")[0])


@pytest.mark.parametrize("head", [b"\xd6\xfd\xb2\x7e\x06\0\0\0vector", b"\0B<ConstArpaLm> <LmInfo> "])
def test_kaldis_compiled_models_are_named(tmp_path, head):
    (tmp_path / "G").write_bytes(head)
    with pytest.raises(InputError, match=r"Kaldi's G\..*give the ARPA file"):
        load_model(tmp_path / "G")

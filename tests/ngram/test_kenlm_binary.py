import shutil
import subprocess
import sys

import numpy as np
import pytest

from plm import Decoder, InputError
from plm.ngram.arpa_write import write_arpa
from plm.ngram.count import count_sentences
from plm.ngram.kenlm_binary import KenlmBinary
from plm.ngram.load import load_model, load_trie
from tests.search.toys import LETTERS, noisy_speech

WORDS = ["go", "home", "to", "a", "cat", "cap", "cart", "car", "the"]


@pytest.fixture
def folder(tmp_path):
    """A Hugging Face model's folder, with an ARPA file beside its `language_model`."""
    rng = np.random.default_rng(0)
    count_sentences([rng.choice(WORDS, 5).tolist() for _ in range(60)], tmp_path / "counts", order=3)
    write_arpa(load_trie(tmp_path / "counts"), tmp_path / "lm.arpa")
    (tmp_path / "language_model").mkdir()
    (tmp_path / "language_model/attrs.json").write_text("{}")
    return tmp_path


def assert_decodes_like_the_arpa_file(folder, lm):
    rng, plain, other = (
        np.random.default_rng(1),
        Decoder(LETTERS, lm=folder / "lm.arpa"),
        Decoder(LETTERS, lm=lm),
    )
    batch = [noisy_speech(rng, [*WORDS, "zed"], 8, noise=3)[1] for _ in range(10)]
    for expected, found in zip(plain.decode_batch(batch), other.decode_batch(batch, jobs=2), strict=True):
        assert (found.text, found.score) == (expected.text, pytest.approx(expected.score, abs=0.02))


def test_a_language_model_folder_with_an_arpa_file(folder):
    shutil.copy(folder / "lm.arpa", folder / "language_model/3gram.arpa")
    assert_decodes_like_the_arpa_file(folder, folder)


def build_binary(*arguments):
    pytest.importorskip("kenlm")
    if not shutil.which("build_binary"):
        pytest.skip("KenLM's build_binary is not on the path")
    subprocess.run(["build_binary", *arguments], check=True)


@pytest.mark.parametrize("layout", ["probing", "trie"])
def test_a_binary(folder, layout):
    build_binary(layout, folder / "lm.arpa", folder / "language_model/3gram.bin")
    assert_decodes_like_the_arpa_file(folder, folder / "language_model")


@pytest.mark.parametrize("rival", ["cap", "càt"])
def test_a_binarys_words_are_composed_as_the_arpa_files_are(folder, rival):
    arpa = folder / "lm.arpa"
    text = arpa.read_text(encoding="utf-8").replace("cat", "ca\u0300t").replace("cap", rival)
    arpa.write_text(text, encoding="utf-8")
    build_binary(arpa, folder / "lm.bin")
    binary, model = KenlmBinary(folder / "lm.bin"), load_model(arpa)
    assert binary.words == model.words
    assert binary.unigrams[3:] == pytest.approx(model.unigrams[3:])
    assert binary.step(0, binary.ids["càt"])[0] == pytest.approx(model.unigrams[model.ids["càt"]])


def test_a_binary_without_the_module_names_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "kenlm", None)
    (tmp_path / "lm.bin").write_bytes(b"mmap lm http://kheafield.com/code format version 5\n\0")
    with pytest.raises(InputError, match=r"local/install_kenlm\.sh"):
        Decoder(LETTERS, lm=tmp_path / "lm.bin")

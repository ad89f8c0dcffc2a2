"""Recipes with other people's acoustic models. These are tiny and untrained, so their words are random."""

import shutil
from collections import Counter

import numpy as np
import pytest

from plm.acoustic.loading import open_acoustic, open_tokens
from plm.acoustic.posteriors import read_posteriors
from plm.lexicon.entries import read_lexicon
from plm.lexicon.in_tokens import TokenSpeller
from plm.text.token_files import as_tokens
from tests.acoustic import test_external as external
from tests.pipeline.transcribe.conftest import STORED

pytestmark = external.pytestmark


def letter_model(folder):
    """Its letters are capitals, and its blank is last."""
    vocabulary = {token: index for index, token in enumerate([*"AIU|KMST", "[PAD]"])}
    external.wav2vec2(folder, vocabulary, {"pad_token": "[PAD]"}, vocab_size=9, pad_token_id=8)
    return folder


def piece_model(folder):
    pieces = ["<blk>", "<unk>", "▁K", "▁M", "▁S", "▁T", *"AIUKMST"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(external, "PIECES", pieces)
        return external.export(folder / "model.onnx", external.ForOnnx)


@pytest.mark.parametrize(
    ("make", "start", "frame_seconds"), [(letter_model, "", 0.02), (piece_model, "▁", 0.04)]
)
def test_a_model_goes_through_to_a_folder_that_moves(plm, toy_recipe, tmp_path, make, start, frame_seconds):
    model, exp = make(tmp_path / "theirs"), tmp_path / "exp"
    tokens, expected = open_tokens(model), external.run(open_acoustic(model))
    changes = [f"acoustic_model={model}", "lm.effort=0.01", "decoder.beam=4", "corpus.held_out=0.03"]
    status, _, error = plm("train", toy_recipe, "--exp-dir", exp, "--nj", 1, *(f"--set={x}" for x in changes))
    assert status == 0, error
    assert "not trained in this run" in (exp / "RESULTS.md").read_text(encoding="utf-8")
    assert read_posteriors(exp / "posteriors/dev.npz").frame_seconds == frame_seconds

    moved = (exp / "model").rename(tmp_path / "moved")
    shutil.rmtree(tmp_path / "theirs")
    shutil.rmtree(exp)
    lexicon = read_lexicon(moved / "lexicon.txt")
    assert len(lexicon) == 40
    assert all(spellings == [(start + word[0], *word[1:])] for word, spellings in lexicon.items())
    assert open_tokens(moved) == tokens
    np.testing.assert_allclose(external.run(open_acoustic(moved)), expected, atol=1e-5)
    assert plm("transcribe", toy_recipe / "speech files/0.wav", "--model", moved)[0] == 0


def test_torchscript_needs_leave_and_a_model_folder_does_not(plm, toy_recipe, tmp_path):
    command = "stage", "exp-dir", "--recipe", toy_recipe, "--exp-dir", tmp_path / "exp", "--acoustic-model"
    (script := tmp_path / "jit_script.pt").touch()  # the check comes before anything is loaded
    (tmp_path / "tokens.txt").write_text("<blk> 0\nA 1\n")
    status, _, error = plm(*command, script)
    assert status == 1 and "--allow-code" in error
    assert plm(*command, script, "--allow-code")[0] == plm(*command, STORED)[0] == 0


def test_words_lose_only_the_marks_that_the_model_lacks():
    speller = TokenSpeller(as_tokens(["<pad>", "|", *"ACEFÑ'"]), Counter(["café", "aña"]))
    assert speller.fits_text()
    assert speller(["café", "aña", "a-e", "aʼe", "zoo"]) == {
        "café": [tuple("cafe")],
        "aña": [tuple("aña")],
        "a-e": [tuple("ae")],
        "aʼe": [tuple("a'e")],
    }


def test_phones_are_not_taken_for_letters():
    assert not TokenSpeller(as_tokens(["<pad>", "|", *"acefʃŋə"]), Counter(["face"])).fits_text()

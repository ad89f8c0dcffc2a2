"""Tuning and scoring, where the decoder's text is not written as the references are."""

import logging

import pytest

from plm import Decoder, tune, write_lattices
from plm.acoustic.posteriors import write_posteriors
from plm.pipeline.batch import decode_file
from plm.text.transcripts import read_transcripts
from tests.search.toys import frames, word_model

# What the model writes, and the same as the LM's words.
CHINESE = "我们去北京", "我们 去 北京"
CASED = "Well, I — think.", "well i think"


def decoder_and_scores(written, plain):
    tokens = ["<blk>", *sorted({*written, *written.lower()})]
    scores = frames([step for letter in written for step in (letter, "<blk>")], tokens, 1e-9)
    return Decoder(tokens, lm=word_model([plain] * 3)), scores


@pytest.mark.parametrize("form", [0, 1])
@pytest.mark.parametrize("texts", [CHINESE, CASED])
def test_tuning_finds_no_error_in_either_form(texts, form, caplog):
    decoder, scores = decoder_and_scores(*texts)
    with caplog.at_level(logging.INFO):
        tune(decoder, [scores], [texts[form]])
    assert caplog.text.count("%WER 0.00 [ 0 / 3,") == 2


@pytest.mark.parametrize("texts", [CHINESE, CASED])
def test_a_file_holds_the_running_text_or_the_plain_words(texts, tmp_path):
    decoder, scores = decoder_and_scores(*texts)
    write_posteriors(tmp_path / "a.npz", [("a", scores)])
    for plain in (False, True):
        decode_file(decoder, tmp_path / "a.npz", tmp_path / "hyp.txt", plain=plain)
        assert read_transcripts(tmp_path / "hyp.txt") == {"a": texts[plain].split()}


def test_scoring_says_when_only_one_side_is_cut(plm, tmp_path):
    paths = tmp_path / "hyp.txt", tmp_path / "ref.txt"
    for path, text in zip(paths, CHINESE, strict=True):
        path.write_text(f"a {text}\n", encoding="utf-8")
    assert "give --lang" in plm("score", *paths[::-1])[2]
    _, out, error = plm("score", *paths[::-1], "--lang", "cmn")
    assert "%WER 0.00" in out and "give --lang" not in error


def test_a_stored_lattice_gives_the_text_that_decoding_gave(plm, tmp_path):
    decoder, scores = decoder_and_scores(*CHINESE)
    write_lattices(tmp_path / "a.lattices", [("a", decoder(scores).lattice)])
    assert plm("lattice", "best", tmp_path / "a.lattices")[1] == f"a {CHINESE[0]}\n"


@pytest.mark.parametrize("consensus", [False, True])
def test_plain_words_need_no_confidences(consensus, monkeypatch):
    decoder, scores = decoder_and_scores(*CASED)
    decoder.settings = decoder.settings.with_values(consensus=consensus)
    monkeypatch.delattr("plm.pipeline.transcript.confidences")
    assert decoder.plain_words(decoder(scores)) == CASED[1].split()

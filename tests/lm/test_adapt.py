import numpy as np
import pytest
import torch

from plm import Decoder
from plm.errors import InputError
from plm.lm.adapt import start_from
from plm.lm.network import PhoneLstm, random_weights
from plm.lm.options import LmOptions
from plm.lm.score import perplexity
from plm.lm.train import train_lm

MARKS = ("</s>", "|")


@pytest.fixture(scope="module")
def source():
    torch.manual_seed(0)
    return random_weights((*MARKS, "a", "i", "k", "m", "p", "s", "u", "ɛ"), 64)


def start(source, *phones, counts=None, ipa=None):
    return start_from(source, (*MARKS, *phones), np.array(counts or [9] * (len(phones) + 2)), ipa)


def closest(source, row):
    return source.symbols[np.linalg.norm(source.embedding - row, axis=1).argmin()]


def test_known_phones_keep_their_rows_and_new_ones_start_by_their_like(source):
    adapted = start(source, "b", "iː", "k", "z", "ɡ")
    assert np.array_equal(adapted.embedding[[0, 1, 4]], source.embedding[[0, 1, 4]])
    assert np.array_equal(adapted.hidden_weight, source.hidden_weight)
    assert [closest(source, row) for row in adapted.embedding[2:]] == ["p", "i", "k", "s", "k"]


def test_tones_divide_their_vowels_probability_as_the_text_does(source):
    def first_symbol(weights):
        return PhoneLstm(weights)(torch.zeros(1, 1, dtype=torch.long))[0].softmax(2).flatten().tolist()

    plain = first_symbol(start(source, "a", "k"))
    tonal = first_symbol(start(source, "a", "k", "á", counts=[9, 9, 3000, 9, 1000]))
    assert tonal == pytest.approx([*plain[:2], 0.75 * plain[2], plain[3], 0.25 * plain[2]], rel=1e-3)


@pytest.mark.parametrize("table", ["ε ɛ\nж s\n", "\ufeffletter,ipa\r\nε,ɛ\r\nж,s\r\n"])
def test_a_table_says_how_letters_sound(source, tmp_path, table):
    (tmp_path / "table").write_bytes(table.encode())
    adapted = start(source, "a", "ε", "έ", "Ж", ipa=tmp_path / "table")
    assert np.array_equal(adapted.embedding[2:], source.embedding[[2, 9, 9, 7]])


def test_symbols_that_are_not_ipa_are_named_or_refused(source, caplog):
    assert np.allclose(start(source, "a", "ж").embedding[3], source.embedding[2:].mean(0), atol=1e-6)
    assert "average phone: ж" in caplog.text
    with pytest.raises(InputError, match=r"no phone like those of the lexicon \(ж ш\).*--ipa"):
        start(source, "ж", "ш")


@pytest.fixture(scope="module")
def cousin(language, trained, tmp_path_factory):
    """The same language with ɡ for k: 105 words to train on, and the others held out."""
    folder = tmp_path_factory.mktemp("cousin")
    lines = (language / "text.txt").read_text(encoding="utf-8").replace("k", "ɡ").splitlines(keepends=True)
    lexicon = (language / "lexicon.txt").read_text(encoding="utf-8").replace("k", "ɡ")
    for name, text in [("train", "".join(lines[:35])), ("test", "".join(lines[35:])), ("lexicon", lexicon)]:
        (folder / name).write_text(text, encoding="utf-8")
    train_lm([folder / "train"], folder / "lexicon", folder / "adapted", init=trained.path)
    return folder


def test_adapting_beats_training_from_scratch(cousin, plm):
    scratch = train_lm([cousin / "train"], cousin / "lexicon", cousin / "scratch", LmOptions(units=64))
    status, out, _ = plm("lm", "score", cousin / "adapted", cousin / "test")
    assert status == 0 and float(out.split()[-1]) < 0.95 * perplexity(scratch, cousin / "test").per_phone


@pytest.mark.parametrize("method", ["open", "targeted", "fused"])
def test_an_adapted_model_decodes_and_rescores(cousin, plm, tmp_path, method):
    word, *phones = next(
        line for line in (cousin / "lexicon").read_text(encoding="utf-8").splitlines() if "ɡ" in line
    ).split()
    tokens = ["<blk>", "|", "a", "m", "n", "s", "t͡ʃ", "u", "z", "é", "ɡ"]
    frames = np.log(np.eye(len(tokens))[[tokens.index(phone) for phone in phones]] + 1e-5)
    found = Decoder(tokens, lexicon=cousin / "lexicon", lm=cousin / "adapted", method=method)(frames)
    assert found.text == word
    other = word[::-1] if word[::-1] != word else "zu"
    (tmp_path / "u.plf").write_text(f"((('{other}', 0.5, 1), ('{word}', 0.5, 1),),)\n", encoding="utf-8")
    status, _, err = plm("rescore", tmp_path / "u.plf", "--lm", cousin / "adapted", "--out", tmp_path / "hyp")
    assert status == 0 and (tmp_path / "hyp").read_text(encoding="utf-8").split()[1:] == [word], err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--init", "LM", "--preset", "large"], "has 64 units, which adapting keeps"),
        (["--init", "nowhere"], "nowhere: no such file or folder"),
        (["--ipa", "table"], "name one with --init"),
    ],
)
def test_bad_options_get_one_line(trained, language, plm, tmp_path, options, message):
    options = [trained.path if option == "LM" else option for option in options]
    arguments = [language / "text.txt", "--lexicon", language / "lexicon.txt", "--out", tmp_path / "lm"]
    status, _, err = plm("lm", "train", *arguments, *options)
    assert status == 1 and message in err and err.count("\n") == 1

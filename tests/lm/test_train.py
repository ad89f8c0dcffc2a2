import logging
import unicodedata

import pytest

from plm import Decoder
from plm.lm import batches
from plm.lm.folder import LmFolder
from plm.lm.options import LmOptions
from plm.lm.score import perplexity
from plm.lm.train import train_lm
from plm.ngram.store import CountStore
from plm.text.symbols import write_symbols
from tests.search.toys import frames

QUICK = ("--units", 64, "--effort", 0.05)


def test_the_lstm_learns_the_language(trained, language):
    # Three words drawn from about 36 take 22 symbols: 1.6 at best, and 2.6 with no memory of the vowel.
    assert 1.4 < perplexity(trained, language / "text.txt").per_phone < 2.2


def test_the_folder_holds_every_phone_and_every_word(trained):
    assert trained.lstm().symbols == ("</s>", "|", "a", "k", "m", "n", "s", "t͡ʃ", "u", "z", "é")
    assert trained.word_model().order == CountStore(trained.word_counts).order == 4
    assert "stray" in trained.word_model().words
    assert "zu" not in trained.word_model().words


def test_phone_counts_end_every_word_with_a_boundary(trained):
    store = CountStore(trained.phone_counts)
    boundary, end = store.words.index("|"), store.words.index("</s>")
    assert store.order == 6
    assert store.find([boundary]).raw == 450
    assert store.find([boundary, end]).raw == store.find([end]).raw == 150


def test_an_interrupted_run_ends_like_a_whole_one(language, tmp_path, monkeypatch, caplog):
    def run(name):
        options = LmOptions(units=64, effort=0.1)
        train_lm([language / "text.txt"], language / "lexicon.txt", tmp_path / name, options)
        return (tmp_path / name / "lstm.safetensors").read_bytes()

    def interrupt(self, epoch, make=batches.Batches.__call__):
        if epoch == 2:
            raise KeyboardInterrupt
        return make(self, epoch)

    monkeypatch.setattr(batches, "EPOCH_SYMBOLS", 6000)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(batches.Batches, "__call__", interrupt)
        run("broken")
    assert not (tmp_path / "broken").exists()
    with caplog.at_level(logging.INFO, "plm"):
        assert run("broken") == run("whole")
    assert "resuming after epoch 2" in caplog.text
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "whole"]


def test_text_as_people_save_it_gives_the_same_model(language, plm, tmp_path):
    text = unicodedata.normalize("NFD", (language / "text.txt").read_text(encoding="utf-8"))
    (tmp_path / "saved.txt").write_bytes(
        text.replace(" ", "\t").replace("\n", " \r\n\r\n").encode("utf-8-sig")
    )
    for path, out in [(language / "text.txt", "a"), (tmp_path / "saved.txt", "b")]:
        status, _, err = plm(
            "lm", "train", path, "--lexicon", language / "lexicon.txt", "--out", tmp_path / out, *QUICK
        )
        assert status == 0 and "lacks 2 of 452 words" in err
    files = [path.relative_to(tmp_path / "a") for path in (tmp_path / "a").rglob("*") if path.is_file()]
    assert files
    for file in files:
        assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()


@pytest.mark.parametrize(
    ("text", "lexicon", "options", "message"),
    [
        ("\n", "a a", [], "holds no words"),
        ("a a\n" * 200, "a a", [], "too little text: 2 words"),
        ("A B", "a a", [], "none of its words"),
        ("a", "a a | a", [], "'|' is reserved"),
        ("a", "a a", ["--units", 100], "multiple of 64"),
        ("a", "a a", ["--effort", "nan"], "effort must be"),
        ("a", "a a", ["--swap", 35], "share from 0 to 1"),
        ("a", "a a", ["--word-order", 0], "order must be"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_one_line(plm, tmp_path, monkeypatch, text, lexicon, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text(text)
    (tmp_path / "lexicon").write_text(lexicon)
    status, _, err = plm("lm", "train", "text", "--lexicon", "lexicon", "--out", "lm", *options)
    assert status == 1 and message in err and err.count("\n") == 1
    assert not (tmp_path / "lm").exists()


def test_a_folder_of_the_users_is_refused_before_training(language, plm):
    status, _, err = plm(
        "lm", "train", language / "text.txt", "--lexicon", language / "lexicon.txt", "--out", language
    )
    assert status == 1 and "not an earlier output" in err and err.count("\n") == 1


def test_training_stops_early_with_the_best_weights_on_dev(language, tmp_path):
    # The training text lacks `zu`, so learning it only makes this text less likely.
    (tmp_path / "dev").write_text("zu zu zu\n")
    options = LmOptions(units=64, swap=0)
    lm = train_lm(
        [language / "text.txt"], language / "lexicon.txt", tmp_path / "lm", options, dev=tmp_path / "dev"
    )
    scores = [epoch["dev_score"] for epoch in lm.description["history"]]
    assert len(scores) == scores.index(min(scores)) + 5 < 10
    assert perplexity(lm, tmp_path / "dev").per_phone == pytest.approx(min(scores), rel=1e-5)


def test_a_character_lm_needs_no_lexicon_and_scores_unseen_words(language, plm, tmp_path):
    assert plm("lm", "train", language / "text.txt", "--letters", "--out", tmp_path / "lm", *QUICK)[0] == 0
    lm = LmFolder(tmp_path / "lm")
    assert {"t͡", "ʃ", "y"} < set(lm.lstm().symbols) and "z" not in lm.lstm().symbols
    (tmp_path / "text").write_text("yak zak\n")
    found = perplexity(lm, tmp_path / "text")
    assert (found.symbols, found.words, found.sentences) == (5, 1, 1)
    out = plm("lm", "score", lm.path, tmp_path / "text", "--per", "word")[1]
    assert float(out.removeprefix("word perplexity ")) == pytest.approx(found.per_phone ** (5 / 2), abs=0.01)


def test_an_lm_for_a_models_tokens_is_over_their_bytes(language, plm, tmp_path):
    tokens = ["<blk>", "▁", "▁ka", *"akmnstyr", *(f"<0x{byte:02X}>" for byte in range(128, 256))]
    write_symbols(tmp_path / "tokens.txt", tokens)
    train = "lm", "train", language / "text.txt", "--tokens", tmp_path / "tokens.txt"
    assert plm(*train, "--out", tmp_path / "lm", *QUICK)[0] == 0
    lm = LmFolder(tmp_path / "lm")
    assert {"k", "<0xC3>", "<0xA9>"} < set(lm.lstm().symbols)
    word = next(word for word in lm.word_model().words if "é" in word and "ʃ" not in word)
    path = [chr(byte) if byte < 128 else f"<0x{byte:02X}>" for byte in word.encode()]
    for lexicon in (None, lm.lexicon):
        best = Decoder(tokens, lexicon, lm)(frames(["▁", *path], tokens)).nbest(1)[0]
        assert (best.text, best.parts["new_word"]) == (word, 0)
        assert best.parts["phone_lm"] > -4 * len(path)  # each symbol that the LSTM lacks costs 8

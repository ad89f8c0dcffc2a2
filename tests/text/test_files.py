"""Symbol tables, tokens, transcripts and lexicons: what is written is read back, however it is saved."""

import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plm.lexicon.entries import read_lexicon, write_lexicon
from plm.text.symbols import read_symbols, write_symbols
from plm.text.token_files import read_tokens
from plm.text.transcripts import read_transcripts, write_transcripts
from tests.damage import fuzz

WORDS = st.text("aZéẹɓ'\"\\,;|ሰ▁-", min_size=1, max_size=4).filter(lambda word: not word.startswith(";;;"))
SAVINGS = st.sampled_from(
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: unicodedata.normalize("NFD", text).rstrip("\n"),
        lambda text: "\n" + text.replace(" ", " \t").replace("\n", " \n\n"),
    ]
)
few = settings(max_examples=25)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def saved_again(path, save):
    path.write_bytes(save(path.read_text("utf-8")).encode())
    return path


@few
@given(st.lists(WORDS, unique=True), SAVINGS)
def test_symbols_and_tokens(folder, symbols, save):
    symbols = ["<blk>", *symbols]
    write_symbols(path := folder / "tokens.txt", [*symbols, "#0"])
    assert read_symbols(saved_again(path, save)) == dict(enumerate([*symbols, "#0"]))
    assert read_tokens(path).symbols == tuple(symbols)
    table = {symbol: index for index, symbol in reversed(list(enumerate(symbols)))}
    for content in (table, symbols, {"labels": symbols}):
        (path := folder / "vocab.json").write_text(json.dumps(content, ensure_ascii=False, indent=1), "utf-8")
        assert read_tokens(saved_again(path, save)).symbols == tuple(symbols)


@few
@given(st.dictionaries(WORDS, st.lists(WORDS, max_size=3)), SAVINGS)
def test_transcripts(folder, transcripts, save):
    write_transcripts(folder / "text", transcripts)
    assert read_transcripts(saved_again(folder / "text", save)) == transcripts


PRONUNCIATIONS = st.lists(
    st.lists(WORDS.filter("|".__ne__), min_size=1, max_size=3).map(tuple), min_size=1, max_size=2, unique=True
)


@few
@given(st.dictionaries(WORDS, PRONUNCIATIONS, min_size=1), SAVINGS)
def test_lexicons(folder, lexicon, save):
    write_lexicon(folder / "lexicon.txt", lexicon)
    assert read_lexicon(saved_again(folder / "lexicon.txt", save)) == lexicon


DAMAGED = {
    "tokens.txt": (read_tokens, "<blk> 0\n| 1\né 2\n#0 3\n"),
    "vocab.json": (read_tokens, '{"<pad>": 0, "|": 1, "é": 2}'),
    "alphabet.json": (read_tokens, '{"labels": ["", " ", "é"], "is_bpe": false}'),
    "text": (read_transcripts, "u1 a é\nu2\n"),
    "lexicon.txt": (read_lexicon, "a 1 a b\na(2) 0.5 0.2 1.3 0.9 A # note\n"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_gives_a_result_or_one_line(tmp_path, name):
    read, text = DAMAGED[name]
    fuzz(tmp_path / name, text.encode(), read, 100)

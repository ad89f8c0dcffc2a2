import pytest

from plm.errors import InputError
from plm.lexicon.lang_dir import write_lang_dir
from plm.text.symbols import read_symbols
from plm.text.token_files import read_tokens

LEXICON = {"to": [("t", "u")], "two": [("t", "u")], "a": [("a",)], "at": [("a", "t")], "zoo": [("z", "u")]}


def test_files_follow_icefall(tmp_path):
    write_lang_dir(tmp_path, LEXICON)
    disambiguated = "a a #1\nat a t\nto t u #1\ntwo t u #2\nzoo z u\n"
    assert (tmp_path / "lexicon_disambig.txt").read_text() == disambiguated
    assert " ".join(read_symbols(tmp_path / "tokens.txt").values()) == "<blk> | a t u z #0 #1 #2"
    assert " ".join(read_symbols(tmp_path / "words.txt").values()) == "<eps> a at to two zoo #0 <s> </s>"


def test_given_phones_fix_the_tokens(tmp_path):
    assert "zoo" not in write_lang_dir(tmp_path, LEXICON, phones="atub")
    assert read_tokens(tmp_path / "tokens.txt").symbols == ("<blk>", "|", "a", "b", "t", "u")


def test_reserved_symbols_are_refused(tmp_path):
    with pytest.raises(InputError, match="reserves"):
        write_lang_dir(tmp_path, {"a": [("a", "|")]})

import pytest

from plm.aligning.spellings import TokenSpeller
from plm.text.normalise import Normaliser
from plm.text.tokens import Tokens

TOKENS = Tokens.from_symbols(["<blk>", "|", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ"])


def spelt(word, lexicon):
    spelling = TokenSpeller(TOKENS, lexicon, Normaliser("und"))([word])[word]
    return "".join(TOKENS.symbols[token] for *_, token in spelling).lower()


@pytest.mark.parametrize(
    ("word", "letters"),
    [
        ("привет", "privet"),
        ("नमस्ते", "namaste"),
        ("ŋɔɓá", "ngoba"),
        ("ʔa-ʔa", "aa"),
        ("中文", "zhongwen"),
        ("12", ""),
    ],
)
def test_a_model_of_latin_letters_spells_any_script(word, letters):
    assert spelt(word, {}) == letters


def test_a_model_with_a_lexicon_keeps_to_its_own_orthography():
    assert spelt("привет", {"mtu": [("M", "T", "U")]}) == ""

"""Whatever has happened to a dictionary or a table, its reader gives a result or one line."""

from collections import Counter

import pytest

from plm.lexicon.dictionaries import is_dictionary, read_dictionaries
from plm.lexicon.g2p import G2pOptions, pronounce
from plm.lexicon.pieces import piece_speller, train_pieces
from plm.text.normalise import Normaliser
from plm.text.orthography import make_normaliser
from tests.damage import fuzz
from tests.lexicon.test_dictionaries import FILES

NORMALISER = Normaliser("mdw")
DICTIONARIES = FILES | {
    "babel.txt": 'chai\t" tS a . i _1\t% S a # j\nona\t" o . n a\n',
    "lexiconp.txt": ";;; note\nread 1.0 R IY1 D\nread(2) 0.5 R EH1 D # past\n",
    "bare.csv": "chai,ch ai\nai,ai\nna,n a\n",
}
ORTHOGRAPHY = """lang = "mdw"
letters = "a b ch ng'"
tone_marks = "á"
tones = "silent"
marks = ":"
respellings = { "ε" = "ɛ" }
[sources.bible.replacements]
"2" = "ibaa"
"""


@pytest.mark.parametrize("name", DICTIONARIES)
def test_dictionaries(tmp_path, name):
    def read(path):
        is_dictionary(path)
        for word, variants in read_dictionaries([path], NORMALISER).items():
            for phones in variants:
                assert phones and " ".join([word, *phones]).split() == [word, *phones]

    fuzz(tmp_path / name, DICTIONARIES[name].encode(), read, 40)


def test_rule_tables(tmp_path):
    def read(path):
        pronounce(["chax", "ha"], NORMALISER, G2pOptions(rule_table=path))

    fuzz(tmp_path / "rules.csv", 'letters,IPA\nch,t͡ʃ\nx,"k s"\nh,\na,a\n'.encode(), read, 100)


def test_orthographies(tmp_path):
    def read(path):
        normaliser = make_normaliser(orthography=path).for_source("bible")
        pronounce(normaliser("Chá: ng'a 2 bε"), normaliser, G2pOptions("letters"))

    fuzz(tmp_path / "orthography.toml", ORTHOGRAPHY.encode(), read, 100)


def test_sentencepiece_models(tmp_path):
    train_pieces(Counter(["chai", "chana", "na"]), 10, path := tmp_path / "pieces.model")
    fuzz(path, path.read_bytes(), lambda path: piece_speller(path)("china"))

import itertools
from collections import Counter

import pytest

from plm.corpora.texts import read_sentences
from plm.errors import InputError
from plm.lexicon.g2p import G2pOptions, pronounce
from plm.lexicon.nearest import fit_to_tokens
from plm.text.normalise import Normaliser

RULES = "a,a\nb,b\nCh,t͡ʃ\nc,k\nx,k s\né,eː\nh,\n"


@pytest.mark.parametrize("separator", [",", ";", "\t", "  "])
@pytest.mark.parametrize("header", ["", "Orth,Phon\n", "Spelling rules\n\nletter,IPA\n"])
def test_a_rule_table(tmp_path, caplog, separator, header):
    (tmp_path / "rules").write_text((header + RULES).replace(",", separator))
    lexicon = pronounce(["chaxé", "hac", "abя"], Normaliser("swa"), G2pOptions(rule_table=tmp_path / "rules"))
    assert lexicon == {"chaxé": [("t͡ʃ", "a", "k", "s", "eː")], "hac": [("a", "k")]}
    assert "no rule for 'я' (U+044F), as in abя" in caplog.text


def test_a_header_may_put_the_phones_first(tmp_path):
    (tmp_path / "rules").write_text("IPA,letter\nk s,x\n")
    options = G2pOptions(rule_table=tmp_path / "rules")
    assert pronounce(["x"], Normaliser("swa"), options) == {"x": [("k", "s")]}


def test_conflicting_rules_are_refused(tmp_path):
    (tmp_path / "rules").write_text("a,a\nA,e\n")
    with pytest.raises(InputError, match="rules:2"):
        pronounce(["a"], Normaliser("swa"), G2pOptions(rule_table=tmp_path / "rules"))


@pytest.mark.parametrize(
    ("tones", "word", "vowel"), [("keep", "cháng'", "á"), ("silent", "cháng'", "a"), ("drop", "chang'", "a")]
)
def test_digraphs_and_tones(tones, word, vowel):
    normaliser = Normaliser("mdw", letters="a ch ng'", tone_marks="á", tones=tones)
    assert pronounce(normaliser("‘Cháng’ foreign"), normaliser) == {word: [("ch", vowel, "ng'")]}


def test_other_words_follow_a_dictionary_with_its_own_phone_set():
    phones = {"k": "K", "m": "M", "s": "S", "a": "AA", "i": "IY", "u": "UW"}
    known = {"".join(w): [tuple(map(phones.get, w))] for w in itertools.product(phones, repeat=3)}
    assert pronounce(["kamisu", "kaz"], Normaliser("swa"), None, known) == {
        "kamisu": [("K", "AA", "M", "IY", "S", "UW")]
    }


def test_missing_phones_become_the_nearest():
    lexicon = {"1": [("ɓ", "aː", "tʰ", "í", "z", "g")], "2": [("ai",)], "3": [("я",)]}
    assert fit_to_tokens(lexicon, ["a", "i", "b", "p", "t", "s", "m", "ɡ"]) == {
        "1": [("b", "a", "t", "i", "s", "ɡ")],
        "2": [("a", "i")],
    }


@pytest.mark.parametrize("codes", ["ceb", "mon khk", "amh", "jav", "tgl fil", "kaz", "tur", "swa swh", "zul"])
def test_epitran_covers_the_babel_languages(shared, caplog, codes):
    folder, code = codes.split()[0], codes.split()[-1]
    sentences = read_sentences(shared / "data/text" / folder / "other.txt.xz", Normaliser(code))
    counts = Counter(w for words in itertools.islice(sentences, 150) for w in words)
    lexicon = pronounce(counts, Normaliser(code), G2pOptions("epitran"))
    assert sum(counts[word] for word in lexicon) > 0.95 * counts.total()

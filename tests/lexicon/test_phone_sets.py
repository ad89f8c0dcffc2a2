"""One lexicon has one set of units, whatever a dictionary gives."""

from collections import Counter
from itertools import product

import pytest

from plm.lexicon.g2p import G2pOptions, choose_g2p, pronounce
from plm.text.normalise import Normaliser

SOUNDS = {"b": "ᵐb", "g": "ɣ", "y": "j", "t": "t", "s": "s", "a": "a", "e": "ɪ", "u": "u"}
WORDS = ["".join(letters) for letters in product("bgyts", "aeu", repeat=2)]
LARGE = {word: [tuple(map(SOUNDS.get, word))] for word in WORDS}


def said(words, lang, dictionary, method="auto"):
    lexicon = pronounce(words.split(), Normaliser(lang), G2pOptions(method), dictionary)
    return [" ".join(lexicon[word][0]) for word in words.split()]


@pytest.mark.parametrize("lang", ["mlv", "swa"])
def test_a_large_dictionary_teaches_its_units(lang):
    assert said("geya bugeyata", lang, LARGE) == ["ɣ ɪ j a", "ᵐb u ɣ ɪ j a t a"]


def test_a_letter_that_the_dictionary_lacks_gets_its_nearest_phone():
    assert said("zatu", "swa", LARGE) == ["s a t u"]


def test_named_rules_are_fitted_to_a_large_dictionary():
    assert said("geya tazusa", "swa", LARGE, "epitran") == ["ɣ ɪ j a", "t a s u s a"]


def test_named_letters_are_the_units_of_every_word(caplog):
    assert said("geya bugeyata", "mlv", LARGE, "letters") == ["g e y a", "b u g e y a t a"]
    assert "225 of its 225 words are not used" in caplog.text


def test_a_small_dictionary_gives_way_to_letters(caplog):
    dictionary = {"gaya": [("ɣ", "a", "j", "a")], "yi": [("j", "i")]}
    assert said("gaya yi jiji mana tuku", "mlv", dictionary)[:3] == ["g a y a", "y i", "j i j i"]
    assert "too few words" in caplog.text


def test_a_small_dictionary_is_put_in_epitrans_phones(caplog):
    dictionary = {"chai": [("tʃ", "aː", "j")]}
    assert said("chai chuma na maji", "swa", dictionary)[:2] == ["t͡ʃ a j", "t͡ʃ u m a"]
    assert "tʃ becomes t͡ʃ" in caplog.text


@pytest.mark.parametrize("lang", ["mlv", "swa"])
def test_exceptions_in_the_same_units_stay(caplog, lang):
    assert said("2 mr sita moja na", lang, {"2": [tuple("sita")], "mr": [tuple("mista")]})[:2] == [
        "s i t a",
        "m i s t a",
    ]
    assert "all words take" not in caplog.text


def test_a_small_dictionary_that_holds_the_training_words_keeps_its_units():
    dictionary = {"ka": [("K", "AA")], "mi": [("M", "IY")]}
    g2p = choose_g2p(Counter(["ka", "mi"]), Normaliser("swa"), G2pOptions(), dictionary)
    assert g2p(["ka", "kima", "zuzu"]) == {"ka": [("K", "AA")], "kima": [("K", "IY", "M", "AA")]}


@pytest.mark.parametrize("lang", ["que", "quy"])
def test_a_small_dictionary_that_would_merge_two_words_gives_way(lang):
    dictionary = {"t'anta": [("tʼ", *"anta")], "tanta": [(*"tanta",)], "q'ipi": [("qʼ", *"epe")]}
    lexicon = pronounce([*dictionary, "qipi"], Normaliser(lang, apostrophes="inner"), dictionary=dictionary)
    assert len({variants[0] for variants in lexicon.values()}) == 4


def test_a_small_dictionary_without_tones_does_not_take_them_from_its_words():
    dictionary = {"ma˥": [("m", "a")], "ma˩": [("m", "a")], "ti˥": [("t", "e˥")]}
    words = ["ma˥", "ma˩", "ti˥", "ta˧", "ko˥", "te˥", "lo˩", "ba˩"]
    lexicon = pronounce(words, Normaliser("yor", tone_marks="˥ ˧ ˩"), dictionary=dictionary)
    assert [lexicon[word] for word in dictionary] == [[("m", "a˥")], [("m", "a˩")], [("t", "e˥")]]

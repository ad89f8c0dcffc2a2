"""What Epitran's tables lack or drop, and what happens where none fits."""

import logging
from collections import Counter

import panphon
import pytest

from plm.errors import InputError
from plm.lexicon.g2p import G2pOptions, choose_g2p, pronounce
from plm.lexicon.libraries import feature_table
from plm.text.normalise import Normaliser


@pytest.fixture(autouse=True)
def one_feature_table(monkeypatch):
    """Epitran would spend a second on reading it for every table."""
    features = feature_table()
    monkeypatch.setattr(panphon, "FeatureTable", lambda: features)


def said(words, normaliser, method="auto", **options):
    lexicon = pronounce(words.split(), normaliser, G2pOptions(method, **options))
    return [" ".join(lexicon[word][0]) if word in lexicon else None for word in words.split()]


@pytest.mark.parametrize(
    ("lang", "words", "phones"),
    [
        ("nya", "moni nyumba", ["m o n i", "ɲ u m b a"]),  # vowels are IPA already
        ("hrv", "kuća grad", ["k u t͡ɕ a", "ɡ r a d"]),
        ("yor", "ilé ilè ọ̀rọ̀", ["i l é", "i l è", "ɔ̀ r ɔ̀"]),
        ("tgk", "як", ["j a k"]),  # as in other languages that are written in Cyrillic
        ("kbd", "кӏэ кіэ", ["kʲʼ a", "kʲʼ a"]),
        ("swa", "ma˥ ma˩", ["m a˥", "m a˩"]),
        ("swa", "ʼana ana taʼ", ["ʔ a n a", "a n a", "t a ʔ"]),
        ("swa", "ki-ta=bu n-yumba", ["k i t a ɓ u", "ɲ u m b a"]),
        ("ceb", "mag-asa", ["m a ɡ ʔ a s a"]),
    ],
)
def test_letters_and_marks_that_a_table_lacks(lang, words, phones):
    assert said(words, Normaliser(lang)) == phones


@pytest.mark.parametrize(
    ("normaliser", "words"),
    [
        (Normaliser("vie"), "ma má mà mả mã mạ ban bán bàn tiêu tiếu tiều"),
        (Normaliser("tha"), "ไม ไม่ ไม้"),
        (Normaliser("kin", tone_marks="á â"), "inda indá indâ índa"),  # Epitran strips these
        (Normaliser("lug", marks="'"), "ta t'a ta'"),  # its table makes the apostrophe silent
        (Normaliser("quy", marks="':"), "tanta t'anta qara q'ara cha ch'a ka ka:"),
        (Normaliser("swa", marks="?"), "ka ka? k?a"),
    ],
    ids=lambda value: getattr(value, "lang", ""),
)
def test_words_that_differ_in_a_sound_stay_apart(normaliser, words):
    phones = said(words, normaliser, "epitran")
    assert None not in phones and len(set(phones)) == len(phones)


@pytest.mark.parametrize("orthography", [{"marks": "'"}, {"letters": "a n t t'"}])
def test_an_apostrophe_after_a_consonant_makes_it_ejective(orthography):
    assert said("t'anta tanta", Normaliser("quy", **orthography)) == ["tʼ æ n t æ", "t æ n t æ"]


def test_a_rare_accent_is_foreign_unless_the_alphabet_has_it(caplog):
    text = Counter({"na": 5000, "café": 1})
    assert pronounce(text, Normaliser("swa")).keys() == {"na"}
    assert "(U+0301), as in café" in caplog.text
    assert pronounce(text, Normaliser("swa", letters="a c é f n"))["café"] == [("k", "a", "f", "é")]


def test_letters_take_the_place_of_a_table_that_does_not_fit(caplog):
    assert said("ភាសា កក", Normaliser("khm")) == ["ភា សា", "ក ក"]
    assert "khm-Khmr rules lose 50% of the running words, for want of ា" in caplog.text
    assert said("ភាសា កក", Normaliser("khm"), "epitran")[0] is None


def test_foreign_names_do_not_unseat_a_table():
    assert pronounce(Counter({"мал": 90, "iphone": 10}), Normaliser("kaz")) == {"мал": [("m", "ɑ", "l")]}


def test_a_word_sounds_the_same_whatever_comes_with_it():
    g2p = choose_g2p(Counter({"сум": 9}), Normaliser("srp"), G2pOptions(), {})
    assert g2p(["сам", "dobar", "dan", "svima"]) == g2p(["сам"]) == {"сам": [("s", "a", "m")]}


@pytest.mark.parametrize(
    ("lang", "word", "line"),
    [
        ("que", "wasi", "but has quy-Latn (Ayacucho Quechua)"),
        ("quz", "wasi", "but has quy-Latn (Ayacucho Quechua)"),
        ("fuv", "suudu", "but has ful-Latn (Fulah)"),
        ("srp", "sum", "for other scripts it has srp-Cyrl"),
        ("eng", "cat", "needs the program Flite for eng-Latn"),
        ("cmn", "人人", "needs a download for cmn-Hans and cmn-Hant"),
        ("yue", "人人", "needs a download for yue-Hant"),
        ("jpn", "人は", "needs a download for jpn-Jpan"),
        ("qqq", "ab", "has no rules for qqq; each letter is a unit"),
    ],
)
def test_the_log_names_the_tables_that_could_serve(caplog, lang, word, line):
    caplog.set_level(logging.INFO)
    assert said(word, Normaliser(lang)) == [" ".join(word)]
    assert line in caplog.text


@pytest.mark.parametrize(("method", "cause"), [("epitran", "quy-Latn"), ("cmn-Hans", "needs a download")])
def test_rules_that_were_asked_for_and_cannot_be_had(method, cause):
    with pytest.raises(InputError, match=cause):
        said("wasi", Normaliser("que"), method)


@pytest.mark.parametrize(
    ("orthography", "words", "phones"),
    [
        ({"capitals": "S"}, "taSa tasa", ["t a S a", "t a s a"]),
        ({"digits": "7"}, "s7ek sek 77", ["s 7 e k", "s e k", None]),
        ({"tone_marks": "³ ⁵"}, "ma³⁵ ma⁵", ["m a³⁵", "m a⁵"]),
        ({"tone_marks": "1 2"}, "ma1ma2 ma2", ["m a1 m a2", "m a2"]),
        ({"tone_marks": "1 2", "tones": "silent"}, "ma1", ["m a"]),
        ({"joiners": "~"}, "n~ya", ["ɲ a"]),
    ],
)
def test_whatever_the_orthography_counts_as_a_letter_has_a_unit(orthography, words, phones):
    assert said(words, Normaliser("swa", **orthography)) == phones


def test_a_rule_gives_an_odd_letter_its_sound():
    normaliser = Normaliser("swa", capitals="S", digits="7")
    assert said("Sa7a sa", normaliser, rules={"S": "ʃ", "7": "ʔ"}) == ["ʃ a ʔ a", "s a"]


@pytest.mark.parametrize("lang", ["tgl", "ceb"])
def test_a_philippine_hyphen_before_a_vowel_is_a_glottal_stop(lang):
    assert said("mat-a mata", Normaliser(lang)) == ["m a t ʔ a", "m a t a"]


def test_letters_have_one_unit_for_an_apostrophe_however_it_is_written():
    assert said("k'aʼ", Normaliser("quc", apostrophes="inner")) == ["k ' a '"]


@pytest.mark.parametrize(
    ("declared", "words", "phones"),
    [
        ({"clicks": "!|#"}, "|a ||a ǁa !a #a", ["ǀ a", "ǁ a", "ǁ a", "ǃ a", "ǂ a"]),
        ({"marks": "|"}, "|a", ["ǀ a"]),
        ({"letters": "a | ||"}, "|a ||a", ["ǀ a", "|| a"]),
    ],
)
def test_a_typed_click_is_never_the_word_boundary(declared, words, phones):
    assert said(words, Normaliser("naq", **declared)) == phones

import pickle
import unicodedata

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from plm.errors import InputError
from plm.text.normalise import Normaliser
from plm.text.numbers import spell_numbers


@pytest.mark.parametrize(
    ("lang", "line", "words"),
    [
        ("fra", "Caf\u00e9, cafe\u0301!", "caf\u00e9 caf\u00e9"),
        ("hin", "bɔ̃ किताब।", "bɔ̃ किताब"),
        ("tur", "IŞIK İstanbul’da I\u0307Z", "ışık istanbul'da iz"),
        ("swa", "ISA ‘Ng’ombe’ ngʼombe 'ng'ombe' ng`ombe", "isa ng'ombe ng'ombe ng'ombe ng'ombe"),
        ("amh", "ሰላም፡ነው። እሺ፣አዎ፤", "ሰላም ነው እሺ አዎ"),
        ("mdw", "Itsωώ s' éléngé", "itsωώ s éléngé"),
        ("tgl", "mag-aral - na", "mag-aral na"),
        ("spa", "¿intra-red? ﬁn pa\u00adla\u200ebra 28.8, h323", "intra red fin palabra 28.8 h323"),
        ("kaz", "Бiз BBC", "біз bbc"),
        ("fas", "می\u200cروم", "می\u200cروم"),
    ],
)
def test_languages_and_scripts(lang, line, words):
    assert Normaliser(lang)(line) == words.split()


def test_marks_that_are_letters_tell_words_apart():
    assert Normaliser("und", marks="’:")("ka ka' ka: kaʼ : ka.") == ["ka", "ka'", "ka:", "ka'", "ka"]
    assert Normaliser("und")("ka ka' ka:") == ["ka"] * 3


def test_stripping_accents_spares_marks_that_make_letters_in_other_scripts():
    assert Normaliser("und", strip_accents=True)("Señor pingüino й किताब") == [
        "senor",
        "pinguino",
        "й",
        "किताब",
    ]


def test_replacements_take_whole_words_and_respellings_take_letters():
    normalise = Normaliser("spa", replacements={"1": "Uno", "Ud.": "usted mismo"}, respellings={"ph": "f"})
    assert " ".join(normalise("1, 11 1.1 UD. Pharaón")) == "uno 11 1.1 usted mismo faraón"


@pytest.mark.parametrize("options", [{"lang": "es"}, {"lang": "spa", "replacements": {"a b": "c"}}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        Normaliser(**options)


@given(st.text("aIİıéẹ\u0301ñ'’-:. 1कि።Бi"), st.sampled_from(["tur", "tgl", "swa"]), st.booleans())
def test_normalising_again_or_from_nfd_changes_nothing(line, lang, strip):
    normalise = Normaliser(lang, strip_accents=strip)
    words = normalise(line)
    assert normalise(" ".join(words)) == words == normalise(unicodedata.normalize("NFD", line))


@pytest.mark.parametrize(
    ("digits", "words"),
    [
        ("0", "sifuri"),
        ("13", "kumi na tatu"),
        ("737", "mia saba thelathini na saba"),
        ("2020", "elfu mbili na ishirini"),
        ("40,000", "elfu arobaini"),
        ("2.5 007 g20", "2.5 007 g20"),
    ],
)
def test_swahili_numbers(digits, words):
    assert spell_numbers(digits, "swa") == words
    assert spell_numbers(digits, "zul") == digits


@given(st.text("aéŋλ˥˩꜔꞉ʰ'· ,;!(", max_size=20))
def test_words_are_those_of_unicodes_rules(line):
    line = regex.sub(r"(?<![\p{L}˥˩꜔꞉])['·]|['·](?!\p{L})", " ", line)  # the library tailors these
    pieces = regex.split(r"(?wV1)\b", line)
    assert Normaliser("und")(line) == [piece for piece in pieces if regex.search(r"\p{L}", piece)]


@pytest.mark.parametrize(
    ("options", "line", "words"),
    [
        ({}, 'ma˥ ta˧ki˩˥ ˥ col·legi Ի՞նչ צה"ל a.b a_b', 'ma˥ ta˧ki˩˥ col·legi ինչ צה"ל a b a b'),
        ({"respellings": {"N": "ŋ"}}, "naNa nana TANA", "naŋa nana taŋa"),
        ({"respellings": {"S": "sh", "s": "z", "Ng": "ŋ", "n": "m"}}, "Sas Nga Na nga", "shaz ŋa ma mga"),
        ({"letters": "a s S t kW"}, "TaSa tasa kWa", "taSa tasa kWa"),
        ({"letters": "a A s S t T"}, "TaSa", "tasa"),
        ({"letters": "A S T Ch"}, "TaSa", "tasa"),
        ({"marks": "`´"}, "ka` ka´ ka", "ka` ka´ ka"),
        ({"apostrophes": "inner"}, "‘t’anta’ kaʼ", "t'anta kaʼ"),
        ({"apostrophes": "final", "joiners": "-"}, "‘ka’-ta kaʼ, ka.’", "ka'-ta ka' ka"),
        ({"apostrophes": "initial"}, "‘ana ʼia ka'", "'ana 'ia ka"),
        ({"joiners": "-="}, "wasi-kuna-pi=m - =m ka--ta", "wasi-kuna-pi=m m ka ta"),
        ({"digits": "7"}, "ti7,7alu 7,000", "ti7 7alu 7,000"),
    ],
)
def test_a_declared_orthography_overrules_the_defaults(options, line, words):
    normalise = Normaliser("und", **options)
    assert normalise(line) == words.split() == pickle.loads(pickle.dumps(normalise))(line)
    assert normalise.for_source(None)(words) == words.split()


@pytest.mark.parametrize(
    ("options", "words", "numbers"),
    [
        ({"letters": "a e k l s u 7"}, "s7ek 7alu", "7 77 1997 g20"),
        ({"tone_marks": "1 2 ³ ⁵"}, "ma1 ma12ta2 ma³⁵ ³ma", "12 2nd ma9"),
        ({"letters": "a e k s 7", "word_rules": 1}, "sek", "s7ek"),
    ],
)
def test_digits_that_spell_words_make_no_number(options, words, numbers):
    is_number = Normaliser("und", **options).is_number
    assert [*filter(is_number, f"{words} {numbers}".split())] == numbers.split()


def test_the_letters_are_told_from_tones_and_silent_marks():
    normaliser = Normaliser("und", apostrophes="inner", digits="7", tone_marks="1 ˥", joiners="=")
    assert (normaliser.letter_marks, normaliser.tone_characters) == ("'7", "1˥")
    assert "=" in normaliser.silent_marks and "'" not in normaliser.silent_marks


def test_the_first_word_rules_give_the_words_of_their_release():
    normalise = Normaliser("und", letters="a s S", respellings={"N": "ŋ"}, word_rules=1)
    assert " ".join(normalise("ma˥ taSa nana l·l ի՞նչ ปี2540 བཀྲ་ཤིས")) == "ma tasa ŋaŋa l l ի նչ ปี2540 བཀྲ ཤིས"
    assert normalise.join(["กิน", "ข้าว"]) == "กิน ข้าว"
    with pytest.raises(InputError, match="word_rules = 2"):
        Normaliser("und", capitals="N", word_rules=1)


def test_capitals_may_be_declared_as_tones():
    chatino = Normaliser("cly", letters="a k l", tone_marks="A B á")
    assert chatino("KlaA klaB") == ["klaA", "klaB"] and chatino.without_tones("klaB") == "kla"

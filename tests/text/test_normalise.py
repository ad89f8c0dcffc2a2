import unicodedata

import pytest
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

import csv

import pytest

from plm.errors import InputError
from plm.files.accounting import Tally
from plm.lexicon.babel import read, recognises, to_ipa
from plm.lexicon.dictionaries import read_dictionaries
from plm.text.normalise import Normaliser


@pytest.mark.parametrize(
    ("token", "ipa"),
    [
        ("tS", "t͡ʃ"),
        ("tS_>", "t͡ʃʼ"),
        ("ts_h", "t͡sʰ"),
        ("dz`", "ɖ͡ʐ"),
        ("a:", "aː"),
        ("aI", "aɪ"),
        ("S", "ʃ"),
        ("s", "s"),
        ("g", "ɡ"),
        ("l'", "lʲ"),
        ("k_w", "kʷ"),
        ("b_<", "ɓ"),
        ("|\\|\\_h", "ǁʰ"),
        ("g_!\\", "ɡ͡ǃ"),
        ("$", None),
    ],
)
def test_xsampa(token, ipa):
    assert to_ipa(token) == ipa


@pytest.mark.parametrize(("word", "romanisation"), [("chai", ""), ("шай", "\tshay")])
def test_variants_are_not_taken_for_a_romanisation(tmp_path, word, romanisation):
    lines = f'{word.title()}{romanisation}\t" tS a . i _1\t% S a # j\r\n\r\n<hes>{romanisation}\t" a\r\n'
    lines += f'{word * 2}{romanisation}\ta\t" a . a\r\n'
    (tmp_path / "lexicon.txt").write_bytes(lines.encode("utf-8-sig"))
    assert read_dictionaries([tmp_path / "lexicon.txt"], Normaliser("kaz")) == {
        word: [("t͡ʃ", "a", "i"), ("ʃ", "a", "j")],
        word * 2: [("a",), ("a", "a")],
    }


@pytest.mark.parametrize("quoting", [None, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_spreadsheets_quotes_are_not_stress_marks(tmp_path, quoting):
    rows = [["ona", '" o . n a', '" o n a_"'], ["na", "n a"]]
    with (tmp_path / "lexicon.txt").open("w", newline="") as file:
        if quoting is None:
            file.writelines("\t".join(row) + "\n" for row in rows)
        else:
            csv.writer(file, delimiter="\t", quoting=quoting).writerows(rows)
    assert read_dictionaries([tmp_path / "lexicon.txt"], Normaliser("swa")) == {
        "ona": [("o", "n", "a"), ("o", "n", "ä")],
        "na": [("n", "a")],
    }


def test_numbered_sentences_are_no_lexicon(tmp_path):
    (tmp_path / "verses.txt").write_text('1\tAkasema . " Iwe nuru\n2\tIkawa jioni . Ikawa asubuhi\n')
    assert not recognises(tmp_path / "verses.txt")


def test_word_without_pronunciation_is_refused(tmp_path):
    (tmp_path / "lexicon.txt").write_text('ona\t" o . n a\nmama\n')
    with pytest.raises(InputError, match="txt:2: 'mama' has no pronunciation"):
        read(tmp_path / "lexicon.txt", Tally())

"""Which text a table, workbook or folder gives, and that two are never mixed."""

import datetime
import json

import pytest

from plm.corpora.bibles.chapters import Chapters
from plm.corpora.bibles.sources import read_verses
from plm.corpora.columns import Wanted
from plm.errors import InputError
from tests.workbook import write_workbook

OWN = ["Mwanzo wa Injili.", "Kama ilivyo.", "Sauti ya mtu."]
OTHER = ["The beginning of the Good News.", "As it is written.", "The voice of one crying."]


def rows(*columns, header=("Text",), book="Mark"):
    body = [[book, 1, n, *texts] for n, texts in enumerate(zip(*columns, strict=True), 1)]
    return [["Book", "Chapter", "Verse", *header], *body] if header else body


def saved(path, table, separator=","):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in table), encoding="utf-8")
    return path


def texts(path, lang="swa", *names):
    return [verse.text for verse in read_verses(path, Wanted(lang, names))]


@pytest.mark.parametrize(
    ("lang", "other", "own"),
    [
        ("swa", "English", "Swahili"),
        ("swh", "Text", "Kiswahili"),
        ("swa", "text_en", "text_sw"),
        ("swh", "eng", "swa"),
        ("zul", "KJV", "isiZulu (1959)"),
        ("khk", "Russian", "Mongolian"),
        ("swa", "Swahili back translation", "Swahili"),
        ("mdw", "French", "Text"),
        ("mdw", "Notes", "Mbochi"),
    ],
)
def test_the_languages_column_is_taken(tmp_path, lang, other, own):
    assert texts(saved(tmp_path / "a", rows(OTHER, OWN, header=(other, own))), lang) == OWN


@pytest.mark.parametrize("header", [("French", "Mbochi"), ("Text", "Draft"), ("Swahili 1", "Swahili 2"), ()])
@pytest.mark.parametrize("separator", ",\t|")
def test_a_doubt_is_asked_about_and_the_answer_taken(tmp_path, header, separator):
    path = saved(tmp_path / "a", rows(OTHER, OWN, header=header), separator)
    with pytest.raises(InputError, match=r"several texts: column .*The beginning.*Mwanzo.*--column"):
        texts(path)
    assert texts(path, "swa", header[1].upper() if header else "5") == OWN


def test_a_misspelt_column_is_not_passed_over(tmp_path):
    with pytest.raises(InputError, match="several texts"):
        texts(saved(tmp_path / "a", rows(OTHER, OWN, header=("English", "Swahili"))), "swa", "Englsh")


def test_an_untranslated_verse_is_not_filled_from_the_other_column(tmp_path):
    header = "English", "Swahili"
    assert texts(saved(tmp_path / "a", rows(OTHER, [OWN[0], "", "TBD"], header=header))) == OWN[:1]
    with pytest.raises(InputError, match="holds no verses"):
        texts(saved(tmp_path / "a", rows(OTHER, [""] * 3, header=header)))


def test_bare_commas_do_not_shift_the_columns(tmp_path):
    table = rows(["Yes, he came.", "So,so.", OTHER[2]], ["Ndiyo, alikuja.", *OWN[1:]], header=("eng", "swa"))
    assert texts(saved(tmp_path / "a", table)) == ["Ndiyo, alikuja.", OWN[2]]


def test_translations_one_under_the_other(tmp_path):
    table = [["Version", "Book", "Chapter", "Verse", "Text"]]
    table += [[name, *row] for name, own in (("WEB", OTHER), ("SUV", OWN)) for row in rows(own, header=())]
    with pytest.raises(InputError, match="'WEB' and 'SUV' hold the same verses"):
        texts(saved(tmp_path / "a", table))
    assert texts(tmp_path / "a", "swa", "suv") == OWN
    with pytest.raises(InputError, match="Mark 1 1 and most other verses twice"):
        texts(saved(tmp_path / "a", [row[1:] for row in table]))


def test_translations_in_json(tmp_path):
    verses = [{"verse": n, "en": other, "sw": own} for *_, n, other, own in rows(OTHER, OWN, header=())]
    (tmp_path / "a").write_text(json.dumps(verses), encoding="utf-8")
    assert texts(tmp_path / "a") == OWN


def test_translations_in_a_folder(tmp_path):
    for name, own in (("eng", OTHER), ("swa", OWN)):
        (tmp_path / name).mkdir()
        saved(tmp_path / name / "mark.csv", rows(own))
    assert texts(tmp_path) == OWN
    with pytest.raises(InputError, match=r"'eng/mark\.csv' and 'swa/mark\.csv'"):
        texts(tmp_path, "zul")


def test_sheets_are_books_or_translations(tmp_path):
    path = tmp_path / "a.xlsx"
    assert texts(write_workbook(path, a=rows(OWN), b=rows(OTHER, book="Luke"))) == OWN + OTHER
    assert texts(write_workbook(path, English=rows(OTHER), Swahili=rows(OWN, book="Marko"))) == OWN
    with pytest.raises(InputError, match="'old' and 'new'"):
        texts(write_workbook(path, old=rows(OTHER), new=rows(OWN)))
    assert texts(path, "swa", "new") == OWN


def test_the_references_of_odd_cells(tmp_path):
    cells = [1, datetime.date(2027, 3, 2), "", "4 - 5", "06-Jul", 8.9, "10 a", "?"]
    table = [["Chapter", "Verse", "Text"], *([1 if cell == 1 else "", cell, "a"] for cell in cells)]
    verses = Chapters(write_workbook(tmp_path / "a.xlsx", Mark=table)).named("MRK_1")
    assert [verse.reference[6:] for verse in verses] == ["1", "2-3", "4-5", "6-7", "8-9", "10a", "11"]
    assert verses[1].text == "a a"
    table = [["Book", "Ref", "Text"], *(["Mark", datetime.time(2, n), OWN[n - 1]] for n in (1, 2, 3))]
    assert Chapters(write_workbook(tmp_path / "a.xlsx", a=table)).named("MRK_2")[2] == (OWN[2], "MRK 2:3")


def test_bridges_do_not_hide_a_bible_that_has_no_header(tmp_path):
    cells = [1, "02-Mar", 4, 5, "6 - 7", '"8,9"', "10 a", "11—12"]
    path = saved(tmp_path / "a", [["Mark", 1, cell, "Mwanzo wa"] for cell in cells])
    assert [verse.reference for verse in read_verses(path)][-2:] == ["Mark 1 10a", "Mark 1 11-12"]


def test_a_table_of_sentences(tmp_path):
    path = saved(tmp_path / "a.txt", zip(OTHER, OWN, strict=True), "\t")
    with pytest.raises(InputError, match="several texts"):
        texts(path)
    assert texts(path, "swa", "2") == OWN
    assert texts(saved(path, [("id", "sentence", "speaker"), *((7, text, "Ana") for text in OWN)])) == OWN
    assert texts(write_workbook(tmp_path / "a.xlsx", a=[[text] for text in OWN])) == OWN


def test_commands_say_what_they_took_and_left_out(plm, tmp_path):
    path = saved(tmp_path / "a.csv", rows(OTHER, OWN, header=("WEB", "SUV")))
    status, out, err = plm("text", path, "--lang", "swa", "--column", "SUV")
    assert (status, out.splitlines()[0]) == (0, "mwanzo wa injili")
    assert "taking column 'SUV'" in err and "left out 3: cells of column 'WEB' (line 2: The beginning" in err
    options = "--lang", "swa", "--g2p", "letters", "--out", tmp_path / "lexicon"
    assert plm("lexicon", path, *options, "--column", "SUV")[0] == 0
    assert len((tmp_path / "lexicon").read_text(encoding="utf-8").splitlines()) == 8

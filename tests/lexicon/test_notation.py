"""What people type in a dictionary's cells, and the words and phones that it means."""

import csv

import pytest

from plm.corpora.columns import Wanted
from plm.errors import InputError
from plm.lexicon.dictionaries import is_dictionary, read_dictionaries
from plm.text.normalise import Normaliser
from tests.workbook import write_workbook


def read(path, text=None, columns=()):
    if text is not None:
        path.write_text(text, encoding="utf-8")
    lexicon = read_dictionaries([path], Normaliser("swa"), columns)
    return {word: [" ".join(phones) for phones in variants] for word, variants in lexicon.items()}


def table(tmp_path, *rows):
    with (path := tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("word", "IPA"), *rows])
    return read(path)


@pytest.mark.parametrize(
    "typed",
    [
        *("/mtɔtɔ/", "[mˈtɔ.tɔ]", "m'tɔtɔ", "'mtɔtɔ", "/m’tɔtɔ/", "⟨mtɔtɔ⟩", "(mtɔtɔ)", "*mtɔtɔ", "mtɔtɔ?"),
        *("mtɔtɔ (rare)", "mtɔtɔ (rare, in Lamu", "/mtɔtɔ/ coastal", "mtɔtɔ [old]", "mtɔtɔ - ask Ana"),
        *("mtɔtɔ in fast speech", "mtɔtɔ; check this", "sg. mtɔtɔ", "m tɔ tɔ", "m t ɔ t ɔ", "mtɔtɔ, n/a"),
        *("/ m ' t ɔ t ɔ /", "m t ɔ t ɔ (rare)", "m t ɔ t ɔ in Lamu", '"mtɔtɔ"', "mtɔtɔ (?)", "m-tɔtɔ"),
    ],
)
def test_only_the_phones_come_out(tmp_path, typed):
    assert table(tmp_path, ("mtoto", typed)) == {"mtoto": ["m t ɔ t ɔ"]}


@pytest.mark.parametrize(
    "typed",
    [
        *(
            "?",
            "??",
            "-",
            "—",
            "n/a",
            "N/A",
            "TBD",
            "tbd",
            "#N/A",
            "NA",
            "none",
            "0",
            "//",
            "[?]",
            "(unknown)",
        ),
        *("see above", "same as mtoto", "ask Ana", "not recorded yet", "xxx", "unsure", "pending"),
    ],
)
@pytest.mark.parametrize("other", ["maji", "m a j i"])
def test_placeholders_and_remarks_are_no_pronunciation(tmp_path, typed, other):
    others = [(word, other) for word in ("maji", "maj", "mai")]
    assert table(tmp_path, ("chakula", typed), *others)["chakula"] == []


@pytest.mark.parametrize(
    ("rows", "last"),
    [
        ([("t'anta", "t'anta")], ["tʼ a n t a"]),
        ([("t'anta", "'t’anta")], ["tʼ a n t a"]),
        ([("t'anta", "t' a n t a")], ["tʼ a n t a"]),
        ([("ጤና", "t'ena")], ["tʼ e n a"]),
        ([("maji", "'maji"), ("daktari", "dak'tari")], ["d a k t a r i"]),
        ([("maji", "m'aji"), ("mtoto", "mt'oto")], ["m t o t o"]),
        ([("ma'a", "'ma'a")], ["m a ʔ a"]),
        ([("maa", "ma?a")], ["m a ʔ a"]),
        ([("ng'ombe", "'ŋombe")], ["ŋ o m b e"]),
        ([("ng'ombe", "ng' o m b e")], ["ŋ o m b e"]),
        ([("chai", "tea")], []),
        ([("cases", "kaz")], ["k a z"]),
        ([("cailles", "/kaj/")], ["k a j"]),
        ([("mtoto", "mtot(o)")], ["m t o t o", "m t o t"]),
        ([("mtoto", "/mtoto/ or /ntoto/")], ["m t o t o", "n t o t o"]),
        ([("mtoto", "mtoto/ntoto")], ["m t o t o", "n t o t o"]),
        ([("na", "na")], ["n a"]),
        ([("todo", "todo")], ["t o d o"]),
        ([("ewe", "ju")], ["j u"]),
        ([("read", "R IY1 D")], ["R IY1 D"]),
        ([("mtu, watu", "mtu, watu")], ["w a t u"]),
    ],
)
def test_apostrophes_and_variants(tmp_path, rows, last):
    assert [*table(tmp_path, *rows).values()][-1] == last


@pytest.mark.parametrize(
    "typed",
    ["mtoto (child)", "mtoto [pl. watoto]", "mtoto - child", "mtoto, n/a", "mtoto / ?", "mtoto (small child"],
)
def test_a_remark_on_a_headword_is_no_word(tmp_path, typed):
    assert table(tmp_path, (typed, ""), ("n/a", ""), ("TBD", "tbd"), ("?", "")) == {"mtoto": []}


WORDS = [("mtoto", "small child"), ("chakula", "food"), ("maji", "water, rain"), ("chai", "tea")]


@pytest.mark.parametrize(
    "header", ["word\tgloss", "Swahili\tEnglish", "Headword\tMaana", "Kiswahili\tKiingereza"]
)
@pytest.mark.parametrize("separator", ["\t", ";", " - "])
@pytest.mark.parametrize("name", ["a.txt", "a.dic"])
def test_glosses_are_neither_words_nor_phones(tmp_path, header, separator, name):
    text = "\n".join([header, *map("\t".join, WORDS)]).replace("\t", separator)
    assert read(tmp_path / name, text) == {word: [] for word, _ in WORDS}
    assert is_dictionary(tmp_path / name, Wanted("swa"))


@pytest.mark.parametrize("separator", ["\t", " ", ";", " = ", ", ", "|"])
def test_glosses_without_a_header_are_asked_about(tmp_path, separator):
    with pytest.raises(InputError, match=r"glosses or pronunciations.*--column 1"):
        read(tmp_path / "a.txt", "\n".join(map(separator.join, WORDS)))
    assert read(tmp_path / "a.txt", columns=["1"]) == {word: [] for word, _ in WORDS}


def test_two_other_languages_are_asked_about(tmp_path):
    with pytest.raises(InputError, match=r"'French' \(eau\), column 'Mbochi' \(mai\)"):
        read(tmp_path / "a.csv", "French,Mbochi\neau,mai\nenfant,mwana\n")
    assert list(read(tmp_path / "a.csv", columns=["mbochi"])) == ["mai", "mwana"]


@pytest.mark.parametrize(
    "text",
    [
        "mtoto m t o t o (rare)\nmaji / m a j i /\nchai ?\nna n a # a conjunction\n",
        "mtoto\tm ' t o t o\nmaji\t[m a j i]\nchai\tn/a\nna\tn a\n",
        "mtoto\tm t o t o\tchild\nmaji\tm a j i\nchai\tTBD\nna\tn a\n",
        "mtoto\t/mˈtoto/\nmaji\t/ˈmaji/\nchai\t-\nna\t/na/\n",
    ],
)
def test_a_lexicon_with_no_header(tmp_path, text):
    expected = {"mtoto": ["m t o t o"], "maji": ["m a j i"], "chai": [], "na": ["n a"]}
    assert read(tmp_path / "lexicon.txt", text) == expected
    assert is_dictionary(tmp_path / "lexicon.txt")


@pytest.mark.parametrize(
    "text", ["mtoto\t▁m toto\nmaji\t▁ma ji\n", "ng'a n g ' a\n", "chai p17 p3\nna p1 p3\n"]
)
def test_a_kaldi_lexicon_keeps_its_own_units(tmp_path, text):
    expected = {word: [units] for word, units in (line.split(None, 1) for line in text.splitlines())}
    assert read(tmp_path / "lexicon.txt", text) == expected


def test_counts_are_no_phones_and_transcripts_no_dictionary(tmp_path):
    assert read(tmp_path / "a.txt", "mtoto\t12\nmaji\t7\n") == {"mtoto": [], "maji": []}
    (tmp_path / "text").write_text("utt1\tHabari za leo\nutt2\tNzuri sana\n", encoding="utf-8")
    assert not is_dictionary(tmp_path / "text")


def test_a_word_list_with_remarks(tmp_path):
    assert list(read(tmp_path / "a.txt", "mtoto (small child)\nmaji\nchai (tea)\n")) == [
        "mtoto",
        "maji",
        "chai",
    ]
    assert is_dictionary(tmp_path / "a.txt")


def test_a_workbook_gives_each_sheet_that_is_a_dictionary(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx",
        about=[["Collected"], ["in Lamu"]],
        nouns=[
            ["Our nouns"],
            ["#", "Word", "IPA"],
            [1, "maji", ("B3", "maji")],
            [2, "chai", ("X9", "#REF!")],
        ],
        verbs=[["Gloss", "Word"], ["eat", "kula"]],
    )
    assert is_dictionary(path)
    assert read(path) == {"maji": ["m a j i"], "chai": [], "kula": []}

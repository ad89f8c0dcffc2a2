import json

import pytest

from plm.corpora.bibles.chapters import Chapters
from plm.errors import InputError

ROWS = [(c, v, f"neno {'x' * c} {'y' * v}") for c in (1, 2) for v in (1, 2, 3)]
TEXTS = [[text for c, _, text in ROWS if c == chapter] for chapter in (1, 2)]


def each(verse, chapter=""):
    return "".join((chapter * (v == 1) + verse).format(c=c, v=v, t=t) for c, v, t in ROWS)


BIBLES = {
    "usfm": "\\id MRK\n" + each("\\v {v} {t}\n", "\\c {c}\n"),
    "usx": '<usx><book code="MRK"/>' + each('<verse number="{v}"/>{t}', '<chapter number="{c}"/>') + "</usx>",
    "usfx": '<usfx><book id="MRK">' + each('<v id="{v}"/>{t}', '<c id="{c}"/>') + "</book></usfx>",
    "osis": "<osis>" + each('<verse osisID="Mark.{c}.{v}">{t}</verse>') + "</osis>",
    "ces": "<cesDoc>" + each('<seg id="b.MAR.{c}.{v}">{t}</seg>') + "</cesDoc>",
    "zefania": '<XMLBIBLE><BIBLEBOOK bnumber="41">'
    + each('<VERS vnumber="{v}">{t}</VERS>', '<CHAPTER cnumber="{c}"/>')
    + "</BIBLEBOOK></XMLBIBLE>",
    "json records": json.dumps([{"book": "Mark", "chapter": c, "verse": v, "text": t} for c, v, t in ROWS]),
    "json lists": json.dumps([{"name": "Mark", "chapters": TEXTS}]),
    "json maps": json.dumps({"Mark": {c: dict(enumerate(texts, 1)) for c, texts in enumerate(TEXTS, 1)}}),
    "header": "chapter,book,verse,text\n" + each("{c},41,{v},{t}\n"),
    "table": each("Mark|{c}|{v}|{t}\n"),
    "numbers": each("4100{c}00{v}\t{t}\n"),
    "lines": each("Mark {c}:{v} {t}\n"),
}


@pytest.mark.parametrize("kind", BIBLES)
def test_every_format_gives_references(kind, tmp_path):
    (path := tmp_path / "bible.txt").write_text(BIBLES[kind])
    assert Chapters(path).named("MRK_2") == [(t, f"MRK 2:{v}") for v, t in enumerate(TEXTS[1], 1)]


def test_names_of_recordings(tmp_path):
    books = "John", "1 John", "Jude", "Matendo ya Mitume"
    (path := tmp_path / "bible.txt").write_text("".join(each(book + " {c}:{v} {t}\n") for book in books))
    chapters = Chapters(path)
    for name, expected in {
        "JHN_002": "JHN 2",
        "43_02": "JHN 2",
        "John/02": "JHN 2",
        "John chapter 2": "JHN 2",
        "1John 2": "1JN 2",
        "1st John 2": "1JN 2",
        "First_John_02": "1JN 2",
        "43-Juan-02": "JHN 2",
        "B04___01_Yohana______SWHSUVN2DA": "JHN 1",
        "SWHSUVN2DA_B23_1JN_002": "1JN 2",
        "mar_JHN_002": "JHN 2",
        "JHN_002_mar": "JHN 2",
        "65 Jude": "JUD 1",
        "matendo-ya-mitume-2": "matendoyamitume 2",
    }.items():
        assert chapters.named(name)[0].reference == f"{expected}:1", name
    with pytest.raises(InputError, match="has no JHN 9"):
        chapters.named("John 9")
    for name in ("intro", "04-Juan-02", "1_Juan_2"):
        with pytest.raises(InputError, match="names no book"):
            chapters.named(name)


def test_joined_verses_in_a_right_to_left_script(tmp_path):
    (path := tmp_path / "b.usfm").write_text("\\id MRK\n\\c 5\n\\v 1\u200f-2 اب\n\\v 3 ام\n")
    assert Chapters(path).named("MRK_5") == [("اب", "MRK 5:1-2"), ("ام", "MRK 5:3")]

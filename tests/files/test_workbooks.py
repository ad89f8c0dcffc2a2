import datetime
import struct
import zipfile

import pytest

from plm.errors import InputError
from plm.files import workbooks
from plm.files.cells import read_rows
from plm.files.workbooks import is_workbook, read_workbook
from plm.intent.rows import read_examples, read_labels
from tests.damage import fuzz
from tests.workbook import write_workbook

INTENTS = [["Our data"], [], ["id", "text", "label"], [1, '"play" it,\nnow', "music"], [2, "stop"]]


def test_cells_come_out_as_they_were_typed(tmp_path):
    row = [
        3,
        2.5,
        41001001,
        datetime.date(2027, 3, 2),
        datetime.time(1, 5),
        ("A1&B1", "ab"),
        ("1/0", "#DIV/0!"),
    ]
    path = write_workbook(
        tmp_path / "no suffix", hidden=["old"], old=[["x"]], new=[[], row, [], ["a\tb", ""]]
    )
    assert is_workbook(path)
    assert read_workbook(path) == {
        "new": [(2, ["3", "2.5", "41001001", "2027-03-02", "1:5", "ab", "#DIV/0!"]), (4, ["a b"])]
    }


def test_an_open_document_sheet(tmp_path):
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table")
    )
    cell = '<table:table-cell office:value-type="float" office:value="7" table:number-columns-repeated="2"/>'
    with zipfile.ZipFile(path := tmp_path / "a", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        table = f'<table:table table:name="S"><table:table-row>{cell}</table:table-row></table:table>'
        archive.writestr("content.xml", f"<office:document {spaces}>{table}</office:document>")
    assert read_rows(path) == [(1, ["7", "7"])]


def test_a_list_may_go_on_over_several_sheets(tmp_path):
    header = ["letters", "IPA"]
    path = write_workbook(
        tmp_path / "a.xlsx", about=[["By Ana"]], vowels=[header, ["a", "a"]], stops=[header, ["ch", "t͡ʃ"]]
    )
    assert [cells for _, cells in read_rows(path)] == [header, ["a", "a"], ["ch", "t͡ʃ"]]


def test_intents_come_from_the_one_sheet_that_has_them(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", about=[["By Ana"]], data=INTENTS)
    assert [(one.id, one.label) for one in read_examples(path)] == [("1", "music"), ("2", None)]
    assert read_labels(path) == {"1": "music"}
    with pytest.raises(InputError, match="sheets train, test each hold a table"):
        read_examples(write_workbook(path, train=INTENTS, test=INTENTS))


def test_a_formula_that_was_never_calculated_is_named(tmp_path):
    with pytest.raises(InputError, match="formula in B1 has no value"):
        read_workbook(write_workbook(tmp_path / "a.xlsx", a=[["x", ("A1", None)]]))


def test_a_workbook_that_unpacks_to_too_much_is_refused_even_if_it_hides_that(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 1 << 20)
    path = write_workbook(tmp_path / "a.xlsx", a=[["x" * (2 << 20)]])
    with pytest.raises(InputError, match="may unpack to 1 MB"):
        read_workbook(path)
    with zipfile.ZipFile(path) as archive:
        size = archive.infolist()[-1].file_size
    path.write_bytes(path.read_bytes().replace(struct.pack("<I", size), struct.pack("<I", 100)))
    with pytest.raises(InputError, match="damaged"):
        read_workbook(path)


def test_a_sheet_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_CELLS", 10)
    with pytest.raises(InputError, match="'data' spans over 10 cells"):
        read_workbook(write_workbook(tmp_path / "a.xlsx", data=INTENTS))


def test_damage_gives_one_line(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", data=INTENTS)
    fuzz(path, path.read_bytes(), read_rows)
    path.write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    with pytest.raises(InputError, match="as CSV"):
        read_rows(path)

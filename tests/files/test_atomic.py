import pytest

from plm.errors import InputError
from plm.files.atomic import atomic_folder, atomic_write
from plm.files.formats import Format
from plm.files.sheets import write_sheet


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "out") as file:
        file.write("new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_dash_is_standard_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with atomic_write("-") as file:
        file.write("ŋombe\n")
    assert (capsys.readouterr().out, [*tmp_path.iterdir()]) == ("ŋombe\n", [])


def test_only_an_earlier_output_is_replaced(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/thesis.txt").touch()
    with (
        pytest.raises(InputError, match="not an earlier output"),
        atomic_folder(tmp_path / "out", marker="mark"),
    ):
        pass
    for name in ("first", "second"):
        with atomic_folder(tmp_path / "new", marker="mark") as folder:
            (folder / "mark").write_text(name)
    assert (tmp_path / "new/mark").read_text() == "second"
    assert sorted(path.name for path in tmp_path.rglob("[!.]*")) == ["mark", "new", "out", "thesis.txt"]


def test_a_newer_version_is_refused(tmp_path):
    Format("thing", 2).write(tmp_path / "thing.json", size=3)
    assert Format("thing", 3).read(tmp_path / "thing.json") == {"version": 2, "size": 3}
    with pytest.raises(InputError, match="version 2 is newer"):
        Format("thing", 1).read(tmp_path / "thing.json")


def test_text_in_a_sheet_stays_text(tmp_path):
    write_sheet(tmp_path / "sheet", ["word", "score"], [["=1+1", -2.5], ["-ba\tb", 1]])
    assert (tmp_path / "sheet").read_text() == "word\tscore\n'=1+1\t-2.5\n\"'-ba\tb\"\t1\n"

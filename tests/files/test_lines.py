import bz2
import gzip
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plm.errors import InputError
from plm.files import lines
from plm.files.lines import open_bytes, read_lines


@given(
    st.lists(st.text("aé \u2028\x0b", max_size=9)), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 12)
)
def test_lines_come_back_however_they_were_saved(tmp_path_factory, texts, ending, block):
    path = tmp_path_factory.getbasetemp() / "lines.gz"
    path.write_bytes(gzip.compress("".join(text + ending for text in texts).encode("utf-8-sig")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "_BLOCK_CHARACTERS", block)
        assert list(read_lines(path)) == list(enumerate(texts, 1))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a\n" * 70_000 + b"caf\xe9\n", ":70001: not UTF-8"),
        ("a\n".encode("utf-16"), ":1: not UTF-8"),
        (gzip.compress(b"a\n" * 99)[:-9], "cut short"),
        (b"a\n" + b"b" * 300_000, ":2: a line may hold"),
    ],
    ids=["latin-1", "utf-16", "truncated", "long"],
)
def test_bad_files_are_named(tmp_path, monkeypatch, data, message):
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 100_000)
    (tmp_path / "text").write_bytes(data)
    with pytest.raises(InputError, match=message):
        list(read_lines(tmp_path / "text"))


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_damage_to_compressed_data_is_named_wherever_it_is(tmp_path, library):
    whole = library.compress(b"some words\n" * 99)
    (path := tmp_path / "text").write_bytes(whole)
    assert len(list(read_lines(path))) == 99
    for place in range(10, len(whole) - 4):
        for data in (whole[:place], whole[:place] + b"\x55" * 8 + whole[place + 8 :]):
            path.write_bytes(data)
            with pytest.raises(InputError):
                list(read_lines(path))


def test_a_callers_error_is_not_taken_for_damage(tmp_path):
    (path := tmp_path / "text").write_bytes(gzip.compress(b"a\n"))
    with pytest.raises(EOFError), open_bytes(path):
        raise EOFError

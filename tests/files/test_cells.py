"""Tables against Python's own CSV writer."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plm.files.cells import guess_rows, split_rows
from plm.files.lines import read_lines
from plm.files.table import find_table
from tests.damage import fuzz

COLUMNS = {"id": ["id"], "text": ["text"], "label": ["label"]}
QUOTING = st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])


def rows_of(letters):
    return st.lists(st.lists(st.text(letters, max_size=5), min_size=3, max_size=3), max_size=5)


def is_bare(cell, separator, quoting):
    return quoting == csv.QUOTE_MINIMAL and set(cell).isdisjoint(f'"\n{separator}')


def written(rows, separator, quoting):
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator="\n").writerows(
        rows
    )
    return list(enumerate(text.getvalue().split("\n")[:-1], 1))


@given(rows_of('a" ,;|\t\n'), st.sampled_from(",;|\t"), QUOTING)
def test_every_cell_comes_back(rows, separator, quoting):
    """Only the spaces before an unquoted cell are taken for padding."""
    lines = written(rows, separator, quoting)
    expected = [[cell.lstrip(" ") if is_bare(cell, separator, quoting) else cell for cell in r] for r in rows]
    assert [cells for _, _, cells in split_rows(lines, separator, lambda *_: True)] == expected


@pytest.mark.parametrize("separator", ",;\t")
def test_quoted_cells_may_be_padded(separator):
    line = f" {separator} ".join(['"chai"', f'"tea{separator} leaf"', '"t a i" '])
    assert guess_rows([(1, line)]) == [(1, ["chai", f"tea{separator} leaf", "t a i"])]


@settings(max_examples=50)
@given(rows_of('a" ,;\t'), st.sampled_from(",;\t"), QUOTING)
def test_columns_are_found_by_name_under_a_title(rows, separator, quoting):
    lines = written([["My table"], ["Label", " Text", "ID"], *rows], separator, quoting)
    table = find_table("a", iter(lines), COLUMNS, ["text"])
    stripped = ([cell.strip() for cell in row] for row in rows)
    expected = [{"label": a, "text": b, "id": c} for a, b, c in stripped if a or b or c]
    assert [row.cells for row in table.rows()] == expected


@pytest.mark.parametrize("separator", ",;\t")
def test_an_unclosed_quote_swallows_no_rows(separator):
    rows = [["chai", '"tea'], ["na", "and"], ["mtu", "person"]]
    assert guess_rows(enumerate(map(separator.join, rows))) == list(enumerate(rows))


@pytest.mark.parametrize("separator", ",;\t")
def test_a_gloss_may_have_two_lines(separator):
    rows = [["chai", "tea,\nleaf, dry"], ["na", "and"], ["mtu", "person"]]
    assert [cells for _, cells in guess_rows(written(rows, separator, csv.QUOTE_MINIMAL))] == rows


@pytest.mark.parametrize("separator", ",\t")
def test_damage_gives_rows_or_one_line(tmp_path, separator):
    def read(path):
        if table := find_table(path, read_lines(path), COLUMNS, ["text"]):
            list(table.rows())

    text = 'id,text,label\n1,"a ""b""\nc",x\n2,d,y\n'
    fuzz(tmp_path / "table", text.replace(",", separator).encode(), read, 100)

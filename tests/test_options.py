import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from plm.errors import InputError
from plm.options import from_table, options_file, parse_change


@dataclass(frozen=True)
class Settings:
    texts: tuple[Path, ...] = ()
    speaker: str = ""
    description: str = ""


def read(folder, text):
    (path := folder / "settings.toml").write_text(text, encoding="utf-8")
    with options_file(path) as table:
        return from_table(Settings, table)


@pytest.mark.parametrize(
    ("written", "advised"),
    [
        (r'"new\texts"', "new/texts"),
        (r'"C:\Users\ana\bible.txt"', "C:/Users/ana/bible.txt"),
        (r'"data\bible\new.txt"', "data/bible/new.txt"),
        (r'"texts\"', "texts/"),
        (r'"new\\texts"', "new/texts"),
        (r"'new\texts'", "new/texts"),
    ],
)
def test_a_windows_path_gets_the_way_to_write_it(tmp_path, written, advised):
    with pytest.raises(InputError, match=rf'settings\.toml:.*backslash.*"{re.escape(advised)}"'):
        read(tmp_path, f'# "a\\b"\ntexts = ["a", {written}]')


def test_a_windows_path_on_the_command_line():
    with pytest.raises(InputError, match=r'--set bible: .*"new/texts"'):
        parse_change(r'bible="new\texts"')


def test_escapes_that_are_meant_stay(tmp_path):
    (tmp_path / "a\\b").touch()
    text = r"""description = "one\ntwo" # "C:\data"
speaker = "\\d \"\u025b"
texts = ['a\b']
"""
    assert read(tmp_path, text) == Settings((tmp_path / "a\\b",), '\\d "ɛ', "one\ntwo")

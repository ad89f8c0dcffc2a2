"""A user's orthography file: TOML whose keys are the fields of `Normaliser`."""

import tomllib
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.files.lines import read_text
from plm.options import from_table
from plm.text.normalise import Normaliser


def with_orthography(settings: dict[str, Any]) -> dict[str, Any]:
    """A table of `Normaliser`'s fields, laid over the file that its key `orthography` names, if any."""
    settings = dict(settings)
    if not (path := settings.pop("orthography", None)):
        return settings
    if not Path(str(path)).is_file():
        raise InputError(f"{path}: no such orthography file")
    text = read_text(path)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f'{path}: not TOML: {error}; put letters in quotes, as in "ɛ" = "e"') from error
    if not ("lang" in table or "lang" in settings):
        raise InputError(f'{path}: names no language; add a first line such as lang = "swa"')
    try:
        from_table(Normaliser, {"lang": "und"} | table)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    for key, value in settings.items():
        both_tables = isinstance(value, dict) and isinstance(table.get(key), dict)
        table[key] = table[key] | value if both_tables else value
    return table


def make_normaliser(**settings: Any) -> Normaliser:
    """`make_normaliser(orthography="orthography.toml")`; other keywords override the file."""
    return from_table(Normaliser, with_orthography(settings))

"""A user's orthography file: TOML whose keys are the fields of `Normaliser`."""

from typing import Any

from plm.errors import InputError
from plm.options import as_path, from_table, options_file
from plm.text.normalise import Normaliser


def with_orthography(settings: dict[str, Any]) -> dict[str, Any]:
    """Lay a table of `Normaliser`'s fields over the file that its key `orthography` names, if any."""
    settings = dict(settings)
    if not (name := settings.pop("orthography", None)):
        return settings
    if not (path := as_path(name, "orthography")).is_file():
        raise InputError(f"{path}: no such orthography file")
    with options_file(path, toml_advice='put letters in quotes, as in "ɛ" = "e"') as table:
        if not ("lang" in table or "lang" in settings):
            raise InputError('names no language; add a first line such as lang = "swa"')
        from_table(Normaliser, {"lang": "und"} | table)
    for key, value in settings.items():
        both_tables = isinstance(value, dict) and isinstance(table.get(key), dict)
        table[key] = table[key] | value if both_tables else value
    return table


def make_normaliser(**settings: Any) -> Normaliser:
    """The keyword `orthography` names a file, and the other keywords override its values."""
    return from_table(Normaliser, with_orthography(settings))

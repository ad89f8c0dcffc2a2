"""Loading PanPhon and Epitran, whatever the locale, and finding their tables without importing them."""

import importlib.util
import logging
from functools import cache
from pathlib import Path
from typing import Any

import regex

from plm.errors import InputError


def data_folder(package: str) -> Path:
    found = importlib.util.find_spec(package)  # importing either takes a while
    if not (found and found.origin):
        raise ModuleNotFoundError(f"No module named {package!r}", name=package)
    return Path(found.origin).parent / "data"


class _Utf8Path(type(Path())):  # type: ignore[misc]
    def open(self) -> Any:
        return super().open(encoding="utf-8")


def _panphon() -> Any:
    """Import PanPhon, and have it read its IPA tables as UTF-8. It would use the locale's encoding."""
    from panphon import featuretable

    featuretable.files = lambda package: _Utf8Path(data_folder(package).parent)
    return featuretable


@cache
def feature_table() -> Any:
    return _panphon().FeatureTable()


def load_epitran(table: str) -> Any:
    _panphon()
    guard = logging.NullHandler()  # keeps Epitran's import from setting up the program's logging
    logging.root.addHandler(guard)
    try:
        from epitran.exceptions import DatafileError, MappingError
        from epitran.simple import SimpleEpitran
    finally:
        logging.root.removeHandler(guard)
    try:
        return SimpleEpitran(table, tones=True)
    except (DatafileError, MappingError, regex.error) as error:
        raise InputError(
            f"Epitran cannot load its {table} rules; choose another table, or letters"
        ) from error

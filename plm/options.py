"""TOML tables into dataclasses of options, with every key and type checked."""

import difflib
import json
import math
import types
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from plm.errors import InputError

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


def from_table[Options](
    kind: type[Options], table: Any, place: str = "", default: Options | None = None
) -> Options:
    """`place` is the table's dotted name. Keys that it leaves out keep their values in `default`."""
    if not isinstance(table, Mapping):
        raise _wrong(place, "a table of settings", table)
    hints = get_type_hints(kind)
    known = {field.name: field for field in fields(kind) if field.init}  # type: ignore[arg-type]
    prefix = f"{place}." if place else ""
    values = {}
    for key, value in table.items():
        if key not in known:
            close = difflib.get_close_matches(key, known, n=1)
            advice = f"did you mean {prefix}{close[0]}?" if close else f"choose from {', '.join(known)}"
            raise InputError(f"{prefix}{key} is not a setting; {advice}")
        factory = known[key].default_factory
        if callable(factory) and is_dataclass(inner := factory()):
            values[key] = from_table(type(inner), value, prefix + key, inner)
        else:
            values[key] = _convert(hints[key], value, prefix + key)
    for key, field in known.items():
        if default is None and key not in values and field.default is field.default_factory is MISSING:
            raise InputError(f"{prefix}{key} is missing")
    try:
        return kind(**values) if default is None else replace(default, **values)  # type: ignore[type-var]
    except ValueError as error:  # the dataclass's own checks
        raise InputError(f"{place}: {error}" if place else str(error)) from error


def _convert(kind: Any, value: Any, place: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):  # TOML has no None: such a key is left out
        *others, last = (choice for choice in arguments if choice is not types.NoneType)
        for choice in others:
            try:
                return _convert(choice, value, place)
            except InputError:
                continue
        return _convert(last, value, place)
    if origin is Literal:
        if value not in arguments:
            raise _wrong(place, f"one of {', '.join(map(str, arguments))}", value)
        return value
    if origin is tuple:
        if not isinstance(value, list):
            raise _wrong(place, "a list in square brackets", value)
        kinds = [arguments[0]] * len(value) if arguments[-1] is ... else arguments
        if len(kinds) != len(value):
            raise _wrong(place, f"a list of {len(kinds)} values", value)
        return tuple(_convert(*item, f"each of {place}") for item in zip(kinds, value, strict=True))
    if origin in (dict, Mapping):
        if not isinstance(value, Mapping):
            raise _wrong(place, "a table", value)
        return {key: _convert(arguments[1], item, f"{place}.{key}") for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        return from_table(kind, value, place)
    if kind is Path:
        if not (value and isinstance(value, str)):
            raise _wrong(place, "a path in quotes", value)
        return Path(value)
    if type(value) is int and value.bit_length() > 63:  # TOML's own limit
        raise InputError(f"{place} is too large a number")
    if kind is float and type(value) is int:
        return float(value)
    if type(value) is not kind or (kind is float and math.isnan(value)):
        raise _wrong(place, _KINDS.get(kind, "left out"), value)
    return value


def _wrong(place: str, expected: str, value: Any) -> InputError:
    found = json.dumps(value, ensure_ascii=False, default=str)
    return InputError(f"{place} must be {expected}, not {found[:60]}")

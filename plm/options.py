"""The one reader of options: TOML files, JSON objects and dicts become dataclasses, with all checked."""

import difflib
import json
import math
import os
import re
import tomllib
import types
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from plm.errors import InputError
from plm.files.lines import read_text

Changes = Sequence[tuple[str, Any]]  # dotted keys and their values

PathOrName = Annotated[str, "a path if something is there, and otherwise a model's name on the hub"]

MAX_BYTES = 1 << 20
MAX_NESTING = 32

# tomllib needs the square of a dotted key's length, so these are refused before it reads them.
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){{{MAX_NESTING}}}""")
_TOML_TEXT = re.compile(
    r"""#.*|'{3}[\s\S]*?(?:'{3}|\Z)|"{3}(?:\\.|[\s\S])*?(?:"{3}|\Z)|'[^'\n]*'?"""
    r"""|(?P<prose>\bdescription[ \t]*=[ \t]*(?!"{3}))?"(?P<quoted>(?:\\.|[^"\\\n])*+)(?P<closed>")?"""
)
_MEANT_ESCAPE = re.compile(r'\\(?:[\\"]|u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8})')
_TOO_DEEP = f"settings may be nested {MAX_NESTING} deep"
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


class _Written(str):
    """Text that knows where it was written. If its field proves to be a path, it starts at that folder."""

    folder: Path


def parse_change(text: str) -> tuple[str, Any]:
    """Read `KEY=VALUE` from a command line. A value that is not TOML is text, so text needs no quotes."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise InputError(f"--set {text}: expected KEY=VALUE, such as first_pass.order=2")
    _check_backslashes(value, lambda _: f"--set {key}")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key, value


@contextmanager
def options_file(path: Path, changes: Changes = (), *, toml_advice: str = "") -> Iterator[dict[str, Any]]:
    """Yield a TOML file's table with `changes`, for `from_table`. An InputError in the block names the file.

    Paths in the file start at its folder, and those in `changes` at the working folder.
    """
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a settings file may hold {MAX_BYTES:,} bytes; is this the right file?")
    if _LONG_KEY.search(text := read_text(path)):
        raise InputError(f"{path}: {_TOO_DEEP}")
    _check_backslashes(text, lambda line: f"{path}:{line}")
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        advice = f"; {toml_advice}" if toml_advice else ""
        raise InputError(f"{path}: not TOML: {error}{advice}") from error
    try:
        table = _written_in(path.parent, table)
        for key, value in changes:
            _change(table, key, _written_in(Path.cwd(), value, key, key.count(".")))
        yield table
    except InputError as error:
        place = f"{path} with its options" if changes else path
        raise InputError(f"{place}: {error}") from error


def _check_backslashes(toml: str, place: Callable[[int], str]) -> None:
    r"""Refuse a Windows path in double quotes. TOML would reject "C:\data", but misread "new\texts"."""
    for match in _TOML_TEXT.finditer(toml) if "\\" in toml else ():
        if not (quoted := match["quoted"]) or match["prose"]:
            continue
        if not match["closed"] and '\\"' in quoted:  # the path's last backslash took the closing quote
            quoted = quoted.partition('"')[0]
        if "\\" in _MEANT_ESCAPE.sub("", quoted) and len(quoted) > 2:
            quoted = quoted[:200]
            raise InputError(
                f"{place(toml.count('\n', 0, match.start()) + 1)}: in double quotes a backslash starts an "
                f'escape; write a path with forward slashes, as "{_forward(quoted)}", '
                f"and other text in single quotes, as '{quoted}'"
            )


def _forward(path: str) -> str:
    return re.sub(r"\\+", "/", path)


def _written_in(folder: Path, value: Any, key: str = "", depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        raise InputError(_TOO_DEEP)
    if isinstance(value, dict):
        return {
            name: _written_in(folder, item, f"{key}.{name}".lstrip("."), depth + 1)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_written_in(folder, item, key, depth + 1) for item in value]
    if isinstance(value, str):
        if "\0" in value:
            raise InputError(f"{key} holds the character U+0000; remove it")
        value = _Written(value)
        value.folder = folder
    return value


def _change(table: dict[str, Any], key: str, value: Any) -> None:
    *parents, name = key.split(".")
    for parent in parents:
        table = table.setdefault(parent, {})
        if not isinstance(table, dict):
            raise InputError(f"{key} is not a setting, since {parent} is not a table")
    table[name] = value


def from_table[Options](
    kind: type[Options], table: Any, place: str = "", default: Options | None = None
) -> Options:
    """Fill a dataclass from the table named `place`. Keys that it leaves out keep their `default` values."""
    check_table(table, place)
    known = {field.name: field for field in fields(kind) if field.init}  # type: ignore[arg-type]
    values = {}
    for key, value in table.items():
        if key not in known:
            raise unknown_key(key, known, place)
        factory = known[key].default_factory
        if callable(factory) and is_dataclass(inner := getattr(default, key) if default else factory()):
            values[key] = from_table(type(inner), value, _dotted(place, key), inner)
        else:
            values[key] = _convert(_hints(kind)[key], value, _dotted(place, key))  # type: ignore[arg-type]
    for key, field in known.items():
        if default is None and key not in values and field.default is field.default_factory is MISSING:
            raise InputError(f"{_dotted(place, key)} is missing")
    try:
        return kind(**values) if default is None else replace(default, **values)  # type: ignore[type-var]
    except ValueError as error:  # the dataclass's own checks
        raise InputError(f"{place}: {error}" if place else str(error)) from error


def check_table(table: Any, place: str) -> None:
    if not isinstance(table, Mapping):
        raise _wrong(place or "the settings", "a table of settings", table)


def unknown_key(key: str, known: Collection[str], place: str = "") -> InputError:
    close = difflib.get_close_matches(str(key), known, n=1)
    advice = f"did you mean {_dotted(place, close[0])}?" if close else f"choose from {', '.join(known)}"
    return InputError(f"{_dotted(place, key)} is not a setting; {advice}")


def as_path(value: Any, place: str) -> Path:
    """Read a path. One from a file or a command line becomes absolute."""
    if not (value and isinstance(value, str | Path)):
        raise _wrong(place, "a path in quotes", value)
    if not isinstance(value, _Written):
        return Path(value)
    path = Path(os.path.realpath(value.folder / os.path.expanduser(value)))  # noqa: PTH111 (Path's may raise)
    if "\\" in value and os.sep == "/" and not os.path.exists(path):  # noqa: PTH110
        raise InputError(f'{place}: a backslash parts folders only on Windows; write "{_forward(value)}"')
    return path


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def _dotted(place: str, key: str) -> str:
    return f"{place}.{key}" if place else key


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
        return arguments[arguments.index(value)]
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
        return as_path(value, place)
    if kind == PathOrName:
        name = _convert(str, value, place)
        return str(path) if name and os.path.exists(path := as_path(value, place)) else name  # noqa: PTH110
    if kind is str and isinstance(value, str):
        return str(value)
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

"""Excel and OpenDocument workbooks, read by calamine. Every cell comes out as one line of text."""

import datetime
import hashlib
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from plm.errors import InputError

log = logging.getLogger(__name__)

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_UNPACKED_BYTES = 1 << 28
MAX_CELLS = 20_000_000  # of a sheet, empty ones included

_ZIP, _COMPOUND = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # the second holds .xls, and any locked workbook
_OPEN_DOCUMENT = b"application/vnd.oasis.opendocument.spreadsheet"
# Programs that write a formula leave its value to the next spreadsheet that saves the file.
_FORMULA_WITHOUT_VALUE = re.compile(
    rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<>]*</f>(?:<v ?/>|<v></v>|</c>)'
)
_WAY_OUT = "save it again from a spreadsheet, as .xlsx or as CSV"

NumberedCells = tuple[int, list[str]]


def is_workbook(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        head = file.read(128)
    if not head.startswith(_ZIP):
        return head.startswith(_COMPOUND)
    if path.suffix.lower() in SUFFIXES or _OPEN_DOCUMENT in head:
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.startswith("xl/workbook.") for name in archive.namelist())
    except (zipfile.BadZipFile, ValueError, RuntimeError, OSError):
        return False


def read_workbook(path: Path) -> dict[str, list[NumberedCells]]:
    """Return the rows of each sheet that holds any, without the empty cells at their ends.

    A formula gives its value. A hidden sheet is read only if no other holds anything.
    """
    with path.open("rb") as file:
        return _read(path, hashlib.file_digest(file, "sha256").digest())


@lru_cache(maxsize=1)  # telling what a workbook holds takes as long as reading it
def _read(path: Path, _digest: bytes) -> dict[str, list[NumberedCells]]:
    import python_calamine as calamine

    sheets: dict[str, list[NumberedCells]] = {}
    hidden: dict[str, list[NumberedCells]] = {}
    with _reading(path, calamine.CalamineError), path.open("rb") as file:
        if zipfile.is_zipfile(file):
            _check_package(path)
        file.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(file)
        for about in book.sheets_metadata:
            if about.typ != calamine.SheetTypeEnum.WorkSheet:
                continue
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            if sheet.height * sheet.width > MAX_CELLS:
                raise InputError(
                    f"{path}: the sheet {about.name!r} spans over {MAX_CELLS:,} cells; "
                    "clear those outside its table"
                )
            first = 1 + (sheet.start or (0, 0))[0]
            rows = enumerate(map(_texts, sheet.to_python(preserve_errors=True)), first)
            if filled := [(number, cells) for number, cells in rows if cells]:
                is_shown = about.visible == calamine.SheetVisibleEnum.Visible
                (sheets if is_shown else hidden)[about.name] = filled
    if sheets and hidden:
        log.info("%s: the hidden sheets %s are left out", path, ", ".join(hidden))
    return sheets or hidden


@contextmanager
def _reading(path: Path, library_error: type[Exception]) -> Iterator[None]:
    damage = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError, OSError
    try:
        yield
    except InputError:
        raise
    except (library_error, *damage) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{path}: not a workbook, or one that is damaged or has a password ({cause}); {_WAY_OUT}"
        ) from error


def _check_package(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path}: a workbook may unpack to {MAX_UNPACKED_BYTES >> 20} MB; save its table as CSV"
            )
        for member in archive.infolist():
            with archive.open(member) as file:
                data = file.read(member.file_size + 1)  # which fails if the stated size is false
            if b"</f>" in data and (match := _FORMULA_WITHOUT_VALUE.search(data)):
                raise InputError(f"{path}: the formula in {match[1].decode()} has no value yet; {_WAY_OUT}")


def _texts(values: Sequence[object]) -> list[str]:
    cells = ["" if value == "" else _text(value) for value in values]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _text(value: object) -> str:
    """Write a value much as it was typed: a spreadsheet makes 3.0 of `3`, and a time of `1:5`."""
    if isinstance(value, str):
        return " ".join(re.split(r"[\t\r\n]+", value)).strip()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.time):
        return f"{value.hour}:{value.minute}"
    if isinstance(value, datetime.timedelta):
        return "{}:{}".format(*divmod(round(value.total_seconds() / 60), 60))
    return str(getattr(value, "value", value))  # an error's value is its name, such as #N/A

"""The file that `plm share` writes: a zip archive of a model's parts, uncompressed, description first.

Whatever opens a part unpacks it, reads it into memory and removes it at once. So only the file's own name
goes to another process, and nothing stays on disk while a model runs.
"""

import io
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.files.atomic import atomic_path
from plm.files.folders import find_files
from plm.files.formats import Format
from plm.files.model_folder import ACOUSTIC, LEXICON, LM, SETTINGS, STYLE
from plm.files.temporary import scratch_folder

FORMAT = Format("shared model", 2)  # version 1 has no style
DESCRIPTION = "plm-shared-model.json"

MAX_BYTES = 16 << 30
MAX_FILES = 100

_LONGEST_READ = 1 << 24  # bytes; this bounds the list of files and the description
_FIRST_NAME = 30  # the offset of the first file's name in a zip archive
# No name can lead out of a folder, and no kind of file that holds code is among them.
_NAME = re.compile(
    "|".join(map(re.escape, (LM, LEXICON, SETTINGS, STYLE)))
    + rf"|{ACOUSTIC}/(encoder(-\d)?/)?\w[\w .+-]{{0,99}}[._](json|txt|safetensors|onnx|data|weights|model)"
)
_ZIP_FAULTS = (zipfile.BadZipFile, EOFError, NotImplementedError, OverflowError, UnicodeError)


def is_shared_model(path: str | Path) -> bool:
    """Tell by its first bytes, so that it may have any name, and one that is cut short is still known."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        head = file.read(_FIRST_NAME + len(DESCRIPTION))
    return head.startswith(b"PK") and head[_FIRST_NAME:] == DESCRIPTION.encode()


def write_shared_model(path: str | Path, folder: Path, fields: Mapping[str, Any]) -> None:
    """Pack the parts in `folder`. No file's time, owner or permissions go with it."""
    files = {file.relative_to(folder).as_posix(): file for file in find_files(folder)}
    if unfit := [name for name in files if not _NAME.fullmatch(name)]:
        raise InputError(f"{path}: a shared model cannot hold a file named {unfit[0]}")
    _check_size(path, sum(file.stat().st_size for file in files.values()), len(files) + 1)
    parts = sorted(part.name for part in folder.iterdir())
    with atomic_path(path) as aside, zipfile.ZipFile(aside, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DESCRIPTION), FORMAT.describe(**fields, parts=parts))
        for name, file in files.items():
            entry = zipfile.ZipInfo(name)
            entry.file_size = file.stat().st_size
            with file.open("rb") as source, archive.open(entry, "w") as target:
                shutil.copyfileobj(source, target)


def read_shared_model(path: Path) -> tuple[dict[str, Any], dict[str, Path]]:
    """Do as `read_model_folder` does. Each part's path is the file's own, which its reader takes."""
    with _opened(path) as (_, fields):
        return fields, dict.fromkeys(fields["parts"], path)


def check_shared_model(path: Path) -> None:
    """Compare every part with its checksum now. Otherwise each is checked when it is unpacked."""
    with _opened(path) as (archive, _):
        if name := archive.testzip():
            raise zipfile.BadZipFile(f"{name} has changed")


@contextmanager
def unpacked(path: str | Path, part: str, *, weights: bool = True) -> Iterator[Path]:
    """Yield a copy of one part, which lasts as long as the block. `weights` are its safetensors files."""
    with scratch_folder() as folder:
        with _opened(path) as (archive, fields):
            if part not in fields["parts"]:
                raise InputError(f"{path}: is a shared model with no {part} in it; name another")
            for name in archive.namelist():
                if name.partition("/")[0] == part and (weights or not name.endswith(".safetensors")):
                    archive.extract(name, folder)
        try:
            yield folder / part
        except InputError as error:  # the user knows the file, not the copy
            raise InputError(str(error).replace(str(folder), str(path))) from error


class _ShortReads(io.BufferedReader):
    """zipfile reads the list of files in one piece, however long the archive says that it is."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _LONGEST_READ:
            raise zipfile.BadZipFile("its list of files is too long")
        return super().read(size)


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """Yield the archive and its description, once its list of files is known to be sound."""
    _check_size(path, size := Path(path).stat().st_size, 0)
    try:
        with _ShortReads(io.FileIO(path)) as file, zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            _check_size(path, size, len(entries))
            if not entries or entries[0].filename != DESCRIPTION or entries[0].file_size > _LONGEST_READ:
                raise zipfile.BadZipFile("it has no description")
            _check_plain(entries[0], size)
            fields = FORMAT.parse(archive.read(entries[0]).decode(), path)  # a later version may hold more
            for entry in entries[1:]:
                _check_plain(entry, size)
                if not _NAME.fullmatch(entry.filename):
                    raise zipfile.BadZipFile(f"{entry.filename[:100]!r} is no part of a model")
            if sum(entry.file_size for entry in entries) > size:
                raise zipfile.BadZipFile("its files overlap")
            parts = sorted({entry.filename.partition("/")[0] for entry in entries[1:]})
            if fields.get("parts") != parts or ACOUSTIC not in parts:
                raise zipfile.BadZipFile("a part is missing")
            yield archive, fields
    except _ZIP_FAULTS as error:
        raise InputError(f"{path}: cut short or damaged ({error}); ask for the file again") from error


def _check_plain(entry: zipfile.ZipInfo, size: int) -> None:
    """Nothing is compressed, so unpacking takes no more room than the file does."""
    is_stored = entry.compress_type == zipfile.ZIP_STORED and entry.compress_size == entry.file_size
    if not is_stored or entry.flag_bits & 1 or not 0 <= entry.header_offset < size:
        raise zipfile.BadZipFile(f"{entry.filename[:100]!r} is not stored as it is")


def _check_size(path: str | Path, size: int, files: int) -> None:
    if size > MAX_BYTES or files > MAX_FILES:
        raise InputError(f"{path}: a shared model may hold {MAX_BYTES >> 30} GB, in {MAX_FILES} files")

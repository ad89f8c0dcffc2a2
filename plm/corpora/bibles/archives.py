"""Zip and tar archives, unpacked into a temporary folder. Links and devices are left out."""

import errno
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO

from plm.errors import InputError

MAX_UNPACKED_BYTES = 1 << 30
MAX_MEMBERS = 100_000
MAX_DEPTH = 50  # of folders

_ZIP = b"PK\x03\x04"
_NOT_THE_ARCHIVES_FAULT = (errno.ENOSPC, errno.EACCES)
_DAMAGE = (
    zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError,
    OverflowError, OSError,
)  # fmt: skip


def recognises(path: Path, head: bytes) -> bool:
    return head.startswith(_ZIP) or head[257:263] in (b"ustar\0", b"ustar ") or path.suffix.lower() == ".zip"


def _members(path: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with path.open("rb") as file:
        is_zip = file.read(len(_ZIP)) == _ZIP or path.suffix.lower() == ".zip"
    if is_zip:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                with archive.open(entry) as data:
                    yield entry.filename, entry.file_size, None if entry.is_dir() else data
    else:
        with tarfile.open(path) as tar:
            for member in tar:
                yield member.name, member.size, tar.extractfile(member) if member.isfile() else None


def _unpack(path: Path, folder: Path) -> None:
    total = 0
    for count, (name, size, data) in enumerate(_members(path)):
        if (total := total + size) > MAX_UNPACKED_BYTES or count >= MAX_MEMBERS:
            raise InputError(
                f"{path}: unpacks to over {MAX_UNPACKED_BYTES >> 30} GB or {MAX_MEMBERS:,} files; "
                "unpack it and name the Bible's folder"
            )
        place = PureWindowsPath(name)  # takes either slash
        if place.anchor or ".." in place.parts:
            raise InputError(f"{path}: the member {name!r} points outside the archive; pack it again")
        if len(place.parts) > MAX_DEPTH:
            raise InputError(f"{path}: its folders are nested over {MAX_DEPTH} deep; pack only the Bible's")
        if data:
            target = folder.joinpath(*place.parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(data, file)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """Yield a folder of the archive's files. Errors in the block name the archive in its place."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            _unpack(path, Path(folder))
        except _DAMAGE as error:
            if isinstance(error, InputError) or getattr(error, "errno", None) in _NOT_THE_ARCHIVES_FAULT:
                raise
            cause = " ".join(str(error).replace(folder, "").split())[:200]
            raise InputError(f"{path}: cannot be unpacked ({cause}); download it again") from error
        try:
            yield Path(folder)
        except InputError as error:
            raise InputError(str(error).replace(folder, str(path))) from error

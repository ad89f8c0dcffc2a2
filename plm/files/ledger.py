"""The ledger of the files that this user's commands have written, by content and by place.

It holds digests alone, so it gives away no name or word. Losing it can only make plm refuse a file,
or judge it by its signature. A container or a cluster's node may have no home folder that lasts, so on Linux
a file also has a mark of its own.
"""

import hashlib
import os
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_BLOCK_BYTES = 1 << 20
_ATTRIBUTE = "user.plm.written"
_MARKS = ".written-by-plm"  # beside the files, on a disk that has no extended attributes


def fingerprint(path: Path) -> str:
    """Return the size and CRC-32, which is quick, and enough against accidents."""
    status = path.stat()
    if status.st_size <= _BLOCK_BYTES:
        return _fingerprint(path)
    return _remembered(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _fingerprint(path: Path) -> str:
    size = check = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(_BLOCK_BYTES):
            size, check = size + len(block), zlib.crc32(block, check)
    return f"{size}:{check:08x}"


@lru_cache(maxsize=1024)
def _remembered(path: Path, *state: int) -> str:
    return _fingerprint(path)


def enter(*fact: str) -> None:
    """Add a fact. Pages only grow, by one short write at a time, so writers need no lock."""
    page, line = _entry(fact)
    with suppress(OSError):
        try:
            _append(page, line)
        except FileNotFoundError:
            Path(page).parent.mkdir(0o700, parents=True, exist_ok=True)
            _append(page, line)


def holds(*fact: str) -> bool:
    return _has_line(*_entry(fact))


def mark(new: Path, kind: str, content: str, needed: Callable[[], bool]) -> None:
    """Mark a file that is about to be renamed within its folder. Only a `needed` mark may take a file."""
    if sys.platform == "linux":
        line = f"{_digest((kind, content))}\n".encode()
        try:
            os.setxattr(new, _ATTRIBUTE, line)
        except OSError:
            with suppress(OSError):
                if needed() and not is_marked(new, kind, content):
                    _append(new.with_name(_MARKS), line)


def is_marked(file: Path, kind: str, content: str) -> bool:
    line = f"{_digest((kind, content))}\n".encode()
    with suppress(OSError):
        if sys.platform == "linux" and os.getxattr(file, _ATTRIBUTE) == line:
            return True
    return _has_line(file.with_name(_MARKS), line)


def _has_line(page: str | Path, line: bytes) -> bool:
    try:
        return line in Path(page).read_bytes()
    except OSError:
        return False


def _append(page: str | Path, line: bytes) -> None:
    with open(page, "ab", buffering=0) as file:  # noqa: PTH123  (as below)
        file.write(line)


def _digest(fact: tuple[str, ...]) -> str:
    return hashlib.blake2b(os.fsencode("\0".join(fact)), digest_size=9).hexdigest()


def _entry(fact: tuple[str, ...]) -> tuple[str, bytes]:
    digest = _digest(fact)
    # Paths are text here, since making Path objects would take longer than the writing.
    state = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA") or _usual_state_folder()
    return f"{state}/plm/written/{digest[:2]}", f"{digest[2:]}\n".encode()


def _usual_state_folder() -> str:
    with suppress(RuntimeError):  # a container's user may have no home
        return f"{Path.home()}/.local/state"
    return os.devnull

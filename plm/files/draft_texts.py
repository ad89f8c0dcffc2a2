"""Knowing the transcripts that plm wrote in formats with no room for a mark, such as plain text.

The ledger gets a digest of each line, with the recording that it is of and with the file that it went to.
A line alone would not do, since a person may have written the same of a copy of the recording.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize

from plm.files import ledger
from plm.files.reads import unwatched

_DRAFT, _CHECKED = "draft", "checked"
_UNIQUE_LENGTH = 500  # characters; nobody writes this much exactly as plm did


def note_draft(text: str, audio: Path, suffix: str, target: Path | None = None) -> None:
    """Call it before the text is written. What a person's file beside the recording says is no guess."""
    lines = _lines(text)
    for beside in {one.with_suffix(suffix) for one in (audio, audio.resolve())}:
        with suppress(OSError), unwatched():  # it may be the file that is replaced
            own = beside.read_text(encoding="utf-8-sig", errors="replace")
            if not is_draft(own, beside, audio):
                letters = _letters(own)
                lines -= {line for line in lines if line in letters}
    if not lines:
        return
    ledger.enter(_DRAFT)
    if len(whole := _letters(text)) >= _UNIQUE_LENGTH:
        ledger.enter(_DRAFT, whole)
    for place in _places(target, audio):
        for part in {whole, *lines}:
            ledger.enter(_DRAFT, place, part)


def note_checked(text: str, path: Path) -> None:
    ledger.enter(_CHECKED, path.name, _letters(text))


def is_draft(text: str, path: Path, audio: Path | None = None) -> bool:
    """Whether a line of `text`, which the file at `path` holds, is as plm guessed it."""
    if not ledger.holds(_DRAFT) or ledger.holds(_CHECKED, path.name, letters := _letters(text)):
        return False
    parts = {letters, *_lines(text)}
    return ledger.holds(_DRAFT, letters) or any(
        ledger.holds(_DRAFT, place, part) for place in _places(path, audio) for part in parts
    )


def _places(path: Path | None, audio: Path | None) -> Iterator[str]:
    if path:
        yield os.path.realpath(path)
    with suppress(OSError):
        if audio and (status := audio.stat()):
            yield f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"  # it stays when the file is moved


def _letters(text: str) -> str:
    return normalize("NFC", "".join(text.split()))


def _lines(text: str) -> set[str]:
    return set(map(_letters, text.splitlines())) - {""}

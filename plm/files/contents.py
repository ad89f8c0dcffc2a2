"""Whose the files in an earlier output folder are. A hidden record in it lists those that plm wrote."""

import json
import os
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from plm.files.ledger import fingerprint
from plm.files.signatures import LAYOUTS

RECORD = ".written-by-plm.json"


@dataclass
class Contents:
    """Each is a list of paths within the folder, with `/` between their parts."""

    recorded: bool
    own: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # since plm wrote them
    added: list[str] = field(default_factory=list)  # by someone else


def entries(folder: Path, prefix: str = "") -> Iterator[str]:
    """Yield the files, links and empty folders at any depth."""
    with os.scandir(folder) as listing:
        found = sorted(listing, key=lambda entry: entry.name)
    for entry in found:
        name = prefix + entry.name
        inner = list(entries(Path(entry), f"{name}/")) if entry.is_dir(follow_symlinks=False) else []
        yield from inner or [name]


def is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def read_record(folder: Path) -> tuple[str, dict[str, str]] | None:
    """Return the folder's marker, and the fingerprint of each file that plm put there."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        record = json.loads((folder / RECORD).read_bytes())
        return record["marker"], dict(record["files"])
    return None


def record_text(marker: str, files: dict[str, str]) -> str:
    """It depends on the files alone, so equal runs give equal folders."""
    return json.dumps({"marker": marker, "files": files}, indent=0, sort_keys=True) + "\n"


def survey(
    folder: Path, marker: str, rewritten: Container[str] = (), *, trusted: bool = False
) -> Contents | None:
    """Sort out a folder's files, or return None if it is no output of the kind that `marker` marks.

    Without a record, plm's files are those of the kind's layout and those that it has now `rewritten`.
    A `trusted` folder is known to be plm's by its place, even if its marker is damaged.
    """
    if not folder.is_dir():
        return None if folder.exists() else Contents(recorded=True)
    if (record := read_record(folder)) and record[0] == marker:
        contents, files = Contents(recorded=True), record[1]
        for name in entries(folder):
            if name in files:
                intact = is_plain_file(folder / name) and fingerprint(folder / name) == files[name]
                (contents.own if intact else contents.changed).append(name)
            elif name != RECORD:
                contents.added.append(name)
        return contents
    if not any(folder.iterdir()):
        return Contents(recorded=True)
    layout = LAYOUTS.get(marker)
    if not (layout and (folder / marker).is_file() and (trusted or layout.signed(folder / marker))):
        return None
    contents = Contents(recorded=False)
    for name in entries(folder):
        if not (name in (marker, RECORD) or layout.has(name) or name in rewritten):
            contents.added.append(name)
        else:
            (contents.own if is_plain_file(folder / name) else contents.changed).append(name)
    return contents


def is_replaced_with(path: Path, output: Path) -> bool:
    """Say whether writing `output` anew replaces `path`, which may be a user's addition to that folder."""
    if not path.is_relative_to(output):
        return False
    if path == output or not (record := read_record(output)):
        return True
    return any((output / name).is_relative_to(path) for name in record[1])

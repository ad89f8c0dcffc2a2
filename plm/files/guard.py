"""What a command may replace: nothing that it reads, and nothing that it did not write.

The writers in `plm.files.atomic` ask before every replacement. A command claims its outputs at the start,
so that it is refused before its work.
"""

import os
from collections.abc import Container, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from plm.errors import InputError
from plm.files import ledger
from plm.files.contents import Contents, survey
from plm.files.edits import current_redo
from plm.files.locks import sole_writer
from plm.files.reads import Reads, note_read, unwatched, watching_reads
from plm.files.signatures import LAYOUTS, OTHER, Kind, of_utterances

_WAY_OUT = "move it away, or choose another name"


@dataclass(frozen=True)
class _Claim:
    kind: Kind = OTHER
    force: bool = False  # the user has said that it may be replaced, whoever wrote it
    in_place: bool = False  # the command is meant to read it first


@dataclass
class _Command:
    reads: Reads
    claims: dict[Path, _Claim] = field(default_factory=dict)  # a folder's claim serves for all in it
    expected: set[str | Path] = field(default_factory=set)
    written: set[Path] = field(default_factory=set)

    def claim_of(self, target: Path) -> _Claim:
        claims = self.claims
        return claims.get(target) or next((claims[p] for p in target.parents if p in claims), _Claim())


_COMMAND: ContextVar[_Command | None] = ContextVar("command", default=None)


@contextmanager
def guarded() -> Iterator[None]:
    """Run a command. Outside one, a program's call replaces whichever single file it names."""
    with watching_reads() as reads:
        note_read(0)  # standard input may be a file
        token = _COMMAND.set(_Command(reads))
        try:
            yield
        finally:
            _COMMAND.reset(token)


def is_standard_output(path: str | Path) -> bool:
    """/dev/stdout is a plain file once it is redirected, but not one to replace."""
    return str(path) == "-" or (str(path) in ("/dev/stdout", "/dev/fd/1") and Path(path).is_file())


def claim(
    path: str | Path | None, kind: Kind = OTHER, *, force: bool = False, in_place: bool = False
) -> None:
    """Say that the command will write this file, and refuse now what can be refused now."""
    if not (path and (command := _COMMAND.get())) or is_standard_output(path):
        return
    path = Path(path)
    if path.is_dir() and not kind.many:
        raise InputError(f"{path}: is a folder; name a file to write")
    if path.exists() and not (path.is_file() or path.is_dir()):  # a pipe or a device
        return
    if (target := path.resolve()) in command.claims:
        raise InputError(f"{path}: is already another output; choose another name")
    _check_place(target if path.is_dir() else target.parent)
    command.claims[target] = _Claim(kind, force, in_place)
    check_file(path, target)


def expect_ids(path: str | Path | None, ids: Container[str]) -> None:
    """Say that a claimed file will begin with one of these utterances. Only the first call counts."""
    command = _COMMAND.get()
    if command and path and path not in command.expected:
        command.expected.add(path)
        if claimed := command.claims.get(target := Path(path).resolve()):
            command.claims[target] = replace(claimed, kind=of_utterances(claimed.kind, ids))
            check_file(Path(path), target)


def is_other_output(path: Path, kind: Kind) -> bool:
    """Say whether the command will write this file as another kind, so that it is no input of this `kind`."""
    command = _COMMAND.get()
    claimed = command.claims.get(path.resolve()) if command else None
    return claimed is not None and claimed.kind.name != kind.name


def claim_folder(path: str | Path, *, marker: str, force: bool = False, in_place: bool = False) -> None:
    """Say that `atomic_folder` will be called, and refuse now what it would refuse."""
    target = Path(path).resolve()
    _check_place(target.parent)
    command = _COMMAND.get()
    if command and force:
        command.claims[target] = _Claim(force=True)
    with sole_writer(target) if target.exists() else nullcontext():  # or it might be seen half replaced
        check_folder(path, target, marker)
    if command and in_place:
        command.reads.release()
        command.claims[target] = _Claim(force=force, in_place=True)


def claim_workspace(folder: Path) -> None:
    """Say that what is written in this folder is plm's to read and replace, as an experiment's stamps are."""
    if command := _COMMAND.get():
        command.claims[folder.resolve()] = _Claim(force=True, in_place=True)


def _check_place(folder: Path) -> None:
    nearest = next(filter(Path.exists, (folder, *folder.parents)))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"{nearest}: is not a folder that can be written to; choose another place")


def check_file(path: Path, target: Path, new: Path | None = None) -> None:
    """Refuse to replace the file `target`, which the user calls `path`. `new` would take its place."""
    command = _COMMAND.get()
    if not command or current_redo() or target in command.written or not target.is_file():
        return
    claimed = command.claim_of(target)
    if not claimed.in_place:
        command.reads.reserve(target, f"{path}: is already an input; choose another name")
    if claimed.force or not target.stat().st_size:
        return
    kind = claimed.kind
    with unwatched():
        content = ledger.fingerprint(target)
        if ledger.holds(kind.name, content) or ledger.is_marked(target, kind.name, content):
            return
        if new and ledger.fingerprint(new) == content:
            return
        if ledger.holds(kind.name, str(target)):
            raise InputError(f"{path}: has been changed since plm wrote it; {_WAY_OUT}")
        if not (kind.signed(target) or (kind.extends(new, target) if new else kind.alike(target))):
            raise InputError(f"{path}: exists, and is no {kind.name} that plm knows as its own; {_WAY_OUT}")


@contextmanager
def entering(target: Path, new: Path) -> Iterator[None]:
    """Enter `new` in the ledger as it becomes `target`, in an order that a kill cannot make untrue."""
    command = _COMMAND.get()
    if not command or current_redo() or (claimed := command.claim_of(target)).force:
        yield
        return
    kind, content = claimed.kind, ledger.fingerprint(new)
    ledger.enter(kind.name, content)
    ledger.mark(new, kind.name, content, needed=lambda: not kind.signed(new))
    yield
    ledger.enter(kind.name, str(target))
    command.written.add(target)


def check_folder(path: str | Path, target: Path, marker: str, new: Container[str] | None = None) -> Contents:
    """Refuse to replace the folder `target` if that would lose a file. `new` names those of its successor."""
    with unwatched():
        contents = survey(target, marker, new or (), trusted=bool(current_redo()))
    if contents is None:
        raise InputError(f"{path}: exists and is not an earlier output (no {marker} of plm's); {_WAY_OUT}")
    if current_redo():
        return contents
    command = _COMMAND.get()
    claimed = command.claim_of(target) if command else _Claim()
    layout = None if claimed.force else LAYOUTS.get(marker)
    for name in contents.added:
        needed = (layout and layout.has(name)) if new is None else name in new
        if needed and ((target / name).is_symlink() or not (target / name).is_dir()):
            raise InputError(f"{Path(path, name)}: plm did not write it, and needs its name; {_WAY_OUT}")
    if contents.changed and not claimed.force:
        raise InputError(
            f"{Path(path, contents.changed[0])}: has been changed since plm wrote it; {_WAY_OUT}"
        )
    if command and not claimed.in_place:
        for name in (*contents.own, *contents.changed):
            refusal = f"{path}: would be replaced, but holds the input {name}; choose another name"
            command.reads.reserve(target / name, refusal)
    return contents

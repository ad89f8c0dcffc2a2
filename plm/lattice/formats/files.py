"""Opening and saving lattices in any format."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from plm.errors import InputError, collect_faults
from plm.files.guard import is_other_output
from plm.files.lines import open_bytes
from plm.files.signatures import LATTICES
from plm.lattice import archive
from plm.lattice.formats import k2_fsa, kaldi_binary, kaldi_text, plf, slf
from plm.lattice.formats.arcs import NamedLattice, WordIds, has_lm
from plm.lattice.formats.kaldi import Reading
from plm.lattice.formats.names import FORMATS
from plm.lattice.lattice import ACOUSTIC, OTHER, Lattice
from plm.lattice.weights import Weights

_KALDI_FRAME_SECONDS, _K2_FRAME_SECONDS = 0.01, 0.04
_TEXT = rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*+)*+"  # up to the first line that is not a comment
_SPECIFIER = re.compile(r"(?:\w+,)*(?:ark|scp)(?:,\w+)*:")
_SCRIPT_LINE = re.compile(rb"[^\s=]+ [^\s=]+:\d+\r?\n")
_BY_PIPE = "pipe `lattice-copy ... ark:-` into `plm ... - --format kaldi`"
_SIGNS = {
    "plm": re.escape(archive.MAGIC),
    "k2": rb"PK\x03\x04|\x80\x02\x8a",
    "kaldi": rb"\S+ " + re.escape(kaldi_binary.MAGIC),
    "plf": _TEXT + rb"\(\s*[()]",
    "slf": _TEXT + rb"[A-Za-z]+=",
    "k2-text": _TEXT + rb"\d+[ \t]+\d+[ \t]+-?\d+[ \t]",
}


@dataclass(frozen=True)
class LatticeSource:
    """What the first file says of itself, and one pass over the (id, lattice) pairs of all files."""

    format: str
    weights: Weights | None
    mixed_lm: bool  # the LM's score is inside OTHER, with other costs, and there is no WORD_LM column
    lattices: Iterator[tuple[str, Lattice]]

    def __iter__(self) -> Iterator[tuple[str, Lattice]]:
        return self.lattices


def open_lattices(
    paths: str | Path | Sequence[str | Path],
    *,
    words: str | Path | None = None,
    format: str | None = None,
    frame_seconds: float | None = None,
    faults: list[str] | None = None,
) -> LatticeSource:
    """Read files or folders. `words` is a words.txt, for the formats that hold word ids.

    With `faults`, a bad lattice is described there and passed, if the file shows where the next one starts.
    """
    if frame_seconds is not None and not 0 < frame_seconds < math.inf:
        raise InputError("--frame-seconds must be above 0")
    files = [(path, recognise_format(path, format)) for path in lattice_files(paths)]
    entries = _entries(files, WordIds(words), frame_seconds, faults)
    if (first := next(entries, None)) is None:
        return LatticeSource(files[0][1], None, False, iter(()))
    mixed = _is_mixed(first.lattice)

    def pairs() -> Iterator[tuple[str, Lattice]]:
        for key, lattice, _ in chain([first], entries):
            if lattice.num_arcs and _is_mixed(lattice) != mixed:
                raise InputError(f"lattices {first.key} and {key} hold unlike scores; read their files apart")
            yield key, lattice

    return LatticeSource(files[0][1], first.weights, mixed, pairs())


def lattice_files(paths: str | Path | Sequence[str | Path]) -> list[Path]:
    """List the files to read.

    A folder stands for its lat.*.gz, or else for all its files, in numeric order.
    """

    def order(path: Path) -> list[str]:
        return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name)]

    files: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if _SPECIFIER.match(str(path)) and not path.exists():
            raise InputError(f"{path}: name the archive itself, which may be compressed, or {_BY_PIPE}")
        found = [path]
        if path.is_dir():
            found = list(path.glob("lat.*.gz")) or [each for each in path.glob("[!.]*") if each.is_file()]
            found = [each for each in found if not is_other_output(each, LATTICES)]
        if not found:
            raise InputError(f"{path}: the folder holds no lattice files")
        files += sorted(found, key=order)
    if not files:
        raise InputError("no lattice file was named")
    return files


def save_lattices(
    path: str | Path,
    pairs: Iterable[tuple[str, Lattice]],
    format: str = "plm",
    *,
    words: str | Path | None = None,
    weights: Weights | None = None,
) -> None:
    _check_format(format)
    if _SPECIFIER.match(str(path)) or str(path) == "-":
        raise InputError(f"{path}: name a file, which is compressed if it ends in .gz, or else /dev/stdout")
    if format == "plm":
        archive.write_lattices(path, pairs, weights)
    elif format == "slf":
        slf.write(path, pairs, weights or Weights())
    elif format == "plf":
        plf.write(path, pairs)
    elif format == "k2-text":
        k2_fsa.write_text(path, pairs, WordIds(words))
    else:
        write = {"kaldi": kaldi_binary.write, "kaldi-text": kaldi_text.write, "k2": k2_fsa.write}[format]
        write(path, pairs, WordIds(words), weights or Weights())


def _check_format(format: str) -> None:
    if format not in FORMATS:
        raise InputError(f"{format!r} is not a lattice format; choose from {', '.join(FORMATS)}")


def _is_mixed(lattice: Lattice) -> bool:
    foreign = lattice.alignment is not None or ACOUSTIC not in lattice.scores
    return foreign and OTHER in lattice.scores and not has_lm(lattice)


def recognise_format(path: Path, format: str | None = None) -> str:
    """Kaldi's text form has no sign of its own, so it is the guess for any file that has no other's."""
    once = str(path) == "-" or (path.exists() and not path.is_file())
    if format:
        _check_format(format)
        if once or format != "kaldi":
            return format
    if once:
        raise InputError(f"{path}: a pipe can be read only once; name its format with --format")
    with open_bytes(path) as file:
        head = file.read(1 << 16)
    if _SCRIPT_LINE.match(head):
        raise InputError(f"{path}: is a Kaldi script file; name the archives that it lists, or {_BY_PIPE}")
    names = [format] if format else list(_SIGNS)
    return next((name for name in names if re.match(_SIGNS[name], head)), "kaldi-text")


def _entries(
    files: list[tuple[Path, str]], words: WordIds, frame_seconds: float | None, faults: list[str] | None
) -> Iterator[NamedLattice]:
    seen: set[str] = set()
    for path, format in files:
        for entry in _read(path, format, words, frame_seconds, faults):
            key = entry.key if format == "plm" else "_".join(entry.key.split())
            if format == "plf" and len(files) > 1:
                key = f"{path.name}-{key}"
            with collect_faults(faults):
                if key in seen:
                    raise InputError(f"{path}: utterance id {key!r} appears twice")
                seen.add(key)
                yield entry._replace(key=key)


def _read(
    path: Path, format: str, words: WordIds, frame_seconds: float | None, faults: list[str] | None
) -> Iterator[NamedLattice]:
    if format == "plm":
        stored = archive.read_lattices(path, faults)
        return (NamedLattice(key, lattice, stored.weights) for key, lattice in stored)
    if format in ("slf", "plf"):
        return slf.read(path, faults) if format == "slf" else plf.read(path, faults)
    if format == "k2":
        return k2_fsa.read(path, words, frame_seconds or _K2_FRAME_SECONDS, faults)
    if format == "k2-text":
        return k2_fsa.read_k2_text(path, words, frame_seconds or _K2_FRAME_SECONDS)
    read = kaldi_binary.read if format == "kaldi" else kaldi_text.read
    return read(path, Reading(words, frame_seconds or _KALDI_FRAME_SECONDS, faults))

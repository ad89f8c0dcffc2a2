"""Which format a file, folder or archive is in, and its verses."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from plm.corpora.bibles import archives, json_shapes, references, sword, tables, usfm, xml_formats
from plm.corpora.bibles.markup import tidy_verse
from plm.corpora.bibles.verse import Verse
from plm.errors import InputError
from plm.files.lines import open_bytes, read_lines

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Format:
    name: str
    recognises: Callable[[str], bool]  # from the start of a file
    read_verses: Callable[[Path], Iterable[Verse]]


# The first that fits reads a file, or all its files in a folder.
_FORMATS = (
    _Format("USFM", usfm.recognises, usfm.read_verses),
    _Format("XML", xml_formats.recognises, xml_formats.read_verses),
    _Format("JSON", json_shapes.recognises, json_shapes.read_verses),
    _Format("table", tables.recognises, tables.read_verses),
    _Format("verse per line", references.recognises, references.read_verses),
)
_HEAD_BYTES = 1 << 16
_BIBLE_NAME = re.compile(
    r".*\.(u?sfm|ptx|usf?x|xml|osis|jsonl?|[ctp]sv|txt|vpl)(\.(gz|bz2|xz))?", re.IGNORECASE
)
_ASIDE = re.compile(r"\..*|~.*|__MACOSX|backups?|(vref|readme|licen[cs]e|copyright)\.txt", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\d_]")


def _head(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(_HEAD_BYTES)


def _text(head: bytes) -> str:
    return head.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def _format(path: Path) -> _Format | None:
    head = _text(_head(path))
    if re.fullmatch(r"\.(usfm|ptx)", path.suffix.lower()):
        return _FORMATS[0]
    return next((kind for kind in _FORMATS if kind.recognises(head)), None)


def is_bible(path: Path) -> bool:
    if path.is_dir():
        return sword.recognises(path) or any(map(_format, _candidates(path)))
    # A pipe can be read only once, so it is plain text.
    return path.is_file() and (archives.recognises(path, _head(path)) or _format(path) is not None)


def read_text_or_verses(path: Path) -> Iterator[str]:
    """Each verse of a Bible that holds a letter, or each line of any other text."""
    return (verse.text for verse in read_verses(path))


def read_verses(path: Path) -> Iterator[Verse]:
    """Yield the verses of a Bible with their references, or the lines of a plain text with none."""
    if path.is_dir():
        yield from _read_folder(path, path)
    elif not path.is_file():
        yield from _read_plain(path)
    elif archives.recognises(path, head := _head(path)):
        with archives.unpacked(path) as folder:
            yield from _read_folder(folder, path)
    elif kind := _format(path):
        if not (verses := _worded(kind.read_verses(path))):
            raise InputError(f"{path}: read as {kind.name}, it holds no verses; give a Bible or plain text")
        yield from verses
    elif (root := xml_formats.root_name(text := _text(head))) and _is_xml(path, text):
        raise InputError(f"{path}: XML under <{root}> is not a known Bible format; export it as plain text")
    else:
        yield from _read_plain(path)


def _is_xml(path: Path, head: str) -> bool:
    return ".xml" in map(str.lower, path.suffixes[-2:]) or head.lstrip().startswith(("<?xml", "<!"))


def _read_plain(path: Path) -> Iterator[Verse]:
    """Yield a plain text's lines, without the `<range>` that marks a joined verse in eBible's corpus."""
    return (Verse(line) for _, line in read_lines(path) if line.strip() != "<range>")


def _worded(verses: Iterable[Verse]) -> list[Verse]:
    return [Verse(tidy_verse(text), reference) for text, reference in verses if _LETTER.search(text)]


def _candidates(folder: Path) -> list[Path]:
    """The files that may be a Bible's, with `2` before `10`."""
    files = [
        path
        for path in folder.rglob("*")
        if _BIBLE_NAME.fullmatch(path.name)
        and path.is_file()
        and not any(map(_ASIDE.fullmatch, path.relative_to(folder).parts))
    ]
    projects = {path.parent for path in files if path.name.lower() == "settings.xml"}
    # Paratext keeps drafts and other copies of its books in folders inside the project.
    files = [path for path in files if projects.isdisjoint(path.parent.parents)]
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(9), str(path)))


def _read_folder(folder: Path, source: Path) -> Iterator[Verse]:
    if sword.recognises(folder):
        yield from _worded(sword.read_verses(folder))
        return
    formats = {path: _format(path) for path in _candidates(folder)}
    for kind in _FORMATS:
        books: dict[int, Path] = {}  # by content, so that a copy of a book is read once
        for path in (path for path in formats if formats[path] is kind):
            verses = _worded(kind.read_verses(path))
            if verses and (key := hash(tuple(verse.text for verse in verses))) not in books:
                books[key] = path
                yield from verses
        if books:
            log.info("%s: verses from %d files (%s)", source, len(books), kind.name)
            if others := sorted(path.name for path in formats.keys() - books.values()):
                log.info("  %d other files are left out, such as %s", len(others), ", ".join(others[:3]))
            return
    texts = [path for path in formats if ".txt" in map(str.lower, path.suffixes)]
    if len(texts) != 1:
        raise InputError(f"{source}: holds no Bible in a known format; name the text files themselves")
    yield from _read_plain(texts[0])

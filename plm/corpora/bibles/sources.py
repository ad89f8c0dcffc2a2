"""Which format a file, folder or archive is in, and its verses."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from plm.corpora.annotated_texts import annotated_files, is_annotated, read_annotated
from plm.corpora.bibles import archives, json_shapes, references, sword, tables, usfm, xml_formats
from plm.corpora.bibles.markup import tidy_verse
from plm.corpora.bibles.translations import one_translation
from plm.corpora.bibles.verse import Verse
from plm.corpora.columns import ANY, LETTER, Wanted
from plm.corpora.plain_texts import read_plain
from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.cells import is_placeholder
from plm.files.folders import find_files
from plm.files.lines import open_bytes
from plm.files.workbooks import is_workbook

log = logging.getLogger(__name__)

_Reader = Callable[[Path, Tally, Wanted], Iterable[Verse]]


@dataclass(frozen=True)
class _Format:
    name: str
    recognises: Callable[[str], bool]  # from the start of a file
    read_verses: _Reader


def _with_one_text(read: Callable[[Path, Tally], Iterable[Verse]]) -> _Reader:
    return lambda path, tally, _: read(path, tally)


_USFM = _Format("USFM", usfm.recognises, _with_one_text(usfm.read_verses))
_TABLE = _Format("table", tables.recognises, tables.read_verses)


# The first that fits reads a file, or all its files in a folder.
_FORMATS = (
    _USFM,
    _Format("XML", xml_formats.recognises, _with_one_text(xml_formats.read_verses)),
    _Format("JSON", json_shapes.recognises, json_shapes.read_verses),
    _TABLE,
    _Format("verse per line", references.recognises, _with_one_text(references.read_verses)),
)
_HEAD_BYTES = 1 << 16
_BIBLE_NAME = re.compile(
    r".*\.(u?sfm|ptx|usf?x|xml|osis|jsonl?|[ctp]sv|txt|vpl|xls[xmb]?|ods)(\.(gz|bz2|xz))?", re.IGNORECASE
)
_ASIDE = re.compile(r"\..*|~.*|__MACOSX|backups?|(vref|readme|licen[cs]e|copyright)\.txt", re.IGNORECASE)


def _head(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(_HEAD_BYTES)


def _text(head: bytes) -> str:
    return head.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def _format(path: Path) -> _Format | None:
    if is_annotated(path):
        return None
    if is_workbook(path):
        return _TABLE if tables.recognises_workbook(path) else None
    head = _text(_head(path))
    if re.fullmatch(r"\.(usfm|ptx)", path.suffix.lower()):
        return _USFM
    return next((kind for kind in _FORMATS if kind.recognises(head)), None)


def _is_archive(path: Path) -> bool:
    return archives.recognises(path, _head(path)) and not is_workbook(path)


def is_bible(path: Path) -> bool:
    if path.is_dir():
        return sword.recognises(path) or any(map(_format, _candidates(path)))
    # A pipe can be read only once, so it is plain text.
    return path.is_file() and (_is_archive(path) or _format(path) is not None)


def read_verses(path: Path, wanted: Wanted = ANY, tally: Tally | None = None) -> Iterator[Verse]:
    """Yield the verses of a Bible with their references, or the lines of any other text with none.

    All else in it is counted in `tally`, or without one is logged at the end.
    """
    own = Tally() if tally is None else tally
    yield from _read(path, wanted, own)
    if tally is None:
        for line in own.describe_left_out(examples=1):
            log.info("%s: %s", path, line)


def _read(path: Path, wanted: Wanted, tally: Tally) -> Iterator[Verse]:
    if path.is_dir():
        yield from _read_folder(path, path, wanted, tally)
    elif is_annotated(path):
        yield from map(Verse, read_annotated([path], wanted, tally))
    elif path.is_file() and _is_archive(path):
        with archives.unpacked(path) as folder:
            yield from _read_folder(folder, path, wanted, tally)
    elif path.is_file() and (kind := _format(path)):
        if not (verses := _worded(kind.read_verses(path, tally, wanted), tally)):
            cause = f"{path}: read as {kind.name}, it holds no verses; give a Bible or plain text"
            raise InputError("; ".join([cause, *tally.describe_left_out(examples=1)[:3]]))
        yield from one_translation(path, {path.name: verses}, wanted, tally)
    elif (
        path.is_file() and (root := xml_formats.root_name(text := _text(_head(path)))) and _is_xml(path, text)
    ):
        raise InputError(f"{path}: XML under <{root}> is not a known Bible format; export it as plain text")
    else:
        yield from map(Verse, read_plain(path, wanted, tally))


def _is_xml(path: Path, head: str) -> bool:
    return ".xml" in map(str.lower, path.suffixes[-2:]) or head.lstrip().startswith(("<?xml", "<!"))


def _worded(verses: Iterable[Verse], tally: Tally) -> list[Verse]:
    kept = []
    for text, reference in verses:
        text = tidy_verse(text)
        if LETTER.search(text) and not is_placeholder(text):
            kept.append(Verse(text, reference))
        else:
            tally.leave_out("verses that are empty or only a placeholder", text, reference.strip())
    return kept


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


def _read_folder(folder: Path, source: Path, wanted: Wanted, tally: Tally) -> Iterator[Verse]:
    if sword.recognises(folder):
        yield from _worded(sword.read_verses(folder, tally), tally)
        return
    formats = {path: _format(path) for path in _candidates(folder)}
    for kind in _FORMATS:
        own = Tally()
        books: dict[str, list[Verse]] = {}
        contents = set()  # so that a copy of a book is read once
        paths = [path for path in formats if formats[path] is kind]
        for path in paths:
            name, its = path.relative_to(folder).as_posix(), Tally()
            verses = _worded(kind.read_verses(path, its, wanted), its)
            if verses and (content := tuple(verse.text for verse in verses)) in contents:
                own.leave_out("copies of other files", name)
                continue
            own.add(its)
            if verses:
                books[name] = verses
                contents.add(content)
        if books:
            tally.add(own)
            _leave_out_files(folder, paths, f"files that are backups or not {kind.name}", tally)
            verses = one_translation(source, books, wanted, tally)
            log.info("%s: verses from %d files (%s)", source, len(books), kind.name)
            yield from verses
            return
    if annotated := annotated_files(folder):
        _leave_out_files(folder, annotated, "other files", tally)
        yield from map(Verse, read_annotated(annotated, wanted, tally))
        return
    texts = [path for path in formats if ".txt" in map(str.lower, path.suffixes)]
    if len(texts) != 1:
        raise InputError(f"{source}: holds no Bible in a known format; name the text files themselves")
    _leave_out_files(folder, texts, "other files", tally)
    yield from map(Verse, read_plain(texts[0], wanted, tally))


def _leave_out_files(folder: Path, used: list[Path], reason: str, tally: Tally) -> None:
    for path in sorted(set(find_files(folder)).difference(used)):
        tally.leave_out(reason, path.relative_to(folder).as_posix())

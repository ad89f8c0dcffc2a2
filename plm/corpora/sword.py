"""SWORD Bible modules: a zip, or a folder with `mods.d` somewhere inside."""

import html
import lzma
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import regex
from pysword.modules import SwordModules

from plm.errors import InputError

MAX_UNPACKED_BYTES = 1 << 30

# Notes and headings with their content: in OSIS and ThML, then in GBF.
_NOT_VERSE = regex.compile(
    r"<(note|title|scripRef|figure|rdg|speaker)\b[^<>]*(?<!/)>.*?</\1>"
    r'|<div class="(?:sechead|title)">.*?</div>|<RF>.*?<Rf>|<TS>.*?<Ts>',
    regex.DOTALL,
)
# Modules often leave out the space at a line break, between tagged words and around supplied words.
_BREAK = regex.compile(r"</?(?:l|lb|lg|p|br|div|chapter|milestone|transChange|C[LM])\b[^<>]*>|</w>(?=<w\b)")
_TAG = regex.compile(r"<[^<>]*>")
_DAMAGE = (KeyError, ValueError, LookupError, OSError, EOFError, struct.error, zlib.error, lzma.LZMAError)


def recognises(path: Path) -> bool:
    return bool(_libraries(path)) if path.is_dir() else path.suffix.lower() == ".zip"


def read_verses(path: Path) -> Iterator[str]:
    if path.is_dir():
        yield from _read_folder(path, path)
        return
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise InputError(f"{path}: unpacks to over {MAX_UNPACKED_BYTES >> 30} GB; not a Bible")
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise InputError(f"{path}: cannot be unzipped ({error}); download it again") from error
        yield from _read_folder(Path(folder), path)


def _libraries(folder: Path) -> list[Path]:
    found = [folder] if folder.name == "mods.d" else sorted(folder.rglob("mods.d"))
    return [path.parent for path in found if path.is_dir()]


def _read_folder(folder: Path, source: Path) -> Iterator[str]:
    modules = SwordModules([str(library) for library in _libraries(folder)])
    bibles = {
        name: settings
        for name, settings in modules.parse_modules().items()
        if "text" in settings.get("moddrv", "").lower()
    }
    if len(bibles) != 1:
        found = ", ".join(sorted(bibles)) or "none"
        raise InputError(
            f"{source}: expected one SWORD Bible, found {found}; give one module's zip or folder"
        )
    ((name, settings),) = bibles.items()
    settings["compress_type"] = settings.get("compresstype", "ZIP")  # the key that pysword looks for
    try:
        bible = modules.get_bible_from_module(name)
        if hasattr(bible, "_decompressed_text"):  # pysword unpacks a whole book again for each verse
            bible._decompressed_text = lru_cache(maxsize=1)(bible._decompressed_text)
        previous = None
        for verse in bible.get_iter(clean=False):
            if verse and verse != previous:  # verses translated as one share their text
                yield strip_markup(verse)
            previous = verse
    except _DAMAGE as error:
        raise InputError(
            f"{source}: the SWORD module {name} is damaged, locked or of an unknown kind ({error}); "
            "download it again"
        ) from error


def strip_markup(verse: str) -> str:
    return html.unescape(_TAG.sub("", _BREAK.sub(" ", _NOT_VERSE.sub(" ", verse))))

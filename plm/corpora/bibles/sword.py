"""SWORD Bible modules: a folder with `mods.d` somewhere inside."""

import lzma
import struct
import zlib
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path

from pysword.modules import SwordModules

from plm.corpora.bibles.markup import strip_markup
from plm.corpora.bibles.verse import Verse
from plm.errors import InputError
from plm.files.accounting import Tally

_DAMAGE = (KeyError, ValueError, LookupError, OSError, EOFError, struct.error, zlib.error, lzma.LZMAError)


def recognises(folder: Path) -> bool:
    return bool(_libraries(folder))


def _libraries(folder: Path) -> list[Path]:
    found = [folder] if folder.name == "mods.d" else sorted(folder.rglob("mods.d"))
    return [path.parent for path in found if path.is_dir()]


def read_verses(folder: Path, tally: Tally) -> Iterator[Verse]:
    modules = SwordModules([str(library) for library in _libraries(folder)])
    bibles = {
        name: settings
        for name, settings in modules.parse_modules().items()
        if "text" in settings.get("moddrv", "").lower()
    }
    if len(bibles) != 1:
        found = ", ".join(sorted(bibles)) or "none"
        raise InputError(
            f"{folder}: expected one SWORD Bible, found {found}; give one module's zip or folder"
        )
    ((name, settings),) = bibles.items()
    settings["compress_type"] = settings.get("compresstype", "ZIP")  # the key that pysword looks for
    try:
        bible = modules.get_bible_from_module(name)
        if hasattr(bible, "_decompressed_text"):  # pysword unpacks a whole book again for each verse
            bible._decompressed_text = lru_cache(maxsize=1)(bible._decompressed_text)
        previous = None
        for book in chain.from_iterable(bible.get_structure().get_books().values()):
            for chapter in range(1, book.num_chapters + 1):
                for number, verse in enumerate(bible.get_iter(book.name, chapter, clean=False), 1):
                    place = f"{book.osis_name} {chapter}:{number}"
                    if verse and verse == previous:
                        tally.leave_out("verses that share the text of the one before", "", place)
                    elif verse:
                        yield Verse(strip_markup(verse, tally, place), place)
                    previous = verse
    except _DAMAGE as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{folder}: the SWORD module {name} is damaged, locked or of an unknown kind ({cause}); "
            "download it again"
        ) from error

"""The rule that turns a file's name into an id. Stored experiments depend on the ids that it gives."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from unicodedata import normalize

from plm.files.names import readable


def as_id(name: str) -> str:
    """Return the name as one field of a line of text, which must be valid Unicode."""
    return "_".join(readable(name).split()) or "_"


def name_in(folder: Path, path: Path) -> str:
    """Return a file's name within a folder: its path from there, without the suffix."""
    return normalize("NFC", path.relative_to(folder).with_suffix("").as_posix())


def path_id(name: str) -> str:
    """Return the id of a whole name, in which `-` stands for `/`."""
    return "_".join(normalize("NFC", name).replace("/", "-").split()) or "_"


def file_id(path: Path) -> str:
    """Return the id of a file that is named alone."""
    return as_id(path_id(path.stem))


def file_ids(names: Collection[str], *, only_namesakes: bool = False) -> dict[str, str]:
    """Give each name its last part as its id or, if any of those repeats, the whole of it.

    With `only_namesakes`, as in a folder of ELAN or Praat files, the other names keep their short ids.
    """
    short = {name: path_id(name.rpartition("/")[2]) for name in names}
    repeated = {key for key, count in Counter(short.values()).items() if count > 1}
    lengthened = repeated if only_namesakes or not repeated else set(short.values())
    return {name: path_id(name) if key in lengthened else key for name, key in short.items()}

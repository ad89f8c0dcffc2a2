"""The layout of a model folder. Whatever opens an LM or an acoustic model can take its part from one."""

from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.files.formats import Format

FORMAT = Format("model folder", 2)  # the orthography of version 1 names no word rules, and has those of 0.3.0

DESCRIPTION = "plm.json"
ACOUSTIC = "acoustic"
LM = "lm"
LEXICON = "lexicon.txt"
SETTINGS = "settings.json"
STYLE = "style.json"
VOICES = "voices.json"  # the only part that names a speaker
LEARNT = "learnt_held_out"  # in the description: the splits that the model learnt from after it was scored


def is_model_folder(path: str | Path) -> bool:
    return (Path(path) / DESCRIPTION).is_file()


def read_model_folder(folder: Path) -> tuple[dict[str, Any], dict[str, Path]]:
    """Return the fields of the description, and the path of each part that it lists."""
    fields = FORMAT.read(folder / DESCRIPTION)
    names = fields.get("parts")
    if not isinstance(names, list) or ACOUSTIC not in names:
        raise InputError(f"{folder / DESCRIPTION}: damaged; copy the model again")
    parts = {
        name: folder / name for name in (ACOUSTIC, LM, LEXICON, SETTINGS, STYLE, VOICES) if name in names
    }
    for path in parts.values():
        if not path.exists():
            raise InputError(f"{path}: is missing; copy the whole model folder again")
    return fields, parts


def has_learnt_held_out(path: Path) -> bool:
    return is_model_folder(path) and bool(FORMAT.read(path / DESCRIPTION).get(LEARNT))

"""Listing what a user's folder holds."""

import os
from pathlib import Path


def find_files(folder: Path) -> list[Path]:
    """Every file at any depth that is not hidden, in order."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)

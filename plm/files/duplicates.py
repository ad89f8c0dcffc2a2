"""Storing a large file once, however many of an experiment's folders hold it."""

import filecmp
import os
from contextlib import suppress
from pathlib import Path

from plm.files.folders import find_files
from plm.files.temporary import aside_for, remove

LARGE_BYTES = 1 << 24


def link_duplicates(folder: Path, original: Path) -> None:
    """Turn each large file that is the same in `original` into a hard link, if the disk has those."""
    for file in find_files(folder):
        twin, aside = original / file.relative_to(folder), aside_for(file)
        with suppress(OSError):
            if file.stat().st_size >= LARGE_BYTES and filecmp.cmp(file, twin, shallow=False):
                os.link(twin, aside)
                aside.replace(file)
        remove(aside)

import re
from pathlib import Path

import numpy as np

from plm.memory import release_file_pages
from tests.skips import excuse

SIZE = 1 << 23


def resident(path):
    """Count the bytes of a mapped file that this process holds."""
    return 1024 * int(
        re.search(rf"{path.name}\n.*?Rss: +(\d+)", Path("/proc/self/smaps").read_text(), re.S)[1]
    )


def test_a_files_pages_are_released_and_no_data_is_lost(tmp_path):
    if not Path("/proc/self/smaps").exists():
        excuse("only Linux lists a process's pages")
    own = np.ones(SIZE, np.uint8)
    own.tofile(path := tmp_path / "weights")
    mapped = np.memmap(path, mode="c")
    assert mapped.all() and resident(path) == SIZE
    for array in (own, mapped):
        release_file_pages(array.ctypes.data + 1, SIZE - 1)
    assert resident(path) < SIZE / 2
    assert own.all() and mapped.all()

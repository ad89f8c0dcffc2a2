"""Exit with 0 if this interpreter has every `name==version` of the given files. It needs no network."""

import re
import sys
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path


def is_installed(name: str, version: str) -> bool:
    try:
        found = distribution(name)
    except PackageNotFoundError:
        return False
    # An installer signs a package after its last file is in place.
    return found.version.split("+")[0] == version and found.read_text("INSTALLER") is not None


if __name__ == "__main__":
    text = "\n".join(Path(path).read_text(encoding="utf-8") for path in sys.argv[1:])
    sys.exit(not all(is_installed(*pin) for pin in re.findall(r"^([\w.-]+)==(\S+)", text, re.MULTILINE)))

"""Stored formats. Each says what it is and which version wrote it, in a JSON description."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.files.lines import read_text


class NewerVersionError(InputError):
    """The file is sound, but a later plm wrote it."""


@dataclass(frozen=True)
class Format:
    name: str  # as users read it in a message, such as "count store"
    version: int  # the one that is written; every earlier one must still be read

    def describe(self, **fields: Any) -> str:
        """Return the description as JSON, for a file of its own or a header."""
        header = {"format": f"plm {self.name}", "version": self.version}
        return json.dumps(header | fields, ensure_ascii=False, indent=1) + "\n"

    def parse(self, text: str, path: str | Path) -> dict[str, Any]:
        """Check a description that came from `path`, and return its fields, `version` included."""
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: not a plm {self.name}: {error}") from error
        if not isinstance(fields, dict) or fields.pop("format", None) != f"plm {self.name}":
            raise InputError(f"{path}: not a plm {self.name}")
        version = fields.get("version")
        if type(version) is not int or version < 1:
            raise InputError(f'{path}: "version" must be a whole number such as 1, not {version!r}')
        if version > self.version:
            raise NewerVersionError(
                f"{path}: {self.name} version {version} is newer than this plm reads ({self.version}); "
                "upgrade plm"
            )
        return fields

    @contextmanager
    def checking(self, path: str | Path) -> Iterator[None]:
        """Within the block, a missing or unfit field of the description is reported as damage."""
        try:
            yield
        except NewerVersionError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path}: damaged ({error}); copy the {self.name} again") from error

    def write(self, path: str | Path, **fields: Any) -> None:
        with atomic_write(path) as file:
            file.write(self.describe(**fields))

    def read(self, path: str | Path) -> dict[str, Any]:
        path = Path(path)
        if path.parent.is_dir() and not path.exists():
            raise InputError(f"{path.parent}: holds no {path.name}, so there is no plm {self.name} to read")
        return self.parse(read_text(path), path)

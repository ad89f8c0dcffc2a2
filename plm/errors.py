"""The error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something that the user can mend. The message is one line: the place, the cause, the way out."""


@contextmanager
def collect_faults(faults: list[str] | None) -> Iterator[None]:
    """Add an InputError's message to `faults` and go on; with None, let it rise."""
    try:
        yield
    except InputError as error:
        if faults is None:
            raise
        faults.append(str(error))

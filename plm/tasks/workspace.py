"""An experiment's folder, whatever the recipe: claiming it, and its logs."""

import logging
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from plm.errors import InputError
from plm.tasks.stamps import CACHE


def claim_names(folder: Path, names: Sequence[str]) -> None:
    """Make an experiment's folder, unless it holds files of the user's that a stage might replace."""
    stamps = folder / CACHE / "stamps"
    # In this order, since a run that starts at the same instant makes the stamps' folder first.
    if (found := [name for name in names if (folder / name).exists()]) and not stamps.is_dir():
        raise InputError(f"{folder}: holds {found[0]} but is no experiment; choose another --exp-dir")
    stamps.mkdir(parents=True, exist_ok=True)


class _LogFile(logging.FileHandler):
    """On a full disk it loses lines in silence, since the work's own failure tells the cause."""

    def handleError(self, record: logging.LogRecord) -> None:
        pass

    def close(self) -> None:
        with suppress(OSError):
            super().close()


@contextmanager
def logged(path: Path) -> Iterator[None]:
    """Add what plm logs within the block to a file, and the traceback of an error that ends it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = _LogFile(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.getLogger("plm").addHandler(handler)
    try:
        yield
    except Exception:
        handler.handle(logging.makeLogRecord({"msg": traceback.format_exc().rstrip()}))
        raise
    finally:
        logging.getLogger("plm").removeHandler(handler)
        handler.close()

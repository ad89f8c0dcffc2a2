"""Work for the tests of shards, in a module that a worker can import."""

import logging
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from plm.errors import InputError
from plm.tasks.shards import ShardWork


@dataclass(frozen=True)
class Shouting(ShardWork):
    """It puts a file's text in capitals, and notes in `diary` each file that it begins, and where."""

    diary: Path
    seconds: float = 0.0

    def settings(self):
        return []

    def open(self, stack):
        return lambda paths: map(self._shout, paths)

    def _shout(self, path):
        with self.diary.open("a") as diary:
            print(path.name, os.environ.get("SLURMD_NODENAME", os.getpid()), file=diary)
        time.sleep(self.seconds)
        if traps := sorted(path.parent.glob(f"{path.name}.kill*")):
            traps[0].unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        if (text := path.read_text()) == "bad":
            raise InputError(f"{path}: is bad")
        if text == "odd":
            logging.getLogger("plm.toy").warning("%s: is odd", path.name)
        return text.upper()

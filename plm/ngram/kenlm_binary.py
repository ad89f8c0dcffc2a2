"""KenLM's binary files, queried through its own Python module."""

import math
import mmap
import threading
import unicodedata
from pathlib import Path

import numpy as np

from plm.errors import InputError
from plm.extras import require
from plm.ngram.model import SPECIAL_WORDS

MAGIC = b"mmap lm http://kheafield.com/code"


def is_kenlm_binary(path: str | Path) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _stored_words(path: Path) -> list[str]:
    """The file ends with its words, <unk> first, each closed by a NUL."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.rfind(b"<unk>\0")
        if start < 0:
            raise InputError(
                f"{path}: holds no word list; build it without build_binary's -v, or give the ARPA"
            )
        return data[start:].decode(errors="replace").split("\0")[:-1]


class KenlmBinary:
    """Numbers words and states as `BackoffModel` does; state 0 is the empty context."""

    def __init__(self, path: str | Path) -> None:
        require("kenlm", "kenlm", f"{path}: a KenLM binary")
        import kenlm

        config = kenlm.Config()
        config.show_progress = False
        try:
            self._model = kenlm.Model(str(path), config)
        except OSError as error:
            raise InputError(f"{path}: KenLM cannot read it: {' '.join(str(error).split())}") from error
        self._new_state = kenlm.State
        empty, start = kenlm.State(), kenlm.State()
        self._model.NullContextWrite(empty)
        self._model.BeginSentenceWrite(start)
        self._states, self._numbers, self._lock = [empty, start], {empty: 0, start: 1}, threading.Lock()
        self.start = 1
        spare, stored = kenlm.State(), [*SPECIAL_WORDS, *_stored_words(Path(path))]
        log10 = {word: self._model.BaseScore(empty, word, spare) for word in stored}
        spellings: dict[str, str] = {}  # of each word in NFC, the likeliest that the file has
        for word in log10:
            composed = unicodedata.normalize("NFC", word)
            if log10[word] > log10[spellings.setdefault(composed, word)]:
                spellings[composed] = word
        self.words, self._spellings = list(spellings), list(spellings.values())
        self.ids = {word: i for i, word in enumerate(self.words)}
        self.unigrams = np.array([log10[word] for word in self._spellings], np.float32) * math.log(10)

    def step(self, state: int, word: int) -> tuple[float, int]:
        """The natural-log probability of `word` in `state`, and the state after it."""
        following = self._new_state()
        log10 = self._model.BaseScore(self._states[state], self._spellings[word], following)
        with self._lock:
            number = self._numbers.setdefault(following, len(self._states))
            if number == len(self._states):
                self._states.append(following)
        return log10 * math.log(10), number

"""KenLM's binary files, queried through its own Python module."""

import math
import mmap
import threading
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plm.errors import InputError
from plm.extras import require
from plm.ngram.model import BOS, SPECIAL_WORDS, UNK
from plm.ngram.trie import Trie, renumbered, trie_of_parts

MAGIC = b"mmap lm http://kheafield.com/code"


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
    """It numbers words and states as `BackoffModel` does; state 0 is the empty context."""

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
        self.order: int = self._model.order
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
        """Return the natural-log probability of `word` in `state`, and the state after it."""
        following = self._new_state()
        log10 = self._model.BaseScore(self._states[state], self._spellings[word], following)
        with self._lock:
            number = self._numbers.setdefault(following, len(self._states))
            if number == len(self._states):
                self._states.append(following)
        return log10 * math.log(10), number

    def trie(self, words: Sequence[str], ngrams: np.ndarray) -> Trie:
        """Return the part of the model that `ngrams` need, as `plm.ngram.mini.Source.trie` does."""
        known = list(dict.fromkeys([*SPECIAL_WORDS, *(word for word in words if word in self.ids)]))
        spellings = [self._spellings[self.ids[word]] for word in known]
        empty = self._states[0]
        levels = [[self._query(empty, spelling) for spelling in spellings]]

        def select(histories: np.ndarray, last_words: np.ndarray) -> np.ndarray:
            pairs = zip(histories.tolist(), last_words.tolist(), strict=True)
            found = [self._query(levels[-1][history][2], spellings[word]) for history, word in pairs]
            listed = np.array([length > len(levels) for _, length, _ in found], bool)
            levels.append([found[index] for index in np.flatnonzero(listed)])
            return listed

        trie = trie_of_parts(known, renumbered(ngrams, words, known), self.order, select)
        trie.logp[1:] = [log10 * math.log(10) for level in levels for log10, _, _ in level]
        histories = [empty, *(state for level in levels[:-1] for _, _, state in level)]
        totals = np.array([self._total_backoff(state) for state in histories])
        trie.backoff[: len(totals)] = totals - totals[trie.suffix[: len(totals)]]
        return trie

    def _query(self, state: Any, spelling: str) -> tuple[float, int, Any]:
        """Return the log10 probability, the length of the n-gram that gave it, and KenLM's next state."""
        following = self._new_state()
        found = self._model.BaseFullScore(state, spelling, following)
        return found.log_prob, found.ngram_length, following

    def _total_backoff(self, state: Any) -> float:
        """KenLM shows no back-off weights, but a word that falls back to its unigram pays all of them."""
        for word in (UNK, BOS):
            log10, length, _ = self._query(state, self._spellings[word])
            if length == 1:
                break
        return (log10 - self._query(self._states[0], self._spellings[word])[0]) * math.log(10)

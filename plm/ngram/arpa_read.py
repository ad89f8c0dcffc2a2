"""Reading ARPA files as KenLM, SRILM, IRSTLM, Kaldi and the CMU tools write them."""

import logging
import math
import re
import unicodedata
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from plm.errors import InputError
from plm.files.lines import read_blocks
from plm.jit import inline, kernel
from plm.ngram.hashing import ABSENT, KeyTable, place_of, span_key, word_keys
from plm.ngram.model import BOS, EOS, SPECIAL_WORDS, UNK
from plm.ngram.options import MAX_ORDER
from plm.ngram.trie import Trie, trie_of_ngrams

log = logging.getLogger(__name__)

MISSING_UNK_LOG10 = -100.0  # KenLM's choice too

_COUNT = re.compile(r"ngram\s+(\d{1,9})\s*=\s*(\d{1,18})")
_SECTION = re.compile(r"\\(\d{1,9})-grams:")
_ROUNDING_LOG10 = 1e-3  # some tools write a certain word's probability a little above 1
_TAB, _LF, _SPACE, _MINUS, _POINT, _ZERO, _NINE, _EXPONENT = b"\t\n -.09e"
_POWERS = 10.0 ** np.arange(23)  # those that a float64 holds exactly
_MAX_DIGITS = 18
_PLAIN_ROWS = 4096


@inline
def _skip_spaces(text: np.ndarray, at: int) -> int:
    while text[np.uint64(at)] == _SPACE or text[np.uint64(at)] == _TAB:
        at += 1
    return at


@inline
def _digits(text: np.ndarray, at: int, value: int) -> tuple[int, int]:
    while _ZERO <= text[np.uint64(at)] <= _NINE:
        value = value * 10 + (text[np.uint64(at)] - _ZERO)
        at += 1
    return value, at


@inline
def _number(text: np.ndarray, at: int) -> tuple[float, int]:
    """Parse a plain decimal number. Returns it, or NaN for anything else, and the start of the next field."""
    negative = text[at] == _MINUS
    value, end = _digits(text, at + negative, 0)
    digits, decimals = end - at - negative, 0
    if text[end] == _POINT:
        point = end
        value, end = _digits(text, point + 1, value)
        decimals = end - point - 1
    digits += decimals
    if text[end] == _EXPONENT and text[end + 1] == _MINUS and _ZERO <= text[end + 2] <= _NINE:
        exponent, after = _digits(text, end + 2, 0)
        decimals, end = decimals + (exponent if after - end < _MAX_DIGITS else len(_POWERS)), after
    following = _skip_spaces(text, end)
    if not 0 < digits <= _MAX_DIGITS or decimals >= len(_POWERS) or (following == end and text[end] != _LF):
        return math.nan, following
    return (-value if negative else value) / _POWERS[decimals], following


@kernel
def _read_plain(
    text: np.ndarray, start: int, slots: np.ndarray, ids: np.ndarray, logp: np.ndarray, backoff: np.ndarray
) -> tuple[int, int, int]:
    """Read n-grams up to the first line that is at all unusual; return its place, the rows and the lines."""
    rows = lines = 0
    while start < len(text) and rows < len(logp):
        at = _skip_spaces(text, start)
        if text[at] != _LF:
            logp[rows], at = _number(text, at)
            usual = logp[rows] <= 0
            for k in range(ids.shape[1]):
                first, byte = at, text[np.uint64(at)]
                while byte > _SPACE or not (byte == _SPACE or byte == _TAB or byte == _LF):  # noqa: SIM109
                    at += 1
                    byte = text[np.uint64(at)]
                ids[rows, k] = place_of(slots, span_key(text, first, at))
                usual &= ids[rows, k] != ABSENT
                at = _skip_spaces(text, at)
            backoff[rows] = 0
            if text[at] != _LF:
                backoff[rows], at = _number(text, at)
            if not (usual and backoff[rows] < -MISSING_UNK_LOG10 and text[at] == _LF):
                break
            rows += 1
        start, lines = at + 1, lines + 1
    return start, rows, lines


class _Section:
    def __init__(self, order: int, promised: int) -> None:
        self.order = order
        self.promised = promised
        self.ids, self.logp, self.backoff = array("i"), array("f"), array("f")  # log10

    def add(self, line: str, ids: dict[str, int]) -> None:
        # Not split_words: other tools let a word hold a no-break space.
        fields = line.replace("\t", " ").split(" ")
        if "" in fields:
            fields = [field for field in fields if field]
        extra = len(fields) - self.order - 1
        try:
            logp, backoff = float(fields[0]), float(fields[-1]) if extra else 0.0
        except ValueError:
            logp = backoff = math.nan
        if not (0 <= extra <= 1 and logp <= _ROUNDING_LOG10 and backoff < -MISSING_UNK_LOG10):
            raise InputError(f"expected a log10 probability, {self.order} words and maybe a back-off weight")
        if self.order == 1:
            ids.setdefault(fields[1], len(ids))
        try:
            self.ids.extend(map(ids.__getitem__, fields[1 : self.order + 1]))
        except KeyError as error:
            raise InputError(f"the word {error.args[0]!r} is not among the 1-grams") from None
        self.logp.append(logp)
        self.backoff.append(backoff)

    def add_plain(self, text: np.ndarray, at: int, words: KeyTable) -> tuple[int, int]:
        """Take the usual lines from `at` on; return where they end and how many there are."""
        ids, scores = np.empty((_PLAIN_ROWS, self.order), np.int32), np.empty((2, _PLAIN_ROWS), np.float32)
        at, rows, lines = _read_plain(text, at, words.slots, ids, scores[0], scores[1])
        self.ids.frombytes(ids[:rows].tobytes())
        self.logp.frombytes(scores[0, :rows].tobytes())
        self.backoff.frombytes(scores[1, :rows].tobytes())
        return at, lines

    def check_size(self) -> None:
        if len(self.logp) != self.promised:
            raise InputError(
                f"found {len(self.logp)} {self.order}-grams, but the header says {self.promised}"
            )


class _Lines:
    """Yields a file's lines, except those that compiled code can put straight into the current section."""

    def __init__(self, path: str | Path, ids: dict[str, int]) -> None:
        self.section: _Section | None = None
        self.number = 0  # of the last line read
        self._path, self._ids = path, ids

    def __iter__(self) -> Iterator[str]:
        words = None
        for _, block in read_blocks(self._path):
            data = unicodedata.normalize("NFC", block).encode()
            text, at = np.frombuffer(data, np.uint8), 0
            while at < len(data):
                if self.section and self.section.order > 1:
                    words = words or KeyTable(word_keys([list(self._ids)]))
                    at, lines = self.section.add_plain(text, at, words)
                    self.number += lines
                if at < len(data):
                    start, at = at, data.index(_LF, at) + 1
                    self.number += 1
                    yield data[start : at - 1].decode()


def _parse(path: str | Path, ids: dict[str, int]) -> list[_Section]:
    reader = _Lines(path, ids)
    lines = iter(reader)
    if not any(line.strip() == "\\data\\" for line in lines):
        raise InputError(
            f"{path}: not an ARPA file (no \\data\\ line); `plm ngram count` makes a model of text"
        )
    sections: list[_Section] = []
    section = None
    for line in lines:
        if not (line := line.strip(" \t")):
            continue
        try:
            if section and line[0] != "\\":
                section.add(line, ids)
            elif line == "\\end\\" and section:
                for section in sections:
                    section.check_size()
                return sections
            elif (match := _SECTION.fullmatch(line)) and 1 <= int(match[1]) <= len(sections):
                section = reader.section = sections[int(match[1]) - 1]
            elif (match := _COUNT.fullmatch(line)) and int(match[1]) == len(sections) + 1:
                if len(sections) == MAX_ORDER:
                    raise InputError(f"the highest order that plm reads is {MAX_ORDER}")
                sections.append(_Section(int(match[1]), int(match[2])))
            elif not line.startswith("#"):
                raise InputError(
                    f"expected `ngram {len(sections) + 1}=COUNT` or a section that the header lists"
                )
        except InputError as error:
            raise InputError(f"{path}:{reader.number}: {error}") from None
    raise InputError(
        f"{path}:{reader.number}: no \\end\\ line, so the file is cut short; copy or write it again"
    )


def _specials_first(
    path: str | Path, ids: dict[str, int], unigrams: _Section
) -> tuple[list[str], np.ndarray]:
    """The words in the model's order, and the new id of each old one."""
    for symbol in SPECIAL_WORDS[BOS], SPECIAL_WORDS[EOS]:
        if symbol not in ids and symbol.upper() not in ids:
            raise InputError(
                f"{path}: {symbol} is not among the 1-grams; build the model with sentence markers"
            )
    if (unk := SPECIAL_WORDS[UNK]) not in ids and unk.upper() not in ids:
        log.info("%s: has no %s, so an unknown word gets log10 probability %g", path, unk, MISSING_UNK_LOG10)
        unigrams.add(f"{MISSING_UNK_LOG10} {unk}", ids)
    specials = [ids[symbol if symbol in ids else symbol.upper()] for symbol in SPECIAL_WORDS]
    ordinary = [word for word, i in ids.items() if i not in specials]
    return [*SPECIAL_WORDS, *ordinary], np.argsort([*specials, *(ids[word] for word in ordinary)]).astype(
        np.int32
    )


def _fill_unlisted(trie: Trie, unlisted: np.ndarray) -> None:
    """Give the histories that the file leaves out the probability that backing off gives them."""
    for node in unlisted.tolist():
        context, shorter = trie.parent[node], trie.suffix[node]
        trie.logp[node] = trie.logp[shorter]
        while context != trie.parent[shorter]:
            trie.logp[node] += trie.backoff[context]
            context = trie.suffix[context]


def read_arpa(path: str | Path) -> Trie:
    ids: dict[str, int] = {}
    sections = _parse(path, ids)
    words, new_id = _specials_first(path, ids, sections[0])
    while not sections[-1].logp:
        sections.pop()
    ngrams = [new_id[np.asarray(section.ids)].reshape(-1, section.order) for section in sections]
    trie, listed = trie_of_ngrams(words, ngrams)
    logp = np.concatenate([section.logp for section in sections])
    backoff = np.concatenate([section.backoff for section in sections])
    is_unlisted = np.arange(len(trie.word)) > 0
    is_unlisted[listed] = False
    if repeats := len(listed) - (sum(trie.sizes) - np.count_nonzero(is_unlisted)):
        log.warning("%s: %d n-grams are listed again; kept the likeliest of each", path, repeats)
        best_first = np.argsort(-logp, kind="stable")
        listed, places = np.unique(listed[best_first], return_index=True)
        logp, backoff = logp[best_first[places]], backoff[best_first[places]]
    trie.logp[listed] = np.clip(logp, MISSING_UNK_LOG10, 0) * math.log(10)
    trie.backoff[listed] = np.maximum(backoff, MISSING_UNK_LOG10) * math.log(10)
    trie.backoff[-trie.sizes[-1] :] = 0  # the top order is nobody's history
    _fill_unlisted(trie, np.flatnonzero(is_unlisted))
    return trie

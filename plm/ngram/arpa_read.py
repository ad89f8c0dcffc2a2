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
from plm.files.lines import decoded, read_byte_blocks
from plm.jit import inline, kernel
from plm.memory import release_memory
from plm.ngram.array_files import joined_words, split_joined
from plm.ngram.compiling import compile_nodes
from plm.ngram.growing import GrowingTree
from plm.ngram.hashing import ABSENT, KeyTable, span_key, word_keys
from plm.ngram.model import BOS, EOS, SPECIAL_WORDS, UNK, BackoffModel
from plm.ngram.nodes import MAX_NODES, Nodes
from plm.ngram.options import MAX_ORDER
from plm.ngram.trie import Trie, trie_of_ngrams, trie_of_nodes

log = logging.getLogger(__name__)

MISSING_UNK_LOG10 = -100.0  # KenLM's choice too

_COUNT = re.compile(r"ngram\s+(\d{1,9})\s*=\s*(\d{1,18})")
_SECTION = re.compile(r"\\(\d{1,9})-grams:")
_ROUNDING_LOG10 = 1e-3  # some tools write a certain word's probability a little above 1
_TAB, _LF, _SPACE, _MINUS, _POINT, _ZERO, _NINE, _EXPONENT = b"\t\n -.09e"
_POWERS = 10.0 ** np.arange(23)  # those that a float64 holds exactly
_MAX_DIGITS = 18
_BLOCK_BYTES = 1 << 18
_BATCH_ROWS = 1 << 13
_START, _LINES, _WORD, _WORD_END = range(4)  # of each row: its line's start, the lines before, its last word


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
    text: np.ndarray, start: int, keys: np.ndarray, scores: np.ndarray, places: np.ndarray
) -> tuple[int, int, int]:
    """Read n-grams up to the first line that is at all unusual; return its place, the rows and the lines."""
    rows = lines = 0
    logp, backoff = scores[0], scores[1]
    while start < len(text) and rows < len(logp):
        at = _skip_spaces(text, start)
        if text[at] != _LF:
            places[rows, _START], places[rows, _LINES] = start, lines
            logp[rows], at = _number(text, at)
            usual = logp[rows] <= 0
            for k in range(len(keys)):
                first, byte = at, text[np.uint64(at)]
                while byte > _SPACE or not (byte == _SPACE or byte == _TAB or byte == _LF):  # noqa: SIM109
                    at += 1
                    byte = text[np.uint64(at)]
                keys[k, rows] = span_key(text, first, at)
                places[rows, _WORD], places[rows, _WORD_END] = first, at
                usual &= at > first
                at = _skip_spaces(text, at)
            backoff[rows] = 0
            if text[at] != _LF:
                backoff[rows], at = _number(text, at)
            if not (usual and backoff[rows] < -MISSING_UNK_LOG10 and text[at] == _LF):
                break
            rows += 1
        start, lines = at + 1, lines + 1
    return start, rows, lines


def _fields(line: str, order: int) -> tuple[list[str], float, float]:
    """Return any line's words, log10 probability and back-off weight."""
    # Not split_words: other tools let a word hold a no-break space.
    fields = line.replace("\t", " ").split(" ")
    if "" in fields:
        fields = [field for field in fields if field]
    extra = len(fields) - order - 1
    try:
        logp, backoff = float(fields[0]), float(fields[-1]) if extra else 0.0
    except ValueError:
        logp = backoff = math.nan
    if not (0 <= extra <= 1 and logp <= _ROUNDING_LOG10 and backoff < -MISSING_UNK_LOG10):
        raise InputError(f"expected a log10 probability, {order} words and maybe a back-off weight")
    return fields[1 : order + 1], max(logp, MISSING_UNK_LOG10), max(backoff, MISSING_UNK_LOG10)


def _natural(scores: np.ndarray) -> np.ndarray:
    """Convert a row of log10 probabilities and one of back-off weights."""
    scores = np.maximum(scores, MISSING_UNK_LOG10) * math.log(10)
    np.minimum(scores[0], 0, out=scores[0])
    return scores


def _likeliest(ngrams: np.ndarray, logp: np.ndarray) -> np.ndarray:
    """Find the place of each numbered n-gram's likeliest listing."""
    best_first = np.argsort(-logp, kind="stable")
    return best_first[np.unique(ngrams[best_first], return_index=True)[1]]


class _Section:
    def start(self, order: int) -> None:
        self.order, self.count = order, 0
        self._keys, self._scores = (
            np.empty((order, _BATCH_ROWS), np.int64),
            np.empty((2, _BATCH_ROWS), np.float32),
        )
        self._places = np.empty((_BATCH_ROWS, 4), np.int64)

    def add_plain(self, data: bytes, at: int) -> tuple[int, int]:
        """Take the usual lines from `at` on; return where they end and how many there are."""
        text, total, taken = np.frombuffer(data, np.uint8), 0, _BATCH_ROWS
        while taken == _BATCH_ROWS:
            at, rows, lines = _read_plain(text, at, self._keys, self._scores, self._places)
            if (taken := rows and self._take(data, rows)) < rows:
                at, lines = self._places[taken, [_START, _LINES]].tolist()
            total += lines
        return at, total

    def _take(self, data: bytes, rows: int) -> int:
        """Keep the rows that compiled code has read, up to the first with an unknown word; say how many."""
        raise NotImplementedError


class _Unigrams(_Section):
    def __init__(self) -> None:
        self.start(1)
        self.words: list[str] = []
        self.scores = array("f")  # two for each word

    def add(self, line: str) -> None:
        words, *scores = _fields(line, 1)
        self.words += words
        self.scores.extend(scores)

    def _take(self, data: bytes, rows: int) -> int:
        self.words += [data[start:stop].decode() for start, stop in self._places[:rows, _WORD:].tolist()]
        self.scores.frombytes(self._scores[:, :rows].T.tobytes())
        return rows


class _Ngrams(_Section):
    """The model so far, with the section above the first that is being read."""

    def __init__(self, path: str | Path, unigrams: _Unigrams, promised: list[int]) -> None:
        specials = [symbol if symbol in unigrams.words else symbol.upper() for symbol in SPECIAL_WORDS]
        for marker in BOS, EOS:
            if specials[marker] not in unigrams.words:
                raise InputError(
                    f"{path}: {SPECIAL_WORDS[marker]} is not among the 1-grams; "
                    "build the model with sentence markers"
                )
        words = list(dict.fromkeys([*specials, *unigrams.words]))
        self._table = KeyTable(word_keys([words]))
        ids, listed = self._table.find(word_keys([unigrams.words])), np.reshape(unigrams.scores, (-1, 2))
        scores = np.zeros((len(words), 2), np.float32)
        best = _likeliest(ids, listed[:, 0])
        scores[ids[best]] = listed[best]
        if UNK not in ids:
            unk, scores[UNK, 0] = SPECIAL_WORDS[UNK], MISSING_UNK_LOG10
            log.info(
                "%s: has no %s, so an unknown word gets log10 probability %g", path, unk, MISSING_UNK_LOG10
            )
            self._table = KeyTable(word_keys([[" ", *words[1:]]]))  # no line can hold such a word
        logp, backoff = _natural(scores.T)
        self.tree = GrowingTree(logp, backoff * any(promised[1:]))
        self.words = joined_words([*SPECIAL_WORDS, *words[len(SPECIAL_WORDS) :]])
        self.repeats = len(ids) - len(best)
        self.strays: list[tuple[np.ndarray, np.ndarray]] = []  # ids and scores; their history is not listed
        self._promised = promised
        self._batch: list[tuple[np.ndarray, np.ndarray]] = []  # ids and scores that the tree has yet to get
        self._flushed = 0  # the count when it last got some
        self._top = 1  # the highest order that it has got

    def add(self, line: str) -> None:
        words, *scores = _fields(line, self.order)
        ids = self._table.find(word_keys([words]))
        if ABSENT in (listed := ids.tolist()):
            raise InputError(f"the word {words[listed.index(ABSENT)]!r} is not among the 1-grams")
        self._keep(ids[:, None], np.array(scores, np.float32)[:, None])

    def _take(self, data: bytes, rows: int) -> int:
        ids = self._table.find(self._keys[:, :rows].ravel()).reshape(self.order, rows)
        if ids.min() == ABSENT:
            rows = int(ids.min(axis=0).argmin())
        self._keep(ids[:, :rows], self._scores[:, :rows].copy())
        return rows

    def _keep(self, ids: np.ndarray, scores: np.ndarray) -> None:
        self._batch.append((ids, scores))
        self.count += ids.shape[1]
        if self.count - self._flushed >= _BATCH_ROWS:
            self._flush()

    def _flush(self) -> None:
        ids, scores = (np.hstack(parts) for parts in zip(*self._batch, strict=True))
        self._batch, self._flushed, scores = [], self.count, _natural(scores)
        if self.count > self._promised[self.order - 1]:  # the file will be refused, with the whole count
            return
        while len(self.tree.sizes) < self.order - 1:
            self.tree.close_order()
        self._top = self.order
        is_top = not any(self._promised[self.order :])  # then it is nobody's history
        left_out = self.tree.add(ids, scores[: 1 if is_top else 2], self._promised[self.order - 1])
        if left_out.any():
            self.strays.append((ids[:, left_out].T, scores[:, left_out]))

    def close(self) -> None:
        if self._batch:
            self._flush()
        self._flushed = 0

    def finish(self) -> Nodes:
        """Return the tree. Its top order takes the most memory, so the table of words is freed first."""
        del self._table
        release_memory()
        if len(self.tree.sizes) < self._top:
            self.tree.close_order()
        return self.tree.finish()


class _Lines:
    """Yields a file's lines in NFC, except those that compiled code can put straight into `section`."""

    def __init__(self, path: str | Path) -> None:
        self.section: _Unigrams | _Ngrams | None = None
        self.number = 0  # of the last line read
        self._path = path

    def __iter__(self) -> Iterator[str]:
        for data in read_byte_blocks(self._path, _BLOCK_BYTES):
            if b"\r" in data:
                data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            # Lines of numbers and known words are UTF-8 in NFC already, and they are nearly all.
            at = self._skip_plain(data, 0) if isinstance(self.section, _Ngrams) else 0
            data, at = (
                unicodedata.normalize("NFC", decoded(data[at:], self._path, self.number + 1)).encode(),
                0,
            )
            while (start := self._skip_plain(data, at)) < len(data):
                at = data.index(_LF, start) + 1
                self.number += 1
                yield data[start : at - 1].decode()

    def _skip_plain(self, data: bytes, at: int) -> int:
        if self.section:
            at, lines = self.section.add_plain(data, at)
            self.number += lines
        return at


def _next_section(
    path: str | Path,
    reader: _Lines,
    lines: Iterator[str],
    promised: list[int],
) -> int | None:
    """Read the rest of a section, or the header. Returns the next section's order, or None at the end."""
    section = reader.section
    for line in lines:
        if not (line := line.strip(" \t")):
            continue
        try:
            if section and line[0] != "\\":
                section.add(line)
            elif line == "\\end\\" and section:
                return None
            elif (match := _SECTION.fullmatch(line)) and 1 <= int(match[1]) <= len(promised):
                if int(match[1]) <= section.order if section else int(match[1]) > 1:
                    raise InputError("expected the 1-grams first, and then each higher order once")
                return int(match[1])
            elif (match := _COUNT.fullmatch(line)) and int(match[1]) == len(promised) + 1:
                if len(promised) == MAX_ORDER:
                    raise InputError(f"the highest order that plm reads is {MAX_ORDER}")
                promised.append(int(match[2]))
                if sum(promised) >= MAX_NODES - 1:
                    raise InputError(f"a model may have {MAX_NODES - 2:,} n-grams; prune it")
            elif not line.startswith("#"):
                raise InputError(
                    f"expected `ngram {len(promised) + 1}=COUNT` or a section that the header lists"
                )
        except InputError as error:
            raise InputError(f"{path}:{reader.number}: {error}") from None
    raise InputError(
        f"{path}:{reader.number}: no \\end\\ line, so the file is cut short; copy or write it again"
    )


def _parse(path: str | Path) -> _Ngrams:
    reader = _Lines(path)
    lines = iter(reader)
    if not any(line.strip() == "\\data\\" for line in lines):
        raise InputError(
            f"{path}: not an ARPA file (no \\data\\ line); `plm ngram count` makes a model of text"
        )
    promised: list[int] = []
    _next_section(path, reader, lines, promised)
    unigrams = reader.section = _Unigrams()
    order = _next_section(path, reader, lines, promised)
    counts = {1: len(unigrams.words)}
    ngrams = reader.section = _Ngrams(path, unigrams, promised)
    del unigrams
    release_memory()
    while order:
        ngrams.start(order)
        order = _next_section(path, reader, lines, promised)
        ngrams.close()
        counts[ngrams.order] = ngrams.count
    for order, count in enumerate(promised, 1):
        if (found := counts.get(order, 0)) != count:
            raise InputError(
                f"{path}:{reader.number}: found {found} {order}-grams, but the header says {count}"
            )
    return ngrams


def _fill_unlisted(trie: Trie, unlisted: np.ndarray) -> None:
    """Give the histories that the file leaves out the probability that backing off gives them."""
    for node in unlisted.tolist():
        context, shorter = trie.parent[node], trie.suffix[node]
        trie.logp[node] = trie.logp[shorter]
        while context != trie.parent[shorter]:
            trie.logp[node] += trie.backoff[context]
            context = trie.suffix[context]


def _mended(old: Trie, strays: list[tuple[np.ndarray, np.ndarray]]) -> tuple[Trie, int]:
    """Build the tree again with every history and each n-gram once. Also returns the number of repeats."""
    ngrams, scores, first = [], [], 1
    for order, size in enumerate(old.sizes, 1):
        own = np.arange(first, first := first + size)
        parts = [(old.spell(own, order).T, np.stack([old.logp[own], old.backoff[own]]))]
        parts += [part for part in strays if part[0].shape[1] == order]
        ngrams.append(np.concatenate([part[0] for part in parts]))
        scores += [part[1] for part in parts]
    trie, listed = trie_of_ngrams(old.words, ngrams)
    logp, backoff = np.hstack(scores)
    is_unlisted = np.arange(len(trie.word)) > 0
    is_unlisted[listed] = False
    if repeats := len(listed) - (sum(trie.sizes) - int(np.count_nonzero(is_unlisted))):
        best = _likeliest(listed, logp)
        listed, logp, backoff = listed[best], logp[best], backoff[best]
    trie.logp[listed], trie.backoff[listed] = logp, backoff
    trie.backoff[-trie.sizes[-1] :] = 0  # the top order is nobody's history
    _fill_unlisted(trie, np.flatnonzero(is_unlisted))
    return trie, repeats


def _read(path: str | Path) -> tuple[Nodes, bytes]:
    ngrams = _parse(path)
    nodes, repeats = ngrams.finish(), 0
    if ngrams.strays or ngrams.tree.has_repeats:
        nodes, repeats = _mended(trie_of_nodes(nodes, split_joined(ngrams.words)), ngrams.strays)
    if repeats := repeats + ngrams.repeats:
        log.warning("%s: %d n-grams are listed again; kept the likeliest of each", path, repeats)
    return nodes, ngrams.words


def read_arpa(path: str | Path) -> Trie:
    nodes, words = _read(path)
    return trie_of_nodes(nodes, split_joined(words))


def read_arpa_model(path: str | Path) -> BackoffModel:
    """Read a file as a model, in little more memory than the model takes."""
    nodes, words = _read(path)
    release_memory()
    return compile_nodes(nodes, words, consume=True)

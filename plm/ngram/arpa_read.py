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
from plm.files.lines import read_lines
from plm.ngram.model import BOS, EOS, SPECIAL_WORDS, UNK
from plm.ngram.trie import MAX_ORDER, Trie, linked_trie

log = logging.getLogger(__name__)

MISSING_UNK_LOG10 = -100.0  # KenLM's choice too

_COUNT = re.compile(r"ngram\s+(\d{1,9})\s*=\s*(\d{1,18})")
_SECTION = re.compile(r"\\(\d{1,9})-grams:")
_ROUNDING_LOG10 = 1e-3  # some tools write a certain word's probability a little above 1


class _Section:
    def __init__(self, order: int, promised: int) -> None:
        self.order = order
        self.promised = promised
        self.ids, self.logp, self.backoff = array("i"), array("f"), array("f")  # log10

    def add(self, line: str, ids: dict[str, int]) -> None:
        # Not split_words: other tools let a word hold a no-break space.
        fields = unicodedata.normalize("NFC", line).replace("\t", " ").split(" ")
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

    def check_size(self) -> None:
        if len(self.logp) != self.promised:
            raise InputError(
                f"found {len(self.logp)} {self.order}-grams, but the header says {self.promised}"
            )


def _parse(lines: Iterator[tuple[int, str]], path: str | Path, ids: dict[str, int]) -> list[_Section]:
    number = next((number for number, line in lines if line.strip() == "\\data\\"), None)
    if number is None:
        raise InputError(
            f"{path}: not an ARPA file (no \\data\\ line); `plm ngram count` makes a model of text"
        )
    sections: list[_Section] = []
    section = None
    for number, line in lines:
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
                section = sections[int(match[1]) - 1]
            elif (match := _COUNT.fullmatch(line)) and int(match[1]) == len(sections) + 1:
                if len(sections) == MAX_ORDER:
                    raise InputError(f"the highest order that plm reads is {MAX_ORDER}")
                sections.append(_Section(int(match[1]), int(match[2])))
            elif not line.startswith("#"):
                raise InputError(
                    f"expected `ngram {len(sections) + 1}=COUNT` or a section that the header lists"
                )
        except InputError as error:
            raise InputError(f"{path}:{number}: {error}") from None
    raise InputError(f"{path}:{number}: no \\end\\ line, so the file is cut short; copy or write it again")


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
    return [*SPECIAL_WORDS, *ordinary], np.argsort([*specials, *(ids[word] for word in ordinary)])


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
    sections = _parse(read_lines(path), path, ids)
    words, new_id = _specials_first(path, ids, sections[0])
    while not sections[-1].logp:
        sections.pop()
    ngrams = [new_id[np.asarray(section.ids)].reshape(-1, section.order) for section in sections]
    nodes = [np.zeros(len(rows), np.int64) for rows in ngrams]  # of each n-gram's first k words
    keys, first = [np.zeros(1, np.int64)], 1
    for k in range(len(sections)):
        prefixes = [node * len(words) + rows[:, k] for node, rows in zip(nodes[k:], ngrams[k:], strict=True)]
        distinct, places = np.unique(np.concatenate(prefixes), return_inverse=True)
        nodes[k:] = np.split(first + places, np.cumsum([len(rows) for rows in prefixes[:-1]], dtype=np.int64))
        keys.append(distinct)
        first += len(distinct)
    parent, word = (column.astype(np.int32) for column in np.divmod(np.concatenate(keys), len(words)))
    trie = linked_trie(words, [len(distinct) for distinct in keys[1:]], parent, word)

    listed = np.concatenate(nodes)
    logp = np.concatenate([section.logp for section in sections])
    backoff = np.concatenate([section.backoff for section in sections])
    best_first = np.argsort(-logp, kind="stable")
    listed, places = np.unique(listed[best_first], return_index=True)
    if repeats := len(logp) - len(listed):
        log.warning("%s: %d n-grams are listed again; kept the likeliest of each", path, repeats)
    trie.logp[listed] = np.clip(logp[best_first[places]], MISSING_UNK_LOG10, 0) * math.log(10)
    trie.backoff[listed] = np.maximum(backoff[best_first[places]], MISSING_UNK_LOG10) * math.log(10)
    trie.backoff[first - trie.sizes[-1] :] = 0  # the top order is nobody's history
    _fill_unlisted(trie, np.setdiff1d(np.arange(1, first), listed, assume_unique=True))
    return trie

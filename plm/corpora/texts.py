"""Sentences from plain text and Bibles."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

import regex

from plm.corpora.bibles.sources import is_bible, read_verses
from plm.corpora.columns import ANY, Wanted
from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.atomic import atomic_write
from plm.text.conventions import first_lines
from plm.text.normalise import Normaliser

log = logging.getLogger(__name__)

_SCRIPT_NAMES = (
    "Latin Cyrillic Greek Ethiopic Arabic Hebrew Armenian Georgian Devanagari Bengali Tamil Thai Han Hangul"
)


def is_plain_text(path: Path) -> bool:
    return not is_bible(path)


def read_raw_sentences(path: str | Path, wanted: Wanted = ANY) -> Iterator[str]:
    """Each verse of a Bible, or each line of a text, as written."""
    return (verse.text for verse in read_verses(Path(path), wanted))


class Text:
    """A text or Bible that is read once, as a pipe must be, though its start can be looked at first."""

    def __init__(self, path: str | Path, wanted: Wanted) -> None:
        self.path, self._tally = path, Tally()
        self._lines = (verse.text for verse in read_verses(Path(path), wanted, self._tally))

    @cached_property
    def first_lines(self) -> list[str]:
        return first_lines(self._lines)

    def sentences(self, normaliser: Normaliser, *, keep_digits: bool = False) -> Iterator[list[str]]:
        """The words of each verse or line that has any. Numbers are counted, and left out."""
        sentences, path, tally = 0, self.path, self._tally
        wordless: Counter[str] = Counter()
        counts: Counter[str] = Counter()
        for line in chain(self.first_lines, self._lines):
            if not (words := normaliser(line)):
                wordless[line.strip()] += 1
            counts.update(words)
            if not keep_digits and normaliser.has_number(" ".join(words)):
                words = [word for word in words if not normaliser.is_number(word)]
            if words:
                sentences += 1
                yield words
        del self.first_lines, wordless[""]
        for line, times in wordless.items():
            tally.leave_out("lines without a word", line, times=times)
        if not sentences:
            raise InputError("; ".join([f"{path}: holds no words", *tally.describe_left_out(examples=1)]))
        log.info("%s: %d sentences, %d words", path, sentences, counts.total())
        for line in tally.describe_left_out(examples=1):
            log.info("  %s", line)
        _report(counts, [*filter(normaliser.is_number, counts)], "hold digits", kept=keep_digits)
        _report(counts, _in_other_scripts(counts), "hold letters of another script", kept=True)


def read_sentences(
    path: str | Path, normaliser: Normaliser, *, keep_digits: bool = False, columns: Sequence[str] = ()
) -> Iterator[list[str]]:
    """Of a table's texts, it takes the one that `columns` names, or else the normaliser's language's."""
    return Text(path, Wanted(normaliser.lang, columns)).sentences(normaliser, keep_digits=keep_digits)


def write_sentences(path: Path, sentences: Iterable[Sequence[str]]) -> None:
    with atomic_write(path) as file:
        file.writelines(" ".join(words) + "\n" for words in sentences)


def _in_other_scripts(counts: Counter[str]) -> list[str]:
    letters = "".join(counts)
    script = max(
        _SCRIPT_NAMES.split(), key=lambda name: len(regex.findall(rf"\p{{{name}}}", letters[:50_000]))
    )
    other = regex.compile(rf"[\p{{L}}--\p{{{script}}}--\p{{Common}}]", regex.V1)
    words = [word for word in counts if other.search(word)]
    return words if len(words) < len(counts) / 4 else []  # else the orthography itself mixes scripts


def _report(counts: Counter[str], words: list[str], what: str, *, kept: bool) -> None:
    if words:
        total, fate = sum(counts[word] for word in words), "kept" if kept else "left out"
        log.info("  %d words %s and are %s, such as %s", total, what, fate, ", ".join(words[:3]))

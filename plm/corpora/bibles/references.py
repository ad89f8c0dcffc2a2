"""Verse per line, each after its reference: `GEN 1:1`, `1 Kings 2:3`, `[1:1]`, `Matt.1.1`, `40001001`."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import regex

from plm.corpora.bibles.markup import leave_out_words, runs_on, strip_markup
from plm.corpora.bibles.verse import Verse
from plm.files.accounting import Tally
from plm.files.lines import read_text

_BOOK = r"(?:\d{1,2}\.?[\p{Zs}_]?)?(?:\p{L}[\p{L}\p{M}\p{Cf}'’.-]{0,30}+[\p{Zs}_\t]{0,3}+){1,7}?"
REFERENCE = regex.compile(
    rf"[\s\p{{Cf}}]*+[\[(]?(?:(?:{_BOOK}|\d{{1,2}}[ :.])?\[?\d{{1,3}}[:.：፥፡፤](?P<verse>\d{{1,3}})"
    r"|\d{4,5}(?P<verse>\d{3})(?=\t|$))(?:[a-f]\b)?(?:(?:,| ?[-–—] ?)\d{1,3}(?:[a-f]\b)?)?(?!\d)[\])]?"
)
# These may count like verses too: section numbers such as 2.1, and minutes such as 10:01.
_LOOK_ALIKE = regex.compile(r"[\d\s.]*\.\d+|[^\d]*\s\d+\.\d+|\W*\d\d?:0\d\W*")
_SAMPLE_LINES = 200


def count_like_verses(numbers: Sequence[int]) -> bool:
    """Whether the numbers mostly go up by one or start again, which times, prices and scores do not."""
    steps = list(pairwise(numbers))
    rising = sum(after == before + 1 for before, after in steps)
    restarts = sum(after == 1 for _, after in steps)
    return 3 * rising >= len(steps) > 0 and rising + restarts >= 0.6 * len(steps)


def sample(head: str) -> list[str]:
    """The first lines that are neither blank nor comments."""
    lines = (line for line in head.split("\n") if line.strip() and not line.startswith(("#", "//")))
    return list(lines)[:_SAMPLE_LINES]


def recognises(head: str) -> bool:
    lines = sample(head)
    found = [match for line in lines if (match := REFERENCE.match(line))]
    numbers = [int(match["verse"]) for match in found if not _LOOK_ALIKE.fullmatch(match[0])]
    return len(numbers) >= 0.6 * len(lines) and count_like_verses(numbers)


def read_verses(path: Path, tally: Tally) -> list[Verse]:
    """A line without a reference is a heading, unless it is indented under a verse or `runs_on` from it."""
    found: list[tuple[list[str], str]] = []
    verse: list[str] = []  # the lines of the one that may go on
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if match := REFERENCE.match(line):
            found.append((verse := [line[match.end() :]], match[0]))
        elif verse and (line.startswith((" ", "\t")) or runs_on(verse[-1], line)):
            verse.append(line)
        else:
            leave_out_words(tally, "lines without a reference", line, f"line {number}")
            verse = []
    return [Verse(strip_markup(" ".join(lines), tally, place), place) for lines, place in found]

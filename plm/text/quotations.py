"""Telling the punctuation of a quotation from the same marks where they are letters."""

from itertools import pairwise

import regex

_MARKS = "'‘’`"  # not ʼ, which is always a letter
_MAY_OPEN = regex.compile(rf"(?<![\p{{L}}\p{{M}}\p{{N}}\p{{Sk}}])[{_MARKS}]")
_OPENING = regex.compile(
    rf"(?<![\p{{L}}\p{{M}}\p{{N}}\p{{Sk}}:!|/=#‡≠{_MARKS}-])[{_MARKS}](?=[{_MARKS}¿¡]?\p{{L}})|(?<=:)‘(?=\p{{Lu}})"
)
_CLOSING = regex.compile(rf"(?<=[^\s(\[])['’](?![\p{{L}}\p{{M}}\p{{N}}{_MARKS}]|[-=]\p{{L}})")
_AFTER_PUNCTUATION = regex.compile(rf"(?<=[.,;?!…”\"{_MARKS}ʼ]).")
_ENDS_CLAUSE = regex.compile(r".(?=\p{P}|\s*$)")
_AFTER_PLAIN_CONSONANT = regex.compile(r"(?<=[dfgjlmnrvwy]|(?<!t)[sxz]|(?<!c)h).", regex.I)
_STRAIGHT = regex.compile(r"\p{L}['ʼ]|['ʼ]\p{L}")
_STARTS_SPEECH = regex.compile(r"(?<=^\s*|[:,]\s*|[“\"]).['‘]?\p{Lu}")
_COLON = regex.compile(r":(?=\s+(?:[“«„\"—]|‘\p{Lu}))")

_SHORT = 4  # words; a longer quotation ends at punctuation, or else on a later line
_LONG_WORD = 50  # characters


def without_colon_before_quotation(line: str) -> str:
    return _COLON.sub("", line) if ":" in line else line


def without_single_quotes(line: str, edge: str) -> str:
    """Remove the marks round each quotation, where apostrophes are letters at that `edge` of a word.

    The edge is "final", "initial" or "anywhere". A mark at that edge with no partner in the line stays.
    """
    if not _MAY_OPEN.search(line):
        return line
    openings = [match.start() for match in _OPENING.finditer(line)]
    # Where the letter is typed straight, curly marks can only quote.
    is_plain = "‘" in line and _STRAIGHT.search(line) is not None
    quotes: list[int] = []
    waiting: list[int] = []
    for start, end in pairwise([*openings, len(line)]):
        waiting.append(start)
        closings = [match.start() for match in _CLOSING.finditer(line, start + 1, end)]
        sure = [at for at in closings if _AFTER_PUNCTUATION.match(line, at) or (is_plain and line[at] == "’")]
        alike = [at for at in closings if _may_pair(line, start, at)]
        if edge == "final":
            quotes += [start, *(sure[:1] or _likeliest_closing(line, start, alike))]
        elif closing := sure[:1] or (alike[:1] if edge == "initial" else []):
            quotes += [_likeliest_opening(line, waiting, is_plain), *closing]
            waiting.clear()
    return "".join(line[start + 1 : end] for start, end in pairwise([-1, *quotes, len(line)]))


def _may_pair(line: str, start: int, end: int) -> bool:
    """Straight marks round many words that start small are likelier letters or elisions than a quotation."""
    if "’" in (line[start], line[end]) or line[start] == "‘":
        return line[start] + line[end] == "‘’"
    return line[start + 1].isupper() or _is_short(line, start, end)


def _is_short(line: str, start: int, end: int) -> bool:
    return end - start <= _SHORT * _LONG_WORD and line.count(" ", start, end) < _SHORT


def _likeliest_closing(line: str, start: int, closings: list[int]) -> list[int]:
    """A glottal stop follows a vowel, and an ejective a stop. Failing that, punctuation tells."""
    short = [at for at in closings[:1] if _is_short(line, start, at)]
    no_letters = [at for at in closings if _AFTER_PLAIN_CONSONANT.match(line, at)]
    last = [at for at in closings if _ENDS_CLAUSE.match(line, at)]
    return ([at for at in no_letters if _ENDS_CLAUSE.match(line, at)] or no_letters or last or short)[:1]


def _likeliest_opening(line: str, openings: list[int], is_plain: bool) -> int:
    curly = [at for at in openings if is_plain and line[at] == "‘"]
    return (curly or [at for at in openings if _STARTS_SPEECH.match(line, at)] or openings)[-1]

"""What the marks between a text's words are: breaks, which end a clause or a sentence, or parts of a word."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise, starmap

import regex

from plm.text.normalise import Normaliser
from plm.text.unspaced import has_unspaced
from plm.writing.lines import Line

PLACE = "_"  # stands for the word or the sentence in a pattern, such as _' or ¿_?
JOINED = "+"  # ends the pattern of a word that no space follows

# Quotations and brackets come in pairs, and nothing in the words tells where the second one goes.
_UNUSED = regex.compile(r"[^\p{P}\s]|[\p{Quotation_Mark}\p{Ps}\p{Pe}_*#%&@¶§\\]")
_GAP = regex.compile(
    r"(?P<trail>['’]|[-‐](?= ))?(?P<mark>.*?)(?P<opener>[¿¡⸘]*)(?P<lead>(?<!\S)['’])?", regex.S
)
_TIE = regex.compile(r"[-‐‑=/־]")
_ENDS_SENTENCE = regex.compile(r"[\p{Sentence_Terminal}…།]|::|፡፡")


class Break(IntEnum):
    NONE = 0
    CLAUSE = 1
    SENTENCE = 2


@dataclass
class Marked:
    """A text as one run of words. Each list has an item for each word, and tells what follows it."""

    words: list[str] = field(default_factory=list)
    forms: list[str] = field(default_factory=list)
    edges: list[str] = field(default_factory=list)  # patterns
    openers: list[str] = field(default_factory=list)  # they come before the word
    marks: list[str] = field(default_factory=list)
    breaks: list[Break] = field(default_factory=list)
    ends_line: list[bool] = field(default_factory=list)
    space: str = " "  # Ethiopic may have a mark in its place
    tight: set[str] = field(default_factory=set)  # the marks that no space follows


def usual_gap(normaliser: Normaliser, left: str, right: str) -> str:
    """Return what the script puts between two words."""
    if not (has_unspaced(left) and has_unspaced(right)):
        return " "
    return normaliser.join([left[-1], right[0]])[1:-1]


def read_marks(lines: Sequence[Line], normaliser: Normaliser) -> Marked:
    text, spaced = Marked(), Counter[tuple[str, bool]]()
    inner = Counter(gap for line in lines for gap in line.gaps[1:-1])
    if inner and 2 * (usual := inner.most_common(1)[0])[1] > inner.total() and usual[0].strip() == "፡":
        text.space = usual[0]
    for words, forms, gaps in (line for line in lines if line.words):
        _, _, opener, lead = _parts(gaps[0])
        for number, (word, gap) in enumerate(zip(words, gaps[1:], strict=True), 1):
            is_last = number == len(words)
            trail, mark, next_opener, next_lead = _parts(f"{gap} " if is_last else gap)
            if not is_last:
                if gap == text.space != " " or gap == usual_gap(normaliser, word, words[number]):
                    mark = ""
                elif _TIE.fullmatch(gap):
                    trail, mark = gap + JOINED, ""
                elif mark:
                    spaced[mark, " " in gap[gap.rfind(mark[-1]) :]] += 1
                elif gap == " ":  # it is a mark in a script without spaces
                    mark = gap
            text.edges.append(f"{lead}{PLACE}{trail}")
            text.openers.append(opener)
            text.marks.append(mark)
            text.ends_line.append(is_last)
            opener, lead = next_opener, next_lead
        text.words += words
        text.forms += forms
    text.tight = {mark for mark, _ in spaced if spaced[mark, False] > spaced[mark, True]}
    text.breaks = _breaks(text)
    return text


def sentences(breaks: Sequence[Break]) -> list[range]:
    """Return the places of each finished sentence's words."""
    stops = [place for place, kind in enumerate(breaks, 1) if kind == Break.SENTENCE]
    return list(starmap(range, pairwise([0, *stops])))


@lru_cache(1 << 12)
def _parts(gap: str) -> tuple[str, str, str, str]:
    """Cut a gap into the earlier word's edge, a break, what opens a sentence, and the later word's edge."""
    match = _GAP.fullmatch(gap)
    assert match
    mark = " ".join(f"{PLACE}{_UNUSED.sub('', match['mark'])}".split())[1:]
    return match["trail"] or "", mark, match["opener"], match["lead"] or ""


def _breaks(text: Marked) -> list[Break]:
    """Capitals tell which marks end a sentence. In a text without them, Unicode does."""
    initials = [form[:1] for form in text.forms[1:]] + [""]
    capital, small = Counter[str](), Counter[str]()
    for mark, initial in zip(text.marks, initials, strict=False):
        capital[mark] += initial.isupper()
        small[mark] += initial.islower()
    terminal = {mark for mark in capital if _ENDS_SENTENCE.search(mark)}
    has_capitals = sum(capital[mark] - small[mark] for mark in terminal) > 0
    if has_capitals and capital[""] < small[""]:
        terminal |= {mark for mark in capital if mark and capital[mark] > 2 * small[mark] + 2}

    def kind(mark: str, initial: str, ends_line: bool) -> Break:
        if mark in terminal and (ends_line or not (has_capitals and initial.islower())):
            return Break.SENTENCE
        return Break.CLAUSE if mark else Break.NONE

    return list(map(kind, text.marks, initials, text.ends_line))

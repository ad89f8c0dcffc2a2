"""Which of a table's columns holds the text: the one that the user names, or the language's."""

import logging
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import regex

from plm.errors import InputError
from plm.files.accounting import LeftOut, Tally
from plm.files.cells import Sheet, is_placeholder, read_sheets

log = logging.getLogger(__name__)

HOW_TO_NAME = 'with --column NAME, or in a recipe with columns = ["NAME"]'

# Headings, as `folded` gives them.
TEXT_HEADING = regex.compile(r"(verse|scripture)? ?text|t|sentences?|content|scripture|transcript(ion)?")
WORD_HEADING = regex.compile(
    r"(head ?)?words?|lexeme( form)?|lx|lemma|entry|form|spelling|orthography|citation( form)?"
)
ASIDE_HEADING = regex.compile(
    r"\b(gloss(es)?|(definition|meaning|example|(foot)?note|comment|remark|heading|title|section)s?"
    r"|back ?trans\w*|bt|status|audio|file|path|speaker|translator|checked|label|intent)\b"
)

LETTER = regex.compile(r"\p{L}")

_ID = regex.compile(r"(?=.*[\d_/\\])[!-~]+")  # or a file's name
_SAMPLE_CELLS = 500


def folded(heading: str) -> str:
    words = regex.findall(r"[\p{L}\p{M}]+|\d+", unicodedata.normalize("NFC", heading[:200]).casefold())
    return " ".join(words)


def plain_heading(heading: str) -> str:
    """Fold a heading, without any remark in brackets."""
    return folded(regex.sub(r"\(.*\)", " ", heading[:200]))


@dataclass(frozen=True)
class Wanted:
    """What to take where a file offers several texts."""

    lang: str = ""  # ISO 639-3
    names: Sequence[str] = ()  # of columns or sheets; a number counts the columns from 1

    def is_named(self, name: str) -> bool:
        return bool(key := folded(name)) and key in map(folded, self.names)

    def is_language(self, name: str, *, by_code: bool = True) -> bool:
        """Whether a name such as `Swahili`, `Kiswahili text` or `text_sw` says that it is the language's."""
        return bool(self.lang) and _language(self.lang, by_code).search(folded(name)) is not None


ANY = Wanted()


@cache
def _language(code: str, by_code: bool) -> regex.Pattern[str]:
    import iso639

    codes, names = {code}, set()
    if iso639.is_language(code, "pt3"):
        own = iso639.Lang(pt3=code)
        for one in filter(None, (own, own.macro(), *own.individuals())):
            codes |= {one.pt3, one.pt2b, one.pt1} - {""}
            names |= {plain_heading(name.partition(",")[0]) for name in (one.name, *one.other_names())}
    # A prefix makes many a language's own name: isiZulu, Luganda.
    spelt = [rf"\w{{0,{3 * (len(name) > 3)}}}{regex.escape(name)}" for name in names]
    choices = [*spelt, *(map(regex.escape, codes) if by_code else ())]
    return regex.compile(rf"\b(?:{'|'.join(choices) or '(?!)'})\b")


def names_a_language(heading: str) -> bool:
    """Whether it names a language with a two-letter code. Many names of the others are common words too."""
    return plain_heading(heading).removesuffix(" text") in _widely_used()


@cache
def _widely_used() -> set[str]:
    import iso639

    return {plain_heading(one.name) for one in iso639.iter_langs() if one.pt1}


def wanted_sheets[Layout](
    path: Path, layout_of: Callable[[Sheet], Layout | None], wanted: Wanted, tally: Tally
) -> list[tuple[Sheet, Layout]]:
    """Return the sheets that have a layout, or only those of them that bear a wanted name."""
    sheets = read_sheets(path)
    fitting = [(sheet, layout) for sheet in sheets if (layout := layout_of(sheet)) is not None]
    named = [one for one in fitting if wanted.is_named(one[0].name)]
    # A language's code may be a book's too.
    taken = named or [one for one in fitting if wanted.is_language(one[0].name, by_code=False)] or fitting
    names = [sheet.name for sheet, _ in taken]
    if taken and len(sheets) > 1:
        log.info("%s: taking the sheets %s", path, LeftOut(", ".join(names)))
    for sheet in sheets:
        for number, cells in sheet.rows if sheet.name not in names else ():
            tally.leave_out("rows of other sheets", " ".join(cells), sheet.place(number))
    return taken


def is_id(cell: str) -> bool:
    return _ID.fullmatch(cell) is not None


def cell_in(row: Sequence[str], column: int) -> str:
    return row[column] if column < len(row) else ""


@dataclass(frozen=True)
class Columns:
    """A table's headings, which are empty if it has no header, and its rows."""

    source: str | Path  # starts a message
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]

    def label(self, column: int) -> str:
        heading = cell_in(self.headings, column).strip()
        return (
            f"column {heading[:40]!r}"
            if heading and self.headings.count(heading) < 2
            else f"column {column + 1}"
        )

    def choose(
        self, among: Iterable[int], wanted: Wanted, usual: regex.Pattern[str], *, may_be_source: bool = False
    ) -> int | None:
        """Return the column to read, or None if none holds text. If that is in doubt, ask.

        A `usual` heading settles it, unless its column `may_be_source` of a translation beside it.
        """
        cells = {column: self._worded(column) for column in among}
        headings = {column: cell_in(self.headings, column) for column in cells}
        worded = [column for column in cells if cells[column]]
        chosen = [c for c in cells if wanted.is_named(headings[c]) or str(c + 1) in wanted.names]
        if not chosen:
            chosen = self._likely(cells, headings, wanted, usual, may_be_source)
        if len(chosen) > 1:
            listed = ", ".join(
                f"{self.label(c)} ({LeftOut(next(iter(cells[c]), 'empty'))})" for c in chosen[:12]
            )
            raise InputError(f"{self.source}: has several texts: {listed}; name one {HOW_TO_NAME}")
        if chosen and set(worded) - {*chosen}:
            log.info("%s: taking %s", self.source, self.label(chosen[0]))
        return chosen[0] if chosen else None

    def _likely(
        self,
        cells: dict[int, list[str]],
        headings: dict[int, str],
        wanted: Wanted,
        usual: regex.Pattern[str],
        may_be_source: bool,
    ) -> list[int]:
        rest = [column for column in cells if not ASIDE_HEADING.search(folded(headings[column]))]
        if headed := [column for column in rest if headings[column].strip() and cells[column]]:
            rest = [column for column in rest if headings[column].strip()]  # the others are jottings
        standard = [column for column in rest if usual.fullmatch(plain_heading(headings[column]))]
        worded = headed or [column for column in rest if cells[column]]
        texts = [column for column in worded if column in standard or _is_text(cells[column])] or worded
        if len(rest) == 1:
            return rest
        own = [column for column in rest if wanted.is_language(headings[column])]
        own = [column for column in own if column in texts or not cells[column]]  # it may be untranslated
        if own and not (wanted.names and len(texts) > 1):
            return own
        if len(standard) == 1 and not own:
            others = (headings[column] for column in texts if column not in standard)
            if not may_be_source or all(map(names_a_language, others)):
                return standard
        return texts

    def _worded(self, column: int) -> list[str]:
        found = []
        for row in self.rows:
            if LETTER.search(cell := cell_in(row, column)) and not is_placeholder(cell):
                found.append(cell)
                if len(found) == _SAMPLE_CELLS:
                    break
        return found

    def leave_out_rest(self, row: Sequence[str], used: Iterable[int], place: str, tally: Tally) -> None:
        """Count the words in a row's other cells, by their columns."""
        for column in sorted(set(range(len(row))).difference(used)):
            if LETTER.search(row[column]):
                tally.leave_out(f"cells of {self.label(column)}", row[column], place)


def _is_text(cells: list[str]) -> bool:
    """Labels repeat, and ids are single words with digits."""
    ids = sum(map(is_id, cells))
    return 2 * len(set(cells)) > len(cells) and ids < 0.9 * len(cells)

"""USFM, and the meaning of its markers, which USX and USFX share.

Only the markers are scanned. The parsers that build a tree take a minute over a Bible with Strong's numbers,
and one footnote that is never closed swallows the verses after it.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path

from plm.corpora.bibles.markup import GAP, HEADINGS, NOTES, OUTSIDE_VERSES, PERIPHERAL, leave_out_words
from plm.corpora.bibles.verse import Verse
from plm.files.accounting import Tally
from plm.files.lines import read_text

PERIPHERAL_BOOKS = re.compile("FRT|INT|BAK|CNC|GLO|TDX|NDX|OTH|XX[A-G]", re.IGNORECASE)


class Role(Enum):
    INLINE = auto()  # its text is part of the verse, and may be part of a word
    BLOCK = auto()  # its text is part of the verse, on a line of its own
    HEADING = auto()  # a line that is no part of any verse
    NOTE = auto()  # a span that is no part of the verse around it


_ROLES = {
    Role.BLOCK: r"p|m|p[ocrmih]|pm[ocr]|cls|mi|nb|b|q|q[rcm]|l[hfi]|lim|tr|t[hc][rc]?|pb",
    Role.HEADING: r"ide?|usfm|sts|rem|h|toca?|mte?|ms|mr|s|s[rpd]|r|d|q[ad]|c[lpd]|lit|periph|restore"
    r"|imte?|is|ip[iqrc]?|im[iq]?|iq|ib|ili|iot?|iex|ie",
    Role.NOTE: r"f|fe|ef|efe|x|ex|fig|rq|va|vp|ca|fm|cat|esb|ndx|pro",
}
_BOOK = re.compile(r"\s*\\id +[A-Z0-9]{3}\b")
_CHAPTER, _VERSE = re.compile(r"^\\c +\d", re.MULTILINE), re.compile(r"\\v +\d")
# Tagged words are most of the markers where they occur, so they go in one pass.
_WORD_MARKS = re.compile(r"\\\+?w (?=[^\\]*\\\+?w\*)|\|[^\\|]*\\\+?w\*")
_MARKER = re.compile(r"\\\+?([a-z]*)(\d*(?:-[se\d]+)?)(\*|\s?)([^\\]*)")
_NUMBER = re.compile(r"\s*\d*(?:[a-f]\b)?(?:\u200f?(?:,| ?[-–—] ?)\d+(?:[a-f]\b)?)*")
_NAMED_ATTRIBUTES = re.compile(r'\|(?:\s*[\w-]+\s*=\s*"[^"]*"?)+')
_WITH_ATTRIBUTES = {"w", "rb", "jmp", "ref", "xt", "wl", "qt", "ts"}  # elsewhere, | may be a danda


@lru_cache(maxsize=1024)
def role_of(marker: str) -> Role:
    name = marker.rstrip("0123456789-")
    return next((role for role, names in _ROLES.items() if re.fullmatch(names, name)), Role.INLINE)


def recognises(head: str) -> bool:
    return bool(_BOOK.match(head) or (_CHAPTER.search(head) and _VERSE.search(head)))


def read_verses(path: Path, tally: Tally) -> Iterator[Verse]:
    source = _WORD_MARKS.sub("", read_text(path).replace("\\w*\\w ", "\\w* \\w "))
    leave_out_words(tally, OUTSIDE_VERSES, source.partition("\\")[0], path.name)
    verse: list[str] = []
    aside: list[str] = []  # the note, heading or other passage that is being left out
    peripheral = in_verse = in_heading = False
    place = {"id": "", "c": "1", "v": ""}
    note_end = ""  # the marker that will close the open note

    def reference() -> str:
        return "{id} {c}:{v}".format_map(place)

    def end_aside() -> None:
        if aside:
            reason = NOTES if note_end else HEADINGS if in_heading else OUTSIDE_VERSES
            leave_out_words(
                tally, PERIPHERAL if peripheral else reason, " ".join(aside), reference().rstrip(":")
            )
            aside.clear()

    for match in _MARKER.finditer(source):
        name, level, ending, text = match.groups()
        role = role_of(name)
        if name in ("id", "c", "v") and ending != "*":
            end_aside()
            if in_verse:
                yield Verse(_joined(verse), reference())
            number = _NUMBER.findall(text[:20])[0].strip().replace("\u200f", "")
            place["v"], place[name] = "", text.lstrip()[:3] if name == "id" else number
            if name == "id":
                place["c"] = "1"
                peripheral = bool(PERIPHERAL_BOOKS.match(text.lstrip()))
            verse, in_verse, in_heading, note_end = [], name == "v" and not peripheral, name == "id", ""
            text = text.lstrip()[3:] if name == "id" else _NUMBER.sub("", text, count=1)
        elif note_end:
            closed = name == note_end and (ending == "*" or name == "esbe")
            if not closed and (note_end == "esbe" or role not in (Role.BLOCK, Role.HEADING)):
                aside.append(text)
                continue
            end_aside()
            note_end, in_heading = "", in_heading if closed else role is Role.HEADING
            text = text if closed else f" {text}"
        elif role is Role.NOTE and ending != "*":
            end_aside()
            aside.append(text)
            note_end, text = "esbe" if name == "esb" else name, GAP
        elif role in (Role.BLOCK, Role.HEADING):
            end_aside()
            in_heading = role is Role.HEADING and name + level != "s5"  # \s5 only marks a chunk
            text = f" {text}"
        elif "|" in text and ending != "*":
            bare = name in _WITH_ATTRIBUTES or text.startswith("|")
            text = _NAMED_ATTRIBUTES.sub("", text)
            if bare:
                text, _, attribute = text.partition("|")
                leave_out_words(tally, "attributes of words", attribute, reference())
        (verse if in_verse and not in_heading else aside).append(text)
    end_aside()
    if in_verse:
        yield Verse(_joined(verse), reference())


def _joined(parts: list[str]) -> str:
    return "".join(parts).replace("~", " ").replace("//", " ")

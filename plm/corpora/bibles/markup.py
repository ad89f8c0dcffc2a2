"""Taking markup out of a verse."""

import html
import re

from plm.files.accounting import Tally

# Stands where a note was. It parts two words, but not a word from its suffix or its punctuation.
GAP = "\0"

# The reasons that several formats share.
NOTES, HEADINGS = "notes", "headings"
OUTSIDE_VERSES, PERIPHERAL = "passages outside any verse", "passages in front or back matter"

_LETTER = re.compile(r"[^\W\d_]")
_WORD_IN_BRACKETS = re.compile(r"(?<!<)<([A-Za-z]{4,})>")
_GAP_BEFORE_WORD = re.compile(r"\0(?=[\w“‘«(\[])")
# Notes, headings and Strong's numbers with their content: in OSIS, ThML and HTML, then in GBF.
_NOT_VERSE = re.compile(
    r"<(note|title|scripRef|figure|rdg|speaker|sup|h[1-6]|S|f|n)\b[^<>]*(?<!/)>(?:(?!<\1\b).)*?</\1>"
    r'|<div class="(?:sechead|title)">(?:(?!<div).)*?</div>|<RF\b(?:(?!<RF).)*?<Rf>|<TS>(?:(?!<TS).)*?<Ts>',
    re.DOTALL,
)
# Modules often leave out the space at a line break, between tagged words and around supplied words.
_BREAK = re.compile(
    r"</?(?:l|lb|lg|p|pb|br|div|chapter|milestone|transChange|C[LM])\b[^<>]*>|</w>(?=<w\b)",
)
_TAG = re.compile(r"(?<!<)</?[A-Za-z][\w:]*(?:\s[^<>=]*=[^<>]*|\s*/?)>")  # not <<quoted speech>>
_STRONGS = re.compile(r"[{<\[]\(?[HG]\d{1,5}[a-z]?\)?[}>\]]|<\d{1,5}>")
_STYLE_CODE = re.compile(r"\|[ibu](?=[^\W\d_])|\|[rp]\b")  # from before USFM, as in |iSelah|r
_ENTITY = re.compile(r"&#?\w{1,40};")


def leave_out_words(tally: Tally, reason: str, text: str, place: str) -> None:
    """Count a piece of text, unless it is only spaces, numbers and punctuation."""
    if _LETTER.search(text):
        tally.leave_out(reason, text.replace(GAP, " "), place.strip())


def strip_markup(verse: str, tally: Tally, place: str) -> str:
    """Remove notes and tags from a verse that is held as a string. The tags may be of any format."""

    def note(match: re.Match[str]) -> str:
        if match[1] != "S":
            leave_out_words(tally, f"{NOTES} and {HEADINGS}", _TAG.sub(" ", match[0]), place)
        return GAP

    verse = _STRONGS.sub(GAP, verse)
    if "<" in verse:
        verse = _BREAK.sub(" ", _NOT_VERSE.sub(note, verse))
        for word in _WORD_IN_BRACKETS.findall(verse):
            if f"</{word}>" not in verse:
                tally.leave_out("tags that are never closed", word, place)
        verse = _TAG.sub("", verse)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), verse)


def runs_on(verse: str, line: str) -> bool:
    """Whether a line without a reference is the rest of a verse that was broken in mid-sentence."""
    return line[:1].islower() and bool(verse.strip()) and verse.rstrip()[-1] not in ".!?"


def tidy_verse(verse: str) -> str:
    if "|" in verse:
        verse = _STYLE_CODE.sub("", verse)
    if GAP in verse:
        verse = _GAP_BEFORE_WORD.sub(" ", verse).replace(GAP, "")
    return " ".join(verse.replace("¶", " ").split())

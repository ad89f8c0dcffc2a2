"""Taking markup out of a verse."""

import html
import re

# Stands where a note was. It parts two words, but not a word from its suffix or its punctuation.
GAP = "\0"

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


def strip_markup(verse: str) -> str:
    """Remove notes and tags from a verse that is held as a string. The tags may be of any format."""
    verse = _STRONGS.sub(GAP, verse)
    if "<" in verse:
        verse = _TAG.sub("", _BREAK.sub(" ", _NOT_VERSE.sub(GAP, verse)))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), verse)


def tidy_verse(verse: str) -> str:
    if "|" in verse:
        verse = _STYLE_CODE.sub("", verse)
    if GAP in verse:
        verse = _GAP_BEFORE_WORD.sub(" ", verse).replace(GAP, "")
    return " ".join(verse.replace("¶", " ").split())

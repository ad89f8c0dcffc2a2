"""A file's text, and its bytes again with some stretches of that text replaced."""

import codecs
import re
from collections.abc import Iterable

type Edit = tuple[int, int, str]  # two places in the text, and what is to stand between them

_BY_MARK = {codecs.BOM_UTF16_BE: "utf-16-be", codecs.BOM_UTF16_LE: "utf-16-le"}


class SourceText:
    """The text keeps its byte-order mark and its line ends."""

    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        self._encoding = _BY_MARK.get(data[:2], encoding)
        self.text = data.decode(self._encoding)
        self.newline = found[0] if (found := re.search(r"\r\n|\r|\n", self.text)) else "\n"

    def spliced(self, edits: Iterable[Edit]) -> bytes:
        """Only XML comes in encodings that lack some characters, and it has references for those."""
        parts, reached = list[str](), 0
        for begin, end, text in sorted(edits, key=lambda edit: edit[:2]):
            parts += self.text[reached:begin], text
            reached = end
        return "".join([*parts, self.text[reached:]]).encode(self._encoding, "xmlcharrefreplace")

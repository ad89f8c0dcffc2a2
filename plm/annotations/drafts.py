"""Telling whether an annotation still holds what the recogniser wrote.

ELAN copies an annotation's text to both halves when it splits one, or cuts it at the cursor as Praat does.
ELAN merges texts with a space, and Praat with none. None of that is an edit. A draft is remembered by a
fingerprint, so that words which a person removes from a file cannot be read in it.
"""

import hashlib
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, Self
from unicodedata import normalize

from plm.annotations.document import Segment
from plm.annotations.spans import mostly_inside

CODE = re.compile(r"\((\d{1,10})-(\d{1,10})-(\d{1,6})-([0-9a-f]{8})-([0-9a-f]*)\)")

_UNSEEN = re.compile(r"[\s\x00-\x1f\u200b\u2060\ufeff\ufffd-\uffff\ud800-\udfff]")
_WINDOW = 3  # characters, for each digit of a sketch
_SAME_SECONDS = 0.02  # a boundary that is this near to another has not been moved
_MERGED_SECONDS = 1.0  # an annotation that grew by more took in another, and not just a word that was missed
_TELLING_LENGTH = 4  # fewer characters are found in a text by chance


def letters_of(text: str) -> str:
    """Return what only an edit changes: the text without white space, in one Unicode form."""
    return normalize("NFD", _UNSEEN.sub("", text))


def digest_of(letters: str) -> str:
    return hashlib.blake2b(letters.encode(), digest_size=4).hexdigest()


def _sketch(letters: str) -> str:
    """Return two bits for each window, so that the sketch of a part is a part of the sketch."""
    windows = (letters[start : start + _WINDOW] for start in range(len(letters) - _WINDOW + 1))
    return "".join(str(zlib.crc32(window.encode()) % 65521 % 4) for window in windows)


class Fingerprint(NamedTuple):
    """An annotation as it was once."""

    begin: float
    end: float
    length: int
    digest: str
    sketch: str

    @classmethod
    def of(cls, segment: Segment) -> Self:
        letters = letters_of(segment.text)
        begin, end = round(segment.begin, 3), round(segment.end, 3)
        return cls(begin, end, len(letters), digest_of(letters), _sketch(letters))

    @classmethod
    def from_code(cls, code: re.Match[str]) -> Self:
        sketch = "".join(f"{int(digit, 16) // 4}{int(digit, 16) % 4}" for digit in code[5])
        length = min(int(code[3]), len(sketch) + _WINDOW - 1)
        begin, end = int(code[1]) / 1000, int(code[2]) / 1000
        return cls(begin, end, length, code[4], sketch[: max(length - _WINDOW + 1, 0)])

    def settled(self) -> Self:
        """Return it for a text that is right, whose pieces need never be looked for."""
        return self._replace(length=0, sketch="")

    @property
    def code(self) -> str:
        pairs = (self.sketch[start : start + 2].ljust(2, "0") for start in range(0, len(self.sketch), 2))
        begin, end = (max(round(1000 * time), 0) for time in (self.begin, self.end))
        return f"({begin}-{end}-{self.length}-{self.digest}-{''.join(f'{int(pair, 4):x}' for pair in pairs)})"


def is_recut(segment: Segment, drafts: Sequence[Fingerprint]) -> bool:
    """Whether it came of splitting or merging `drafts`, which are one tier's that it overlaps, in order."""
    letters = letters_of(segment.text)
    return bool(letters and drafts) and (
        _is_part(segment, letters, drafts) or _holds_one(segment, letters, drafts)
    )


def _is_part(segment: Segment, letters: str, drafts: Sequence[Fingerprint]) -> bool:
    """Text that is missing where the boundary has not moved was deleted, which is an edit."""
    whole = "".join(draft.sketch.ljust(draft.length, "?") for draft in drafts)
    starts, stops, single = set[int](), set[int](), set[tuple[int, int]]()
    for draft, stop in zip(drafts, accumulate(draft.length for draft in drafts), strict=True):
        start = stop - draft.length
        starts.update(range(start, stop) if segment.begin > draft.begin + _SAME_SECONDS else [start])
        stops.update(range(stop, start, -1) if segment.end < draft.end - _SAME_SECONDS else [stop])
        single.add((start, stop))  # its digest says better whether it is unchanged
    sketch, size = _sketch(letters), len(letters)
    return any(
        all(whole[place] in (digit, "?") for place, digit in enumerate(sketch, start))
        for start in starts
        if start + size in stops and (start, start + size) not in single
    )


def _holds_one(segment: Segment, letters: str, drafts: Sequence[Fingerprint]) -> bool:
    """Whether a whole draft was merged with other text. Text added where nothing was merged is an edit."""
    inside = [draft for draft in drafts if mostly_inside(draft, segment)]
    for number, draft in enumerate(inside):
        grew_before = number > 0 or segment.begin < draft.begin - _MERGED_SECONDS
        grew_after = number < len(inside) - 1 or segment.end > draft.end + _MERGED_SECONDS
        for start in _places(draft, letters):
            is_first, is_last = start == 0, start + draft.length == len(letters)
            is_telling = is_first or is_last or draft.length >= _TELLING_LENGTH
            if is_telling and (is_first or grew_before) and (is_last or grew_after):
                return True
    return False


def _places(draft: Fingerprint, letters: str) -> Iterator[int]:
    for start in range(len(letters) - draft.length + 1 if draft.length else 0):
        if digest_of(letters[start : start + draft.length]) == draft.digest:
            yield start

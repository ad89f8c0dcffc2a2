"""What every format is read into."""

from typing import NamedTuple


class Verse(NamedTuple):
    text: str
    reference: str = ""  # in the file's own terms: `MAT 5:3`, `b.MAT.5.3`, `Mathayo 5 3`, `40005003`

"""What a document of results is made of. All text is plain; in prose, backticks mark code."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from plm.scoring.bootstrap import Interval

_CODE = re.compile(r"(?<!`)`([^`]+)`(?!`)")


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]  # prose


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int = 1  # columns after this many hold numbers
    prose: bool = False  # its cells are; never so for words of a transcript, which may hold backticks
    # The rest shows on the web page alone.
    caption: str = ""
    chosen: int | None = None  # a row to stand out
    intervals: tuple[int, Sequence[Interval]] | None = None  # drawn after that column, one a row
    spoken: int = 0  # this many first columns hold words, which lead to their utterances and are private


class Series(NamedTuple):
    name: str
    points: Sequence[tuple[float, float]]
    ringed: tuple[float, float] | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    x: str
    y: str
    series: Sequence[Series]
    log_x: bool = False


@dataclass(frozen=True)
class Panels:
    """Side by side where there is room."""

    items: Sequence[Chart | Table]
    image: str = ""  # a file that shows the same, for Markdown
    caption: str = ""


@dataclass(frozen=True)
class Headline:
    figures: Sequence[tuple[str, str, str]]  # each one's name, value and remark


@dataclass(frozen=True)
class Utterances:
    entries: Sequence[tuple[Mapping[str, Any], Mapping[str, Any]]]  # what is listed, and what opens under it


Block = str | Heading | Bullets | Table | Panels | Headline | Utterances  # a string is a paragraph of prose


def is_private(block: Block | Chart) -> bool:
    """Tell whether a block quotes what speakers said. Those of a `Panels` are asked one by one."""
    return isinstance(block, Utterances) or (isinstance(block, Table) and block.spoken > 0)


def pieces(prose: str) -> list[str]:
    """Return text and code in turn, starting with text."""
    return _CODE.split(prose)

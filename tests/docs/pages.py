"""The manual's pages, as CommonMark with GitHub's tables and anchors."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).resolve().parents[2]
PAGES = [
    path.relative_to(ROOT).as_posix()
    for pattern in ("README.md", "CHANGELOG.md", "docs/*.md", "egs/*/*.md")
    for path in sorted(ROOT.glob(pattern))
]


@dataclass(frozen=True)
class Example:
    """One shell command, or a whole block of anything else."""

    page: str
    line: int
    language: str
    text: str

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"


@cache
def tokens(page: str) -> list[Token]:
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def spans(page: str) -> Iterator[Token]:
    return (child for token in tokens(page) for child in token.children or ())


def examples(page: str) -> Iterator[Example]:
    for token in tokens(page):
        if token.type != "fence":
            continue
        line = token.map[0] + 2
        if token.info != "sh":
            yield Example(page, line, token.info, token.content)
            continue
        for command in re.finditer(r"(?:.*\\\n)*.+", token.content):
            if words(text := command[0].replace("\\\n", " ")):
                yield Example(page, line + token.content.count("\n", 0, command.start()), "sh", text)


def words(command: str) -> list[str]:
    return shlex.split(command, comments=True)


def links(page: str) -> list[str]:
    return [span.attrs[name] for span in spans(page) for name in ("href", "src") if name in span.attrs]


def anchors(page: str) -> set[str]:
    found, seen = set(), Counter()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            name = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            found.add(f"{name}-{seen[name]}" if seen[name] else name)
            seen[name] += 1
    return found


def rows(page: str) -> Iterator[list[str]]:
    """The Markdown of each cell, for every row of every table."""
    row = None
    for token in tokens(page):
        if token.type == "tr_open":
            row = []
        elif token.type == "tr_close":
            yield row
            row = None
        elif token.type == "inline" and row is not None:
            row.append(token.content)

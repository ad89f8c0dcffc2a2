"""Blocks as Markdown that reads well in a terminal too, and in which no text becomes markup."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from plm.report.blocks import Block, Bullets, Heading, Panels, Table, pieces

_WIDTH = 110
# Only where they could mean something, so that `wfst_lexicon` and `< 100` stay as they are.
_MARKUP = re.compile(r"[\\`*\[$~]|<(?! )|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|#(?=#* *$)")
_LINE_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=#>|:]))", re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # a terminal would obey them


def markdown(blocks: Iterable[Block]) -> str:
    """Return the document as Markdown, without what only a web page can show."""
    return "".join(f"{text}\n\n" for text in map(_block, blocks) if text)[:-1]


def _block(block: Block) -> str:
    match block:
        case str():
            lines = textwrap.fill(_prose(block), _WIDTH, break_long_words=False, break_on_hyphens=False)
            return _LINE_START.sub(r"\1\\", lines)
        case Heading():
            return f"{'#' * block.level} {_text(block.text)}"
        case Bullets():
            return "\n".join("- " + _LINE_START.sub(r"\1\\", _prose(item)) for item in block.items)
        case Table():
            return _table(block)
        case Panels() if block.image:
            return f"![{_text(block.caption)}]({block.image})"
    return ""


def _one_line(text: str) -> str:
    return _CONTROL.sub("\ufffd", " ".join(text.split()))


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _text(text: str) -> str:
    return _escaped(_one_line(text))


def _prose(text: str) -> str:
    return "".join(f"`{x}`" if i % 2 else _escaped(x) for i, x in enumerate(pieces(_one_line(text))))


def _table(table: Table) -> str:
    convert = _prose if table.prose else _text
    header, *rows = ([convert(x).replace("|", r"\|") for x in row] for row in (table.header, *table.rows))
    widths = [max(2, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * (width - 1) + ("-" if i < table.names else ":") for i, width in enumerate(widths)]

    def line(cells: Sequence[str]) -> str:
        padded = (f"{cell:{'<' if i < table.names else '>'}{widths[i]}}" for i, cell in enumerate(cells))
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *rows]))

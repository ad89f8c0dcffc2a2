"""The labels of a CTC model's output columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from plm.errors import InputError
from plm.text.pieces import BYTE, BYTE_NAMES, WORD_END, WORD_START, Pieces, read_pieces
from plm.text.symbols import BOUNDARY

BLANK = "<blk>"

BLANK_NAMES = (BLANK, "<blank>", "<b>", "<ctc_blank>", "", "<pad>", "[PAD]", "<eps>", "<epsilon>")
BOUNDARY_NAMES = (BOUNDARY, " ", "<space>")
_SPECIAL = re.compile(rf"(?!{BYTE.pattern}|.*{WORD_END}$)<.+>|\[[A-Za-z]\w*\]|⁇")


def _composed(symbols: Sequence[str]) -> tuple[str, ...]:
    """Put symbols in NFC, unless that would make two alike, as it does in large vocabularies."""
    taken, found = set(symbols), []
    for symbol in symbols:
        composed = unicodedata.normalize("NFC", symbol)
        found.append(symbol if composed in taken else composed)
        taken.add(composed)
    return tuple(found)


@dataclass(frozen=True)
class Tokens:
    symbols: tuple[str, ...]  # one per column
    blank: int
    boundary: int | None  # the token between words, if the model has one

    @classmethod
    def from_symbols(
        cls, symbols: Sequence[str], *, blank: int | str | None = None, source: str = "tokens"
    ) -> "Tokens":
        """Make tokens of the labels in order. The blank is an index or a symbol, or else has a usual name."""
        if repeated := [symbol for symbol, count in Counter(symbols).items() if count > 1]:
            raise InputError(f"{source}: token {repeated[0]!r} appears twice")
        symbols = _composed(symbols)
        if blank is None:
            blank = next((name for name in BLANK_NAMES if name in symbols), None)
            if blank is None:
                raise InputError(f"{source}: no token is named {BLANK} or <pad>; say which is the blank")
        if isinstance(blank, str):
            if blank not in symbols:
                raise InputError(f"{source}: the blank {blank!r} is not among the tokens")
            blank = symbols.index(blank)
        if not -len(symbols) <= blank < len(symbols):
            raise InputError(f"{source}: the blank's index {blank} is outside the {len(symbols)} tokens")
        names = (name for name in BOUNDARY_NAMES if name in symbols and name != symbols[blank])
        boundary = next(map(symbols.index, names), None)
        # Among pieces, a bar is only text. Among letters, one symbol may look like a piece by chance.
        pieces = cls(symbols, blank % len(symbols), None)
        return pieces if boundary is None or pieces._pieces.marked > 1 else replace(pieces, boundary=boundary)

    def __len__(self) -> int:
        return len(self.symbols)

    @cached_property
    def units(self) -> dict[str, int]:
        """The tokens that words are made of: not the blank, the boundary or a mark such as `<unk>`."""
        return {
            symbol: index
            for index, symbol in enumerate(self.symbols)
            if index not in (self.blank, self.boundary) and symbol and not _SPECIAL.fullmatch(symbol)
        }

    @property
    def are_a_lexicons(self) -> bool:
        """Tell whether they are laid out as a lang folder's. A tokenizer's have marks such as `<unk>`."""
        return self.symbols[:2] == (BLANK, BOUNDARY) and len(self.units) == len(self) - 2

    @cached_property
    def marks_word_starts(self) -> bool:
        return self.are_pieces and any(symbol.startswith(WORD_START) for symbol in self.units)

    @cached_property
    def _pieces(self) -> Pieces:
        return read_pieces(self.units)

    @property
    def are_pieces(self) -> bool:
        """Tell whether the tokens carry the marks of word breaks themselves, as any tokenizer's pieces do."""
        return self.boundary is None and self._pieces.marked > 0

    @property
    def are_bytes(self) -> bool:
        """Tell whether the pieces were made of bytes, so that any of them may hold a part of a character."""
        return self.boundary is None and self._pieces.are_bytes

    @cached_property
    def texts(self) -> tuple[str, ...]:
        """What each token writes, with a space where words break, as `plm.text.pieces` says."""
        texts = [""] * len(self)
        for symbol, token in self.units.items():
            is_read = self.boundary is None or BYTE.fullmatch(symbol)
            texts[token] = self._pieces.texts[symbol] if is_read else symbol
        if self.boundary is not None:
            texts[self.boundary] = " "
        return tuple(texts)

    @cached_property
    def other_spaces(self) -> list[int]:
        """The tokens that write only a space, as the boundary does, if there is a boundary."""
        tokens = () if self.boundary is None else self.units.values()
        return [token for token in tokens if self.texts[token].isspace()]

    @cached_property
    def cut_characters(self) -> bool:
        """Tell whether some token holds only a part of a character's bytes."""
        return not set(BYTE_NAMES.values()).isdisjoint("".join(self.texts))

"""Reading a tokenizer's symbols as the text that they write.

Every kind of word mark becomes a space, so any run of tokens is written by joining their texts. A byte that
is no whole character is held as Python's `surrogateescape` holds it.
"""

import codecs
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

WORD_START = "▁"  # sentencepiece's mark

BYTE = re.compile(r"<0x([0-9A-F]{2})>")  # sentencepiece's name for one
BYTE_NAMES = {f"<0x{byte:02X}>": chr(0xDC00 + byte) for byte in range(128, 256)}
WORD_END = "</w>"

_NAMES = {byte: name for name, byte in BYTE_NAMES.items()}
_ATTACHED = (".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re")  # WordPiece writes no space before these
_SPACE = re.compile(r"\s")


class _Marks(NamedTuple):
    """One way of showing where words break."""

    pattern: str  # matches the symbols that show it
    write: Callable[[str], str]
    least_share: float = 0.0  # of the symbols, where a phone's name could match by chance


def _word_piece(symbol: str) -> str:
    if symbol.startswith("##"):
        return symbol[2:]
    if symbol == WORD_START:  # NeMo's older vocabularies have it for a space
        return " "
    return symbol if symbol.startswith(_ATTACHED) else f" {symbol}"


_SENTENCEPIECE = _Marks(f"{WORD_START}.*|.+{WORD_START}", lambda s: s.replace(WORD_START, " "))
_GPT2 = _Marks("Ġ.+", str, 0.005)  # its alphabet of bytes does the work
_MARKS = (
    _SENTENCEPIECE,
    _GPT2,
    _Marks("##.+", _word_piece),
    _Marks(".+@@", lambda s: s[:-2] if s.endswith("@@") else f"{s} "),  # subword-nmt
    _Marks(f".*{WORD_END}", lambda s: s.replace(WORD_END, " ")),
    _Marks(r"_[^\W_]+", lambda s: s.replace("_", " "), 0.1),  # Flashlight
    _Marks(r" \S+", str),  # symbols that are text already
)


def _alphabet(own: Iterable[int], spare: Iterable[int]) -> dict[int, int]:
    """Map each character to its byte. The bytes in `own` stand for themselves, and the rest take `spare`."""
    table = {byte: byte for byte in own}
    return table | dict(zip(spare, (byte for byte in range(256) if byte not in table), strict=False))


_GPT2_BYTES = _alphabet([*range(33, 127), *range(161, 173), *range(174, 256)], range(256, 512))
_ICEFALL_BYTES = _alphabet(
    range(32, 127), (code for code in range(256, 512) if unicodedata.is_normalized("NFKC", chr(code)))
)


class Pieces(NamedTuple):
    texts: dict[str, str]  # by symbol
    marked: int  # how many symbols show a word's edge; none do among letters or phones
    are_bytes: bool  # a character beyond ASCII may be cut anywhere, even if some piece holds it whole


def _are_icefall_bytes(characters: set[int]) -> bool:
    """Its alphabet holds some languages' letters, but those make no sense as UTF-8."""
    if not characters <= _ICEFALL_BYTES.keys():
        return False
    found = {_ICEFALL_BYTES[code] for code in characters}
    following = sum(0x80 <= byte < 0xC0 for byte in found)
    return following >= 32 or (following >= 2 and any(0xE0 <= byte < 0xF0 for byte in found))


def read_pieces(symbols: Collection[str]) -> Pieces:
    """Tell the kind of tokenizer by its ordinary symbols, and read each."""
    counts = {}
    for kind in _MARKS:
        count = sum(map(bool, map(re.compile(kind.pattern).fullmatch, symbols)))
        counts[kind] = count if count >= kind.least_share * len(symbols) else 0
    marks = max(counts, key=counts.__getitem__)
    characters = set(map(ord, "".join(symbols)))
    marked, alphabet = counts[marks], None
    if marks is _GPT2 or characters == _GPT2_BYTES.keys():
        marked, alphabet = max(marked, 2), _GPT2_BYTES
    elif marks is _SENTENCEPIECE and marked and _are_icefall_bytes(characters - {ord(WORD_START)}):
        alphabet = _ICEFALL_BYTES

    def text(symbol: str) -> str:
        if byte := BYTE.fullmatch(symbol):
            return _SPACE.sub(" ", bytes.fromhex(byte[1]).decode(errors="surrogateescape"))
        written = marks.write(symbol) if marked else symbol
        if alphabet and all(ord(character) in alphabet or character == " " for character in written):
            written = written.translate(alphabet).encode("latin-1").decode(errors="surrogateescape")
        return _SPACE.sub(" ", written)

    return Pieces({symbol: text(symbol) for symbol in symbols}, marked, alphabet is not None)


def as_bytes(text: str) -> str:
    """Cut every character beyond ASCII into its bytes."""
    return text.encode(errors="surrogateescape").decode("ascii", errors="surrogateescape")


def as_characters(text: str) -> str:
    """Put bytes together. Those that make no character become U+FFFD, as tokenizers write them."""
    return unicodedata.normalize("NFC", text.encode(errors="surrogateescape").decode(errors="replace"))


def ends_inside_character(text: str) -> bool:
    data = text.encode(errors="surrogateescape")
    return codecs.utf_8_decode(data, "ignore", False)[1] < len(data)


def byte_name(letter: str) -> str:
    """Name a lone byte as sentencepiece does, so that it can be written. Anything else is its own name."""
    return _NAMES.get(letter, letter)

"""Reading a model's tokens from the files that toolkits keep them in."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.files.lines import read_json, read_lines
from plm.text.pieces import WORD_START
from plm.text.symbols import parse_symbols
from plm.text.tokenizer_files import open_piece_model, tokenizer_ids
from plm.text.tokens import BLANK, BLANK_NAMES, Tokens

MAX_TOKENS = 1 << 20

_DISAMBIGUATION = re.compile(r"#\d+")
_fields = re.compile(r"[^ \t]+").findall  # any other space may be a token, or a part of one
_NUMBERED = re.compile(r".+[ \t]\d+\s*")
_SCORED = re.compile(r"(.+)\t(-?\d[\d.e+-]*)\s*")  # a line of sentencepiece's .vocab
_FIRST_ID = re.compile(
    r"(?!madeupword).+[ \t]0\s*"
)  # fairseq pads a dictionary with words that have no count
_FAIRSEQ_MARKS = ["<s>", "<pad>", "</s>", "<unk>"]  # the first is its blank
_TORCHAUDIO_BLANK, _FLASHLIGHT_BLANK = "-", "#"

_Lines = list[tuple[int, str]]
_Layout = tuple[list[str], int | None]  # the symbols, and the blank's column if their names do not show it


def read_tokens(path: str | Path, *, blank: int | str | None = None) -> Tokens:
    """Read a symbol table, a list of tokens, a tokenizer's file or pyctcdecode's `alphabet.json`."""
    suffix = Path(path).suffix.lower()
    if suffix == ".json":
        table = _read_vocabulary(path)
        if Path(path).name == "vocab.json":
            table = _added_tokens(Path(path).parent) | table
        symbols, usual = _in_order(table, path), None
    elif suffix == ".model":
        model = open_piece_model(Path(path))
        symbols, usual = _pieces_layout(model.id_to_piece(list(range(len(model)))))
    else:
        symbols, usual = _text_layout(Path(path))
    return _with_blank(symbols, usual if blank is None else blank, path)


def as_tokens(
    tokens: str | Path | Tokens | Sequence[str] | Mapping[str, int],
    *,
    blank: int | str | None = None,
    source: str = "tokens",
) -> Tokens:
    """Make tokens of a file, of the labels in order, or of a mapping from label to column.

    A `blank` equal to the number of labels is a column after them, as in NeMo and Flashlight.
    """
    if isinstance(tokens, Tokens):
        return tokens if blank is None else _with_blank(tokens.symbols, blank, source)
    if isinstance(tokens, str | Path):
        return read_tokens(tokens, blank=blank)
    if isinstance(tokens, Set) or not all(isinstance(symbol, str) for symbol in tokens):
        raise InputError(f"{source}: expected the labels as texts in order, or a dict from label to column")
    table = (
        {i: symbol for symbol, i in tokens.items()}
        if isinstance(tokens, Mapping)
        else dict(enumerate(tokens))
    )
    return _with_blank(_in_order(table, source), blank, source)


def _with_blank(symbols: Sequence[str], blank: int | str | None, source: str | Path) -> Tokens:
    if blank == len(symbols):
        symbols = [*symbols, BLANK]
    tokens = Tokens.from_symbols(symbols, blank=blank, source=str(source))
    if list(symbols[:4]) == _FAIRSEQ_MARKS and " " in symbols:  # in Omnilingual ASR a bar is only a letter
        return replace(tokens, boundary=symbols.index(" "))
    return tokens


def _in_order(table: dict[int, str], source: str | Path) -> list[str]:
    if not table:
        raise InputError(f"{source}: holds no tokens")
    if missing := set(range(len(table))) - table.keys():
        raise InputError(f"{source}: no token has id {min(missing)}; ids must run from 0 without gaps")
    symbols = [table[index] for index in range(len(table))]
    while symbols and _DISAMBIGUATION.fullmatch(symbols[-1]):  # icefall's; they are not model outputs
        symbols.pop()
    return symbols


def _text_layout(path: Path) -> _Layout:
    """Tell by its lines which toolkit wrote a file. A line of one space is a token."""
    filled = ((number, line) for number, line in read_lines(path) if _fields(line) or line == " ")
    if len(lines := list(islice(filled, MAX_TOKENS + 1))) > MAX_TOKENS:
        raise InputError(f"{path}: there may be up to {MAX_TOKENS:,} tokens")
    scored = [match for _, line in lines if (match := _SCORED.fullmatch(line))]
    if len(scored) == len(lines) and any(match[2].startswith("-") for match in scored):
        return _pieces_layout([match[1] for match in scored])
    if not any(_NUMBERED.fullmatch(line) for _, line in lines):
        return _list_layout(lines, path)
    if path.match("dict.*") and not any(_FIRST_ID.fullmatch(line) for _, line in lines):
        # fairseq's dictionary has counts in place of ids, and leaves its marks out.
        return [*_FAIRSEQ_MARKS, *(_fields(line)[0] for _, line in lines if line != " ")], 0
    symbols = _in_order(parse_symbols(lines, path, _fields), path)
    return symbols, _fairseq_blank(symbols)


def _list_layout(lines: _Lines, path: Path) -> _Layout:
    """Read a token from each line. As in Flashlight, any others on the line are more names for it."""
    seen: set[str] = set()
    for number, line in lines:
        for name in _fields(line):
            if name in seen:
                raise InputError(
                    f"{path}:{number}: token {name[:60]!r} appears twice; is it a list of tokens?"
                )
            seen.add(name)
    symbols = _in_order(dict(enumerate((_fields(line) or [line])[0] for _, line in lines)), path)
    if any(name in symbols for name in BLANK_NAMES):
        return symbols, _fairseq_blank(symbols)
    if symbols[:1] == [_TORCHAUDIO_BLANK]:
        return symbols, 0
    if symbols[-1:] == [_FLASHLIGHT_BLANK]:
        return symbols, len(symbols) - 1
    if path.match("*vocab.txt") and not {"<unk>", "[UNK]"} & seen and any(s.startswith("##") for s in seen):
        # NeMo writes a sentencepiece model in WordPiece's manner, and leaves out its first piece.
        pieces = (s[2:] if s.startswith("##") else WORD_START + s.removeprefix(WORD_START) for s in symbols)
        symbols = ["<unk>", *pieces]
    return symbols, len(symbols)


def _pieces_layout(pieces: list[str]) -> _Layout:
    """A sentencepiece model has the blank among its first pieces, or leaves it to a last column."""
    if pieces[:4] == _FAIRSEQ_MARKS:
        return pieces, 0
    named = {*pieces[:1], *(piece for piece in pieces if piece != "<pad>")}  # NeMo's <pad> is only a piece
    return pieces, None if named.intersection(BLANK_NAMES) else len(pieces)


def _fairseq_blank(symbols: list[str]) -> int | None:
    """Omnilingual ASR's tokens are in fairseq's order, and their <pad> is not the blank."""
    return 0 if symbols[:4] == _FAIRSEQ_MARKS and not set(symbols[4:]).intersection(BLANK_NAMES) else None


def _added_tokens(folder: Path) -> dict[int, str]:
    """Read those marks in transformers' added_tokens.json, such as <s>, that are outputs of the model."""
    added, config = folder / "added_tokens.json", folder / "config.json"
    if not (added.is_file() and config.is_file()):
        return {}
    size = fields.get("vocab_size") if isinstance(fields := read_json(config), dict) else None
    return {i: symbol for i, symbol in _read_vocabulary(added).items() if isinstance(size, int) and i < size}


def _read_vocabulary(path: str | Path) -> dict[int, str]:
    content: Any = read_json(path)
    if isinstance(content, dict) and isinstance(content.get("model"), dict):
        content = tokenizer_ids(content, path)
    elif isinstance(content, dict) and isinstance(content.get("labels"), list):
        content = content["labels"]
    if isinstance(content, list) and all(isinstance(symbol, str) for symbol in content):
        return dict(enumerate(content))
    if isinstance(content, dict) and all(isinstance(index, int) for index in content.values()):
        if shared := [index for index, count in Counter(content.values()).items() if count > 1]:
            raise InputError(f"{path}: id {shared[0]} appears twice")
        return {index: symbol for symbol, index in content.items()}
    raise InputError(f"{path}: expected one JSON object from token to id, or a list of tokens")

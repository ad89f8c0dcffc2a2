"""Reading a model's tokens from the files that toolkits keep them in."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from plm.errors import InputError
from plm.files.lines import read_json
from plm.text.symbols import read_symbols
from plm.text.tokens import Tokens

_DISAMBIGUATION = re.compile(r"#\d+")


def read_tokens(path: str | Path, *, blank: int | str | None = None) -> Tokens:
    """Read a `tokens.txt`, a Hugging Face `vocab.json`, or pyctcdecode's `alphabet.json`."""
    table = _read_vocabulary(path) if Path(path).suffix.lower() == ".json" else read_symbols(path)
    if Path(path).name == "vocab.json":
        table = _added_tokens(Path(path).parent) | table
    return _from_table(table, blank, path)


def as_tokens(
    tokens: str | Path | Tokens | Sequence[str] | Mapping[str, int], *, blank: int | str | None = None
) -> Tokens:
    """Make tokens of a file, of the labels in order, or of a mapping from label to column."""
    if isinstance(tokens, Tokens):
        return tokens if blank is None else Tokens.from_symbols(tokens.symbols, blank=blank)
    if isinstance(tokens, str | Path):
        return read_tokens(tokens, blank=blank)
    table = (
        {i: symbol for symbol, i in tokens.items()}
        if isinstance(tokens, Mapping)
        else dict(enumerate(tokens))
    )
    return _from_table(table, blank, "tokens")


def _from_table(table: dict[int, str], blank: int | str | None, path: str | Path) -> Tokens:
    if not table:
        raise InputError(f"{path}: holds no tokens")
    if missing := set(range(len(table))) - table.keys():
        raise InputError(f"{path}: no token has id {min(missing)}; ids must run from 0 without gaps")
    symbols = [table[index] for index in range(len(table))]
    while symbols and _DISAMBIGUATION.fullmatch(symbols[-1]):  # icefall's; they are not model outputs
        symbols.pop()
    return Tokens.from_symbols(symbols, blank=blank, source=str(path))


def _added_tokens(folder: Path) -> dict[int, str]:
    """Read those marks in transformers' added_tokens.json, such as <s>, that are outputs of the model."""
    added, config = folder / "added_tokens.json", folder / "config.json"
    if not (added.is_file() and config.is_file()):
        return {}
    size = fields.get("vocab_size") if isinstance(fields := read_json(config), dict) else None
    return {i: symbol for i, symbol in _read_vocabulary(added).items() if isinstance(size, int) and i < size}


def _read_vocabulary(path: str | Path) -> dict[int, str]:
    content = read_json(path)
    if isinstance(content, dict) and isinstance(content.get("labels"), list):
        content = content["labels"]
    if isinstance(content, list) and all(isinstance(symbol, str) for symbol in content):
        return dict(enumerate(content))
    if isinstance(content, dict) and all(isinstance(index, int) for index in content.values()):
        if shared := [index for index, count in Counter(content.values()).items() if count > 1]:
            raise InputError(f"{path}: id {shared[0]} appears twice")
        return {index: symbol for symbol, index in content.items()}
    raise InputError(f"{path}: expected one JSON object from token to id, or a list of tokens")

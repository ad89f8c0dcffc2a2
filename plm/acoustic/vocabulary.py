"""A Hugging Face CTC model's tokens: from its tokenizer, or from its files with no need of transformers."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from plm.acoustic.configuration import stated_blank
from plm.acoustic.external import plain_tokens, usual_boundary
from plm.acoustic.hub import CONFIG, model_file, model_table, refusal
from plm.errors import InputError
from plm.text.token_files import MAX_TOKENS, as_tokens
from plm.text.tokenizer_files import tokenizer_ids
from plm.text.tokens import Tokens

VOCABULARY = "vocab.json"
TOKENIZER = "tokenizer.json"

_CHOICES_SHOWN = 8


@dataclass(frozen=True)
class Vocabulary:
    source: str
    ids: dict[str, int]
    blank: int | None  # the tokenizer's padding token
    boundary: str | None
    is_lower_case: bool
    adapter: str | None = None  # the language that was chosen, of a model that has several

    def tokens(self, outputs: int | None, config: Mapping[str, Any]) -> Tokens:
        """The arguments are the network's. Outputs past the vocabulary are marks that the tokenizer added."""
        outputs = outputs or max(self.ids.values()) + 1
        if not 0 < outputs <= MAX_TOKENS:
            raise InputError(f"{self.source}: has {outputs:,} tokens; there may be from 1 to {MAX_TOKENS:,}")
        padding = config.get("pad_token_id")
        # The configuration describes one language only.
        stated = (self.blank, padding) if self.adapter else (stated_blank(config), padding, self.blank)
        blank = next((index for index in stated if index is not None), None)
        if type(blank) is not int or not 0 <= blank < outputs:
            key = "pad_token_id" if stated_blank(config) is None else "blank_token_id"
            raise InputError(f"{self.source}: {key} in config.json must be the blank's id, not {blank}")
        symbols = {i: symbol.lower() if self.is_lower_case else symbol for symbol, i in self.ids.items()}
        return plain_tokens([symbols.get(i) for i in range(outputs)], blank, self.boundary, self.source)


def model_tokens(vocabulary: Vocabulary, blank: int | str | None = None) -> Tokens:
    """Return the tokens that the network has outputs for, as far as its configuration tells."""
    config = model_table(vocabulary.source, CONFIG)
    size = config.get("vocab_size")
    outputs = size if type(size) is int and not vocabulary.adapter else None
    return vocabulary.tokens(outputs, config) if blank is None else as_tokens(vocabulary.ids, blank=blank)


def tokenizer_tokens(tokenizer: Any, config: Mapping[str, Any], blank: int | str | None = None) -> Tokens:
    """A tokenizer may have been changed since it was loaded, so its own padding token overrules `config`."""
    vocabulary = _of_tokenizer(tokenizer)
    if blank is None:
        return vocabulary.tokens(None, {"blank_token_id": stated_blank(config)})
    return as_tokens(vocabulary.ids, blank=blank)


def _of_tokenizer(tokenizer: Any) -> Vocabulary:
    # After MMS's change of language, `get_vocab` can still hold the marks of the language before.
    own, ids = getattr(tokenizer, "encoder", None) or {}, tokenizer.get_vocab()
    if backend := getattr(tokenizer, "backend_tokenizer", None):
        ids = tokenizer_ids(json.loads(backend.to_str()), "the tokenizer")
    taken = set(own.values())
    ids = {symbol: i for symbol, i in ids.items() if i not in taken} | own
    boundary = getattr(tokenizer, "word_delimiter_token", usual_boundary(ids))
    is_lower_case = bool(getattr(tokenizer, "do_lower_case", False))
    return Vocabulary("the tokenizer", ids, ids.get(tokenizer.pad_token), boundary, is_lower_case)


def read_vocabulary(name: str, lang: str | None, way_out: str = "give --lang") -> Vocabulary:
    """Read the files directly, since the phoneme tokenizer needs a speech synthesiser to list its tokens."""
    ids, adapter = model_table(name, VOCABULARY) or _pieces(name), None
    if not ids:
        raise refusal(name, "tokens", "has no vocab.json; name a model that was fine-tuned with CTC")
    tokenizer = model_table(name, "tokenizer_config.json")
    if all(isinstance(value, dict) for value in ids.values()):
        adapter = _choose_language(name, list(ids), lang, way_out)
        ids = ids[adapter]
    elif isinstance(added := tokenizer.get("added_tokens_decoder"), dict):
        taken = set(map(str, ids.values()))
        marks = {_content(mark): i for i, mark in added.items() if i not in taken}
        ids = {mark: int(i) for mark, i in marks.items() if mark and i.isdecimal() and len(i) < 9} | ids
    if not ids or not all(type(index) is int and index >= 0 for index in ids.values()):
        raise InputError(f"{name}: vocab.json must map each token to its id; copy the model again")
    blank = ids.get(_content(tokenizer.get("pad_token", "<pad>")) or "", ids.get("[PAD]"))
    boundary = _content(tokenizer.get("word_delimiter_token", usual_boundary(ids)))
    return Vocabulary(name, ids, blank, boundary, bool(tokenizer.get("do_lower_case")), adapter)


def piece_tokenizer(name: str) -> Any:
    """Open the `tokenizers` library's file, if there is one. Models of word pieces have no other."""
    if not (path := model_file(name, TOKENIZER)):
        return None
    from tokenizers import Tokenizer

    try:
        return Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"{path}: damaged ({error}); copy the model again") from error


def _pieces(name: str) -> dict[str, Any]:
    description = model_table(name, TOKENIZER)
    return description and tokenizer_ids(description, f"{name}/{TOKENIZER}")


def _content(mark: Any) -> str | None:
    mark = mark.get("content") if isinstance(mark, dict) else mark
    return mark if isinstance(mark, str) else None


def _choose_language(name: str, languages: list[str], lang: str | None, way_out: str) -> str:
    if lang in languages or (lang is None and len(languages) == 1):
        return lang or languages[0]
    choices = languages
    if lang and len(languages) > _CHOICES_SHOWN:
        variants = [code for code in languages if code.startswith(lang)]  # such as srp-script_latin
        choices = variants or get_close_matches(lang, languages, _CHOICES_SHOWN, 0)
    shown = ", ".join(choices[:_CHOICES_SHOWN])
    if len(languages) > _CHOICES_SHOWN:
        shown = f"the {len(languages)} in its vocab.json, such as {shown}"
    problem = f"has no adapter for {lang!r}" if lang else "has an adapter for each language"
    raise InputError(f"{name}: {problem}; {way_out} one of {shown}")

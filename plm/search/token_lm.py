"""Recognising an n-gram model whose words are an acoustic model's own tokens."""

import unicodedata
from collections.abc import Mapping

import numpy as np

from plm.lexicon.folding import PUNCTUATION
from plm.ngram.model import SPECIAL_WORDS, UNK
from plm.text.tokens import BOUNDARY_NAMES, Tokens

PASSES = -1  # stands for a token that the LM is not asked about
LEAST_LOGP = -20.0  # an ARPA file with no <unk> would rule out the tokens that it lacks

_NEMO_OFFSET = 100  # NeMo writes token i as the character of code 100 + i
_MOST = 0.9  # of the LM's words must be tokens
_STRAY = 1000  # characters of its text that an LM may hold beside them


def token_words(tokens: Tokens, ids: Mapping[str, int]) -> np.ndarray | None:
    """Return each token's word in the LM that has these `ids`, or None if it is an LM of words."""
    if len(ids) > 2 * len(tokens) + _STRAY:
        return None
    words = ids.keys() - set(SPECIAL_WORDS)
    plain = list(tokens.symbols)
    if tokens.boundary is not None:
        plain[tokens.boundary] = next((name for name in BOUNDARY_NAMES if name in ids), " ")
    # Every word of a small LM may be a token too, so it must also have the tokens' marks of word breaks.
    is_marked = any(
        name in words and text and name != text.strip()
        for name, text in zip(plain, tokens.texts, strict=True)
    )
    fitting = words.intersection(plain) | {word for word in words if len(word) == 1}
    if is_marked and len(fitting) >= _MOST * len(words):
        return _numbered(tokens, plain, ids)
    offset = [unicodedata.normalize("NFC", chr(_NEMO_OFFSET + token)) for token in range(len(tokens))]
    is_nemo = tokens.are_pieces and words and len(words.intersection(offset)) >= _MOST * len(words)
    # An LM of Chinese characters may lie within the codes of a large vocabulary, but is made of its texts.
    if is_nemo and (len(words) < 1000 or len(words.intersection(plain)) < len(words) / 2):
        return _numbered(tokens, offset, ids)
    return None


def _numbered(tokens: Tokens, names: list[str], ids: Mapping[str, int]) -> np.ndarray:
    """Where the LM lacks a token, it sees the same in small letters, or nothing of punctuation."""
    known = {name.lower(): word for name, word in ids.items() if len(name) == 1 and not tokens.are_pieces}
    known |= {text: ids[name] for name, text in zip(names, tokens.texts, strict=True) if name in ids}

    def nearest(text: str) -> int:
        bare = PUNCTUATION.sub("", text)
        return known.get(bare.lower(), UNK) if bare.strip() else PASSES

    words = [
        ids[name] if name in ids else nearest(text) for name, text in zip(names, tokens.texts, strict=True)
    ]
    return np.array(words, np.int32)

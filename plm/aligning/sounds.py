"""What a token is likely to sound like, from its symbol alone."""

from functools import cache
from itertools import groupby

import regex
from anyascii import anyascii

# Each kind's letters, and its usual level in the three bands of `plm.aligning.spectra`.
_KINDS = (
    ("aeiouy", (0.85, 0.85, 0.70)),
    ("mn", (0.85, 0.60, 0.45)),
    ("lrjw", (0.80, 0.70, 0.55)),
    ("bdgv", (0.70, 0.50, 0.45)),
    ("ptkcq", (0.45, 0.40, 0.40)),
    ("szx", (0.45, 0.40, 0.80)),
    ("fh", (0.45, 0.45, 0.55)),
    ("", (0.40, 0.35, 0.30)),  # the dying away of a word before a pause
    ("", (0.15, 0.15, 0.15)),
)
LEVELS = [levels for _, levels in _KINDS]
FADE, PAUSE = len(_KINDS) - 2, len(_KINDS) - 1
KIND = {letter: kind for kind, (letters, _) in enumerate(_KINDS) for letter in letters}

_UNSOUNDED = regex.compile(r"[^a-z]|(?<=[a-z])h")
_MODIFIERS = regex.compile(r"\p{Lm}")
_MIDDLING = "l"  # stands for a token with no letter, such as an apostrophe


@cache
def sounds_of(symbol: str) -> str:
    """Return a Latin letter for each sound in a token of any script: `t͡ʃʰ` has two, and so has `the`."""
    letters = _UNSOUNDED.sub("", anyascii(_MODIFIERS.sub("", symbol)).lower())
    return "".join(next(run) for _, run in groupby(letters, KIND.get)) or _MIDDLING

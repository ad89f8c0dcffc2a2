"""Words of any script in the letters a to z, by uroman, which MMS's aligner also learnt from."""

import re
from functools import cache
from typing import Any

_OTHER = re.compile(r"[^a-z']")


@cache
def _uroman() -> Any:
    from uroman import Uroman

    return Uroman()  # it reads its tables, which takes seconds


def romanise(word: str, lang: str | None = None) -> str:
    """Keep only those letters and the apostrophe. A language's ISO 639-3 code selects its own rules."""
    if not word.isascii():
        word = _uroman().romanize_string(word, lcode=lang)
    return _OTHER.sub("", word.lower())

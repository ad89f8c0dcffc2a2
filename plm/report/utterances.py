"""Each utterance's alignment and lattice, as the data that the page's script reads."""

import math
import unicodedata
from collections.abc import Sequence
from typing import Any

from plm.lattice.lattice import Lattice
from plm.lattice.oracle import oracle_errors
from plm.lattice.word import Word
from plm.report.drawing import lay_out
from plm.scoring.alignment import align

Entry = tuple[dict[str, Any], dict[str, Any]]

LATTICE_NOTE = (
    "A lattice is drawn with its likeliest paths only. The best runs along the middle, and each word has its "
    "share of the probability of the paths drawn."
)


def entry(key: str, reference: Sequence[str], words: Sequence[Word], lattice: Lattice, scale: float) -> Entry:
    """Return what is listed, and what is read only when the utterance is opened.

    A caller may add a `remark` and `flagged` to the first, and `audio` to the second.
    """
    heard = [word.word for word in words]
    listed = {"id": key, "pairs": align(reference, heard), "rtl": _right_to_left([*reference, *heard])}
    return listed, {
        "words": [
            [
                _rounded(word.begin),
                _rounded(word.end),
                _rounded(word.confidence or 0.0),
                " ".join(word.pronunciation),
            ]
            for word in words
        ],
        "nodes": [
            [x.word, x.column, x.lane, _rounded(x.share), _rounded(x.begin), _rounded(x.end), x.following]
            for x in lay_out(lattice, scale)
        ],
        "arcs": lattice.num_word_arcs,
        "oracle": int(oracle_errors(lattice, reference)),
    }


def _rounded(value: float) -> float | None:
    return round(float(value), 3) if math.isfinite(value) else None


def _right_to_left(words: Sequence[str]) -> bool:
    """Judge the direction by most letters, since a sentence may open with a foreign name."""
    kinds = [unicodedata.bidirectional(letter) for word in words for letter in word]
    return kinds.count("R") + kinds.count("AL") > kinds.count("L")

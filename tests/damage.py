"""Seeded damage to sample files. PLM_FUZZ=50 tries fifty times as many."""

import os
import random
import re

from plm.errors import InputError

_TOKEN = re.compile(rb'"[^"\n]*"|[\w.]+|\s+|.', re.DOTALL)
_PIECES = [
    *(bytes([byte]) for byte in b"\"'\\\t\n\r ,;:|<>[]{}()=-#*./&\0\xff"),
    *b'0 -1 1e999 nan null true [] {} "" "\\ud800" [[]] &#0; ../ <a> </a>'.split(),
    *(text.encode() for text in ("²", "४", "\u0301", "\ufeff", "\u2028", "\xa0")),
    b"9" * 400,
    b"9" * 5000,
    b"[" * 3000,
]


def damaged(data, rng):
    tokens = _TOKEN.findall(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, other = rng.randrange(len(tokens) + 1), rng.randrange(len(tokens) + 1)
        new = rng.choice([[], [rng.choice(_PIECES)], [rng.choice(_PIECES)], [rng.randbytes(2)], None, None])
        new = tokens[other : other + rng.choice([1, 1, 12])] if new is None else new
        tokens[at : at + rng.choice([0, 1, 1, 1, 1, 8, len(tokens)])] = new
    return b"".join(tokens)


def fuzz(path, data, read, count=30):
    """`read(path)` must take `data`, and must take each damaged copy or refuse it in one line."""
    path.write_bytes(data)
    read(path)
    for seed in range(count * int(os.environ.get("PLM_FUZZ", 1))):
        path.write_bytes(damaged(data, random.Random(f"{len(data)} {seed}")))
        try:
            read(path)
        except InputError as error:
            assert "\n" not in str(error)

"""The assertions of the peers' suites that plm does not meet, with the reason, by file and line."""

from collections.abc import Callable
from typing import NamedTuple

from plm.errors import InputError
from plm.scoring.rates import word_errors

_LINE = "the fake friend of the family, like the"  # what CTCDecoder's handwriting says


class Dispute(NamedTuple):
    reason: str
    instead: Callable = lambda *_: True  # of the assertion's arguments: what must hold in its place
    error: type = AssertionError

    def holds(self, error, arguments):
        return isinstance(error, self.error) and self.instead(*arguments)


def _gives(text):
    return lambda first, second: text in (first, second)


def _errors(text):
    return word_errors({"line": _LINE.split()}, {"line": text.split()}).total


_PRIVATE = Dispute("It looks at pyctcdecode's own registry of models, or at its use of a process pool.")
_COUNT = "It counts the texts that pyctcdecode's own scores and pruning leave; plm's lattice keeps more."
_BEST = Dispute(_COUNT, lambda theirs, ours: [beams[:1] for beams in ours] == theirs)
_ACDC = Dispute(
    'Summed over all 7⁶ paths, "acb" has a probability of 0.00225 and "acdc" 0.00200: a search error.',
    _gives("acb"),
)
_A_A = Dispute(
    "The LM has no weight, and over all paths `a a` has a probability of 0.0024, `a` 0.0034 and `'a` 0.0076. "
    "plm lets punctuation pass through an LM that lacks it.",
    _gives("'a"),
)

_BY_FILE = {
    "test_decoder.py": {
        (289, 292, 308, 376): _PRIVATE,
        (375, 379, 383): _BEST,
        (424, 501, 511): Dispute(_COUNT, lambda ours, theirs: ours > theirs),
        (449,): Dispute(
            "The LM gives both texts 1e-10, and 0.16 nats decide. plm's spelling model breaks the tie.",
            _gives("bugs bunny"),
        ),
        (668,): Dispute(
            '"bugny" is neither a hot word nor the likeliest text; the beam had lost that.',
            _gives("bunny bunny"),
        ),
        (799,): Dispute("It sets weights to any float, such as NaN, which plm refuses.", error=InputError),
    },
    "test_decode.py": {(44, 74, 90, 138, 186): _ACDC, (64, 114, 115, 159): _A_A},
    "test_real_example.py": {
        (82,): Dispute(
            'The line says "like the", so "lie th" is that decoder\'s own error.',
            lambda ours, theirs: _errors(ours) <= _errors(theirs),
        ),
        (99,): Dispute("It scores a given text, which is not decoding."),
    },
}
DISPUTED = {
    (file, line): dispute
    for file, disputes in _BY_FILE.items()
    for lines, dispute in disputes.items()
    for line in lines
}

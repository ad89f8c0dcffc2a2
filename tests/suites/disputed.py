"""The assertions of the peers' suites that plm does not meet, with the reason, by file and line."""

from collections.abc import Callable
from typing import NamedTuple

from plm.errors import InputError


class Dispute(NamedTuple):
    reason: str
    instead: Callable = lambda *_: True  # of the assertion's arguments: what must hold in its place
    error: type = AssertionError

    def holds(self, error, arguments):
        return isinstance(error, self.error) and self.instead(*arguments)


def _gives(text):
    return lambda first, second: text in (first, second)


_PRIVATE = Dispute("It looks at pyctcdecode's own registry of models, or at its use of a process pool.")
_COUNT = "It counts the texts that pyctcdecode's own scores and pruning leave; plm's lattice keeps more."
_BEST = Dispute(_COUNT, lambda theirs, ours: [beams[:1] for beams in ours] == theirs)
_ACDC = Dispute(
    'Summed over all 7⁶ paths, "acb" has a probability of 0.00225 and "acdc" 0.00200: a search error.',
    _gives("acb"),
)
_A_A = Dispute(
    'Summed over all paths, "a" has a probability of 0.0034 and "a a" 0.0024, and the LM has no weight.',
    _gives("a"),
)

_BY_FILE = {
    "test_decoder.py": {
        (289, 292, 308, 376): _PRIVATE,
        (375, 379, 383): _BEST,
        (424, 501, 511): Dispute(_COUNT, lambda ours, theirs: ours > theirs),
        (668,): Dispute(
            '"bugny" is neither a hot word nor the likeliest text; the beam had lost that.',
            _gives("bunny bunny"),
        ),
        (792,): Dispute("It sets weights of NaN and 1e308, which plm refuses.", error=InputError),
    },
    "test_decode.py": {(44, 74, 90, 138, 186): _ACDC, (61, 114, 115, 160): _A_A},
    "test_real_example.py": {
        (99,): Dispute("It scores a given text, which is not decoding."),
    },
}
DISPUTED = {
    (file, line): dispute
    for file, disputes in _BY_FILE.items()
    for lines, dispute in disputes.items()
    for line in lines
}

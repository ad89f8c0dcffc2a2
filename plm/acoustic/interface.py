"""What every acoustic model offers, ours or anyone's."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np

from plm.text.tokens import Tokens


class Acoustic(Protocol):
    @property
    def tokens(self) -> Tokens: ...

    @property
    def sample_rate(self) -> int: ...

    @property
    def frame_seconds(self) -> float: ...

    def posteriors(self, utterances: Iterable[tuple[str, np.ndarray]]) -> Iterator[tuple[str, np.ndarray]]:
        """Turn distinct ids and mono float32 samples into (frames, tokens) log-posteriors, in order."""

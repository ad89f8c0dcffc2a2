"""Someone else's network as an acoustic model, for audio of any length."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from plm.acoustic.posteriors import log_softmax
from plm.errors import InputError
from plm.text.pieces import WORD_START
from plm.text.symbols import BOUNDARY
from plm.text.tokens import BLANK, Tokens

Scorer = Callable[[np.ndarray], np.ndarray]  # from samples to (frames, tokens) logits

WINDOW_SECONDS = 30.0  # attention's cost grows with the square, and few models were trained on more
OVERLAP_SECONDS = 6.0

_SHORTEST_SECONDS = 0.2  # convolutions refuse less than their span
_PROBE_SECONDS = 0.96  # a whole number of frames of every usual length
_PAUSE_FRAMES = 5


def measure(scorer: Scorer, sample_rate: int, source: str) -> tuple[int, int]:
    """Measure the samples in a frame and the number of outputs, which exports do not state reliably."""
    extra, least = round(_PROBE_SECONDS * sample_rate), round(_PROBE_SECONDS * sample_rate / 3)
    noise = np.random.default_rng(0).normal(0, 0.01, least + extra).astype(np.float32)
    short, long = scorer(noise[:least]), scorer(noise)
    if long.ndim != 2 or len(long) <= len(short):
        raise InputError(f"{source}: does not give a row of scores for each frame; name a CTC model")
    return round(extra / (len(long) - len(short))), long.shape[1]


def usual_boundary(symbols: Container[str]) -> str:
    """Name the token between words of a model that does not say. Beside a space, a bar is only a letter."""
    return " " if " " in symbols else BOUNDARY


def plain_tokens(symbols: Sequence[str | None], blank: int, boundary: str | None, source: str) -> Tokens:
    """Name the tokens so that a `tokens.txt` of them shows which is the blank and which divides words."""
    if any(symbol and " " in symbol and symbol.strip() for symbol in symbols):  # pieces that are text already
        symbols = [symbol and symbol.replace(" ", WORD_START) for symbol in symbols]
    delimiter = boundary if boundary and boundary in symbols else " "
    names: dict[str, None] = {}
    for index, symbol in enumerate(symbols):
        name = BOUNDARY if symbol == delimiter else symbol or ""
        is_taken = (
            name in names or name == BLANK or (name == symbol == BOUNDARY and boundary not in (name, None))
        )
        if index == blank:
            name = BLANK
        elif is_taken or name.split() != [name]:
            name = f"<unused{index}>"
        names[name] = None
    return Tokens.from_symbols(list(names), blank=blank, source=source)


@dataclass(frozen=True)
class ExternalModel:
    """Each utterance runs alone: many of these networks hear the padding of a batch."""

    scorer: Scorer
    tokens: Tokens
    sample_rate: int
    hop: int  # samples in a frame

    @property
    def frame_seconds(self) -> float:
        return self.hop / self.sample_rate

    def posteriors(self, utterances: Iterable[tuple[str, np.ndarray]]) -> Iterator[tuple[str, np.ndarray]]:
        """Turn distinct ids and mono float32 samples into (frames, tokens) log-posteriors, in order."""
        for key, samples in utterances:
            yield key, np.concatenate(list(self._pieces(samples)))

    def _pieces(self, samples: np.ndarray) -> Iterator[np.ndarray]:
        """Windows overlap, and one hands over to the next where both hear a pause."""
        window, overlap = (round(x / self.frame_seconds) for x in (WINDOW_SECONDS, OVERLAP_SECONDS))
        step, size = window - overlap, window * self.hop
        current, done = self._window(samples[:size]), 0
        for start in range(step * self.hop, len(samples) - overlap * self.hop, step * self.hop):
            following = self._window(samples[start : start + size])
            first, last = overlap // 3, 2 * overlap // 3  # away from either's edge
            blank = self.tokens.blank
            both = current[step + first : step + last, blank] + following[first:last, blank]
            pauses = np.convolve(both, np.ones(_PAUSE_FRAMES), "valid")
            join = first + int(pauses.argmax()) + _PAUSE_FRAMES // 2
            yield current[done : step + join]
            current, done = following, join
        yield current[done:]

    def _window(self, samples: np.ndarray) -> np.ndarray:
        frames = len(samples) // self.hop
        if not frames or not samples.any():  # some networks find words in digital silence
            certain = np.where(np.arange(len(self.tokens)) == self.tokens.blank, 0, -30).astype(np.float32)
            return np.tile(certain, (frames, 1))
        if (lacking := round(_SHORTEST_SECONDS * self.sample_rate) - len(samples)) > 0:
            return log_softmax(self.scorer(np.pad(samples, (0, lacking)))[:frames])
        return log_softmax(self.scorer(samples))

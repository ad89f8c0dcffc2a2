"""Labelling untranscribed speech with the decoder's own words, and keeping what is fit to learn from."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from plm.corpora.manifests import record_lines
from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.files.formats import Format
from plm.files.lines import read_lines
from plm.lexicon.entries import Lexicon, Pronunciation
from plm.recipe.schedule import RoundPlan
from plm.text.tokens import Tokens

if TYPE_CHECKING:
    from plm.pipeline.decoder import Decoder

log = logging.getLogger(__name__)

LABELS = Format("pseudo-labels", 1)

_BATCH = 64  # utterances whose posteriors and lattices are in memory at a time
_SLOWEST = 0.4  # of dev's median rate of phones; music and noise give only a stray word


class Label(NamedTuple):
    key: str
    words: Sequence[tuple[str, Pronunciation]]  # with the phones that were heard, in the lexicon or not
    seconds: float
    score: float  # the acoustic model's log-probability of these phones, for each of them

    @property
    def pace(self) -> float:
        return sum(len(phones) for _, phones in self.words) / self.seconds


def label(decoder: "Decoder", posteriors: Iterable[tuple[str, np.ndarray]], jobs: int) -> Iterator[Label]:
    """Yield a label for each utterance in which whole words are heard."""
    for batch in map(dict, batched(posteriors, _BATCH)):
        for key, result in decoder.decode_all(batch, jobs=jobs):
            if isinstance(result, InputError) or result.partial or not result.words:
                continue
            words = [(word.word, tuple(word.pronunciation)) for word in result.words]
            score = _score(batch[key], [phones for _, phones in words], decoder.tokens)
            yield Label(key, words, len(batch[key]) * decoder.frame_seconds, score)


def _score(posteriors: np.ndarray, words: Sequence[Pronunciation], tokens: Tokens) -> float:
    """This is low both where the model is unsure and where the LM overruled it."""
    import torch

    between = [] if tokens.boundary is None else [tokens.boundary]
    target = [token for word in words for token in (*between, *map(tokens.units.__getitem__, word))]
    target = target[len(between) :]
    frames = torch.as_tensor(posteriors, dtype=torch.float32)
    lengths = torch.tensor(len(frames)), torch.tensor(len(target))
    return -torch.nn.functional.ctc_loss(frames, torch.tensor(target), *lengths, tokens.blank).item()


def select(labels: Sequence[Label], dev: Sequence[Label], plan: RoundPlan) -> list[Label]:
    """Keep the surest of the labels that are plausible beside dev's, which are surely of the language."""
    if not (dev := [one for one in dev if np.isfinite(one.score)]):
        return []
    scores = np.array([one.score for one in dev])
    lowest, slowest = (
        np.median(scores) - plan.doubt * scores.std(),
        _SLOWEST * np.median([one.pace for one in dev]),
    )
    plausible = [one for one in labels if one.score >= lowest and one.pace >= slowest]
    plausible.sort(key=lambda one: (-one.score, one.key))
    seconds = np.cumsum([0.0, *(one.seconds for one in plausible)])
    kept = plausible[: np.searchsorted(seconds, plan.keep * seconds[-1])]
    log.info(
        "words were heard in %.1f minutes; %.1f are plausible, and the surest %.1f are kept",
        sum(one.seconds for one in labels) / 60,
        seconds[-1] / 60,
        seconds[len(kept)] / 60,
    )
    return kept


def write_labels(path: Path, labels: Sequence[Label]) -> None:
    """Scores are left out, so that the file changes only if a student would learn something else."""
    utterances = {
        one.key: [" ".join((word, *phones)) for word, phones in one.words] for one in sorted(labels)
    }
    LABELS.write(path, seconds=round(sum(one.seconds for one in labels)), utterances=utterances)


def read_labels(path: Path) -> tuple[Mapping[str, Sequence[str]], float]:
    """Return each utterance's words, as lines of a lexicon, and the seconds that they last in all."""
    fields = LABELS.read(path)
    return fields["utterances"], fields["seconds"]


def write_labelled_cuts(cuts: Path, labels: Mapping[str, Sequence[str]], out: Path) -> Lexicon:
    """Write the cuts that have a label, and return their lexicon, whose words number the pronunciations."""
    numbers: dict[Pronunciation, str] = {}
    with atomic_write(out) as file:
        for cut in (json.loads(line) for _, line in read_lines(cuts) if line):
            if cut["id"] in labels:
                heard = (tuple(entry.split(" ")[1:]) for entry in labels[cut["id"]])
                words = [numbers.setdefault(phones, str(len(numbers))) for phones in heard]
                cut["supervisions"][0]["text"] = " ".join(words)
                file.writelines(record_lines([cut]))
    return {number: [phones] for phones, number in numbers.items()}

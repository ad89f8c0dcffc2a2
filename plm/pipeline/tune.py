"""Finding a decoder's settings on a development set."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from plm.errors import InputError
from plm.lattice.lattice import Lattice
from plm.lattice.weights import Weights
from plm.pipeline.decoder import Decoder
from plm.pipeline.risk import Candidates
from plm.pipeline.settings import Settings
from plm.pipeline.transcript import Transcript
from plm.scoring.rates import word_errors

log = logging.getLogger(__name__)

References = Mapping[str, Sequence[str]]

_ROUNDS = 3


def _decode(decoder: Decoder, posteriors: Mapping[str, Any], jobs: int) -> dict[str, Transcript]:
    transcripts = {}
    for key, result in decoder.decode_all(posteriors, jobs=jobs):
        if isinstance(result, InputError):
            raise InputError(f"{key}: {result}")
        transcripts[key] = result
    return transcripts


def tune(
    decoder: Decoder, posteriors: Mapping[str, Any], references: References, *, jobs: int = 1
) -> Settings:
    """Tune `decoder`, starting from its settings, and return the new ones."""
    if decoder.method == "greedy":
        return decoder.settings
    posteriors = {key: posteriors[key] for key in references}
    candidates = Candidates(
        references, decoder.settings.weights, () if decoder.method == "fused" else ["new_word_cost"]
    )
    for _ in range(_ROUNDS):
        transcripts = _decode(decoder, posteriors, jobs)
        log.info(
            "%s with %s",
            word_errors(references, {k: t.text.split() for k, t in transcripts.items()}).line(),
            decoder.settings.weights,
        )
        candidates.add(
            {key: transcript.lattice for key, transcript in transcripts.items()}, decoder.settings.weights
        )
        decoder.settings = replace(
            decoder.settings, weights=candidates.best_weights(decoder.settings.weights)
        )
    return decoder.settings


def tune_lattices(lattices: Mapping[str, Lattice], references: References, weights: Weights) -> Weights:
    """The weights under which the lattices make the fewest errors, starting from `weights`."""
    candidates = Candidates(references, weights)
    for _ in range(2):
        candidates.add(lattices, weights)
        weights = candidates.best_weights(weights)
    return weights

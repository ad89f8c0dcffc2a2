"""Making a mixture of models, with weights that are given or fitted."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from plm.errors import InputError
from plm.ngram.evaluate import fit_weights, sentence_batches
from plm.ngram.kinds import LmKind, find_lm
from plm.ngram.mini import Source
from plm.ngram.mixture import Component, read_mixture, write_mixture
from plm.ngram.options import ModelOptions


def mix_models(
    paths: Sequence[str | Path],
    out: str | Path,
    options: ModelOptions,
    *,
    weights: Sequence[float] | None = None,
    dev: str | Path | None = None,
) -> list[Component]:
    """Write a mixture of models.

    `options` are for the count stores among them. Weights are fitted to `dev`, if it is given.
    """
    if not dev and not (weights and len(weights) == len(paths) and all(0 < w < math.inf for w in weights)):
        raise InputError(f"--weights needs {len(paths)} numbers above 0, one per model")
    lms = [find_lm(path).ngrams_for(options) for path in paths]
    own_options = [options if lm.kind is LmKind.COUNTS else ModelOptions() for lm in lms]
    sources = list(map(Source, lms, own_options))
    shares = fit_weights(sources, sentence_batches(dev)) if dev else weights or ()
    parts = []
    for lm, own, share in zip(lms, own_options, shares, strict=True):
        inner = read_mixture(lm.path, own) if lm.kind is LmKind.MIXTURE else [Component(lm.path, 1.0, own)]
        parts += [replace(part, weight=part.weight * share / sum(shares)) for part in inner]
    write_mixture(out, parts)
    return parts

"""Making a mixture of models, with weights that are given or fitted."""

import math
from collections.abc import Sequence
from pathlib import Path

from plm.errors import InputError
from plm.ngram.evaluate import fit_weights, sentence_batches
from plm.ngram.load import is_compiled
from plm.ngram.mini import Source
from plm.ngram.mixture import Component, is_mixture, write_mixture
from plm.ngram.options import ModelOptions
from plm.ngram.store import is_store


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
    for path in paths:
        if is_mixture(path) or is_compiled(path):
            raise InputError(f"{path}: cannot be mixed; give the stores or ARPA files that it came from")
    models = [(Path(path), options if is_store(path) else ModelOptions()) for path in paths]
    sources = [Source(*model) for model in models]
    shares = fit_weights(sources, sentence_batches(dev)) if dev else weights or ()
    parts = [Component(path, w / sum(shares), own) for (path, own), w in zip(models, shares, strict=True)]
    write_mixture(out, parts)
    return parts

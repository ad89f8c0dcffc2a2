"""Linear interpolation of models: the file that describes it, and its scores for a tree of n-grams.

A model gives no probability to a word that only the others know, so the mixture sums to one.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from plm.errors import InputError
from plm.files.formats import Format
from plm.jit import kernel
from plm.ngram.model import BOS, SPECIAL_WORDS, UNK, BackoffModel, Tables, step
from plm.ngram.options import ModelOptions
from plm.ngram.trie import Trie, compile_trie, trie_of_ngrams

FORMAT = Format("n-gram mixture", 1)
_LEAST_MASS = 1e-7  # float32 scores cannot tell a smaller remainder from none


@dataclass(frozen=True)
class Component:
    path: Path
    weight: float
    options: ModelOptions


def is_mixture(path: str | Path) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(256).decode("utf-8-sig", "ignore").lstrip().startswith("{")


def write_mixture(path: str | Path, components: Sequence[Component]) -> None:
    folder = Path(path).resolve().parent
    models = [
        {"path": os.path.relpath(part.path.resolve(), folder), "weight": part.weight, **asdict(part.options)}
        for part in components
    ]
    FORMAT.write(path, models=models)


def _component(folder: Path, path: str, weight: float, **settings: object) -> Component:
    options = ModelOptions(**settings)  # type: ignore[arg-type]
    numbers = [0 if options.order is None else options.order, *(options.cutoffs or ())]
    if not (0 < weight < math.inf and all(isinstance(number, int) for number in numbers)):
        raise ValueError
    return Component(folder / path, float(weight), options)


def read_mixture(path: str | Path, options: ModelOptions) -> list[Component]:
    """Read the components, with weights that sum to one. The caller's `options` must be the defaults."""
    if options.smoothing != "kn" or options.order is not None or any(options.cutoffs or ()):
        raise InputError(
            f"{path}: a mixture fixes its smoothing, order and cutoffs; give them to `plm ngram mix`"
        )
    models = FORMAT.read(path).get("models")
    try:
        parts = [_component(Path(path).resolve().parent, **model) for model in models or [{}]]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (TypeError, ValueError, OverflowError):
        raise InputError(f'{path}: each of "models" needs a "path" and a "weight" above 0') from None
    for part in parts:
        if not part.path.exists():
            raise InputError(f"{path}: its model {part.path} is missing; move them together")
        if is_mixture(part.path):
            raise InputError(f"{path}: {part.path} is a mixture too; list its models instead")
    total = sum(part.weight for part in parts)
    return [Component(part.path, part.weight / total, part.options) for part in parts]


@kernel
def _add_model(
    tables: Tables,
    parent: np.ndarray,
    ids: np.ndarray,
    weights: np.ndarray,
    states: np.ndarray,
    probability: np.ndarray,
) -> None:
    for node in range(1, len(parent)):
        logp, states[node] = step(tables, states[parent[node]], ids[node])
        probability[node] += weights[node] * math.exp(logp)


def interpolate(trie: Trie, models: Sequence[BackoffModel], weights: Sequence[float]) -> None:
    """Give each n-gram of the tree its exact probability in the mixture."""
    probability, states = np.zeros(len(trie.word)), np.zeros(len(trie.word), np.int32)
    for model, weight in zip(models, weights, strict=True):
        ids = model.find(trie.words)[trie.word]
        shares = weight * ((ids != UNK) | (trie.word == UNK))
        _add_model(model.tables, trie.parent, ids, shares, states, probability)
    probability[[0, 1 + BOS]] = 1
    trie.logp[:] = np.log(np.maximum(probability, np.finfo(float).tiny))


@kernel
def _renormalise(
    parent: np.ndarray, children: np.ndarray, suffix: np.ndarray, logp: np.ndarray, backoff: np.ndarray
) -> None:
    for history in range(1, len(parent)):
        left = lower_left = 1.0
        for node in range(children[history], children[history + 1]):
            lower, context = np.float64(logp[suffix[node]]), suffix[history]
            while context != parent[suffix[node]]:
                lower += backoff[context]
                context = suffix[context]
            left -= math.exp(np.float64(logp[node]))
            lower_left -= math.exp(lower)
        backoff[history] = math.log(max(left, _LEAST_MASS) / max(lower_left, _LEAST_MASS))


def renormalise(trie: Trie) -> None:
    """Set the back-off weights under which each history's probabilities sum to one."""
    _renormalise(trie.parent, trie.children, trie.suffix, trie.logp, trie.backoff)


def merge(tries: Sequence[Trie], weights: Sequence[float]) -> Trie:
    """One back-off model: exact for the n-grams that any of the models lists, and summing to one."""
    words = list(dict.fromkeys([*SPECIAL_WORDS, *(word for trie in tries for word in trie.words)]))
    ids = {word: i for i, word in enumerate(words)}
    orders: list[list[np.ndarray]] = [[] for _ in range(max(len(trie.sizes) for trie in tries))]
    for trie in tries:
        new_id = np.array([ids[word] for word in trie.words], np.int32)
        for k, (start, stop) in enumerate(pairwise(np.cumsum([1, *trie.sizes]))):
            orders[k].append(new_id[trie.spell(np.arange(start, stop), k + 1).T])
    merged, _ = trie_of_ngrams(words, [np.concatenate(rows) for rows in orders])
    interpolate(merged, [compile_trie(trie) for trie in tries], weights)
    renormalise(merged)
    return merged

"""Opening the n-grams of any LM as a whole model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plm.files.model_folder import LM
from plm.files.shared_model import unpacked
from plm.ngram.arpa_read import read_arpa, read_arpa_model
from plm.ngram.estimate import estimate
from plm.ngram.kinds import FoundLm, LmKind, find_lm
from plm.ngram.mixture import merge, read_mixture
from plm.ngram.model import BackoffModel
from plm.ngram.options import ModelOptions
from plm.ngram.store import CountStore
from plm.ngram.trie import Trie, compile_trie, linked_trie


def check_finished(lm: FoundLm, order: int, options: ModelOptions) -> None:
    """Refuse options that only counts can follow, for a model of this `order` that has none."""
    if options.order not in (None, order) or any(options.cutoffs or ()) or options.smoothing != "kn":
        raise lm.refusal(
            f"is a finished {order}-gram model", "another order, smoothing or cutoffs need a count store"
        )


def load_trie(
    path: str | Path | FoundLm,
    *,
    order: int | None = None,
    cutoffs: Sequence[int] | None = None,
    smoothing: str = "kn",
) -> Trie:
    """List all the n-grams of an LM. The options are those of `load_model`."""
    options = ModelOptions(smoothing, order, cutoffs)
    lm = find_lm(path).ngrams_for(options)
    if lm.kind is LmKind.COUNTS:
        return estimate(CountStore(lm.path), options)
    if lm.kind is LmKind.MIXTURE:
        parts = read_mixture(lm.path, options)
        tries = [load_trie(part.path, **vars(part.options)) for part in parts]
        return merge(tries, [part.weight for part in parts])
    if lm.kind is LmKind.KENLM:
        raise lm.refusal(
            "can be queried but not listed, and this needs all its n-grams",
            "give the ARPA file that it was made from",
        )
    if lm.kind is LmKind.SHARED:
        with unpacked(lm.path, LM) as arpa:
            trie = read_arpa(arpa)
    else:
        trie = _decompiled(BackoffModel.open(lm.path)) if lm.kind is LmKind.COMPILED else read_arpa(lm.path)
    check_finished(lm, len(trie.sizes), options)
    return trie


def load_model(
    path: str | Path | FoundLm,
    *,
    order: int | None = None,
    cutoffs: Sequence[int] | None = None,
    smoothing: str = "kn",
) -> BackoffModel:
    """Open the word n-grams of any LM but a KenLM binary, which `plm.ngram.mini.Source` can query.

    Counts give a model of any `order` up to their own. `cutoffs` drops the n-grams seen that often or less:
    one number per order, the last for all higher ones, as lmplz's --prune.
    """
    options = ModelOptions(smoothing, order, cutoffs)
    lm = find_lm(path).ngrams_for(options)
    if lm.kind not in (LmKind.COMPILED, LmKind.ARPA):
        return compile_trie(load_trie(lm, **vars(options)))
    model = BackoffModel.open(lm.path) if lm.kind is LmKind.COMPILED else read_arpa_model(lm.path)
    check_finished(lm, model.order, options)
    return model


def _decompiled(model: BackoffModel) -> Trie:
    """Undo `compile_trie`. Each arc is a node, and the first arc into a state is that state's own n-gram."""
    arcs = model.arcs()
    by_node = np.lexsort((arcs.word, arcs.source))
    states, first_arcs = np.unique(arcs.next_state[by_node], return_index=True)
    node_of_state = np.zeros(model.num_states, np.int32)
    node_of_state[states[states > 0]] = 1 + first_arcs[states > 0]
    parent = np.insert(node_of_state[arcs.source[by_node]], 0, 0)
    ends = [1]  # of each order's nodes
    for _ in range(model.order):
        ends.append(int(np.searchsorted(parent, ends[-1])))
    trie = linked_trie(model.words, np.diff(ends).tolist(), parent, np.insert(arcs.word[by_node], 0, -1))
    trie.logp[1:] = arcs.logp[by_node]
    trie.backoff[node_of_state] = arcs.backoff_weight
    return trie

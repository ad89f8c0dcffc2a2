"""The targeted lexicon graph: a phone LM scores the words, so it reaches words that no LM text holds."""

import logging
from pathlib import Path

import numpy as np

from plm.errors import InputError
from plm.graph.network import WordNetwork, pack_arcs
from plm.graph.process import K2Process
from plm.graph.store import SMALLER_GRAPH, write_graph
from plm.graph.vocabulary import GraphLexicon, spell
from plm.lattice.lattice import PHONE_LM
from plm.lexicon.entries import Lexicon
from plm.lexicon.tree import build_tree
from plm.ngram.model import EOS, UNK, BackoffModel
from plm.text.symbols import BOUNDARY
from plm.text.tokens import Tokens

log = logging.getLogger(__name__)


def build_targeted(tokens: Tokens, lexicon: Lexicon, phone_model: BackoffModel, out: str | Path) -> None:
    """Write the targeted graph to `out`.

    `phone_model` must be trained on sentences in which every word, the last too, ends in the boundary.
    """
    if BOUNDARY not in phone_model.ids:
        raise InputError(f"the LM has no word boundary {BOUNDARY!r}; the targeted graph needs a phone LM")
    vocabulary = spell(tokens, lexicon)
    word_end = len(tokens)  # a label of its own, since the acoustic model may have none
    tree, entries = _tree_arcs(vocabulary, word_end)
    with K2Process() as process:
        composed = process.call(
            "compose",
            doing=f"building {out}",
            advice=SMALLER_GRAPH,
            tree=tree,
            entries=entries,
            model=_model_arcs(vocabulary, phone_model, word_end),
        )
        network = _network(composed["arcs"], composed["entries"], word_end)
        write_graph(out, process, vocabulary, network, PHONE_LM)


def _tree_arcs(vocabulary: GraphLexicon, word_end: int) -> tuple[np.ndarray, ...]:
    """Make a loop of the prefix tree. A word's last phone names it, and leads to the one arc to the root."""
    tree = build_tree(vocabulary.labels, vocabulary.offsets)
    nodes = len(tree.phone)
    inner = 1 + np.flatnonzero(np.diff(tree.first_child)[1:])
    last = np.repeat(np.arange(nodes), np.diff(tree.first_entry))
    return pack_arcs(
        (tree.parent[inner], inner, tree.phone[inner], 0.0, 0),
        (tree.parent[last], nodes, tree.phone[last], 0.0, tree.entries + 1),
        (nodes, 0, word_end, 0.0, 0),
        (0, nodes + 1, -1, 0.0, 0),
    )


def _model_arcs(vocabulary: GraphLexicon, model: BackoffModel, word_end: int) -> np.ndarray:
    """The LM with one arc per state and label, and so no back-off arcs."""
    used = np.unique(vocabulary.labels)
    phones = [vocabulary.phones[label] for label in used]
    if unknown := [phone for phone in phones if phone not in model.ids]:
        log.warning("the phone LM lacks %d phones, scored as <unk>: %s", len(unknown), " ".join(unknown[:10]))
    ids = np.array([EOS, *(model.ids.get(phone, UNK) for phone in phones), model.ids[BOUNDARY]], np.int32)
    logp, next_state = model.dense()
    swap = np.arange(model.num_states, dtype=np.int32)  # k2 starts in state 0
    swap[[0, model.start]] = model.start, 0
    arcs = np.empty((model.num_states, len(ids), 4), np.int32)
    arcs[..., 0] = np.arange(model.num_states)[:, None]
    arcs[..., 1] = swap[next_state[np.ix_(swap, ids)]]
    arcs[:, 0, 1] = model.num_states
    arcs[..., 2] = [-1, *used, word_end]
    arcs[..., 3] = logp[np.ix_(swap, ids)].view(np.int32)
    return arcs.reshape(-1, 4)


def _network(arcs: np.ndarray, entry: np.ndarray, word_end: int) -> WordNetwork:
    """Fold each boundary's score into the phone before it: the audio has no boundary after its last word."""
    source, target, label = arcs.T[:3]
    score = arcs[:, 3].view(np.float32)
    states = target.max() + 1
    is_end, is_final = label == word_end, label == -1
    onward, onward_score = np.arange(states), np.zeros(states, np.float32)
    onward[source[is_end]], onward_score[source[is_end]] = target[is_end], score[is_end]

    roots = source[is_final]  # rising, so the start comes first
    number = np.arange(states, dtype=np.int32) + len(roots)
    number[roots] = np.arange(len(roots))
    phone = ~(is_end | is_final)
    return WordNetwork(
        source=number[source[phone]],
        target=number[onward[target[phone]]],
        label=label[phone],
        score=score[phone] + onward_score[target[phone]],
        entry=entry[phone],
        start=0,
        end_score=score[is_final],
        backoff=np.full(len(roots), -1),
        backoff_score=np.zeros(len(roots), np.float32),
    )

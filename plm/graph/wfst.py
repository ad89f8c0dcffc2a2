"""The WFST baseline, HLG: CTC topology, lexicon and word LM.

LG is written down in the form that determinizing it would give. Each LM state has a prefix tree of
the words that it predicts, with their scores pushed towards the root. Once a word is the only one left
it enters a tail, which is shared by all arcs with that pronunciation and the same next state.
"""

import logging
import math
from pathlib import Path

import numpy as np

from plm.arrays import ranges, row_ids
from plm.errors import InputError
from plm.graph.network import WordNetwork
from plm.graph.process import K2Process
from plm.graph.store import write_graph
from plm.graph.vocabulary import GraphLexicon, spell
from plm.jit import jit
from plm.lattice.lattice import WORD_LM
from plm.lexicon.entries import Lexicon
from plm.lexicon.tree import PrefixTree, build_tree
from plm.lexicon.units import lm_case
from plm.ngram.model import EOS, NEVER, SPECIAL_WORDS, UNK, BackoffModel
from plm.text.tokens import Tokens

log = logging.getLogger(__name__)


def build_wfst(
    tokens: Tokens, lexicon: Lexicon, word_model: BackoffModel, out: str | Path, *, extra_words: bool = False
) -> None:
    """Write the graph of the lexicon words that the LM holds; with `extra_words`, of all of them."""
    recase = lm_case(list(lexicon), word_model.ids)
    ids = {word: word_model.ids.get(recase(word), UNK) for word in lexicon}
    if not extra_words:
        held = {word: variants for word, variants in lexicon.items() if ids[word] > EOS}
        if not held:
            raise InputError("the word LM holds no word of the lexicon; check that both use one spelling")
        log.info("the word LM holds %d of the lexicon's %d words", len(held), len(lexicon))
        lexicon = held
    vocabulary = spell(tokens, lexicon)
    with K2Process() as process:
        write_graph(out, process, vocabulary, _network(vocabulary, word_model, ids), WORD_LM)


def _extra_word_score(model: BackoffModel, count: int) -> float:
    """The unigram log-probability of each of `count` words that the model lacks.

    They share <unk>'s probability. But most models never saw <unk>, and hold one rare word's worth for
    it. So each gets at least what the rarest word would keep if the vocabulary grew by `count`.
    """
    known = model.unigrams[len(SPECIAL_WORDS) :]
    known = known[known > NEVER + 1]
    floor = known.min() + math.log(len(known) / (len(known) + count)) if len(known) else -math.inf
    return float(max(model.unigrams[UNK] - math.log(count), floor))


def _network(vocabulary: GraphLexicon, model: BackoffModel, ids: dict[str, int]) -> WordNetwork:
    arcs, roots = model.arcs(), model.num_states
    word_ids = np.array([ids[word] for word in vocabulary.lexicon])
    logp = arcs.logp.copy()
    is_unknown = arcs.word == UNK
    if extra := int(np.count_nonzero(word_ids == UNK)):
        logp[is_unknown] = _extra_word_score(model, extra)

    # A path is one LM arc with one pronunciation of its word. Extra words are unigrams only.
    entry_ids = word_ids[vocabulary.word]
    by_id = np.argsort(entry_ids, kind="stable")
    first = np.searchsorted(entry_ids[by_id], np.arange(len(model.unigrams) + 1))
    variants = np.where(is_unknown & (arcs.source > 0), 0, np.diff(first)[arcs.word])
    arc, index = row_ids(variants), ranges(first[arcs.word], variants)
    entry, logp, next_state = by_id[index], logp[arc], arcs.next_state[arc]
    length = np.diff(vocabulary.offsets)

    # One tree holds them all: its first level is the LM state.
    place = ranges(vocabulary.offsets[entry] - 1, length[entry] + 1)
    spelled, offsets = vocabulary.labels[place], np.concatenate([[0], np.cumsum(length[entry] + 1)])
    spelled[offsets[:-1]] = arcs.source[arc]
    tree = build_tree(spelled, offsets)
    del place, spelled
    fork, depth, best, shared = _find_forks(tree, logp)
    stems = np.flatnonzero(shared)
    state = tree.phone.copy()  # right for the first level, and set next for the other nodes in use
    state[stems] = roots + np.arange(len(stems))

    # A tail has a state before each phone but the first. k2 drops those that no path enters.
    tails, tail = np.unique(next_state.astype(np.int64) * len(length) + entry, return_inverse=True)
    tail_next, tail_entry = np.divmod(tails, len(length))
    tail_length = length[tail_entry]
    tail_start = roots + len(stems) + np.cumsum(tail_length - 1) - (tail_length - 1)

    def after(tail: np.ndarray, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The state after a tail's phone at `position`, and that phone."""
        target = np.where(position + 1 < tail_length[tail], tail_start[tail] + position, tail_next[tail])
        return target, vocabulary.labels[vocabulary.offsets[tail_entry[tail]] + position]

    inner, position = row_ids(tail_length - 1), ranges(np.ones_like(tail_length), tail_length - 1)
    parents = tree.parent[stems]
    source, target, label, score, named = map(
        np.concatenate,
        zip(
            (state[parents], state[stems], tree.phone[stems], best[stems] - best[parents], 0 * stems),
            (state[fork], *after(tail, depth), logp - best[fork], entry + 1),
            (tail_start[inner] + position - 1, *after(inner, position), 0 * inner, 0 * inner),
            strict=True,
        ),
    )
    end_score = np.full(roots, -np.inf, np.float32)
    end_score[arcs.source[arcs.word == EOS]] = arcs.logp[arcs.word == EOS]
    backoff = np.concatenate([[-1], arcs.backoff_state[1:]], dtype=np.int32)
    return WordNetwork(
        source, target, label, score, named, model.start, end_score, backoff, arcs.backoff_weight
    )


@jit
def _find_forks(tree: PrefixTree, logp: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each path, the node where it leaves the tree and the number of phones before that.

    Then for each node: the best score of the paths that go on from it (0 at an LM state), and whether it
    lies inside a word and is shared by several of them.
    """
    nodes = len(tree.phone)
    passing, best = np.zeros(nodes, np.int32), np.full(nodes, -np.inf, np.float32)
    for node in range(nodes - 1, 0, -1):
        parent = tree.parent[node]
        passing[parent] += passing[node] + tree.first_entry[node + 1] - tree.first_entry[node]
        best[parent] = max(best[parent], best[node])
        for path in tree.entries[tree.first_entry[node] : tree.first_entry[node + 1]]:
            best[parent] = max(best[parent], logp[path])
    words_begin = tree.first_child[1]
    best[:words_begin] = 0
    shared = passing > 1
    shared[:words_begin] = False
    fork, depth = np.empty(len(logp), np.int32), np.empty(len(logp), np.int32)
    for node in range(words_begin, nodes):
        for path in tree.entries[tree.first_entry[node] : tree.first_entry[node + 1]]:
            above, phones = tree.parent[node], 0
            while above >= words_begin and not shared[above]:
                above = tree.parent[above]
            fork[path] = above
            while above >= words_begin:
                above, phones = tree.parent[above], phones + 1
            depth[path] = phones
    return fork, depth, best, shared

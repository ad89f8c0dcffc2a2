"""Reading a lattice's arcs off the tree of prefixes."""

import math

import numpy as np

from plm.jit import int64, jit, kernel
from plm.search.lstm_steps import step_lstm
from plm.search.nodes import NONE, SPACE_ENTRY, SearchState
from plm.search.scores import SearchParams, sentence_end
from plm.search.vocabulary import Models

# Rows of the two arrays that `harvest` returns, which have a column per arc.
SOURCE, TARGET, LABEL, BEGIN, END, IS_NEW = range(6)
TOTAL, LM_SCORE, WORD_LM, PHONE_LM, PRIOR, BONUS = range(6)

_LEAST_MARGIN = 1e-6  # nats; without ties, a lattice's best path is the one that the search followed

Arc = tuple[int, int, float]  # the word's root, the root that it leads to, and by how much it lost to that


@jit
def _rivals(nodes: np.ndarray, winner: int, room: float, found: np.ndarray, behind: np.ndarray) -> int:
    """List `winner` and the roots that lost to it, directly or not, by at most `room`."""
    found[0], behind[0], done, count = winner, 0.0, 0, 1
    while done < count:
        loser = nodes[found[done]].loser
        while loser != NONE:
            if behind[done] + nodes[loser].margin <= room:
                found[count], behind[count] = loser, behind[done] + max(nodes[loser].margin, _LEAST_MARGIN)
                count += 1
            loser = nodes[loser].next_loser
        done += 1
    return count


@jit
def _trace(space: SearchState, roots: np.ndarray, losses: np.ndarray, beam: float) -> list[Arc]:
    """Follow words back from `roots`, which are `losses` below the best, as far as the settled part.

    Returns the arcs within `beam` of the best path, latest first.
    """
    nodes, status = space.nodes, space.status[0]
    loss, behind = np.empty(status.nodes), np.empty(status.nodes)
    found = np.empty(status.nodes, np.int64)
    for index in range(status.nodes):
        loss[index] = math.inf
    for i in range(len(roots)):
        loss[roots[i]] = losses[i]
    arcs = [(0, 0, 0.0)][:0]
    for target in range(status.nodes - 1, -1, -1):
        if loss[target] < math.inf and nodes[target].serial >= status.settled:
            for i in range(_rivals(nodes, target, beam - loss[target], found, behind)):
                source = nodes[nodes[found[i]].parent].root
                loss[source] = min(loss[source], loss[target] + behind[i])
                arcs.append((found[i], target, behind[i]))
    return arcs


@jit
def live_arcs(space: SearchState, beam: float) -> tuple[list[Arc], int]:
    """The arcs that lead to active hypotheses, and the oldest root at which one of their words began."""
    roots = np.empty(space.status[0].active, np.int32)
    oldest = space.status[0].nodes
    for i in range(len(roots)):
        roots[i] = space.nodes[space.active[i]].root
        oldest = min(oldest, roots[i])
    return _trace(space, roots, np.zeros(len(roots)), beam), oldest


@kernel
def _end_segments(
    models: Models, params: SearchParams, space: SearchState, ends: np.ndarray, at_end: bool
) -> int:
    """List the active roots in `space.chosen`, each with a column of `ends` for its last arc."""
    count = 0
    for i in range(space.status[0].active):
        space.chosen[count] = space.active[i]
        count += space.nodes[space.active[i]].root == space.active[i]
    step_lstm(models, space, count)
    for i in range(count):
        root = space.nodes[space.chosen[i]]
        if at_end:
            ends[WORD_LM, i], ends[PHONE_LM, i], ends[LM_SCORE, i] = sentence_end(
                models, params, space, space.chosen[i]
            )
        mass = (root.blank + root.label) * root.own
        ends[TOTAL, i] = math.log(mass) + space.status[0].offset + ends[LM_SCORE, i]
    return count


@jit
def _name_words(space: SearchState, arcs: list[Arc], labels: np.ndarray) -> np.ndarray:
    """Number the distinct words of `arcs` from 1 into `labels`, and describe them in one array.

    Each is its entry, its number of tokens, and then those, last first. A lexicon's word has none listed,
    unless they can change how it is written.
    """
    nodes, mask = space.nodes, 1
    while mask < 2 * len(arcs):
        mask = 2 * mask + 1
    keys, numbers = np.empty(mask + 1, np.int64), np.zeros(mask + 1, np.int32)
    words, count = [0][:0], 0
    for arc in range(len(arcs)):
        root = nodes[arcs[arc][0]]
        if root.entry == SPACE_ENTRY:
            continue
        head, index, key = len(words), root.parent, int64(root.entry)
        words.append(key)
        words.append(0)
        while (root.entry < 0 or space.status[0].needs_tokens) and nodes[index].root != index:
            words.append(int64(nodes[index].token))
            words[head + 1] += 1
            key = (key * 0x2545F4914F6CDD1D + nodes[index].token + 1) * 0x2545F4914F6CDD1D
            index = nodes[index].parent
        row = (key ^ (key >> 32)) & mask
        while numbers[row] and keys[row] != key:
            row = (row + 1) & mask
        if numbers[row]:
            while len(words) > head:
                words.pop()
        else:
            count += 1
            keys[row], numbers[row] = key, count
        labels[arc] = numbers[row]
    described = np.empty(len(words), np.int64)
    for i in range(len(words)):
        described[i] = words[i]
    return described


@jit
def _tabulate(space: SearchState, arcs: list[Arc], spare: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the arcs' whole numbers, their scores and their words, as `_name_words` describes them.

    The first two arrays have a column for each arc, and then `spare` columns of zeros.
    """
    nodes, size = space.nodes, len(arcs) + spare
    whole, scores = np.zeros((6, size), np.int32), np.zeros((6, size))
    for arc, (index, target, margin) in enumerate(arcs):
        word, after = nodes[index], nodes[target]
        before = nodes[nodes[word.parent].root]
        whole[SOURCE, arc], whole[TARGET, arc], whole[IS_NEW, arc] = before.serial, after.serial, word.is_new
        scores[BONUS, arc] = word.bonus
        whole[BEGIN, arc] = max(word.begin, before.end)
        whole[END, arc] = max(after.end, whole[BEGIN, arc])
        scores[TOTAL, arc], scores[LM_SCORE, arc] = after.anchor - margin - before.anchor, word.score
        scores[WORD_LM, arc], scores[PHONE_LM, arc], scores[PRIOR, arc] = (
            word.word_lm,
            word.phone_lm,
            word.prior,
        )
    return whole, scores, _name_words(space, arcs, whole[LABEL])


@jit
def take_settled(space: SearchState, beam: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the arcs that no later frame can add to, as `_tabulate` does. The tree then forgets them."""
    arcs, oldest = live_arcs(space, beam)
    space.status[0].settled = max(space.status[0].settled, space.nodes[oldest].serial)
    return _tabulate(space, [arc for arc in arcs if arc[1] < oldest], 0)


@jit
def harvest(
    models: Models, params: SearchParams, space: SearchState, beam: float, at_end: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Return the arcs that `take_settled` has not taken, and whether the lattice is partial.

    The last arcs lead to the final state, and end the sentence if the segment is `at_end`. If no hypothesis
    ends a word, the lattice ends at the best one's last word. The best root is left in `space.chosen[0]`.
    """
    nodes, status = space.nodes, space.status[0]
    ends = np.zeros((5, status.active))
    count = _end_segments(models, params, space, ends, at_end)
    partial = count == 0
    if partial:
        space.chosen[0], count = nodes[space.active[0]].root, 1
        ends[TOTAL, 0] = nodes[space.chosen[0]].anchor
    winner = 0
    for i in range(count):
        winner = i if ends[TOTAL, i] > ends[TOTAL, winner] else winner
    last = [i for i in range(count) if i == winner or ends[TOTAL, winner] - ends[TOTAL, i] < beam]
    roots, losses = np.empty(len(last), np.int32), np.empty(len(last))
    for place, i in enumerate(last):
        roots[place], losses[place] = space.chosen[i], ends[TOTAL, winner] - ends[TOTAL, i]
    arcs = _trace(space, roots, losses, beam if beam else -1.0)
    whole, scores, words = _tabulate(space, arcs, len(last))
    for arc, i in enumerate(last, len(arcs)):
        root = nodes[space.chosen[i]]
        whole[SOURCE, arc], whole[TARGET, arc] = root.serial, status.roots
        whole[BEGIN, arc] = whole[END, arc] = root.end
        for row in range(len(ends)):
            scores[row, arc] = ends[row, i]
        if i != winner:
            scores[TOTAL, arc] = min(ends[TOTAL, i], ends[TOTAL, winner] - _LEAST_MARGIN)
        scores[TOTAL, arc] -= root.anchor
    space.chosen[0] = space.chosen[winner]
    return whole, scores, words, partial

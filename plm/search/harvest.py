"""What is kept of the tree of prefixes: the lattice at the end, and the live part on the way."""

import math

import numpy as np

from plm.jit import int64, jit, kernel
from plm.search.beam import step_lstm
from plm.search.nodes import NEW_ENTRY, NONE, Space, adopt
from plm.search.scores import Knobs, sentence_end
from plm.search.vocabulary import Models, Words

# Rows of the two arrays that `harvest` returns, which have a column per arc.
SOURCE, TARGET, LABEL, BEGIN, END = range(5)
TOTAL, LM_SCORE, WORD_LM, PHONE_LM, PRIOR, BONUS = range(6)


@jit
def _rivals(nodes: np.ndarray, winner: int, room: float, found: np.ndarray, behind: np.ndarray) -> int:
    """List `winner` and the roots that lost to it, directly or not, by at most `room`."""
    found[0], behind[0], done, count = winner, 0.0, 0, 1
    while done < count:
        loser = nodes[found[done]].loser
        while loser != NONE:
            if behind[done] + nodes[loser].margin <= room:
                found[count], behind[count] = loser, behind[done] + nodes[loser].margin
                count += 1
            loser = nodes[loser].next_loser
        done += 1
    return count


@jit
def _trace(nodes: np.ndarray, loss: np.ndarray, beam: float) -> list[tuple[int, int, float]]:
    """Follow words back from the roots whose `loss` is finite, giving each earlier root its own.

    Returns the arcs within `beam` of the best path, latest first: (word's root, target, margin).
    """
    found, behind = np.empty(len(loss), np.int64), np.empty(len(loss))
    arcs = [(0, 0, 0.0)][:0]
    for target in range(len(loss) - 1, 0, -1):
        if loss[target] < math.inf:
            for i in range(_rivals(nodes, target, beam - loss[target], found, behind)):
                source = nodes[nodes[found[i]].parent].root
                loss[source] = min(loss[source], loss[target] + behind[i])
                arcs.append((found[i], target, behind[i]))
    return arcs


@jit
def _filled(size: int, value: float) -> np.ndarray:
    array = np.empty(size)
    for i in range(size):
        array[i] = value
    return array


@jit
def collect_garbage(space: Space, beam: float) -> None:
    """Drop the nodes that neither an active hypothesis nor its lattice needs, keeping the rest in order."""
    nodes, status = space.nodes, space.status[0]
    loss, place = _filled(status.nodes, math.inf), np.zeros(status.nodes, np.int32)
    for i in range(status.active):
        loss[nodes[space.active[i]].root], place[space.active[i]] = 0.0, 1
    for index, _, _ in _trace(nodes, loss, beam):
        place[index] = 1
    for index in range(status.nodes - 1, 0, -1):
        if place[index]:
            place[nodes[index].parent] = 1
    count = 0
    for index in range(status.nodes):
        count += place[index]
        place[index] = count - 1 if place[index] else NONE

    for index in range(status.nodes):  # take the dropped roots out of the lists of losers
        if place[index] != NONE and nodes[index].root == index:
            loser, first = nodes[index].loser, NONE
            while loser != NONE:
                following = nodes[loser].next_loser
                if place[loser] != NONE:
                    nodes[loser].next_loser, first = first, place[loser]
                loser = following
            nodes[index].loser = first
    for index in range(status.nodes):
        node = nodes[index]
        if node.slot != NONE:
            space.slots[node.slot, 0] = place[index]
        if place[index] == NONE:
            continue
        if index and node.root == index:
            while place[node.latest] == NONE:
                node.latest -= 1
            node.latest = place[node.latest]
        node.root, node.child, node.codes = place[node.root], NONE, 0
        nodes[place[index]] = node
        if index:
            adopt(nodes, place[node.parent], place[index])
    for i in range(status.active):
        space.active[i] = place[space.active[i]]
    status.nodes = count


@kernel
def _end_sentences(models: Models, knobs: Knobs, space: Space, ends: np.ndarray) -> int:
    """List the active roots in `space.chosen`, each with a column of `ends` for its last arc."""
    count = 0
    for i in range(space.status[0].active):
        space.chosen[count] = space.active[i]
        count += space.nodes[space.active[i]].root == space.active[i]
    step_lstm(models, space, count)
    for i in range(count):
        root = space.nodes[space.chosen[i]]
        ends[WORD_LM, i], ends[PHONE_LM, i], ends[LM_SCORE, i] = sentence_end(
            models, knobs, space, space.chosen[i]
        )
        ends[TOTAL, i] = math.log(root.blank + root.label) + space.status[0].offset + ends[LM_SCORE, i]
    return count


@jit
def _name_words(nodes: np.ndarray, roots: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Number the distinct words of `roots` from 1 into `labels`, and describe them in one array.

    A lexicon's word is its entry. A new one is minus its number of tokens, then those, last first.
    """
    mask = 1
    while mask < 2 * len(roots):
        mask = 2 * mask + 1
    keys, numbers = np.empty(mask + 1, np.int64), np.zeros(mask + 1, np.int32)
    words, count = [0][:0], 0
    for arc in range(len(roots)):
        if roots[arc] == NONE:
            labels[arc] = 0
            continue
        root = nodes[roots[arc]]
        key = nodes[root.parent].key if root.entry == NEW_ENTRY else int64(root.entry)
        row = (key ^ (key >> 32)) & mask
        while numbers[row] and keys[row] != key:
            row = (row + 1) & mask
        if not numbers[row]:
            count += 1
            keys[row], numbers[row] = key, count
            head, index = len(words), root.parent
            words.append(int64(max(root.entry, 0)))
            while root.entry == NEW_ENTRY and nodes[index].root != index:
                words.append(int64(nodes[index].token))
                words[head] -= 1
                index = nodes[index].parent
        labels[arc] = numbers[row]
    described = np.empty(len(words), np.int64)
    for i in range(len(words)):
        described[i] = words[i]
    return described


@jit
def harvest(
    models: Models, extra: Words, knobs: Knobs, space: Space, beam: float, finished: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """The lattice's arcs, in order: whole numbers, scores, `_name_words`' array, and whether it is partial.

    Before the utterance is `finished`, or if no hypothesis ends a word, it leads to the best one's last word.
    """
    nodes, status = space.nodes, space.status[0]
    ends = np.zeros((6, status.active))
    count = _end_sentences(models, knobs, space, ends) if finished else 0
    partial = count == 0
    if partial:
        best = nodes[space.active[0]]
        space.chosen[0], ends[TOTAL, 0], count = best.root, nodes[best.root].anchor, 1
    top, winner = ends[TOTAL, 0], 0
    for i in range(count):
        if ends[TOTAL, i] > top:
            top, winner = ends[TOTAL, i], i
    loss, last = _filled(status.nodes, math.inf), [0][:0]
    for i in range(count):
        if i == winner or top - ends[TOTAL, i] < beam:
            loss[space.chosen[i]] = top - ends[TOTAL, i]
            last.append(i)
    arcs = _trace(nodes, loss, beam if beam else -1.0)

    state, states = np.empty(status.nodes, np.int32), 0
    for index in range(status.nodes):
        state[index] = states
        states += loss[index] < math.inf
    first = np.zeros(states + 2, np.int64)  # a counting sort by source
    for index, _, _ in arcs:
        first[state[nodes[nodes[index].parent].root] + 2] += 1
    for i in last:
        first[state[space.chosen[i]] + 2] += 1
    for i in range(states):
        first[i + 2] += first[i + 1]

    size = len(arcs) + len(last)
    whole, scores, roots = np.empty((5, size), np.int32), np.empty((6, size)), np.empty(size, np.int64)
    for index, target, margin in arcs:
        word = nodes[index]
        source = nodes[word.parent].root
        arc = first[state[source] + 1]
        first[state[source] + 1] += 1
        whole[SOURCE, arc], whole[TARGET, arc], roots[arc] = state[source], state[target], index
        whole[BEGIN, arc] = max(word.begin, nodes[source].end)
        whole[END, arc] = max(nodes[target].end, whole[BEGIN, arc])
        scores[TOTAL, arc] = nodes[target].anchor - margin - nodes[source].anchor
        scores[LM_SCORE, arc], scores[WORD_LM, arc], scores[PHONE_LM, arc] = (
            word.score,
            word.word_lm,
            word.phone_lm,
        )
        scores[PRIOR, arc] = word.prior
        listed = len(models.words.lm_id)
        scores[BONUS, arc] = extra.bonus[word.entry - listed] if word.entry >= listed else 0.0
    for i in last:
        source = space.chosen[i]
        arc = first[state[source] + 1]
        first[state[source] + 1] += 1
        whole[SOURCE, arc], whole[TARGET, arc], roots[arc] = state[source], states, NONE
        whole[BEGIN, arc] = whole[END, arc] = nodes[source].end
        for row in range(len(ends)):
            scores[row, arc] = ends[row, i]
        scores[TOTAL, arc] -= nodes[source].anchor
    return whole, scores, _name_words(nodes, roots, whole[LABEL]), partial

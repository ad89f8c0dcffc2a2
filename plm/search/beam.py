"""CTC prefix beam search, frame by frame. It adds probabilities rather than logs, rescaling every frame."""

import math
from typing import Any

import numpy as np

from plm.jit import inline, int64, kernel
from plm.search.breaks import may_follow
from plm.search.frames import clear_step, closing_step, next_step
from plm.search.lstm_steps import step_lstm
from plm.search.nodes import INACTIVE, NEW_ENTRY, NONE, SearchState, at, find_child, root_code
from plm.search.scores import NO_UNITS, SearchParams, add_root, close, entry_range, extend
from plm.search.sparse import MAX_TOKENS
from plm.search.vocabulary import Models, Words

DONE = -1
TINY = 1e-250  # keeps every probability a normal number, however wide the beam

# After a frame that filled the beam, the next tries nothing below this share of the worst survivor.
_FLOOR_SHARE = 0.05
_FLOOR_DECAY = 0.05  # after any other frame the floor sinks by this factor, down to the user's threshold
_STILL_ARRIVING = 2  # a root is not merged while its parent could bring it this many times what it has
_LEAST_BEST = 1e-4  # a frame's best probability is taken to be this or more when its tokens are chosen


@kernel
def start(models: Models, params: SearchParams, space: SearchState) -> None:
    status = space.status[0]
    status.nodes, status.active, status.frame, status.next_slot = 0, 1, 0, 1
    status.roots, status.settled, status.needs_tokens = 0, 1, models.needs_tokens
    status.offset, status.floor = 0.0, params.floor
    clear_step(space)
    space.step[0].end = 0
    for row in range(len(space.seen)):
        space.seen[row, 0] = NONE
    for slot in range(len(space.slots)):
        space.slots[slot, 0], space.slots[slot, 1] = NONE, NONE
    space.active[0] = add_root(models, space, NONE, NEW_ENTRY, models.word_start, int64(0))
    root = space.nodes[0]
    root.blank, root.label, root.entered, root.anchor, root.begin, root.end = 1.0, 0.0, 0.0, 0.0, 0, 0
    root.parent, root.token, root.frame, root.latest = NONE, NONE, 0, 0


@inline
def _rank_tokens(space: SearchState, least: float) -> int:
    """List the step's tokens above `least`, the boundary among them, likeliest first."""
    count, tokens = 0, space.tokens
    for i in range(space.step[0].tokens):
        token = at(space.heard, i)
        value = at(space.chances, token)
        if value > least:
            place = count
            while place and at(space.chances, at(tokens, place - 1)) < value:
                tokens[place] = at(tokens, place - 1)
                place -= 1
            tokens[place] = token
            count = min(count + 1, MAX_TOKENS)
    return count


@inline
def _own_mass(node: Any) -> float:
    """Return the next probability without a hot phrase's loan, so that no loan raises the bar for others."""
    return (node.next_blank + node.next_label) * node.own


@inline
def _activate(space: SearchState, index: int) -> None:
    status, node = space.status[0], at(space.nodes, index)
    if node.frame != status.frame:
        node.frame, node.blank, node.label = status.frame, 0.0, 0.0
        node.next_blank, node.next_label, node.entered = 0.0, 0.0, 0.0
        space.active[np.uint64(status.active)] = index
        status.active += 1


@inline
def _end_word(
    models: Models,
    extra: Words,
    params: SearchParams,
    space: SearchState,
    index: int,
    mass: float,
    split: bool,
    least: float,
) -> float:
    """Pass `mass` to a root for each word that the node spells; returns the best root's probability.

    A boundary token leaves the root after a blank. A split leaves it on the word's last token.
    """
    node = at(space.nodes, index)
    low, high = entry_range(models.words, node.place)
    extra_low, extra_high = entry_range(extra, node.extra_place)
    known = high - low + extra_high - extra_low
    best = 0.0
    for i in range(max(known, params.new_word_cost < math.inf or node.key == NO_UNITS)):
        if i < high - low:
            entry = int64(at(models.words.tree.entries, low + i))
        elif known:
            entry = len(models.words.lm_id) + at(extra.tree.entries, extra_low + i - (high - low))
        else:
            entry = NEW_ENTRY
        target = find_child(space.nodes, index, root_code(entry))
        if target == NONE:
            target = close(models, extra, params, space, index, entry)
        root = at(space.nodes, target)
        arriving = mass * root.gain
        if arriving < least:
            continue
        _activate(space, target)
        if split:
            root.label += arriving
        else:
            root.next_blank += arriving
        best = max(best, _own_mass(root))
        if arriving > root.peak:
            root.peak, root.begin, root.end = arriving, node.begin, node.end
            root.anchor = math.log(arriving * root.own) + space.status[0].offset
    return best


@inline
def _split_words(
    models: Models, extra: Words, params: SearchParams, space: SearchState, least: float
) -> None:
    """End words without a boundary token, right after the last frame's new tokens."""
    count = 0
    for i in range(space.status[0].active):
        index = at(space.active, i)
        node = at(space.nodes, index)
        if node.entered * params.split * params.headroom > least and node.root != index:
            space.chosen[count] = index
            count += 1
    step_lstm(models, space, count)
    for i in range(count):
        index = at(space.chosen, i)
        _end_word(
            models, extra, params, space, index, at(space.nodes, index).entered * params.split, True, least
        )


@inline
def _stay(space: SearchState) -> float:
    """Follow each hypothesis with a blank or a repeat; returns the best probability.

    Between words, a boundary token is one more kind of blank.
    """
    unlisted, listed, between = space.step[0].blank, space.step[0].listed, space.step[0].between
    best = 0.0
    for i in range(space.status[0].active):
        index = at(space.active, i)
        node = at(space.nodes, index)
        is_listed = node.place != NONE or node.extra_place != NONE
        blank = between if node.root == index else listed if is_listed else unlisted
        node.next_blank = (node.blank + node.label) * blank
        node.next_label = node.label * at(space.chances, node.token) if node.label else 0.0
        node.entered = 0.0
        best = max(best, _own_mass(node))
    return best


@inline
def _expand(
    models: Models, extra: Words, params: SearchParams, space: SearchState, time: int, index: int,
    tokens: int, best: float, floor: float,
) -> float:  # fmt: skip
    """Follow node `index` with each of the first `tokens` of `space.tokens` that could survive.

    `best` is the frame's best probability so far, and the new one is returned. Nothing is tried below the
    share `floor` of it. Blanks and repeats are left to `_stay`.
    """
    node = at(space.nodes, index)
    is_root = node.root == index
    for rank in range(tokens):
        token = int64(at(space.tokens, rank))
        chance = at(space.chances, token)
        least = max(best * floor, TINY)

        # 1. No LM score could lift this token over the floor, and the later ones are less likely still.
        if (node.blank + node.label) * chance * params.headroom < least:
            break

        # 2. The boundary ends the word, if one has begun.
        if token == models.boundary:
            if not is_root:
                mass = (node.blank + node.label) * chance
                best = max(best, _end_word(models, extra, params, space, index, mass, False, least))
            continue

        # 3. A word piece cannot stand here: it starts a word inside one, or continues one that has ended.
        #    Node 0 takes any piece, since an utterance may begin in the middle of a word.
        if index != 0 and not may_follow(at(models.roles, node.token), at(models.roles, token), is_root):
            continue

        # 4. The token makes the word longer. If it equals the last one, CTC needs a blank between the two.
        mass = (node.blank if token == node.token else node.blank + node.label) * chance
        if mass * params.headroom < least:
            continue
        target = find_child(space.nodes, index, token)
        if target == NONE:
            target = extend(models, extra, params, space, index, token, least / mass)
            if target == NONE:  # the lexicon or the LMs rule it out
                continue
        child = at(space.nodes, target)
        mass *= child.gain
        if mass < least and child.frame != space.status[0].frame:  # an active child takes any amount
            continue
        _activate(space, target)
        if mass > child.next_blank + child.next_label:  # the likeliest alignment gives the word's times
            child.begin, child.end = time if is_root else node.begin, time + 1
        child.next_label += mass
        child.entered = mass
        best = max(best, _own_mass(child))
    return best


@inline
def _merge_roots(space: SearchState) -> None:
    """Of the roots with one key, keep the best, and note the others as its alternatives."""
    status, mask = space.status[0], len(space.seen) - 1
    for i in range(status.active):
        index = at(space.active, i)
        node = at(space.nodes, index)
        if node.root != index or index == 0:
            continue
        parent = at(space.nodes, node.parent)
        to_come = (parent.blank + parent.label) * node.gain if parent.frame == status.frame else 0.0
        if to_come > _STILL_ARRIVING * (node.blank + node.label):
            continue  # most of the word's probability has yet to arrive
        row = (node.key >> 32) & mask
        while space.seen[row, 0] == status.frame and at(space.nodes, space.seen[row, 1]).key != node.key:
            row = (row + 1) & mask
        if space.seen[row, 0] != status.frame:
            space.seen[row, 0], space.seen[row, 1] = status.frame, index
            continue
        won, lost = space.seen[row, 1], index
        if node.blank + node.label > at(space.nodes, won).blank + at(space.nodes, won).label:
            won, lost = lost, won
        winner, loser = at(space.nodes, won), at(space.nodes, lost)
        if not math.isnan(winner.margin) or loser.latest >= won:
            continue  # the lattice could get a cycle
        if math.isnan(loser.margin):
            loser.margin = math.log((winner.blank + winner.label) / (loser.blank + loser.label))
            loser.next_loser, winner.loser, winner.latest = (
                winner.loser,
                lost,
                max(winner.latest, loser.latest),
            )
        space.seen[row, 1], loser.frame = won, INACTIVE


@kernel
def _kth_largest(values: np.ndarray, count: int, k: int) -> float:
    """Return the value of rank `k`, from 0, among the first `count`. This is Hoare's selection, in place."""
    low, high = 0, count - 1
    while low < high:
        pivot, i, j = values[k], low, high
        while i <= j:
            while at(values, i) > pivot:
                i += 1
            while at(values, j) < pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = at(values, j), at(values, i)
                i, j = i + 1, j - 1
        low, high = (i if j < k else low), (j if k < i else high)
    return values[k]


@inline
def _prune(params: SearchParams, space: SearchState, time: int, best: float) -> None:
    """Keep the best hypotheses, and rescale so that the very best has probability 1."""
    status = space.status[0]
    least, count = max(best * params.floor, TINY), 0
    for i in range(status.active):
        node = at(space.nodes, at(space.active, i))
        space.masses[np.uint64(count)] = node.next_blank + node.next_label
        count += node.next_blank + node.next_label >= least
    ties = params.beam
    status.floor = max(params.floor, status.floor * _FLOOR_DECAY)
    if count > params.beam:
        least = _kth_largest(space.masses, count, params.beam - 1)
        status.floor = max(params.floor, _FLOOR_SHARE * min(least / best, 1.0))
        for i in range(params.beam):
            ties -= at(space.masses, i) > least
    scale, kept, has_best = 1 / best, 0, False
    for i in range(status.active):
        index = at(space.active, i)
        node = at(space.nodes, index)
        mass = node.next_blank + node.next_label
        ties -= mass == least
        is_best = not has_best and _own_mass(node) == best  # it stays, however many loans outrank it
        has_best |= is_best
        if (mass < least or (mass == least and ties < 0)) and not is_best:
            node.frame = INACTIVE
            continue
        node.blank, node.label, node.entered = (
            node.next_blank * scale,
            node.next_label * scale,
            node.entered * scale,
        )
        # A word that has ended goes on for as long as its last token is the frame's likeliest.
        if node.label > node.blank and (node.root != index or node.token == at(space.tokens, 0)):
            node.end = time + 1
        space.active[kept] = index
        kept += 1
    status.active = kept
    status.offset += math.log(best)


@inline
def _settle(space: SearchState) -> None:
    """Drop merged roots, put the best hypothesis first, and hold the LSTM states that may be needed."""
    status, kept, best = space.status[0], 0, 0.0
    for i in range(status.active):
        index = at(space.active, i)
        node = at(space.nodes, index)
        if node.frame != status.frame:
            continue
        node.frame += 1
        space.active[kept] = index
        mass = (node.blank + node.label) * node.own
        if mass > best:
            best = mass
            space.active[kept], space.active[0] = space.active[0], index
        kept += 1
        slot = node.slot if node.slot != NONE or index == 0 else at(space.nodes, node.parent).slot
        if slot != NONE:
            space.slots[slot, 1] = status.frame + 1
    status.active = kept
    status.frame += 1


@inline
def _take_step(models: Models, extra: Words, params: SearchParams, space: SearchState, closes: bool) -> None:
    """Follow every hypothesis through `space.step`. One that `closes` ends words, however unlikely."""
    status, time = space.status[0], space.step[0].end - space.step[0].frames
    if params.split:
        _split_words(models, extra, params, space, TINY if closes else status.floor)
    best = _stay(space)
    before, floor = status.active, status.floor
    tokens = _rank_tokens(space, max(best, _LEAST_BEST) * floor / params.headroom)
    top = space.chances[space.tokens[0]] * params.headroom if tokens else 0.0
    # The best hypothesis goes first, since it sets the bar that spares the others an LSTM step.
    for low, high in ((0, 1), (1, before)):
        count = 0
        for i in range(low, high):
            node = at(space.nodes, at(space.active, i))
            space.chosen[count] = at(space.active, i)
            count += (node.blank + node.label) * top > best * floor
        step_lstm(models, space, count)
        for i in range(count):
            best = _expand(models, extra, params, space, time, at(space.chosen, i), tokens, best, floor)
    if best < TINY:
        return  # nothing can read this step, so it is passed over
    _prune(params, space, time, best)
    if params.merge:
        _merge_roots(space)
    _settle(space)


@kernel
def search(
    models: Models,
    extra: Words,
    params: SearchParams,
    space: SearchState,
    rows: np.ndarray,
    last: bool,
    limit: int,
) -> int:
    """Read sparse rows, and end the utterance if they are its `last`.

    Returns DONE, or else how many rows had been read when there came to be `limit` nodes.
    """
    t = int64(0)
    while space.status[0].nodes < limit:
        t, is_whole = next_step(models, params, space, rows, t, last)
        if not is_whole:
            if not last:
                return DONE
            closing_step(models, space)
        _take_step(models, extra, params, space, not is_whole)
        clear_step(space)
        if not is_whole:
            return DONE
    return t

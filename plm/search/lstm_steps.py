"""Stepping the LSTM through the units of the nodes that are about to be expanded."""

from plm.jit import inline, kernel
from plm.lm.quantized import advance, copy_state
from plm.lm.weights import BOUNDARY_ID, END_ID
from plm.search.nodes import NEW_ENTRY, NONE, SearchState, at
from plm.search.vocabulary import Models


@inline
def _take_slot(space: SearchState, index: int) -> int:
    status = space.status[0]
    slot = status.next_slot
    while space.slots[slot, 1] >= status.frame:
        slot = slot + 1 if slot + 1 < len(space.slots) else 1
    status.next_slot = slot + 1 if slot + 1 < len(space.slots) else 1
    if space.slots[slot, 0] != NONE:
        at(space.nodes, space.slots[slot, 0]).slot = NONE
    space.slots[slot, 0], space.slots[slot, 1] = index, status.frame
    at(space.nodes, index).slot = slot
    return slot


@kernel
def _step_further(models: Models, space: SearchState, steps: int) -> None:
    """Feed the later letters of the pieces whose first are the last batch, a letter of each at a time.

    `extend` could only guess their scores. The node's children and roots make up for the difference.
    """
    depth = 1
    while steps:
        kept = 0
        for i in range(steps):
            before, slot = space.steps[i, 0], space.steps[i, 2]
            index = space.slots[slot, 0]
            node = at(space.nodes, index)
            if node.root == index:
                continue
            position = models.first_unit[node.token] + depth
            if position == models.first_unit[node.token + 1]:
                continue
            if depth == 1:
                so_far = 0.0 if node.parent == node.root else at(space.nodes, node.parent).phone_lm
                node.phone_lm = so_far + space.states.logp[before, space.steps[i, 1]]
            symbol = models.symbols[models.units[position]]
            node.phone_lm += space.states.logp[slot, symbol]
            space.steps[kept, 0], space.steps[kept, 1], space.steps[kept, 2] = slot, symbol, slot
            kept += 1
        steps, depth = kept, depth + 1
        if steps:
            advance(models.lstm, space.states, space.steps[:steps])


@inline
def step_lstm(models: Models, space: SearchState, count: int) -> None:
    """Give an LSTM state to each of the first `count` chosen nodes that has none."""
    if not len(models.lstm.gates):
        return
    steps, has_pieces = 0, False
    for i in range(count):
        index = at(space.chosen, i)
        node = at(space.nodes, index)
        if node.slot != NONE:
            space.slots[node.slot, 1] = space.status[0].frame
            continue
        row = space.steps[steps]
        row[2] = _take_slot(space, index)
        if index == 0:
            row[0], row[1], units = 0, END_ID, 1
        elif node.root == index:
            row[0], row[1], units = (
                at(space.nodes, node.parent).slot,
                BOUNDARY_ID,
                int(node.entry >= NEW_ENTRY),
            )
        else:
            first = models.first_unit[node.token]
            row[0], units = at(space.nodes, node.parent).slot, models.first_unit[node.token + 1] - first
            row[1] = models.symbols[models.units[first]] if units else 0
        if not units:
            copy_state(space.states, row[0], row[2])
            continue
        has_pieces |= units > 1
        steps += 1
    if steps:
        advance(models.lstm, space.states, space.steps[:steps])
    if has_pieces:
        _step_further(models, space, steps)

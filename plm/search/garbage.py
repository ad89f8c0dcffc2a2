"""Freeing the nodes that the search has left behind."""

import numpy as np

from plm.jit import jit
from plm.search.backtrace import live_arcs
from plm.search.nodes import NONE, SearchState, adopt

_KEPT, _WITH_PARENT = 1, 2


@jit
def collect_garbage(space: SearchState, beam: float) -> None:
    """Keep, in order, the nodes that an active hypothesis or an unsettled arc needs."""
    nodes, status = space.nodes, space.status[0]
    place = np.zeros(status.nodes, np.int32)
    for i in range(status.active):
        place[space.active[i]] = _WITH_PARENT
    for index, _, _ in live_arcs(space, beam)[0]:
        place[index] = _WITH_PARENT
    for index in range(status.nodes - 1, 0, -1):
        if place[index] == _WITH_PARENT:
            parent = nodes[index].parent
            place[parent] = max(place[parent], _KEPT if nodes[parent].root == parent else _WITH_PARENT)
    count = 0
    for index in range(status.nodes):
        count += place[index] > 0
        place[index] = count - 1 if place[index] else NONE

    for index in range(status.nodes):  # take the dropped roots out of the lists of losers
        if place[index] != NONE and nodes[index].root == index:
            loser, head = nodes[index].loser, NONE
            while loser != NONE:
                following = nodes[loser].next_loser
                if place[loser] != NONE:
                    nodes[loser].next_loser, head = head, place[loser]
                loser = following
            nodes[index].loser = head
    for index in range(status.nodes):
        node = nodes[index]
        if node.slot != NONE:
            space.slots[node.slot, 0] = place[index]
        if place[index] == NONE:
            continue
        if node.root == index:
            while node.latest > 0 and place[node.latest] == NONE:
                node.latest -= 1
            node.latest = max(place[node.latest], 0)
        node.root, node.child, node.codes = place[node.root], NONE, 0
        node.parent = NONE if node.parent == NONE else place[node.parent]
        nodes[place[index]] = node
        if node.parent != NONE:
            adopt(nodes, node.parent, place[index])
    for i in range(status.active):
        space.active[i] = place[space.active[i]]
    status.nodes = count

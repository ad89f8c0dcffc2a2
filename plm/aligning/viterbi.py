"""The cheapest path through a graph whose every state consumes a frame."""

from typing import NamedTuple

import numpy as np

from plm.jit import jit, kernel

REACH = 64  # stages that one skip may pass, and that a hypothesis may lag behind the best
_LAGGING_BEAMS = 16


class Graph(NamedTuple):
    """Paths leave from state 0 before the first frame. Staying in a state is free, and is not an arc."""

    column: np.ndarray  # each state's, in the frames' costs
    stage: np.ndarray  # how far into the text each state is
    final: np.ndarray  # the cost of ending in each state
    first_arc: np.ndarray  # of each state, and one more
    target: np.ndarray
    cost: np.ndarray


def best_states(graph: Graph, costs: np.ndarray, beam: float) -> np.ndarray:
    """The state at each frame, from (frames, columns) costs.

    A hypothesis is pruned by `beam` only against those that are no further into the text. One that is
    further on may have matched a verse that the introduction quotes, and must lead by much more.
    """
    states = len(graph.column)
    score, fresh = np.zeros(states), np.full(states, np.inf)
    active, reached, link, source = (np.zeros(states, np.int32) for _ in range(4))
    history, limit = np.zeros(states, np.int32), np.full(graph.stage[-1] + 1, np.inf)
    links = np.zeros((4 * states, 3), np.int32)  # the link before, the state entered, the frame
    frame, count, used = 0, 1, 1
    while True:
        frame, count, used = _advance(
            graph, costs, float(beam), frame, count, used,
            score, fresh, active, reached, link, source, history, limit, links,
        )  # fmt: skip
        if frame == len(costs):
            break
        used = _compact(links, used, link, count)
        if 2 * (used + states) > len(links):
            links = np.concatenate((links, links))
    totals = score[:count] + graph.final[active[:count]]
    at = link[np.argmin(totals if np.isfinite(totals).any() else score[:count])]
    path = np.zeros(len(costs), np.int32)
    while at:
        at, state, begin = links[at]
        path[begin:frame], frame = state, begin
    return path


@kernel
def _advance(
    graph: Graph, costs: np.ndarray, beam: float, frame: int, count: int, used: int,
    score: np.ndarray, fresh: np.ndarray, active: np.ndarray, reached: np.ndarray, link: np.ndarray,
    source: np.ndarray, history: np.ndarray, limit: np.ndarray, links: np.ndarray,
) -> tuple[int, int, int]:  # fmt: skip
    """Go on until the frames end or the links may not last another.

    `score`, `active` and `link` are by hypothesis; `fresh`, `source` and `history` by state.
    """
    while frame < len(costs) and used + len(score) <= len(links):
        found = 0
        for i in range(count):
            state = active[i]
            for arc in range(graph.first_arc[state] - 1, graph.first_arc[state + 1]):
                stays = arc < graph.first_arc[state]
                target = state if stays else graph.target[arc]
                total = score[i] if stays else score[i] + graph.cost[arc]
                if total < fresh[target]:
                    if fresh[target] == np.inf:
                        reached[found] = target
                        found += 1
                    fresh[target], source[target], history[target] = total, state, link[i]
        best, leading, low, high = np.inf, 0, len(limit), 0
        for i in range(found):
            state = reached[i]
            stage = graph.stage[state]
            fresh[state] += costs[frame, graph.column[state]]
            if fresh[state] < limit[stage]:
                limit[stage] = fresh[state]
                low, high = min(low, stage), max(high, stage)
                if fresh[state] < best:
                    best, leading = fresh[state], stage
        for stage in range(low, high):
            limit[stage + 1] = min(limit[stage], limit[stage + 1])
        count = 0
        for i in range(found):
            state = reached[i]
            total, stage = fresh[state], graph.stage[state]
            fresh[state] = np.inf
            if total <= min(limit[stage] + beam, best + _LAGGING_BEAMS * beam) and stage + REACH >= leading:
                active[count], score[count], link[count] = state, total, history[state]
                if source[state] != state:
                    links[used, 0], links[used, 1], links[used, 2] = history[state], state, frame
                    link[count] = used
                    used += 1
                count += 1
        for stage in range(low, high + 1):
            limit[stage] = np.inf
        frame += 1
    return frame, count, used


@jit
def _compact(links: np.ndarray, used: int, link: np.ndarray, count: int) -> int:
    """Keep the links that some hypothesis came by, and return their number."""
    place = np.zeros(used, np.int32)
    for i in range(count):
        place[link[i]] = 1
    for at in range(used - 1, 0, -1):
        if place[at]:
            place[links[at, 0]] = 1
    place[0], kept = 0, 1
    for at in range(1, used):
        if place[at]:
            place[at] = kept
            links[kept, 0], links[kept, 1], links[kept, 2] = place[links[at, 0]], links[at, 1], links[at, 2]
            kept += 1
    for i in range(count):
        link[i] = place[link[i]]
    return kept

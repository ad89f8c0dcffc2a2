"""Making a `Lattice` from arcs in any order."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

import numpy as np

from plm.errors import InputError
from plm.jit import jit
from plm.lattice.doubts import Doubts
from plm.lattice.lattice import EPSILON, Label, Lattice, Weights


def make_lattice(
    labels: Sequence[Label],
    source: np.ndarray,
    target: np.ndarray,
    label: np.ndarray,
    begin: np.ndarray,
    end: np.ndarray,
    scores: Mapping[str, np.ndarray],
    total: np.ndarray,
    *,
    start: int,
    final: int,
    partial: bool = False,
    alignment: np.ndarray | None = None,
    weights: Weights | None = None,
    doubts: tuple[Doubts, ...] = (),
) -> Lattice:
    """Keep the arcs and labels on paths from `start` to `final`, and put the states in order.

    States may be any integers. Label 0 is epsilon, and only the labels in use are looked up, so `labels`
    may be a whole lexicon. If no path reaches `final`, the lattice is empty and partial.
    """
    ends = np.concatenate((source, target, (start, final)), dtype=np.int64, casting="unsafe")
    if ends.min() < 0 or ends.max() > 4 * len(ends):
        ends = np.unique(ends, return_inverse=True)[1]
    kept, new_source, new_target, acyclic = _trim_and_sort(ends)
    if not acyclic:
        raise InputError("the lattice has a cycle; only acyclic lattices can be used")
    label = np.asarray(label, np.int32)[kept]
    used, new_label = _renumber(label, np.argsort(label))
    return Lattice(
        labels=[EPSILON, *map(labels.__getitem__, used.tolist())],
        source=new_source,
        target=new_target,
        label=new_label,
        begin=np.asarray(begin, np.float32)[kept],
        end=np.asarray(end, np.float32)[kept],
        scores={name: np.asarray(column, np.float32)[kept] for name, column in scores.items()},
        total=np.asarray(total, np.float64)[kept],
        partial=bool(partial or (len(kept) == 0 and start != final)),
        alignment=None if alignment is None else alignment[kept],
        weights=weights,
        doubts=doubts,
    )


def sentence_lattice(words: Sequence[str]) -> Lattice:
    """The lattice whose one path is `words`, with no times or scores."""
    ids = {word: index for index, word in enumerate(dict.fromkeys(words), 1)}
    states, no_times = np.arange(len(words) + 1, dtype=np.int32), np.full(len(words), np.nan, np.float32)
    label = np.array([ids[word] for word in words], np.int32)
    labels = [EPSILON, *map(Label, ids)]
    return Lattice(labels, states[:-1], states[1:], label, no_times, no_times, {}, np.zeros(len(words)))


def concatenate(segments: Sequence[Lattice]) -> Lattice:
    """Join each lattice's final state to the next one's start. A column that one lacks is 0 there."""
    if len(segments) == 1:
        return segments[0]
    starts = [0, *accumulate(one.num_states - 1 for one in segments[:-1])]
    ids = {EPSILON: 0}
    numbers = [np.array([ids.setdefault(x, len(ids)) for x in one.labels], np.int32) for one in segments]
    return Lattice(
        labels=list(ids),
        source=np.concatenate([one.source + start for one, start in zip(segments, starts, strict=True)]),
        target=np.concatenate([one.target + start for one, start in zip(segments, starts, strict=True)]),
        label=np.concatenate([own[one.label] for one, own in zip(segments, numbers, strict=True)]),
        begin=np.concatenate([one.begin for one in segments]),
        end=np.concatenate([one.end for one in segments]),
        scores={
            name: np.concatenate([one.scores.get(name, np.zeros_like(one.end)) for one in segments])
            for name in dict.fromkeys(name for one in segments for name in one.scores)
        },
        total=np.concatenate([one.total for one in segments]),
        partial=segments[-1].partial,
        weights=segments[-1].weights,
        joints=tuple(starts[1:]),
        doubts=tuple(doubts for one in segments for doubts in one.doubts),
    )


def split(lattice: Lattice) -> Iterator[Lattice]:
    """Yield the segments that `concatenate` joined."""
    if not lattice.joints:
        yield lattice
        return
    starts = [0, *lattice.joints]
    firsts = np.searchsorted(lattice.source, starts).tolist()
    for i, arcs in enumerate(map(slice, firsts, [*firsts[1:], None])):
        used, label = np.unique(np.append(0, lattice.label[arcs]), return_inverse=True)
        yield Lattice(
            labels=[lattice.labels[index] for index in used.tolist()],
            source=lattice.source[arcs] - starts[i],
            target=lattice.target[arcs] - starts[i],
            label=label[1:].astype(np.int32),
            begin=lattice.begin[arcs],
            end=lattice.end[arcs],
            scores={name: column[arcs] for name, column in lattice.scores.items()},
            total=lattice.total[arcs],
            doubts=lattice.doubts[i : i + 1],
        )


def copy_arcs(
    lattice: Lattice, arcs: np.ndarray, source: np.ndarray, target: np.ndarray, **columns: np.ndarray
) -> Lattice:
    """A lattice of copies of `arcs` between the given states; state 0 starts and the highest is final.

    `columns` are scores of the copies, which add to or replace the lattice's own.
    """
    return make_lattice(
        lattice.labels,
        source,
        target,
        lattice.label[arcs],
        lattice.begin[arcs],
        lattice.end[arcs],
        {name: column[arcs] for name, column in lattice.scores.items()} | columns,
        lattice.total[arcs],
        start=0,
        final=int(target.max(initial=0)),
        partial=lattice.partial,
        alignment=None if lattice.alignment is None else lattice.alignment[arcs],
        weights=lattice.weights,
        doubts=lattice.doubts,
    )


@jit
def _link(state: np.ndarray, num_states: int) -> tuple[np.ndarray, np.ndarray]:
    """Chain the arcs by `state`. Returns each state's first arc and each arc's next; -1 ends a list."""
    first = np.empty(num_states, np.int64)
    following = np.empty(len(state), np.int64)
    first[:] = -1
    for arc in range(len(state) - 1, -1, -1):
        following[arc] = first[state[arc]]
        first[state[arc]] = arc
    return first, following


@jit
def _reachable(origin: int, source: np.ndarray, target: np.ndarray, num_states: int) -> np.ndarray:
    first, following = _link(source, num_states)
    seen = np.zeros(num_states, np.int64)
    stack = np.empty(num_states, np.int64)
    seen[origin], stack[0], size = 1, origin, 1
    while size:
        size -= 1
        arc = first[stack[size]]
        while arc >= 0:
            if not seen[target[arc]]:
                seen[target[arc]], stack[size] = 1, target[arc]
                size += 1
            arc = following[arc]
    return seen


@jit
def _trim_and_sort(ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Drop the arcs on no complete path, and sort the states topologically.

    `ends` holds the sources, the targets, the start and the final state.

    Returns the useful arcs in order, their new sources and targets, and whether they have no cycle.
    """
    num_arcs, num_states = len(ends) // 2 - 1, 0
    for state in ends:
        num_states = max(num_states, state + 1)
    source, target, start = ends[:num_arcs], ends[num_arcs : 2 * num_arcs], ends[-2]
    after_start = _reachable(start, source, target, num_states)
    before_final = _reachable(ends[-1], target, source, num_states)
    waiting = np.zeros(num_states, np.int64)  # arcs into each state that are not yet placed
    useful = 0
    for arc in range(num_arcs):
        if after_start[source[arc]] and before_final[target[arc]]:
            waiting[target[arc]] += 1
            useful += 1

    first, following = _link(source, num_states)
    queue, rank = np.empty(num_states, np.int64), np.empty(num_states, np.int64)
    kept = np.empty(useful, np.int64)
    queue[0], rank[start] = start, 0
    done, queued, placed = 0, int(waiting[start] == 0), 0
    while done < queued:
        arc = first[queue[done]]
        done += 1
        while arc >= 0:
            state = target[arc]
            if before_final[state]:
                kept[placed] = arc
                placed += 1
                waiting[state] -= 1
                if waiting[state] == 0:
                    queue[queued], rank[state] = state, queued
                    queued += 1
            arc = following[arc]

    new_source, new_target = np.empty(useful, np.int32), np.empty(useful, np.int32)
    for index in range(placed):
        new_source[index], new_target[index] = rank[source[kept[index]]], rank[target[kept[index]]]
    return kept, new_source, new_target, placed == useful


@jit
def _renumber(label: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels in use other than 0, and each arc's place among them, from 1."""
    used, new_label = np.empty(len(label), np.int32), np.empty(len(label), np.int32)
    count, previous = 0, 0
    for arc in order:
        if label[arc] != previous:
            used[count] = previous = label[arc]
            count += 1
        new_label[arc] = count
    return used[:count], new_label

"""The likeliest part of a lattice, as words on a grid. The page's script only paints it."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from plm.lattice.lattice import Lattice
from plm.lattice.paths import best_path
from plm.lattice.posteriors import arc_posteriors
from plm.lattice.prune import prune

_BEAM = 7.0  # nats, once scaled: paths a thousand times less likely than the best
_ARCS_PER_WORD, _MOST_ARCS, _MOST_LANES = 6, 600, 7


class Node(NamedTuple):
    """The first and the last have no word."""

    word: str
    column: int
    lane: int  # 0 holds the best path; its links run along its lane until just before their targets
    share: float  # of the probability of the paths that are drawn
    begin: float  # seconds, or NaN
    end: float
    following: list[int]


@dataclass(eq=False)
class _Word:
    word: str
    share: float = 1.0
    times: tuple[float, float] = (0.0, 0.0)
    best: bool = True
    before: set["_Word"] = field(default_factory=set)
    after: set["_Word"] = field(default_factory=set)


def lay_out(lattice: Lattice, scale: float = 1.0) -> list[Node]:
    """Every path of the drawing spells one of the lattice. `scale` is that of confidences."""
    most = min(_ARCS_PER_WORD * (len(best_path(lattice)) + 1), _MOST_ARCS)
    while True:
        lattice = prune(lattice, _BEAM / scale, most)
        nodes = _nodes(_words(lattice, scale))
        if len({node.lane for node in nodes}) <= _MOST_LANES:
            return nodes
        most = int(0.85 * lattice.num_arcs)


def _nodes(words: list[_Word]) -> list[Node]:
    size = 0
    while size != len(words):
        size, words = len(words), _merged(_merged(words, "before", "after")[::-1], "after", "before")[::-1]
    columns = _columns(words)
    lanes, numbers = _lanes(words, columns), {word: number for number, word in enumerate(words)}
    return [
        Node(x.word, columns[x], lanes[x], x.share, *x.times, sorted(numbers[other] for other in x.after))
        for x in words
    ]


def _words(lattice: Lattice, scale: float) -> list[_Word]:
    """One for each word arc, between a start and an end."""
    shares, best, words = arc_posteriors(lattice, scale), set(best_path(lattice).tolist()), [_Word("")]
    arriving: dict[int, set[_Word]] = defaultdict(set, {0: set(words)})
    arcs = (x.tolist() for x in (lattice.source, lattice.target, lattice.label, lattice.begin, lattice.end))
    for arc, (source, target, label, begin, end) in enumerate(zip(*arcs, strict=True)):
        if label:
            spelling = lattice.labels[label].word
            words.append(_Word(spelling, float(shares[arc]), (begin, end), arc in best, {*arriving[source]}))
        arriving[target] |= {words[-1]} if label else arriving[source]
    words.append(_Word("", before=arriving[lattice.num_states - 1]))
    for word in words:
        for earlier in word.before:
            earlier.after.add(word)
    return words


def _merged(words: list[_Word], same: str, other: str) -> list[_Word]:
    """Join words of one spelling whose neighbours on one side are the same, which adds no path."""
    kept: dict[tuple[str, frozenset[_Word]], _Word] = {}
    for word in words:
        twin = kept.setdefault((word.word, frozenset(getattr(word, same))), word)
        if twin is word:
            continue
        if (word.best, word.share) > (twin.best, twin.share):
            twin.times, twin.best = word.times, word.best
        twin.share += word.share
        for neighbour in getattr(word, same):
            getattr(neighbour, other).remove(word)
        for neighbour in getattr(word, other):
            getattr(neighbour, same).remove(word)
            getattr(neighbour, same).add(twin)
            getattr(twin, other).add(neighbour)
    return list(kept.values())  # still in order, since the first twin is the one kept


def _columns(words: list[_Word]) -> dict[_Word, int]:
    columns: dict[_Word, int] = {}
    for word in words:
        columns[word] = max((columns[earlier] + 1 for earlier in word.before), default=0)
    return columns


def _lanes(words: list[_Word], columns: dict[_Word, int]) -> dict[_Word, int]:
    """Likelier words lie nearer the best path, on either side."""
    lanes: dict[_Word, int] = {}
    taken: set[tuple[int, int]] = set()
    for word in sorted(words, key=lambda word: -word.share):
        span = range(columns[word], max((columns[later] for later in word.after), default=0))
        choices = (sign * distance for distance in count(1) for sign in (1, -1))
        lane = 0 if word.best else next(x for x in choices if taken.isdisjoint((x, c) for c in span))
        lanes[word] = lane
        taken.update((lane, column) for column in span)
    return lanes

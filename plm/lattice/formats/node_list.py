"""Huang and Chen's `[nodes],[edges]`. It looks like Python, but is only ever matched against patterns.

A node is `(word, forward, marginal, backward)`, in natural logs, and an edge is `(from, to)`. The first
node is `<s>` and the last is `</s>`. `forward` is the word's probability given any one of its predecessors,
so the other two numbers follow from it and are not read. Where a sentence may either end or go on, ending
has the probability that the words leave over.
"""

import math
import re
from collections import Counter
from itertools import groupby
from operator import itemgetter

from plm.errors import InputError
from plm.lattice.formats.arcs import QUOTED_WORD, assemble, spelled_labels, unescaped
from plm.lattice.lattice import ACOUSTIC, Lattice

_EPSILONS = frozenset(["<eps>", "<s>", "</s>"])
_LEAST_END = 1e-9  # the numbers are rounded, so the words may leave nothing to an end that is listed
_NUMBER = r" *+[-+.\w]++ *+"
_NODE = re.compile(rf"\s*+\( *+{QUOTED_WORD} *+,({_NUMBER}),{_NUMBER},{_NUMBER}\)[\s,]*+")
_OPENING = re.compile(r"\s*+\(?\s*+\[")
_EDGES = re.compile(r"\s*+\]\s*+,\s*+\[((?:\s*+\( *+\d{1,9} *+, *+\d{1,9} *+\)[\s,]*+)*+)\s*+\]\s*+\)?\s*+")
_PUNCTUATION = str.maketrans("(),", "   ")


def parse(text: str, place: str) -> Lattice:
    """Read one lattice, in which each node becomes an arc. `place` starts the message of any InputError."""
    words, forward, successors = _split(text, place)
    final = len(words) - 1
    # Nodes with the same successors end in one state, as they did in the recogniser's lattice.
    states = {following: state for state, following in enumerate(dict.fromkeys(successors))}
    entries = Counter([node for following in states for node in following])
    arcs = []  # source, target, node (0, which is <s>, for an epsilon), score
    for following, state in states.items():
        for node in following:
            if node == final:
                taken = sum(math.exp(forward[other]) for other in following if other != final)
                arcs.append((state, len(states) + final, 0, math.log(max(1 - taken, _LEAST_END))))
            elif entries[node] == 1:
                arcs.append((state, states[successors[node]], node, forward[node]))
            else:
                arcs.append((state, len(states) + node, 0, 0.0))
    for node, count in entries.items():
        if count > 1 and node != final:
            arcs.append((len(states) + node, states[successors[node]], node, forward[node]))
    if final in entries:
        source, target, nodes, scores = zip(*arcs, strict=True)
        labels, label = spelled_labels([words[node] for node in nodes], _EPSILONS)
        columns = source, target, label
        lattice = assemble(place, labels, columns, {ACOUSTIC: scores}, start=0, final=len(states) + final)
        if not lattice.partial:
            return lattice
    raise InputError(f"{place}: no path leads from the lattice's start to its end")


def _split(text: str, place: str) -> tuple[list[str], list[float], list[tuple[int, ...]]]:
    """Each node's word, score and successors."""
    words, forward = [], []
    position = opening.end() if (opening := _OPENING.match(text)) else 0
    while node := _NODE.match(text, position):
        single, double, score = node.groups()
        try:
            forward.append(float(score))
        except ValueError:
            break
        words.append(unescaped(single or double or ""))
        position = node.end()
    if not opening or not (edges := _EDGES.fullmatch(text, position)):
        raise InputError(
            f"{place}: the lattice is cut short or malformed after character {position}; "
            "write [(word, forward, marginal, backward), ...],[(from, to), ...]"
        )
    if not words:
        raise InputError(f"{place}: the lattice is empty")
    if (words[0], words[-1]) != ("<s>", "</s>"):
        raise InputError(f"{place}: the lattice's first node must be <s> and its last </s>")
    if not all(score < 0.01 for score in forward):
        raise InputError(f"{place}: the lattice has a score that is NaN or above 0; give log probabilities")
    ends = list(map(int, edges[1].translate(_PUNCTUATION).split()))
    if max(ends, default=0) >= len(words):
        raise InputError(f"{place}: an edge names node {max(ends)}, but the last is {len(words) - 1}")
    if len(words) - 1 in ends[::2] or 0 in ends[1::2]:
        raise InputError(f"{place}: an edge leads into <s> or out of </s>")
    successors: list[tuple[int, ...]] = [()] * len(words)
    for source, pairs in groupby(sorted(set(zip(ends[::2], ends[1::2], strict=True))), itemgetter(0)):
        successors[source] = tuple(map(itemgetter(1), pairs))
    return words, forward, successors

"""A transcript as a graph: CTC's states, with ways round what was not said and what was not written."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plm.aligning.options import AlignOptions
from plm.aligning.viterbi import REACH, Graph
from plm.text.tokens import Tokens

# A word's ways of being said, as (from, to, token) from node 0 to node END. With none, it matches any speech.
Spelling = Sequence[tuple[int, int, int]]
END = -1

SPACE, GARBAGE = -1, -2  # labels beside the tokens: a blank or word boundary, and anything at all
FEWEST_PHONES = 8  # fewer can be found in any speech

_STAGE_WORDS = 40  # a longer sentence may be skipped in parts
_FURTHER_SKIP = 0.5  # the cost of each stage in a skip
_MOST_COST = 10.0  # of a frame, since models are too sure of their mistakes
_BLOCK_FRAMES = 4096


class TextGraph(NamedTuple):
    graph: Graph
    labels: np.ndarray  # the token, SPACE or GARBAGE of each column
    word: np.ndarray  # the number of each state's word, or -1 between words


class _Builder:
    def __init__(self, blank: int) -> None:
        self.blank = blank
        self.states: list[tuple[int, int, int]] = []  # label, stage, word
        self.arcs: list[tuple[int, int, float]] = []
        self.stage = -1

    def add(self, label: int, word: int = -1) -> int:
        self.states.append((label, self.stage, word))
        return len(self.states) - 1

    def join(self, sources: Sequence[int], targets: Sequence[int], cost: float = 0) -> None:
        self.arcs += [(source, target, cost) for source in sources for target in targets]

    def join_unlike(self, sources: Sequence[int], targets: Sequence[int]) -> None:
        """Two equal tokens need a blank between them."""
        states = self.states
        self.arcs += [(a, b, 0) for a in sources for b in targets if states[a][0] != states[b][0]]

    def add_word(self, spelling: Spelling, word: int) -> tuple[list[int], list[int]]:
        """Return its first states and its last."""
        leaving, entering = defaultdict(list), defaultdict(list)
        for begin, end, token in spelling or [(0, END, GARBAGE)]:
            leaving[begin].append(state := self.add(token, word))
            entering[end].append(state)
        for node in sorted(entering.keys() & leaving.keys()):
            blank = [self.add(self.blank, word)]
            self.join(entering[node], blank)
            self.join(blank, leaving[node])
            self.join_unlike(entering[node], leaving[node])
        return leaving[0], entering[END]


def build_graph(sentences: Sequence[Sequence[Spelling]], blank: int, options: AlignOptions) -> TextGraph:
    """Before each word and after the last stand a space and a garbage state; skips join the latter."""
    builder = _Builder(blank)
    words = [(place, spelling) for sentence in sentences for place, spelling in enumerate(sentence)]
    stages: list[int] = []  # the garbage state at the start of each
    gaps: list[int] = []
    last: list[int] = []
    skip = 0.0
    for number, (place, spelling) in enumerate([*words, (0, ())]):
        builder.stage += place % _STAGE_WORDS == 0
        space, garbage = builder.add(SPACE), builder.add(GARBAGE)
        builder.join(last, [space])
        builder.join([*last, space], [garbage], options.interruption if place else options.garbage)
        builder.join(gaps[-1:], [garbage], skip)
        gaps.append(garbage)
        if place % _STAGE_WORDS == 0:
            for passed, earlier in enumerate(reversed(stages[-REACH:]), 1):
                builder.join([earlier], [garbage], options.sentence_skip + _FURTHER_SKIP * passed)
            stages.append(garbage)
        if number < len(words):
            first, following = builder.add_word(spelling, number)
            builder.join([space, garbage], first)
            builder.join_unlike(last, first)
            last = following if spelling else [*following, space]  # a number may not be read
            skip = options.word_skip + (0 if place else options.interruption)

    label, stage, word = np.array(builder.states, np.int32).T.copy()
    final = np.full(len(label), np.inf)
    final[gaps] = options.sentence_skip + options.word_skip  # the recording stops before the text does
    final[stages] = options.sentence_skip
    final[[*last, space, garbage]] = 0
    arcs = np.array(builder.arcs)
    sources, targets, costs = arcs[np.argsort(arcs[:, 0], kind="stable")].T.copy()
    labels, column = np.unique(label, return_inverse=True)
    first_arc = np.searchsorted(sources, np.arange(len(label) + 1))
    return TextGraph(Graph(column, stage, final, first_arc, targets.astype(np.int32), costs), labels, word)


def frame_costs(
    scores: np.ndarray,
    tokens: Tokens,
    labels: np.ndarray,
    options: AlignOptions,
    separators: Sequence[int] = (),
) -> np.ndarray:
    """Return (frames, labels): how far each is below its frame's best log-score. GARBAGE and SPACE lead.

    The `separators` are tokens that stand between words, as the boundary does.
    """
    costs = np.empty((len(scores), len(labels)), np.float32)
    silent = [tokens.blank, *separators, *([] if tokens.boundary is None else [tokens.boundary])]
    for start in range(0, len(scores), _BLOCK_FRAMES):
        block, out = scores[start : start + _BLOCK_FRAMES], costs[start : start + _BLOCK_FRAMES]
        below = np.minimum(block.max(axis=1, keepdims=True) - block, _MOST_COST)
        out[:, 2:] = below[:, labels[2:]] + options.hesitation * (labels[2:] == tokens.blank)
        out[:, 1] = below[:, silent].min(axis=1)
        out[:, 0] = np.minimum(out[:, 1], options.garbage)
    return costs

"""The search's memory: a tree of the prefixes that it has tried.

A node is a sequence of whole words followed by the tokens of an unfinished one. A *root* is a node just
after a word's end; roots become the lattice's states. Parents always have lower numbers than children.
"""

from typing import NamedTuple

import numpy as np

from plm.jit import inline
from plm.lm.quantized import Lstm, States, new_states
from plm.search.sparse import MAX_TOKENS

NONE = -1
INACTIVE = -2  # the `frame` of a node that is not among the hypotheses
NEW_ENTRY = -1  # the `entry` of a word outside the lexicon
MARKS_ENTRY = -2  # of a word with no units, such as a dash that the LM lacks
SPACE_ENTRY = -3  # of a space that no word followed

NODE = np.dtype(
    [
        # Probabilities, LM scores included, on a scale where the frame's best hypothesis has 1.
        ("blank", "f8"),  # of the alignments that end in a blank
        ("label", "f8"),  # of those that end in `token`
        ("next_blank", "f8"),  # the same two, after the frame being read
        ("next_label", "f8"),
        ("entered", "f8"),  # the part of `label` that came from the parent in the last frame
        ("gain", "f8"),  # what the LMs multiply a probability by on the way from the parent
        ("codes", "i8"),  # bit `code & 63` is set for each child
        ("key", "i8"),  # a hash of the word's units; in a root, of its n-gram and phrase states too
        ("frame", "i4"),  # the frame in which the node is active, or INACTIVE
        ("token", "i4"),  # the last one, which may repeat
        ("code", "i4"),  # which child of its parent this is: the token, or `root_code(entry)`
        ("parent", "i4"),
        ("child", "i4"),
        ("sibling", "i4"),
        ("root", "i4"),  # where the unfinished word began; a root names itself
        ("place", "i4"),  # in the lexicon's tree, or NONE
        ("first_bigram", "i4"),  # the range of the last word's bigrams that lead below `place`
        ("end_bigram", "i4"),
        ("backoff", "f4"),  # the log weight of backing off from them
        ("extra_place", "i4"),  # in the tree of the words given at call time, or NONE
        ("opening_place", "i4"),  # among the first words of hot phrases, or NONE
        ("phrase_place", "i4"),  # among the words that go on with a phrase, or NONE
        ("own", "f4"),  # the share of the probabilities that no hot phrase has lent
        ("spelling_state", "i4"),
        ("prior_state", "i4"),
        ("word_state", "i4"),  # of the word LM: after the last whole word, or the last token if it has tokens
        ("slot", "i4"),  # of the LSTM's state after this node, or NONE
        ("begin", "i4"),  # frames of the word so far; in a root, of the word that ended
        ("end", "i4"),
        ("phone_lm", "f4"),  # this and the next two are log-scores of that same word
        ("prior", "f4"),
        ("score", "f4"),  # the weighted LM score, with look-ahead while the word is unfinished
        # The rest is for roots.
        ("serial", "i4"),  # its number among all the utterance's roots, which names its lattice state
        ("entry", "i4"),
        ("is_new", "i4"),  # whether the word paid `new_word_cost`
        ("phrase_state", "i4"),
        ("bonus", "f4"),  # the part of `score` that is for the hot phrases that the word ended
        ("word_lm", "f4"),
        ("anchor", "f8"),  # the whole log-score on the likeliest arrival, less any loan
        ("peak", "f4"),  # that arrival's probability
        ("loser", "i4"),  # the first root that was merged into this one
        ("next_loser", "i4"),  # the next one merged into the same winner
        ("margin", "f4"),  # by how much this root lost; NaN while it has not
        ("latest", "i4"),  # the highest root at which its word, or a loser's, began
    ],
    align=True,
)

STATUS = np.dtype(
    [
        ("nodes", "i8"),
        ("active", "i8"),
        ("frame", "i8"),
        ("next_slot", "i8"),
        ("roots", "i8"),
        ("settled", "i8"),  # the arcs into roots with a lower serial have been taken out
        ("needs_tokens", "i8"),  # as in `Models`
        ("offset", "f8"),  # the log of the scale of the probabilities
        ("floor", "f8"),  # the share of the best probability below which nothing new is tried
    ]
)

# The frames that are read next, as one. `listed` and `between` are the blank's probability once the boundary
# token counts as one too. It counts in part inside a prefix of the lexicon, where acoustic models often split
# a long word, and fully between words.
STEP = np.dtype(
    [
        ("frames", "i8"),
        ("end", "i8"),  # how many frames the utterance has had, these included
        ("tokens", "i8"),  # how many are in `heard`
        ("blank", "f8"),
        ("listed", "f8"),
        ("between", "f8"),
    ]
)


class SearchState(NamedTuple):
    """All the arrays that the search writes to."""

    nodes: np.ndarray
    status: np.ndarray  # one STATUS record
    active: np.ndarray  # node numbers, the best first
    masses: np.ndarray  # scratch space, one per active node
    chosen: np.ndarray  # scratch space for the nodes that are about to be expanded
    steps: np.ndarray  # the LSTM's next batch: (slot before, symbol, slot after)
    step: np.ndarray  # one STEP record
    heard: np.ndarray  # the step's tokens
    chances: np.ndarray  # per token: its probability in the step
    tokens: np.ndarray  # those that are worth trying, likeliest first
    seen: np.ndarray  # a hash table of this frame's roots: (frame, node)
    slots: np.ndarray  # for each LSTM state: (the node that owns it, the last frame that needed it)
    states: States


def most_active(beam: int, tokens: int, homophones: int) -> int:
    """How many hypotheses there can be within a frame, before it is pruned."""
    return beam * (1 + homophones) * (1 + min(tokens, MAX_TOKENS))


def new_space(lstm: Lstm, beam: int, tokens: int, homophones: int) -> SearchState:
    """Allocate for the worst case. That costs little, since pages are touched only as they are used."""
    expanded = beam * (1 + homophones)
    most, slots = most_active(beam, tokens, homophones), 2 * expanded + 256
    return SearchState(
        nodes=np.empty(0, NODE),
        status=np.zeros(1, STATUS),
        active=np.empty(most, np.int32),
        masses=np.empty(most + 1),
        chosen=np.empty(expanded + 1, np.int32),
        steps=np.empty((expanded, 3), np.int32),
        step=np.zeros(1, STEP),
        heard=np.empty(tokens + 1, np.int32),
        chances=np.zeros(tokens),
        tokens=np.empty(MAX_TOKENS + 1, np.int32),
        seen=np.empty((1 << (2 * beam).bit_length(), 2), np.int32),
        slots=np.empty((slots, 2), np.int32),
        states=new_states(lstm, slots),
    )


@inline
def at(array: np.ndarray, index: int) -> np.void:
    """`array[index]` without the test for a negative index."""
    return array[np.uint64(index)]


@inline
def root_code(entry: int) -> int:
    """Return the `code` of the root that ends a word as `entry`. It is negative, unlike a token's."""
    return -3 - entry


@inline
def find_child(nodes: np.ndarray, parent: int, code: int) -> int:
    if not (at(nodes, parent).codes >> (code & 63)) & 1:
        return NONE
    child = at(nodes, parent).child
    while child != NONE and at(nodes, child).code != code:
        child = at(nodes, child).sibling
    return child


@inline
def adopt(nodes: np.ndarray, parent: int, child: int) -> None:
    above, below = at(nodes, parent), at(nodes, child)
    below.parent, below.sibling = parent, above.child
    above.child = child
    above.codes |= 1 << (below.code & 63)


@inline
def add_node(space: SearchState, parent: int, code: int) -> int:
    """Add a child with no probability, and return its number. The caller fills in its scores."""
    status = space.status[0]
    index = status.nodes
    status.nodes += 1
    node = at(space.nodes, index)
    node.code, node.codes, node.child, node.slot, node.frame = code, 0, NONE, NONE, INACTIVE
    if parent != NONE:
        adopt(space.nodes, parent, index)
    return index

"""Reading compiled models of versions 1 and 2, whose states are longer and hold no arc.

Version 1 has no checksums, and compiled code checks no index, so its structure is checked instead.
"""

import numpy as np

from plm.jit import kernel

OLD_STATE = np.dtype(
    [
        ("first", "<i8"),
        ("filter", "<i8"),
        ("size", "<i4"),
        ("backoff", "<i4"),
        ("weight", "<f4"),
        ("unused", "<f4"),
    ]
)


def renewed(states: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Give the states the present layout. The slots serve as they are."""
    new = np.empty(len(states), dtype)
    for name in "first", "size", "backoff", "weight":
        new[name] = states[name]
    new["filter"] = states["filter"] | states["filter"] >> 32
    return new


@kernel
def _states_fit(states: np.ndarray, num_slots: int, order: int, depth: np.ndarray) -> bool:
    first = 0
    for state in range(len(states)):
        context = states[state]
        if context.first != first or context.size < 0 or not 0 <= context.backoff < max(state, 1):
            return False
        depth[state] = depth[context.backoff] + (state > 0)
        if depth[state] >= order or not abs(context.weight) < np.inf:
            return False
        first += context.size
    return first == num_slots


@kernel
def _slots_fit(slots: np.ndarray, num_words: int, num_states: int) -> bool:
    fit = True
    for at in range(num_words):
        fit &= slots[at].word == at
    for at in range(len(slots)):
        slot = slots[at]
        fit &= (slot.word >= -1) & (slot.word < num_words) & (slot.next >= 0) & (slot.next < num_states)
        fit &= abs(slot.logp) < np.inf
    return fit


def is_sound(states: np.ndarray, slots: np.ndarray, order: int) -> bool:
    """Whether every index lies in its array, every back-off path ends, and every score is a number."""
    num_words = int(states[0]["size"])
    return (
        num_words >= 3
        and 1 <= order < 128
        and _states_fit(states, len(slots), order, np.zeros(len(states), np.int8))
        and _slots_fit(slots, num_words, len(states))
    )

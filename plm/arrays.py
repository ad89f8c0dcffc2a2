"""Indexing ragged arrays, whose rows of different lengths lie end to end in one NumPy array."""

import numpy as np


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Join `arange(start, start + length)` for each start and length."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def row_ids(lengths: np.ndarray) -> np.ndarray:
    """Return the row that each value belongs to, in rows of these lengths."""
    return np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)

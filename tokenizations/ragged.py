"""Index arithmetic for ragged arrays: rows of different lengths, end to end in one flat array."""

from __future__ import annotations

from typing import Sequence

import numpy as np


def row_splits(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return where each row begins and the last ends: [2, 0, 3] gives [0, 2, 2, 5]."""
    return np.r_[0, np.cumsum(lengths, dtype=np.int64)]


def ragged_range(lengths: np.ndarray) -> np.ndarray:
    """Return each item's index within its row: [2, 0, 3] gives [0, 1, 0, 1, 2]."""
    bounds = row_splits(lengths)
    return np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)

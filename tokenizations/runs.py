"""Index arithmetic for runs of different lengths that lie end to end in one flat array."""

from __future__ import annotations

from typing import Sequence

import numpy as np


def run_bounds(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where each run begins, and where the last ends: [2, 0, 3] gives [0, 2, 2, 5]."""
    return np.r_[0, np.cumsum(lengths, dtype=np.int64)]


def places_in_runs(lengths: np.ndarray) -> np.ndarray:
    """Each item's place within its run: [2, 0, 3] gives [0, 1, 0, 1, 2]."""
    bounds = run_bounds(lengths)
    return np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)

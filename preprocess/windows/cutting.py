"""Cover texts that are too long for one window with several that overlap."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mrc_base.errors import UserError
from preprocess.windows.shape import WindowShape
from tokenizations.runs import places_in_runs

MAX_WINDOWS = 20_000_000


class Cuts(NamedTuple):
    """Each array has an entry a window. `first` and what it owns count from its passage's start."""

    example_index: np.ndarray
    first: np.ndarray
    size: np.ndarray
    owned_begin: np.ndarray  # from here up to `owned_end`, tokens have their most context in it
    owned_end: np.ndarray


def cut_windows(
    passage_lengths: np.ndarray, rooms: np.ndarray, shape: WindowShape, kept: np.ndarray
) -> Cuts:
    """Cover the passage of each kept example with windows of at most its `rooms` tokens."""
    overlap = shape.window_overlap
    # A step longer than the room would jump over tokens, and one of 0 would never end.
    steps = np.clip(shape.doc_stride if overlap is None else rooms - overlap, 1, rooms)
    beyond_first = np.maximum(passage_lengths - rooms, 0)
    counts = np.where(kept, 1 + (beyond_first + steps - 1) // steps, 0)
    if counts.sum() > MAX_WINDOWS:
        mend = "Raise --doc_stride or" if overlap is None else "Lower --window_overlap, raise"
        raise UserError(
            f"the data would make {counts.sum():,} windows, and the limit is {MAX_WINDOWS:,}. "
            f"{mend} --max_seq_length, or use fewer questions."
        )
    example = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    place, length, room, step = (
        places_in_runs(counts).astype(np.int64),
        *(each[example] for each in (passage_lengths, rooms, steps)),
    )
    if overlap is None:
        first = place * step
        size = np.minimum(room, length - first)
    else:  # the same count of windows, as short as the overlap lets them be, and evenly spread
        count = counts[example].astype(np.int64)
        size = -(-(length + (count - 1) * (room - step)) // count)
        first = place * (length - size) // np.maximum(count - 1, 1)
    first, size = first.astype(np.int32), size.astype(np.int32)

    owned_begin, owned_end = first.copy(), first + size
    followed = np.flatnonzero(example[:-1] == example[1:])
    owned_end[followed] = owned_begin[followed + 1] = _handover(
        first[followed], size[followed], first[followed + 1], size[followed + 1]
    )
    return Cuts(example, first, size, owned_begin, owned_end)


def _handover(
    first: np.ndarray, size: np.ndarray, next_first: np.ndarray, next_size: np.ndarray
) -> np.ndarray:
    """The first token that has more context in the next window than in this one.

    Google's score is min(tokens to the left, tokens to the right) + 0.01 * size, and the earlier
    window wins a tie. The next window's lead only grows from left to right, so there is one
    crossing: where its left context passes this window's right context plus its handicap.
    """
    end = first + size
    handicap = (size - next_size) // 100  # only a passage's last window is shorter
    crossing = (end - 1 + next_first + handicap) // 2 + 1
    ever_leads = next_first + next_size - end > handicap
    return np.where(ever_leads, np.minimum(crossing, end), end)

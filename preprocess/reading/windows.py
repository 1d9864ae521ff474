"""Cut passages into windows of the form [CLS] question [SEP] part of the passage [SEP]."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from mrc_base.errors import UserError
from tokenizations.runs import places_in_runs

SPECIAL_POSITIONS = 3
MAX_WINDOWS = 20_000_000


@dataclass(frozen=True)
class WindowShape:
    """Lengths in tokens. `doc_stride` is the step between windows, not their overlap."""

    max_seq_length: int
    doc_stride: int
    max_query_length: int

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 < value < 2**31:
                raise UserError(f"--{name} must be between 1 and {2**31 - 1}, not {value}")
        if self.max_seq_length <= self.max_query_length + SPECIAL_POSITIONS:
            raise UserError(
                f"--max_seq_length {self.max_seq_length} leaves no room for the passage beside "
                f"--max_query_length {self.max_query_length} and {SPECIAL_POSITIONS} special "
                "tokens. Raise the first or lower the second."
            )


class Windows(NamedTuple):
    """One entry a window. All but `question_index` and `size` count tokens of the passage."""

    question_index: np.ndarray
    first: np.ndarray
    size: np.ndarray
    owned_begin: np.ndarray
    owned_end: np.ndarray


def cut_windows(
    passage_lengths: np.ndarray, rooms: np.ndarray, doc_stride: int, kept: np.ndarray
) -> Windows:
    """Cover the passage of each kept question with windows of at most its `rooms` tokens."""
    steps = np.minimum(doc_stride, rooms)  # a longer step would jump over tokens
    beyond_first = np.maximum(passage_lengths - rooms, 0)
    counts = np.where(kept, 1 + (beyond_first + steps - 1) // steps, 0)
    if counts.sum() > MAX_WINDOWS:
        raise UserError(
            f"the data would make {counts.sum():,} windows, and the limit is {MAX_WINDOWS:,}. "
            "Raise --doc_stride or --max_seq_length, or use fewer questions."
        )
    question = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    first = (places_in_runs(counts) * steps[question]).astype(np.int32)
    size = np.minimum(rooms[question], passage_lengths[question] - first).astype(np.int32)

    owned_begin, owned_end = first.copy(), first + size
    followed = np.flatnonzero(question[:-1] == question[1:])
    owned_end[followed] = owned_begin[followed + 1] = _handover(
        first[followed], size[followed], first[followed + 1], size[followed + 1]
    )
    return Windows(question, first, size, owned_begin, owned_end)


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

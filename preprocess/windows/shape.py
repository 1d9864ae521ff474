"""The lengths that shape a window, and the cutting of long texts into overlapping windows."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from mrc_base.errors import UserError
from tokenizations.ragged import ragged_range
from tokenizations.template import Template

MAX_WINDOWS = 20_000_000


class NoRoom(UserError):
    """Raised if the lengths leave no room for text, whatever the text is."""


@dataclass(frozen=True)
class WindowShape:
    """Lengths in tokens. `doc_stride` is the step between windows, unless an overlap is given."""

    max_seq_length: int
    doc_stride: int = 128
    max_query_length: int = 64
    window_overlap: int | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            least = 0 if name == "window_overlap" else 1
            if value is not None and not least <= value < 2**31:
                raise UserError(f"--{name} must be between {least} and {2**31 - 1}, not {value}")

    def room(self, template: Template, segments: int) -> int:
        """Return how many tokens of text fit in a window of this many segments."""
        room = self.max_seq_length - template.special_positions(segments)
        if room < segments:
            raise NoRoom(f"--max_seq_length {self.max_seq_length} leaves no room for the text")
        if (self.window_overlap or 0) > room - segments:
            raise NoRoom(
                f"--window_overlap {self.window_overlap} is more than two windows of "
                f"--max_seq_length {self.max_seq_length} can share. Lower the first, or raise "
                "the second."
            )
        return room

    def validate_passage_fits(self, template: Template) -> None:
        special = template.special_positions(2)
        if self.max_seq_length <= self.max_query_length + special:
            raise NoRoom(
                f"--max_seq_length {self.max_seq_length} leaves no room for the passage beside "
                f"--max_query_length {self.max_query_length} and {special} special "
                "tokens. Raise the first or lower the second."
            )
        self.room(template, 2)


class Cuts(NamedTuple):
    """The windows of passages, with an entry each. Token indices count from the passage's start."""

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
        advice = "Raise --doc_stride or" if overlap is None else "Lower --window_overlap, raise"
        raise UserError(
            f"the data would make {counts.sum():,} windows, and the limit is {MAX_WINDOWS:,}. "
            f"{advice} --max_seq_length, or use fewer questions."
        )
    example = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    place, length, room, step = (
        ragged_range(counts).astype(np.int64),
        *(each[example] for each in (passage_lengths, rooms, steps)),
    )
    if overlap is None:
        first = place * step
        size = np.minimum(room, length - first)
    else:  # the same count of windows, as short as the overlap lets them be, and evenly spread
        count = counts[example].astype(np.int64)
        size = -(-(length + (count - 1) * (room - step)) // count)
        first = place * (length - size) // np.maximum(count - 1, 1)
    return with_owners(example, first.astype(np.int32), size.astype(np.int32))


def with_owners(example: np.ndarray, first: np.ndarray, size: np.ndarray) -> Cuts:
    """Give each token to the window of its example in which it has the most context."""
    owned_begin, owned_end = first.copy(), first + size
    followed = np.flatnonzero(example[:-1] == example[1:])
    owned_end[followed] = owned_begin[followed + 1] = _ownership_boundary(
        first[followed], size[followed], first[followed + 1], size[followed + 1]
    )
    return Cuts(example, first, size, owned_begin, owned_end)


def _ownership_boundary(
    first: np.ndarray, size: np.ndarray, next_first: np.ndarray, next_size: np.ndarray
) -> np.ndarray:
    """Find the first token that has more context in the next window than in this one.

    Google's score is min(tokens to the left, tokens to the right) + 0.01 * size, and the earlier
    window wins a tie. The next window's lead only grows from left to right, so there is one
    crossing: where its left context passes this window's right context plus its handicap.
    """
    end = first + size
    handicap = (size - next_size) // 100  # only a passage's last window is shorter
    crossing = (end - 1 + next_first + handicap) // 2 + 1
    ever_leads = next_first + next_size - end > handicap
    return np.where(ever_leads, np.minimum(crossing, end), end)

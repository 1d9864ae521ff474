"""The layout of a tokenizer's special tokens, which is all that other code knows of them."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

NO_TOKEN = -1
FEWEST_IN_A_PAIR = 3  # special tokens, whatever the template


class Template(NamedTuple):
    """The special tokens of a window, whose position 0 is never text.

    One segment is laid out as `first` A `separator`, and a pair as `first` A, `gap` separators,
    B `separator`.
    """

    first: int
    separator: int
    gap: int
    second_type: int  # the segment id of a second segment and the separator that closes it
    padding: int
    unknown: int  # this and `mask` may be NO_TOKEN
    mask: int
    # A vocabulary marks either the tokens that go on with a word, or those that begin one.
    continuation_mark: str
    word_mark: str

    def special_positions(self, segments: int) -> int:
        return 2 + self.gap * (segments - 1)

    def segment_begins(self, sizes: Sequence[int | np.ndarray]) -> list[np.ndarray]:
        """Return the position of each segment's first token. Sizes are numbers or arrays."""
        begins = [np.ones_like(sizes[0])]
        for size in sizes[:-1]:
            begins.append(begins[-1] + size + self.gap)
        return begins

    def joined(
        self, segments: Sequence[Sequence[int] | np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Join segments of ids with special tokens, and return the input ids and segment ids."""
        sizes = list(map(len, segments))
        ids = np.full(sum(sizes) + self.special_positions(len(sizes)), self.separator)
        ids[0], types = self.first, np.zeros_like(ids)
        for number, (begin, segment) in enumerate(zip(self.segment_begins(sizes), segments)):
            ids[begin : begin + len(segment)] = segment
            types[begin:] = number * self.second_type
        return ids, types

    def continues_word(self, token: str) -> bool:
        if self.continuation_mark:
            return token.startswith(self.continuation_mark)
        return not token.startswith(self.word_mark)

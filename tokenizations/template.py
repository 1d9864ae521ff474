"""All that the rest of the program knows about a tokenizer's special tokens."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

NO_TOKEN = -1
FEWEST_IN_A_PAIR = 3  # special tokens, whatever the template


class Template(NamedTuple):
    """A window is `first`, a segment, `separator`; or `first`, a segment, `gap` separators,
    another segment, `separator`. So position 0 is never text, and stands for the whole window.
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

    def segment_begins(self, sizes: Sequence[Any]) -> list[Any]:
        """The position of each segment's first token. A size is a number, or an array of them."""
        begins = [np.ones_like(sizes[0])]
        for size in sizes[:-1]:
            begins.append(begins[-1] + size + self.gap)
        return begins

    def joined(self, segments: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """The ids and segment ids of one window that holds these segments, each given as ids."""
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

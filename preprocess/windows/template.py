"""Where special tokens stand: [CLS], then each segment of text with a [SEP] after it."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from tokenizations.wordpiece import Tokenizer

# A token table has a row for each token of the text, below one for each special token.
PAD_ROW, CLS_ROW, SEP_ROW, FIRST_TEXT_ROW = range(4)


def special_positions(segments: int) -> int:
    return 1 + segments


def segment_begins(sizes: Sequence[Any]) -> list[Any]:
    """The position of each segment's first token. A size is a number, or an array of them."""
    begins = [np.ones_like(sizes[0])]
    for size in sizes[:-1]:
        begins.append(begins[-1] + size + 1)
    return begins


def joined(segments: Sequence[np.ndarray], tokenizer: Tokenizer) -> np.ndarray:
    """The ids of one window that holds these segments, each given as ids."""
    cls, sep = tokenizer.token_ids["[CLS]"], tokenizer.token_ids["[SEP]"]
    return np.concatenate([[cls], *(ids for segment in segments for ids in (segment, [sep]))])


def token_table(text_ids: np.ndarray, tokenizer: Tokenizer) -> np.ndarray:
    """The id of each row that `Segments` can point at: the special tokens, then the text's."""
    special_ids = [0, tokenizer.token_ids["[CLS]"], tokenizer.token_ids["[SEP]"]]
    return np.concatenate([np.array(special_ids, np.int32), text_ids])


class Segments:
    """Windows as runs of rows in a token table.

    `firsts` and `sizes` have an array for each segment, with an entry for each window.
    The methods take windows and positions that broadcast together.
    """

    def __init__(self, firsts: Sequence[np.ndarray], sizes: Sequence[np.ndarray]) -> None:
        self.firsts, self.sizes, self.begins = firsts, sizes, segment_begins(sizes)
        self.lengths = np.asarray(sum(sizes) + special_positions(len(sizes)), np.int32)

    def rows_at(self, windows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        rows = np.where(positions < self.lengths[windows], SEP_ROW, PAD_ROW)
        np.copyto(rows, CLS_ROW, where=positions == 0)
        for first, size, begin in zip(self.firsts, self.sizes, self.begins):
            place = positions - begin[windows]
            np.copyto(rows, first[windows] + place, where=(place >= 0) & (place < size[windows]))
        return rows

    def in_second(self, windows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """True on a second segment and the [SEP] that closes it."""
        begins = self.begins[1] if len(self.begins) > 1 else self.lengths
        return (begins[windows] <= positions) & (positions < self.lengths[windows])

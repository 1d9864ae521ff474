"""Windows as rows of a token table, laid out by the tokenizer's template."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from tokenizations.template import Template

# A token table has a row for each token of the text, below one for each special token.
PAD_ROW, FIRST_ROW, SEPARATOR_ROW, FIRST_TEXT_ROW = range(4)


def token_table(text_ids: np.ndarray, template: Template) -> np.ndarray:
    """The id of each row that `Segments` can point at: the special tokens, then the text's."""
    special_ids = [template.padding, template.first, template.separator]
    return np.concatenate([np.array(special_ids, np.int32), text_ids])


class Segments:
    """Windows as runs of rows in a token table.

    `firsts` and `sizes` have an array for each segment, with an entry for each window.
    The methods take windows and positions that broadcast together.
    """

    def __init__(
        self, template: Template, firsts: Sequence[np.ndarray], sizes: Sequence[np.ndarray]
    ) -> None:
        self.template, self.firsts, self.sizes = template, firsts, sizes
        self.begins = template.segment_begins(sizes)
        self.lengths = np.asarray(sum(sizes) + template.special_positions(len(sizes)), np.int32)

    def rows_at(self, windows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        rows = np.where(positions < self.lengths[windows], SEPARATOR_ROW, PAD_ROW)
        np.copyto(rows, FIRST_ROW, where=positions == 0)
        for first, size, begin in zip(self.firsts, self.sizes, self.begins):
            place = positions - begin[windows]
            np.copyto(rows, first[windows] + place, where=(place >= 0) & (place < size[windows]))
        return rows

    def segment_ids(self, windows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """True on a second segment and its closing separator, if the template tells it apart."""
        told_apart = len(self.begins) > 1 and self.template.second_type
        begins = self.begins[1] if told_apart else self.lengths
        return (begins[windows] <= positions) & (positions < self.lengths[windows])

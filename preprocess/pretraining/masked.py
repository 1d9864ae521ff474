"""What windows of text and records of shards have in common."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Sequence

import numpy as np

from preprocess.windows.batches import rows_to_compute
from preprocess.windows.features import Draw, Features


class MaskedWindows(Features):
    """Pairs of segments with some tokens hidden.

    Labels have Google's names. masked_lm_positions and masked_lm_ids are [B, most_masks], and
    position 0 pads. next_sentence_labels is 0 where the second segment follows the first.
    """

    most_masks: int
    padding_id = 0
    vocabulary: Sequence[str]
    report: dict[str, Any]
    few_shapes = False  # XLA compiles each shape anew
    origin = ""  # stands for the data files in each window's id

    @abstractmethod
    def fields(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
        """The inputs and the labels, with a row for each window."""

    @abstractmethod
    def mask_counts(self, windows: np.ndarray) -> np.ndarray:
        """How many tokens each window hides, whatever the draw."""

    def batch(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
        fields = self.fields(windows, length, draw)
        rows = rows_to_compute(fields["masked_lm_positions"], self.few_shapes)
        return {**fields, "masked_rows": rows}

    def loss_counts(self, windows: np.ndarray) -> Sequence[float]:
        return [int(self.mask_counts(windows).sum()), len(windows)]

    def ids(self) -> list[str]:
        return list(map(self.id_of, range(len(self))))

    def id_of(self, window: int) -> str:
        return f"{self.origin}-{window}"

    def blank_fields(self, lengths: np.ndarray, length: int) -> dict[str, np.ndarray]:
        """Padding for `fields` to fill in. Only input_mask is complete."""
        count = len(lengths)
        return {
            "input_ids": np.full((count, length), self.padding_id, np.int32),
            "input_mask": (np.arange(length) < lengths[:, None]).astype(np.int32),
            "segment_ids": np.zeros((count, length), np.int32),
            "masked_lm_positions": np.zeros((count, self.most_masks), np.int32),
            "masked_lm_ids": np.zeros((count, self.most_masks), np.int32),
            "next_sentence_labels": np.zeros(count, np.int32),
        }

"""Windows of the form [CLS] tokens [SEP], in which the first token of each word carries a tag."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from preprocess.ner.examples import Sentence
from preprocess.windows.features import Draw, Features
from tokenizations.runs import run_bounds

UNTAGGED = -100  # as in transformers


class Tables(NamedTuple):
    """The windows' positions lie end to end. A sentence's windows are adjacent and in order."""

    sentence_index: np.ndarray  # [windows]
    lengths: np.ndarray  # [windows]
    input_ids: np.ndarray  # [positions], as are the rest
    segment_ids: np.ndarray
    label_ids: np.ndarray  # UNTAGGED where no word begins; 0 for a word without a label
    offsets: np.ndarray  # [positions, 2]: the range of the word that begins here
    owned: np.ndarray  # whether a word begins here and has its most context in this window


class TaggedStore(Features):
    def __init__(
        self,
        tables: Tables,
        labels: Sequence[str],
        report: dict[str, Any],
        load_sentences: Callable[[], Sequence[Sentence]],
    ) -> None:
        self.tables, self.labels, self.report = tables, tuple(labels), report
        self.lengths = tables.lengths
        self.bounds = run_bounds(tables.lengths)
        self._load_sentences = lru_cache(maxsize=None)(load_sentences)
        self._word_counts = np.diff(run_bounds(tables.label_ids != UNTAGGED)[self.bounds])

    @property
    def sentences(self) -> Sequence[Sentence]:
        """Loaded on first use, since training needs none."""
        return self._load_sentences()

    def batch(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
        tables = self.tables
        real = np.arange(length) < self.lengths[windows][:, None]
        label_ids = self.padded(tables.label_ids, windows, length, UNTAGGED)
        return {
            "input_ids": self.padded(tables.input_ids, windows, length),
            "input_mask": real.astype(np.int32),
            "segment_ids": self.padded(tables.segment_ids, windows, length),
            "label_ids": label_ids,
            "word_positions": np.where(label_ids != UNTAGGED, np.arange(length, dtype=np.int32), 0),
        }

    def padded(self, table: np.ndarray, windows: Any, length: int, fill: int = 0) -> np.ndarray:
        """Int32 [B, length, ...] of a table that has a row for each position."""
        rows = self.bounds[windows][:, None] + np.arange(length)
        values = table.take(rows, axis=0, mode="clip").astype(np.int32)
        values[np.arange(length) >= self.lengths[windows][:, None]] = fill
        return values

    def loss_counts(self, windows: np.ndarray) -> Sequence[float]:
        return [int(self._word_counts[windows].sum())]

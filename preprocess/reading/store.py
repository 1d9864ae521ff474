"""The feature store: each passage is tokenised once, and a window is a few integers."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Callable, Sequence, Union

import numpy as np

from mrc_base.errors import UserError
from preprocess.reading.arrays import CLS_ROW, PAD_ROW, SEP_ROW, Tables, build_tables
from preprocess.reading.examples import Question
from preprocess.reading.windows import WindowShape
from preprocess.windows.features import Draw, Features
from tokenizations.wordpiece import Tokenizer

Indices = Union[Sequence[int], np.ndarray]

_FAULTS_SHOWN = 5


class WindowStore(Features):
    """The windows of some questions. A question's windows are adjacent and in order.

    `answer_lengths` has one entry a question, and the other arrays one a window. The passage
    fills positions `passage_begin` to `lengths - 2`. Tokens at `owned_begin` up to `owned_end`
    have their most context here. Labels are inclusive, and 0, 0 where the answer is elsewhere.
    """

    def __init__(
        self,
        tables: Tables,
        shape: WindowShape,
        report: dict[str, Any],
        faults: Sequence[tuple[int, str]],
        load_questions: Callable[[], Sequence[Question]],
        fingerprint: str = "",
    ) -> None:
        self.tables = tables
        self.shape = shape
        self.report = report
        self.faults = faults
        self.fingerprint = fingerprint
        self._load_questions = lru_cache(maxsize=None)(load_questions)
        self.answer_lengths = tables.answer_lengths
        self.question_index = tables.question_index
        self.lengths = tables.lengths
        self.passage_begin = tables.passage_begin
        self.owned_begin = tables.owned_begin
        self.owned_end = tables.owned_end
        self.start_positions = tables.start_positions
        self.end_positions = tables.end_positions

    @property
    def questions(self) -> Sequence[Question]:
        """All of them, dropped ones too. Loaded on first use, since training needs none."""
        return self._load_questions()

    def char_ranges(self, windows: Indices, positions: Indices) -> np.ndarray:
        """[n, 2]: half-open ranges in the untouched passage; 0, 0 for positions outside it."""
        rows = self._token_rows(np.asarray(windows, np.intp), np.asarray(positions, np.int32))
        return self.tables.token_ranges.take(rows, axis=0).astype(np.int32)

    def batch(
        self, windows: Indices, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        windows = np.asarray(windows, np.intp)
        rows = self.token_grid(windows, length)
        return {
            "input_ids": self.tables.token_ids.take(rows).astype(np.int32),
            "input_mask": (rows != PAD_ROW).astype(np.int32),
            "segment_ids": self.segment_grid(windows, length).astype(np.int32),
            "start_positions": self.start_positions[windows],
            "end_positions": self.end_positions[windows],
        }

    def token_grid(self, windows: np.ndarray, length: int) -> np.ndarray:
        """[n, length]: the row of the token tables that stands at each position."""
        if self.lengths[windows].max(initial=0) > length:
            raise ValueError(f"a window does not fit in {length} positions")
        return self._token_rows(windows[:, None], np.arange(length, dtype=np.int32))

    def segment_grid(self, windows: np.ndarray, length: int) -> np.ndarray:
        """[n, length]: true on the passage and the [SEP] that closes it."""
        positions, column = np.arange(length, dtype=np.int32), windows[:, None]
        return (self.passage_begin[column] <= positions) & (positions < self.lengths[column])

    def _token_rows(self, windows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        begin, last = self.passage_begin[windows], self.lengths[windows] - 1
        question_shift = self.tables.question_rows[self.question_index[windows]] - 1
        passage_shift = self.tables.passage_rows[windows] - begin
        rows = np.asarray(positions + np.where(positions < begin, question_shift, passage_shift))
        np.copyto(rows, CLS_ROW, where=positions == 0)
        np.copyto(rows, SEP_ROW, where=(positions == begin - 1) | (positions == last))
        np.copyto(rows, PAD_ROW, where=positions > last)
        return rows


def build_store(
    questions: Sequence[Question],
    tokenizer: Tokenizer,
    shape: WindowShape,
    *,
    training: bool,
    unanswerable: bool,
) -> WindowStore:
    """Build in memory. For `training`, questions that cannot be labelled get no windows."""
    tables, report, faults = build_tables(
        questions, tokenizer, shape, training=training, unanswerable=unanswerable
    )
    return WindowStore(tables, shape, report, faults, lambda: questions)


def refuse_repairs(store: WindowStore) -> None:
    """What --strict does: stop if any label was repaired or could not be used."""
    if not store.faults:
        return
    lines = [f"--strict: {len(store.faults)} question(s) would be repaired or dropped:"]
    for index, cause in store.faults[:_FAULTS_SHOWN]:
        question = store.questions[index]
        lines.append(f"  {question.source} (id {question.id}): {cause}")
    if len(store.faults) > _FAULTS_SHOWN:
        lines.append(f"  and {len(store.faults) - _FAULTS_SHOWN} more")
    raise UserError("\n".join([*lines, "Mend the data, or leave out --strict."]))

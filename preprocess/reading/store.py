"""The windows of questions: each passage is tokenised once, and a window is a few integers."""

from __future__ import annotations

from dataclasses import astuple
from typing import Any, Sequence

import numpy as np

from preprocess.reading.build import build_windows
from preprocess.reading.examples import Question, restored
from preprocess.reading.fields import UNNAMED, Columns
from preprocess.reading.files import read_questions
from preprocess.reading.no_answer import with_blanks_resolved
from preprocess.windows.cache import DataSource, cached
from preprocess.windows.features import Draw
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import Built, Store
from preprocess.windows.template import PAD_ROW, Segments
from tokenizations.template import Template
from tokenizations.tokenizer import Tokenizer


class WindowStore(Store[Question]):
    """Windows that point into a table of tokens. `examples` has the dropped questions too.

    `answer_lengths` has one entry a question, and the other arrays one a window. The passage
    fills positions `passage_begin` up to `passage_end`. Tokens at `owned_begin` up to `owned_end`
    may start an answer here. Labels are inclusive, and 0, 0 where the answer is elsewhere.
    With --yes_no, `verdicts` are 1 for yes, 2 for no and else 0.
    """

    per_position = ("input_ids", "segment_ids", "offsets")
    negative_windows: int | None = None  # an epoch's most without the answer, for each question

    def __init__(self, built: Built, shape: WindowShape, template: Template) -> None:
        super().__init__(built)
        arrays, question = built.arrays, self.example_index
        self.shape = shape
        self.segments = Segments(
            template,
            firsts=[arrays["question_rows"][question], arrays["passage_rows"]],
            sizes=[arrays["question_sizes"][question], arrays["passage_sizes"]],
        )
        self.lengths, self.passage_begin = self.segments.lengths, self.segments.begins[1]
        self.passage_end = self.passage_begin + arrays["passage_sizes"]
        self.answer_lengths = arrays["answer_lengths"]
        self.owned_begin, self.owned_end = arrays["owned_begin"], arrays["owned_end"]
        self.start_positions = arrays["start_positions"]
        self.end_positions = arrays["end_positions"]

    @property
    def plain(self) -> WindowStore:
        """Without the windows that --negatives adds."""
        return self

    @property
    def epoch_size(self) -> int:
        return len(self.drawn(np.random.RandomState(0)))

    def order(self, seed: int, epoch: int) -> np.ndarray:
        chance = np.random.RandomState([seed, epoch])
        return chance.permutation(self.drawn(chance))

    def drawn(self, chance: np.random.RandomState) -> np.ndarray:
        """An epoch's windows, always equally many. A question keeps at least one."""
        if self.negative_windows is None:
            return np.arange(len(self))
        holders, others = np.flatnonzero(self.start_positions), self.start_positions == 0
        shuffled = chance.permutation(np.flatnonzero(others))
        shuffled = shuffled[np.argsort(self.example_index[shuffled], kind="stable")]
        question = self.example_index[shuffled]
        place = np.arange(len(question)) - np.searchsorted(question, question)
        only_one = (place == 0) & ~np.isin(question, self.example_index[holders])
        return np.concatenate([holders, shuffled[(place < self.negative_windows) | only_one]])

    def passage_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Each question's passage as a half-open run of the token table; empty without a window."""
        plain = self.plain
        rows, sizes = plain.arrays["passage_rows"], plain.arrays["passage_sizes"]
        ends = np.zeros(len(self.answer_lengths), np.int64)
        np.maximum.at(ends, plain.example_index, rows + sizes)
        begins = ends.copy()
        np.minimum.at(begins, plain.example_index, rows)
        return begins, ends

    def char_ranges(self, windows: Any, positions: Any) -> np.ndarray:
        """[n, 2]: half-open ranges in the untouched passage; 0, 0 for positions outside it."""
        rows = self.segments.rows_at(np.asarray(windows, np.intp), np.asarray(positions, np.int32))
        return self.arrays["token_ranges"].take(rows, axis=0).astype(np.int32)

    def batch(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
        rows, segment_ids = self._grids(windows, length)
        return {
            "input_ids": self.arrays["token_ids"].take(rows).astype(np.int32),
            "input_mask": (rows != PAD_ROW).astype(np.int32),
            "segment_ids": segment_ids.astype(np.int32),
            "start_positions": self.start_positions.take(windows),
            "end_positions": self.end_positions.take(windows),
            **self.verdicts(windows, "verdicts"),
        }

    def fields(self, windows: Any, length: int) -> dict[str, np.ndarray]:
        rows, segment_ids = self._grids(windows, length)
        return {
            "input_ids": self.arrays["token_ids"].take(rows),
            "segment_ids": segment_ids.view(np.uint8),
            "offsets": self.arrays["token_ranges"].take(rows, axis=0),
            "start_position": self.start_positions[windows],
            "end_position": self.end_positions[windows],
            **self.verdicts(windows, "verdict"),
        }

    def verdicts(self, windows: Any, name: str) -> dict[str, np.ndarray]:
        """A field of this name, if the store has any."""
        return {name: self.arrays["verdicts"].take(windows)} if "verdicts" in self.arrays else {}

    def _grids(self, windows: Any, length: int) -> tuple[np.ndarray, np.ndarray]:
        """[n, length] each: a position's row in the token table, and its segment."""
        column, positions = np.asarray(windows, np.intp)[:, None], np.arange(length, dtype=np.int32)
        if self.lengths[column].max(initial=0) > length:
            raise ValueError(f"a window does not fit in {length} positions")
        return self.segments.rows_at(column, positions), self.segments.segment_ids(
            column, positions
        )


def build_store(
    questions: Sequence[Question],
    tokenizer: Tokenizer,
    shape: WindowShape,
    *,
    training: bool,
    unanswerable: bool,
    yes_no: bool = False,
) -> WindowStore:
    """Build in memory, without the cache."""
    built = build_windows(questions, tokenizer, shape, training, unanswerable, yes_no)
    return WindowStore(built, shape, tokenizer.template)


def load_store(
    source: DataSource,
    tokenizer: Tokenizer,
    shape: WindowShape,
    unanswerable: bool,
    yes_no: bool = False,
    columns: Columns = UNNAMED,
) -> WindowStore:
    def build() -> Built:
        whole = read_questions(source.paths, source.encoding, columns=columns)
        questions = source.chosen(with_blanks_resolved(whole, unanswerable))
        return build_windows(questions, tokenizer, shape, source.training, unanswerable, yes_no)

    key = ["reading", astuple(shape), unanswerable, yes_no, columns]
    return WindowStore(cached(source, tokenizer, key, build, restored), shape, tokenizer.template)

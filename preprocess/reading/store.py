"""Build and store windows of two segments: a question, and part of its passage.

Each passage is tokenised once, and a window is a few integers that point into the tokens.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from dataclasses import astuple
from typing import Sequence

import numpy as np

from preprocess.reading.answers import placements, with_blanks_resolved
from preprocess.reading.examples import Question, from_cached_fields
from preprocess.reading.fields import UNNAMED, Columns
from preprocess.reading.files import read_questions
from preprocess.windows.cache import DataSource, cached
from preprocess.windows.features import Draw
from preprocess.windows.shape import Cuts, WindowShape, cut_windows
from preprocess.windows.store import (
    FIRST_TEXT_ROW,
    FeatureData,
    IssueCollector,
    Segments,
    Store,
    token_table,
    unknown_share,
)
from tokenizations.template import Template
from tokenizations.tokenizer import Tokenizer

ISSUE_KINDS = (
    "repaired",
    "ambiguous",
    "answer_not_found",
    "dropped",
    "truncated_questions",
    "longer_than_window",
    "widened",
)
_VERDICT_LABELS = {"yes": 1, "no": 2}


class WindowStore(Store[Question]):
    """Windows that point into a table of tokens. `examples` has the dropped questions too.

    `answer_lengths` has one entry a question, and the other arrays one a window. The passage
    fills positions `passage_begin` up to `passage_end`. Tokens at `owned_begin` up to `owned_end`
    may start an answer here. Labels are inclusive, and 0, 0 where the answer is elsewhere.
    With --yes_no, `verdicts` are 1 for yes, 2 for no and else 0.
    """

    per_position: tuple[str, ...] = ("input_ids", "segment_ids", "offsets")
    negative_windows: int | None = None  # an epoch's most without the answer, for each question

    def __init__(self, built: FeatureData, shape: WindowShape, template: Template) -> None:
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
        """The store without the windows that --negatives adds."""
        return self

    @property
    def epoch_size(self) -> int:
        return len(self.sample_epoch(np.random.RandomState(0)))

    def order(self, seed: int, epoch: int) -> np.ndarray:
        rng = np.random.RandomState([seed, epoch])
        return rng.permutation(self.sample_epoch(rng))

    def sample_epoch(self, rng: np.random.RandomState) -> np.ndarray:
        """Sample an epoch's windows: always equally many, and at least one for each question."""
        if self.negative_windows is None:
            return np.arange(len(self))
        holders, others = np.flatnonzero(self.start_positions), self.start_positions == 0
        shuffled = rng.permutation(np.flatnonzero(others))
        shuffled = shuffled[np.argsort(self.example_index[shuffled], kind="stable")]
        question = self.example_index[shuffled]
        place = np.arange(len(question)) - np.searchsorted(question, question)
        only_one = (place == 0) & ~np.isin(question, self.example_index[holders])
        return np.concatenate([holders, shuffled[(place < self.negative_windows) | only_one]])

    def passage_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each question's passage as a range of the token table; empty without a window."""
        plain = self.plain
        rows, sizes = plain.arrays["passage_rows"], plain.arrays["passage_sizes"]
        ends = np.zeros(len(self.answer_lengths), np.int64)
        np.maximum.at(ends, plain.example_index, rows + sizes)
        begins = ends.copy()
        np.minimum.at(begins, plain.example_index, rows)
        return begins, ends

    def char_ranges(
        self, windows: Sequence[int] | np.ndarray, positions: Sequence[int] | np.ndarray
    ) -> np.ndarray:
        """Return [n, 2]: half-open ranges in the passage, or 0, 0 for positions outside it."""
        rows = self.segments.rows_at(np.asarray(windows, np.intp), np.asarray(positions, np.int32))
        return self.arrays["token_ranges"].take(rows, axis=0).astype(np.int32)

    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        return {
            **self.segments.inputs(self.arrays["token_ids"], windows, length),
            "start_positions": self.start_positions.take(windows),
            "end_positions": self.end_positions.take(windows),
            **self.verdicts(windows, "verdicts"),
        }

    def fields(self, windows: np.ndarray, length: int) -> dict[str, np.ndarray]:
        rows, segment_ids = self.segments.grids(windows, length)
        return {
            "input_ids": self.arrays["token_ids"].take(rows),
            "segment_ids": segment_ids.view(np.uint8),
            "offsets": self.arrays["token_ranges"].take(rows, axis=0),
            "start_position": self.start_positions[windows],
            "end_position": self.end_positions[windows],
            **self.verdicts(windows, "verdict"),
        }

    def verdicts(self, windows: np.ndarray, name: str) -> dict[str, np.ndarray]:
        """Return the windows' yes/no labels under `name`, or nothing without --yes_no."""
        return {name: self.arrays["verdicts"].take(windows)} if "verdicts" in self.arrays else {}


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
    def build() -> FeatureData:
        whole = read_questions(source.paths, source.encoding, columns=columns)
        questions = source.chosen(with_blanks_resolved(whole, unanswerable))
        return build_windows(questions, tokenizer, shape, source.training, unanswerable, yes_no)

    key = ["reading", astuple(shape), unanswerable, yes_no, columns]
    return WindowStore(
        cached(source, tokenizer, key, build, from_cached_fields), shape, tokenizer.template
    )


def build_windows(
    questions: Sequence[Question],
    tokenizer: Tokenizer,
    shape: WindowShape,
    training: bool,
    unanswerable: bool,
    yes_no: bool,
) -> FeatureData:
    """Tokenise, cut and label. With `training`, unlabelled questions get no windows."""
    template = tokenizer.template
    shape.validate_passage_fits(template)
    issues = IssueCollector(questions, ISSUE_KINDS)
    token_ids, token_ranges, passages, queries = _tokenise(questions, tokenizer)
    labels = _label(questions, token_ranges, passages, issues)
    answer_lengths = labels[:, 1] - labels[:, 0]
    kept = np.ones(len(questions), bool)
    if training:
        kept = _keep_for_training(questions, answer_lengths, unanswerable, yes_no, issues)

    whole_lengths = queries[:, 1] - queries[:, 0]
    query_lengths = np.minimum(whole_lengths, shape.max_query_length)
    rooms = shape.room(template, segments=2) - query_lengths
    cuts = cut_windows(passages[:, 1] - passages[:, 0], rooms, shape, kept)
    if shape.window_overlap is not None:
        cuts = with_overlap_owned(cuts, shape.window_overlap)
    arrays = {
        # These have a row for each token: the special ones, the passages', then the questions'.
        "token_ids": token_ids,
        "token_ranges": token_ranges,
        # These have an entry for each question, and the rest for each window.
        "question_rows": queries[:, 0].copy(),
        "question_sizes": query_lengths,
        "answer_lengths": answer_lengths,
        "example_index": cuts.example_index,
        "passage_rows": passages[cuts.example_index, 0] + cuts.first,
        "passage_sizes": cuts.size,
        **_positions(template, cuts, query_lengths, labels),
    }
    if yes_no:  # no file says where the evidence is, so each window of a question gets its verdict
        verdicts = np.array([_VERDICT_LABELS.get(each.kind, 0) for each in questions], np.int32)
        arrays["verdicts"] = verdicts[cuts.example_index]

    unplaced = answer_lengths > 0
    unplaced[cuts.example_index[arrays["start_positions"] > 0]] = False
    issues.note_where("longer_than_window", unplaced)
    issues.note_where("truncated_questions", whole_lengths > query_lengths)
    report = {
        "questions": len(questions),
        "windows": len(cuts.first),
        **issues.counts(),
        "unknown_token_share": unknown_share(token_ids[FIRST_TEXT_ROW:], tokenizer),
        **issues.ids(),
    }
    return FeatureData(arrays, report, lambda: questions, issues.faults())


def _tokenise(
    questions: Sequence[Question], tokenizer: Tokenizer
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the token table's ids and ranges, and the rows of each passage and question."""
    numbers: dict[str, int] = {}
    passage_of = [numbers.setdefault(question.context, len(numbers)) for question in questions]
    tokens = tokenizer.encode([*numbers, *(question.text for question in questions)])
    tokens.ranges[tokens.bounds[len(numbers)] :] = 0

    bounds = (tokens.bounds + FIRST_TEXT_ROW).astype(np.int32)
    rows = np.stack([bounds[:-1], bounds[1:]], axis=1)
    ids = _narrow(token_table(tokens.ids, tokenizer.template))
    ranges = np.pad(_narrow(tokens.ranges), [(FIRST_TEXT_ROW, 0), (0, 0)])
    return ids, ranges, rows[passage_of], rows[len(numbers) :]


def _narrow(values: np.ndarray) -> np.ndarray:
    return values.astype(np.uint16) if values.max(initial=0) < 2**16 else values


def _label(
    questions: Sequence[Question], ranges: np.ndarray, passages: np.ndarray, issues: IssueCollector
) -> np.ndarray:
    """Return [questions, 2]: each answer's half-open range of passage tokens, or zeros."""
    starts, ends = ranges[:, 0].data, ranges[:, 1].data  # memoryviews bisect faster than arrays
    labels = np.zeros((len(questions), 2), np.int32)
    for index, (question, (top, bottom)) in enumerate(zip(questions, passages.tolist())):
        if question.kind != "span":
            continue
        for place in placements(question):
            begin = bisect_right(ends, place.start, top, bottom)
            end = bisect_left(starts, place.end, top, bottom)
            if begin < end:  # else it holds only characters that the tokenizer ignores
                labels[index] = begin - top, end - top
                if place.repair:
                    issues.note("repaired", index, place.repair)
                if place.ambiguous:
                    issues.note("ambiguous", index)
                if starts[begin] < place.start or ends[end - 1] > place.end:
                    issues.note("widened", index)
                break
        else:
            if question.answers:
                cause = f"the answer {question.answers[0].text[:60]!r} is not in the passage"
                issues.note("answer_not_found", index, cause)
    return labels


def _keep_for_training(
    questions: Sequence[Question],
    answer_lengths: np.ndarray,
    unanswerable: bool,
    yes_no: bool,
    issues: IssueCollector,
) -> np.ndarray:
    kept = answer_lengths > 0
    for index in np.flatnonzero(~kept).tolist():
        kind = questions[index].kind
        if questions[index].answers is None:
            issues.note("dropped", index, "the question has no label to train on")
        elif kind == "span":
            issues.note("dropped", index)
        elif kind == "no_answer" and not unanswerable:
            cause = "the question has no answer, which needs --unanswerable"
            issues.note("dropped", index, cause)
        elif kind in _VERDICT_LABELS and not yes_no:
            issues.note("dropped", index, f"the answer is {kind}, which needs --yes_no")
        else:
            kept[index] = True
    return kept


def with_overlap_owned(cuts: Cuts, overlap: int) -> Cuts:
    """Let a window own the starts of answers that run past the end of the one before."""
    later, begin = np.flatnonzero(cuts.first), cuts.owned_begin.copy()
    outrunning = (cuts.first + cuts.size)[later - 1] - overlap
    begin[later] = np.clip(outrunning, cuts.first[later], begin[later])
    return cuts._replace(owned_begin=begin)


def _positions(
    template: Template, cuts: Cuts, query_lengths: np.ndarray, labels: np.ndarray
) -> dict[str, np.ndarray]:
    passage_begin = template.segment_begins([query_lengths[cuts.example_index], cuts.size])[1]
    shift = passage_begin - cuts.first
    begin, end = labels[cuts.example_index].T
    holds_answer = (cuts.first <= begin) & (begin < end) & (end <= cuts.first + cuts.size)
    return {
        "owned_begin": cuts.owned_begin + shift,
        "owned_end": cuts.owned_end + shift,
        "start_positions": np.where(holds_answer, begin + shift, 0),
        "end_positions": np.where(holds_answer, end - 1 + shift, 0),
    }

"""A reader's windows, with a tag for each word of the passage in place of one start and end."""

from __future__ import annotations

from dataclasses import astuple
from typing import Sequence

import numpy as np

from preprocess.files.placing import is_in_word
from preprocess.ner.build import align, words_of
from preprocess.ner.examples import Entity
from preprocess.ner.tags import UNTAGGED
from preprocess.reading.answers import located
from preprocess.reading.examples import Question, from_cached_fields
from preprocess.reading.fields import Columns
from preprocess.reading.store import WindowStore, build_store
from preprocess.spans.files import read_with_parts
from preprocess.windows.cache import DataSource, cached
from preprocess.windows.features import INPUTS, Draw
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import FeatureData, IssueCollector
from tokenizations.ragged import row_splits
from tokenizations.tokenizer import Tokenizer
from tokenizations.words import where_characters

TAGS = ("O", "B", "I")
OUTSIDE, FIRST, INNER = range(3)
_NOT_BY_WINDOW = ("token_ids", "token_ranges", "question_rows", "question_sizes", "answer_lengths")
ISSUES = {
    "repaired": "answers whose place was repaired",
    "ambiguous": "answers that fit several places, of which the first is taken",
    "answer_not_found": "answers that are not in their passage",
    "widened": "answers with an edge inside a word, which cannot be predicted exactly",
    "overlapping": "answers that overlap a longer one, which are scored but not learned",
    "dropped": "questions dropped from training",
}


class SpansStore(WindowStore):
    """Tags are made for each batch, so a passage is still stored once for all its questions.

    `word_ranges` has a word's characters at the row of its first token, and zeros elsewhere.
    `spans` has the first row of each answer and of its last word, and `span_bounds` says which are
    each question's. A window's start and end positions are 0 unless it has part of an answer.
    """

    per_position = (*INPUTS, "label_ids", "offsets")

    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        rows, _ = self.segments.grids(windows, length)
        tags = [self.tags_at(own, n) for own, n in zip(rows, self.example_index[windows])]
        inputs = self.segments.inputs(self.arrays["token_ids"], windows, length)
        return {**inputs, "label_ids": np.array(tags, np.int32).reshape(rows.shape)}

    def fields(self, windows: np.ndarray, length: int) -> dict[str, np.ndarray]:
        rows, _ = self.segments.grids(windows, length)
        return {**self.batch(windows, length), "offsets": self.arrays["word_ranges"][rows]}

    def loss_counts(self, windows: np.ndarray) -> Sequence[float]:
        return [int(self.arrays["word_counts"][windows].sum())]

    def begins_word(self, rows: np.ndarray) -> np.ndarray:
        return self.arrays["word_ranges"][rows, 1] > 0

    def tags_at(self, rows: np.ndarray, question: int) -> np.ndarray:
        """Give a question's label ids for these rows of the token table."""
        tags = np.full(len(rows), OUTSIDE)
        begin, end = self.arrays["span_bounds"][question : question + 2]
        for first, last in self.arrays["spans"][begin:end].tolist():
            tags[(first < rows) & (rows <= last)] = INNER
            tags[rows == first] = FIRST
        return np.where(self.begins_word(rows), tags, UNTAGGED)


def build_spans(
    questions: Sequence[Question], tokenizer: Tokenizer, shape: WindowShape
) -> SpansStore:
    """Build in memory, without the cache."""
    return SpansStore(_build_windows(questions, tokenizer, shape, False), shape, tokenizer.template)


def load_spans(
    source: DataSource, tokenizer: Tokenizer, shape: WindowShape, columns: Columns, blanks: bool
) -> SpansStore:
    """Load through the cache."""

    def build() -> FeatureData:
        questions = source.chosen(read_with_parts(source.paths, source.encoding, columns, blanks))
        return _build_windows(questions, tokenizer, shape, source.training)

    built = cached(
        source, tokenizer, ["spans", astuple(shape), blanks, columns], build, from_cached_fields
    )
    return SpansStore(built, shape, tokenizer.template)


def _build_windows(
    questions: Sequence[Question], tokenizer: Tokenizer, shape: WindowShape, training: bool
) -> FeatureData:
    """Cut the windows as a reader does, and tag them. `training` drops what cannot be learned."""
    bare = [each._replace(answers=None) for each in questions]
    plain = build_store(bare, tokenizer, shape, training=False, unanswerable=True)
    token_ranges, issues = plain.arrays["token_ranges"], IssueCollector(questions, list(ISSUES))
    word_ranges = np.zeros(token_ranges.shape, np.int32)
    words_in: dict[str, np.ndarray] = {}  # the row of each word's first token, by passage
    spans, kept = [], np.ones(len(questions), bool)
    for index, (question, top, bottom) in enumerate(zip(questions, *plain.passage_rows())):
        if question.context not in words_in:
            firsts, ranges = _words(question.context, token_ranges[top:bottom].astype(np.int32))
            words_in[question.context], word_ranges[top + firsts] = top + firsts, ranges
        rows = words_in[question.context]
        runs, is_whole = _answer_words(question, word_ranges[rows], index, issues)
        spans.append([(rows[first], rows[end - 1]) for first, end in runs])
        # Without one of its answers, it would teach that those words are none.
        if training and (question.answers is None or not is_whole):
            kept[index] = False
            issues.note("dropped", index, "has no label" if is_whole else "lacks an answer's place")

    windows = kept[plain.example_index]
    arrays = {
        x: array if x in _NOT_BY_WINDOW else array[windows] for x, array in plain.arrays.items()
    }
    tops, bottoms = arrays["passage_rows"], arrays["passage_rows"] + arrays["passage_sizes"]
    words_above = row_splits(word_ranges[:, 1] > 0)
    holds_answer = [
        any(first < bottom and top <= last for first, last in spans[index])
        for index, top, bottom in zip(arrays["example_index"], tops, bottoms)
    ]
    arrays.update(
        word_ranges=word_ranges,
        word_counts=words_above[bottoms] - words_above[tops],
        spans=np.array([span for own in spans for span in own], np.int32).reshape(-1, 2),
        span_bounds=row_splits(list(map(len, spans))),
        **dict.fromkeys(["start_positions", "end_positions"], np.array(holds_answer, np.int32)),
    )
    inherited = ("truncated_questions", "truncated_questions_ids", "unknown_token_share")
    report = {
        "questions": len(questions),
        "windows": len(tops),
        "spans": len(arrays["spans"]),
        "without_an_answer": sum(each.answers == () for each in questions),
        **issues.counts(),
        **{name: plain.report[name] for name in inherited},
        **issues.ids(),
    }
    return FeatureData(arrays, report, lambda: questions, issues.faults(), TAGS)


def _words(passage: str, ranges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join tokens into words. In a script without spaces, each token is a word."""
    in_word = np.r_[where_characters(passage, is_in_word), False]
    starts, ends = ranges.T
    reached = np.r_[0, np.maximum.accumulate(np.where(starts < ends, ends, 0))][:-1]
    is_joined = (starts == reached) & in_word[starts] & in_word[starts - 1]
    return words_of(ranges, is_joined | (starts < reached))  # a character's bytes share its range


def _answer_words(
    question: Question, words: np.ndarray, index: int, issues: IssueCollector
) -> tuple[list[tuple[int, int]], bool]:
    """Find each answer's run of words, and tell whether all are in the passage."""
    if not question.answers:
        return [], True
    places, is_whole = set(), True
    for answer in dict.fromkeys(question.answers):
        place, named = located(answer, question.context), f"the answer {answer.text[:60]!r}"
        if not place:
            is_whole = False
            issues.note("answer_not_found", index, f"{named} is not in the passage")
            continue
        places.add(Entity(place.start, place.end, ""))
        if place.repair:
            issues.note("repaired", index, f"{named} {place.repair}")
        if place.ambiguous:
            issues.note("ambiguous", index)
    runs, widened, overlapping = align(list(places), words)
    for start, end, _ in widened:
        issues.note("widened", index, f"{question.context[start:end][:60]!r} cuts a word")
    for start, end, _ in overlapping:
        issues.note("overlapping", index, f"{question.context[start:end][:60]!r} overlaps another")
    return sorted((first, end) for first, end, _ in runs), is_whole

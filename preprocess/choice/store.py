"""Build and store windows of two segments: part of a passage, and a question with one option.

Without a passage, the question is the first segment, and the option alone the second.
"""

from __future__ import annotations

from dataclasses import astuple, replace
from typing import Sequence

import numpy as np

from mrc_base.errors import UserError
from preprocess.choice.examples import ChoiceQuestion
from preprocess.choice.files import Columns, read_choices
from preprocess.classify.store import NO_LABEL, longest_first
from preprocess.files import limits
from preprocess.windows.cache import DataSource, cached
from preprocess.windows.features import Draw
from preprocess.windows.shape import MAX_WINDOWS, WindowShape, cut_windows
from preprocess.windows.store import (
    FIRST_TEXT_ROW,
    FeatureData,
    IssueCollector,
    Segments,
    Store,
    token_table,
    unknown_share,
)
from tokenizations.ragged import ragged_range, row_splits
from tokenizations.template import Template
from tokenizations.tokenizer import Tokenizer


class ChoiceStore(Store[ChoiceQuestion]):
    """A question's windows are one item: all the parts of its passage, for each option in turn.

    `label_ids` are 1 in the right option's windows and 0 in the others'.
    """

    def __init__(self, built: FeatureData, template: Template) -> None:
        super().__init__(built)
        arrays = built.arrays
        self.segments = Segments(
            template,
            firsts=[arrays["passage_rows"], arrays["option_rows"]],
            sizes=[arrays["passage_sizes"], arrays["option_sizes"]],
        )
        self.lengths, self.option_index = self.segments.lengths, arrays["option_index"]
        self.item_bounds: np.ndarray = row_splits(np.bincount(self.example_index))

    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        # A compiled batch is filled up with copies of its last window, which must not compete.
        is_copy = np.diff(windows, prepend=-1) == 0
        return {
            **self.segments.inputs(self.arrays["token_ids"], windows, length),
            "label_ids": self.arrays["label_ids"][windows],
            "question_index": np.where(is_copy, -1, self.example_index[windows]),
        }

    def fields(self, windows: np.ndarray, length: int) -> dict[str, np.ndarray]:
        return {**self.batch(windows, length), "option_index": self.option_index[windows]}


def build_store(
    questions: Sequence[ChoiceQuestion], tokenizer: Tokenizer, shape: WindowShape
) -> ChoiceStore:
    """Build in memory, without the cache."""
    return ChoiceStore(_build_windows(questions, tokenizer, shape), tokenizer.template)


def load_store(
    source: DataSource, tokenizer: Tokenizer, shape: WindowShape, columns: Columns
) -> ChoiceStore:
    def build() -> FeatureData:
        questions = source.in_part(read_choices(source.paths, columns, source.encoding))
        issues = IssueCollector(questions, ["dropped"])
        if source.training:
            issues.note_where("dropped", [x.label is None for x in questions], "has no answer")
            questions = [each for each in questions if each.label is not None]
            if not questions:
                raise UserError(
                    f"{source}: no question has an answer to train on. If the answers are under "
                    "another name, give it with --label_column."
                )
        built = _build_windows(source.limited(questions), tokenizer, shape)
        if source.training:
            _refuse_large_questions(built)
        report = {**built.report, **issues.counts(), **issues.ids()}
        return built._replace(report=report, faults=issues.faults())

    key = ["choice", astuple(shape), columns]
    return ChoiceStore(cached(source, tokenizer, key, build, ChoiceQuestion), tokenizer.template)


def _refuse_large_questions(built: FeatureData) -> None:
    counts = np.bincount(built.arrays["example_index"])
    if counts.max() > limits.MAX_WINDOWS_OF_A_QUESTION:
        largest = built.load_examples()[int(counts.argmax())]
        raise UserError(
            f"{largest.source}: its options and the parts of its passage make {counts.max():,} "
            "windows, and the limit for training is "
            f"{limits.MAX_WINDOWS_OF_A_QUESTION}. Shorten the passage, or raise --max_seq_length."
        )


def _build_windows(
    questions: Sequence[ChoiceQuestion], tokenizer: Tokenizer, shape: WindowShape
) -> FeatureData:
    room = replace(shape, window_overlap=None).room(tokenizer.template, segments=2)
    # These two limits leave every window a good share of passage that is new.
    longest = min(shape.max_query_length, room // 2)
    shape = replace(
        shape, window_overlap=shape.window_overlap and min(shape.window_overlap, room // 4)
    )

    counts = np.array([len(each.options) for each in questions])
    first_options = row_splits(counts)[:-1]
    table, passages, options, is_cut = _tokenise(questions, counts, tokenizer, longest)
    # Every option gets the same parts of the passage, so that their scores can be compared.
    rooms = room - np.maximum.reduceat(options[:, 1], first_options)
    cuts = cut_windows(passages[:, 1], rooms, shape, np.ones(len(questions), bool))
    parts = np.bincount(cuts.example_index)
    total = int((counts * parts).sum())
    if total > MAX_WINDOWS:
        raise UserError(
            f"the data would make {total:,} windows, and the limit is {MAX_WINDOWS:,}. "
            "Raise --max_seq_length, or use fewer questions."
        )
    question = np.repeat(np.arange(len(questions)), counts * parts)
    option, part = np.divmod(ragged_range(counts * parts), parts[question])
    cut, pair = row_splits(parts)[question] + part, first_options[question] + option
    labels = [
        NO_LABEL if each.label is None else text == each.label
        for each in questions
        for text in each.options
    ]
    arrays = {
        "token_ids": table,
        "example_index": question,
        "option_index": option,
        "passage_rows": passages[question, 0] + cuts.first[cut],
        "passage_sizes": cuts.size[cut],
        "option_rows": options[pair, 0],
        "option_sizes": options[pair, 1],
        "label_ids": np.array(labels)[pair],
    }

    issues = IssueCollector(questions, ["truncated_questions", "repeated_options"])
    issues.note_where("truncated_questions", np.logical_or.reduceat(is_cut, first_options))
    issues.note_where("repeated_options", [len(set(x.options)) < len(x.options) for x in questions])
    report = {
        "questions": len(questions),
        "windows": total,
        "unlabelled": sum(each.label is None for each in questions),
        "most_windows": int((counts * parts).max()),
        "in_several_parts": int(np.count_nonzero(parts > 1)),
        **issues.counts(),
        "unknown_token_share": unknown_share(table[FIRST_TEXT_ROW:], tokenizer),
        **issues.ids(),
    }
    as_int32 = {name: array.astype(np.int32) for name, array in arrays.items()}
    return FeatureData(as_int32, report, lambda: questions)


def _tokenise(
    questions: Sequence[ChoiceQuestion], counts: np.ndarray, tokenizer: Tokenizer, longest: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the token table, and the first row and size of each first and second segment.

    The last result says which second segments were cut to `longest`.
    """
    numbers: dict[str, int] = {}
    passage_of = [numbers.setdefault(each.context or each.text, len(numbers)) for each in questions]
    passages = tokenizer.encode(numbers)
    asked = [each.text.strip() if each.context else "" for each in questions]
    # After a space, an option has the tokens that it would have in one text with its question.
    texts = [" " * bool(x) + y.strip() for x, each in zip(asked, questions) for y in each.options]
    tokens = tokenizer.encode([*asked, *texts])
    halves = np.stack(
        [np.repeat(np.arange(len(asked)), counts), len(asked) + np.arange(len(texts))], 1
    )
    whole = np.diff(tokens.bounds)[halves]
    kept = longest_first(whole, longest)
    rows = np.repeat(tokens.bounds[halves.ravel()], kept.ravel()) + ragged_range(kept.ravel())

    table = token_table(np.concatenate([passages.ids, tokens.ids[rows]]), tokenizer.template)
    sizes = np.concatenate([np.diff(passages.bounds), kept.sum(axis=1)])
    segments = np.stack([FIRST_TEXT_ROW + row_splits(sizes)[:-1], sizes], axis=1)
    return table, segments[passage_of], segments[len(numbers) :], (kept < whole).max(axis=1)

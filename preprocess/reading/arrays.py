"""From questions to the flat arrays that a feature store holds."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import Any, NamedTuple, Sequence

import numpy as np

from preprocess.reading.examples import Question
from preprocess.reading.labels import placements
from preprocess.reading.windows import SPECIAL_POSITIONS, Windows, WindowShape, cut_windows
from preprocess.windows.findings import Findings
from tokenizations.wordpiece import Tokenizer

PAD_ROW, CLS_ROW, SEP_ROW = range(3)


class Tables(NamedTuple):
    """Every token once, and windows that point at rows of tokens. A position is in a window."""

    # One row a token: padding, [CLS], [SEP], then the passages, then the questions.
    token_ids: np.ndarray
    token_ranges: np.ndarray  # [tokens, 2]; zeros outside passages
    # One entry a question.
    question_rows: np.ndarray
    answer_lengths: np.ndarray
    # One entry a window.
    question_index: np.ndarray
    passage_rows: np.ndarray
    lengths: np.ndarray
    passage_begin: np.ndarray
    owned_begin: np.ndarray
    owned_end: np.ndarray
    start_positions: np.ndarray
    end_positions: np.ndarray


def build_tables(
    questions: Sequence[Question],
    tokenizer: Tokenizer,
    shape: WindowShape,
    *,
    training: bool,
    unanswerable: bool,
) -> tuple[Tables, dict[str, Any], list[tuple[int, str]]]:
    """The tables, their report, and the cause of each repair or drop by question index."""
    findings = Findings()
    token_ids, token_ranges, passages, queries = _tokenise(questions, tokenizer)
    labels = _label(questions, token_ranges, passages, findings)
    answer_lengths = labels[:, 1] - labels[:, 0]
    kept = np.ones(len(questions), bool)
    if training:
        kept = _keep_for_training(questions, answer_lengths, unanswerable, findings)

    whole_lengths = queries[:, 1] - queries[:, 0]
    query_lengths = np.minimum(whole_lengths, shape.max_query_length)
    rooms = shape.max_seq_length - SPECIAL_POSITIONS - query_lengths
    windows = cut_windows(passages[:, 1] - passages[:, 0], rooms, shape.doc_stride, kept)
    tables = Tables(
        token_ids=token_ids,
        token_ranges=token_ranges,
        question_rows=queries[:, 0].copy(),
        answer_lengths=answer_lengths,
        question_index=windows.question_index,
        passage_rows=passages[windows.question_index, 0] + windows.first,
        **_positions(windows, query_lengths, labels),
    )

    unplaced = answer_lengths > 0
    unplaced[tables.question_index[tables.start_positions > 0]] = False
    for index in np.flatnonzero(unplaced):
        findings.note("longer_than_window", index)
    for index in np.flatnonzero(whole_lengths > query_lengths):
        findings.note("truncated_questions", index)
    unknown = token_ids[SEP_ROW + 1 :] == tokenizer.token_ids["[UNK]"]
    report = findings.report(
        questions, len(windows.first), int(unknown.sum()) / (unknown.size or 1)
    )
    return tables, report, sorted(findings.causes.items())


def _tokenise(
    questions: Sequence[Question], tokenizer: Tokenizer
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Ids and ranges; then, [questions, 2] each, the rows of its passage and of its own text."""
    numbers: dict[str, int] = {}
    passage_of = [numbers.setdefault(question.context, len(numbers)) for question in questions]
    tokens = tokenizer.encode([*numbers, *(question.text for question in questions)])
    tokens.ranges[tokens.bounds[len(numbers)] :] = 0

    special_ids = [0, tokenizer.token_ids["[CLS]"], tokenizer.token_ids["[SEP]"]]
    bounds = (tokens.bounds + len(special_ids)).astype(np.int32)
    rows = np.stack([bounds[:-1], bounds[1:]], axis=1)
    ids = _narrow(np.concatenate([np.array(special_ids, np.int32), tokens.ids]))
    ranges = np.pad(_narrow(tokens.ranges), [(len(special_ids), 0), (0, 0)])
    return ids, ranges, rows[passage_of], rows[len(numbers) :]


def _narrow(values: np.ndarray) -> np.ndarray:
    return values.astype(np.uint16) if values.max(initial=0) < 2**16 else values


def _label(
    questions: Sequence[Question], ranges: np.ndarray, passages: np.ndarray, findings: Findings
) -> np.ndarray:
    """[questions, 2]: the half-open run of passage tokens that covers each answer, or zeros."""
    starts, ends = ranges[:, 0].data, ranges[:, 1].data  # memoryviews bisect faster than arrays
    labels = np.zeros((len(questions), 2), np.int32)
    for index, (question, (top, bottom)) in enumerate(zip(questions, passages.tolist())):
        for place in placements(question):
            begin = bisect_right(ends, place.start, top, bottom)
            end = bisect_left(starts, place.end, top, bottom)
            if begin < end:  # else it holds only characters that BERT ignores
                labels[index] = begin - top, end - top
                if place.repair:
                    findings.note("repaired", index, place.repair)
                if place.ambiguous:
                    findings.note("ambiguous", index)
                break
        else:
            if question.answers:
                cause = f"the answer {question.answers[0].text[:60]!r} is not in the passage"
                findings.note("answer_not_found", index, cause)
    return labels


def _keep_for_training(
    questions: Sequence[Question],
    answer_lengths: np.ndarray,
    unanswerable: bool,
    findings: Findings,
) -> np.ndarray:
    kept = answer_lengths > 0
    for index in np.flatnonzero(~kept).tolist():
        answers = questions[index].answers
        if answers is None:
            findings.note("dropped", index, "the question has no label to train on")
        elif answers:
            findings.note("dropped", index)
        elif unanswerable:
            kept[index] = True
        else:
            findings.note("dropped", index, "the question has no answer, which needs --task squad2")
    return kept


def _positions(
    windows: Windows, query_lengths: np.ndarray, labels: np.ndarray
) -> dict[str, np.ndarray]:
    passage_begin = query_lengths[windows.question_index] + 2  # after [CLS] and [SEP]
    shift = passage_begin - windows.first
    begin, end = labels[windows.question_index].T
    holds_answer = (windows.first <= begin) & (begin < end) & (end <= windows.first + windows.size)
    return {
        "lengths": passage_begin + windows.size + 1,
        "passage_begin": passage_begin,
        "owned_begin": windows.owned_begin + shift,
        "owned_end": windows.owned_end + shift,
        "start_positions": np.where(holds_answer, begin + shift, 0),
        "end_positions": np.where(holds_answer, end - 1 + shift, 0),
    }

"""From questions to windows of two segments: the question, and part of its passage."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import Sequence

import numpy as np

from preprocess.reading.examples import Question
from preprocess.reading.labels import placements
from preprocess.windows.cutting import Cuts, cut_windows
from preprocess.windows.findings import Findings, unknown_share
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import Built
from preprocess.windows.template import FIRST_TEXT_ROW, token_table
from tokenizations.template import Template
from tokenizations.tokenizer import Tokenizer

FINDINGS = (
    "repaired",
    "ambiguous",
    "answer_not_found",
    "dropped",
    "truncated_questions",
    "longer_than_window",
    "widened",
)
_VERDICT_LABELS = {"yes": 1, "no": 2}


def build_windows(
    questions: Sequence[Question],
    tokenizer: Tokenizer,
    shape: WindowShape,
    training: bool,
    unanswerable: bool,
    yes_no: bool,
) -> Built:
    """For `training`, questions that cannot be labelled get no windows."""
    template = tokenizer.template
    shape.require_room_for_passage(template)
    findings = Findings(questions, FINDINGS)
    token_ids, token_ranges, passages, queries = _tokenise(questions, tokenizer)
    labels = _label(questions, token_ranges, passages, findings)
    answer_lengths = labels[:, 1] - labels[:, 0]
    kept = np.ones(len(questions), bool)
    if training:
        kept = _keep_for_training(questions, answer_lengths, unanswerable, yes_no, findings)

    whole_lengths = queries[:, 1] - queries[:, 0]
    query_lengths = np.minimum(whole_lengths, shape.max_query_length)
    rooms = shape.room(template, segments=2) - query_lengths
    cuts = cut_windows(passages[:, 1] - passages[:, 0], rooms, shape, kept)
    if shape.window_overlap is not None:
        cuts = _reaching_back(cuts, shape.window_overlap)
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
    findings.note_where("longer_than_window", unplaced)
    findings.note_where("truncated_questions", whole_lengths > query_lengths)
    report = {
        "questions": len(questions),
        "windows": len(cuts.first),
        **findings.counts(),
        "unknown_token_share": unknown_share(token_ids[FIRST_TEXT_ROW:], tokenizer),
        **findings.ids(),
    }
    return Built(arrays, report, lambda: questions, findings.faults())


def _tokenise(
    questions: Sequence[Question], tokenizer: Tokenizer
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The token table's ids and ranges, then each question's passage and text as runs of rows."""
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
    questions: Sequence[Question], ranges: np.ndarray, passages: np.ndarray, findings: Findings
) -> np.ndarray:
    """[questions, 2]: the half-open run of passage tokens that covers each answer, or zeros."""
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
                    findings.note("repaired", index, place.repair)
                if place.ambiguous:
                    findings.note("ambiguous", index)
                if starts[begin] < place.start or ends[end - 1] > place.end:
                    findings.note("widened", index)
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
    yes_no: bool,
    findings: Findings,
) -> np.ndarray:
    kept = answer_lengths > 0
    for index in np.flatnonzero(~kept).tolist():
        kind = questions[index].kind
        if questions[index].answers is None:
            findings.note("dropped", index, "the question has no label to train on")
        elif kind == "span":
            findings.note("dropped", index)
        elif kind == "no_answer" and not unanswerable:
            cause = "the question has no answer, which needs --unanswerable"
            findings.note("dropped", index, cause)
        elif kind in _VERDICT_LABELS and not yes_no:
            findings.note("dropped", index, f"the answer is {kind}, which needs --yes_no")
        else:
            kept[index] = True
    return kept


def _reaching_back(cuts: Cuts, overlap: int) -> Cuts:
    """Let a window also start the answers that outrun the one before, if the overlap has them."""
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

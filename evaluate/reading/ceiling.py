"""Score a perfect model, which only the tokens, the windows and the length limit hold back."""

from __future__ import annotations

import numpy as np

from evaluate.reading.edges import corrected_edges
from evaluate.reading.scorers import Scorer, score
from preprocess.reading.examples import NO, YES, Question
from preprocess.reading.store import WindowStore


def ceiling(
    store: WindowStore, scorer: Scorer, *, max_ans_length: int, unanswerable: bool
) -> dict[str, float]:
    """Return the `em` and `f1` of answering each question with as much of its label as is allowed.

    A question that has an answer but no label in any window scores 0.
    """
    questions = store.examples
    unplaced = {"no_answer": ""} if unanswerable else {}
    if "verdicts" in store.arrays:
        unplaced.update(yes=YES.text, no=NO.text)
    predictions = {each.id: unplaced[each.kind] for each in questions if each.kind in unplaced}
    scores = score(questions, {**predictions, **_labels_as_text(store, max_ans_length)}, scorer)
    return {"em": scores["em"], "f1": scores["f1"]}


def spoilt_by_widening(store: WindowStore, scorer: Scorer) -> list[tuple[Question, str]]:
    """List the questions whose label is no exact match once widened to whole tokens."""
    widened = set(store.report["widened_ids"])
    labels = _labels_as_text(store, store.shape.max_seq_length) if widened else {}
    widened &= labels.keys()
    cases = ((each, labels[each.id]) for each in store.examples if each.id in widened)
    return [(question, label) for question, label in cases if not scorer.grade(question, label).em]


def _labels_as_text(store: WindowStore, max_ans_length: int) -> dict[str, str]:
    questions, texts = store.examples, {}
    for index, *label in _reachable_labels(store, max_ans_length).tolist():
        question = questions[index]
        start, end = corrected_edges(question.context, *label)
        texts[question.id] = question.context[start:end]
    return texts


def _reachable_labels(store: WindowStore, max_ans_length: int) -> np.ndarray:
    """Return (question index, start character, end character) for each labelled question.

    The decoder reads a span in a window that owns its first token, so the label is cut at the edge
    of the last such window, even if another holds all of it.
    """
    question = store.example_index
    to_table = store.arrays["passage_rows"] - store.passage_begin
    holders = np.flatnonzero(store.start_positions)
    first_rows = np.full(len(store.answer_lengths), -1)
    first_rows[question[holders]] = (store.start_positions + to_table)[holders]
    first = first_rows[question] - to_table
    owners = np.flatnonzero((store.owned_begin <= first) & (first < store.owned_end))[::-1]
    questions, last_of_each = np.unique(question[owners], return_index=True)
    owners = owners[last_of_each]
    tokens = np.minimum(store.answer_lengths[questions], max_ans_length)
    last = np.minimum(first[owners] + tokens - 1, store.passage_end[owners] - 1)
    starts, ends = store.char_ranges(owners, first[owners]), store.char_ranges(owners, last)
    return np.column_stack([questions, starts[:, 0], ends[:, 1]])

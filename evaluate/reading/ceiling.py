"""The scores of a perfect model: what the tokens, windows and length limit leave within reach."""

from __future__ import annotations

import numpy as np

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
    """The questions whose label, out to its tokens' edges, is no exact match, with that label."""
    widened = set(store.report["widened_ids"])
    labels = _labels_as_text(store, store.shape.max_seq_length) if widened else {}
    widened &= labels.keys()
    cases = ((each, labels[each.id]) for each in store.examples if each.id in widened)
    return [(question, label) for question, label in cases if not scorer.grade(question, label).em]


def _labels_as_text(store: WindowStore, max_ans_length: int) -> dict[str, str]:
    questions = store.examples
    return {
        questions[index].id: questions[index].context[start:end]
        for index, start, end in _reachable_labels(store, max_ans_length).tolist()
    }


def _reachable_labels(store: WindowStore, max_ans_length: int) -> np.ndarray:
    """Rows of (question index, start character, end character), one for each labelled question.

    The decoder reads a span in the window that owns its first token, so the label is cut at that
    window's edge, even if another window holds all of it.
    """
    with_label = np.flatnonzero(store.start_positions)
    questions, first_of_each = np.unique(store.example_index[with_label], return_index=True)
    windows = with_label[first_of_each]
    owners, first = _owners(store, windows, store.start_positions[windows])
    tokens = np.minimum(store.answer_lengths[questions], max_ans_length)
    last = np.minimum(first + tokens - 1, store.passage_end[owners] - 1)
    starts, ends = store.char_ranges(owners, first)[:, 0], store.char_ranges(owners, last)[:, 1]
    return np.column_stack([questions, starts, ends])


def _owners(
    store: WindowStore, windows: np.ndarray, positions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The windows that own the tokens at these positions, and the tokens' positions in them."""
    # Owned ranges tile each passage in order, so their running total numbers all the tokens.
    owned_so_far = np.cumsum(store.owned_end - store.owned_begin, dtype=np.int64)
    tokens = owned_so_far[windows] - store.owned_end[windows] + positions
    owners = np.searchsorted(owned_so_far, tokens, side="right")
    return owners, tokens - owned_so_far[owners] + store.owned_end[owners]

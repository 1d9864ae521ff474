"""Compute the probability that a model gives a question's label, among all possible answers.

An n-best list would not do: it gives 0 to every label that it lacks, and those need ranking most.
"""

from __future__ import annotations

from itertools import product
from typing import Iterator, Sequence, Tuple

import numpy as np

from evaluate.reading.edges import corrected_edges
from evaluate.reading.search import Window
from preprocess.reading.answers import placements
from preprocess.reading.examples import UNKNOWN, VERDICTS, Question

Range = Tuple[int, int]  # of characters, half open


def label_probability(
    question: Question, windows: Sequence[Window], threshold: float | None, temperature: float
) -> float:
    """Sum the gold answers' probabilities. `threshold` is None if the model cannot abstain.

    Spans of any length count. One that lies in several windows counts where it scores highest.
    The logits must be finite.
    """
    golds = question.answers or (UNKNOWN,)
    windows = [_scaled(window, temperature) for window in windows]
    with_text = [window for window in windows if window.owned]
    others = dict(zip(VERDICTS, np.max([w.verdicts for w in with_text], 0) if with_text else ()))
    if threshold is not None:
        others[UNKNOWN] = min(w.logits[0].sum() for w in windows) - threshold / temperature
    of_label = [*_gold_spans(question, with_text), *(others[x] for x in others if x in golds)]
    if not of_label:
        return 0.0
    of_all = np.r_[_by_start(with_text), list(others.values())]
    return min(1.0, float(np.exp(np.logaddexp.reduce(of_label) - np.logaddexp.reduce(of_all))))


def _scaled(window: Window, temperature: float) -> Window:
    logits, verdicts = (
        x.astype(np.float64) / temperature for x in (window.logits, window.verdicts)
    )
    return window._replace(logits=logits, verdicts=verdicts)


def _by_start(windows: Sequence[Window]) -> np.ndarray:
    """Return the log-sum-exp of the spans' scores, for each character at which some start."""
    best = np.full(max((int(w.offsets.max()) + 1 for w in windows), default=0), -np.inf)
    for window in windows:
        starts, ends = window.logits[window.owned.start :][: len(window.offsets)].T
        onwards = np.logaddexp.accumulate(ends[::-1])[::-1]
        count = len(window.owned)
        np.maximum.at(best, window.offsets[:count, 0], (starts + onwards)[:count])
    return best[best > -np.inf]


def _gold_spans(question: Question, windows: Sequence[Window]) -> list[float]:
    """Score the gold texts wherever they occur, since answers are graded by their text."""
    labelled = set(_labelled_places(question))
    places = np.array(sorted({*labelled, *_occurrences(question)})).reshape(-1, 2)
    best: dict[Range, float] = {}
    for window in windows:
        starts, ends = window.offsets.T
        logits, owned = window.logits[window.owned.start :], len(window.owned)
        inside = places[(places[:, 0] >= starts[0]) & (places[:, 1] <= ends[-1])]
        for start, end in inside.tolist():
            tokens = (
                int(np.searchsorted(ends, start, "right")),
                int(np.searchsorted(starts, end) - 1),
            )
            # A token more or less may give the same answer, once its edges are corrected.
            for first, last in product(*(range(token - 1, token + 2) for token in tokens)):
                if not (0 <= first < owned and first <= last < len(ends)):
                    continue
                span = int(starts[first]), int(ends[last])
                # A label is widened to whole tokens, as in training. Its text elsewhere must fit.
                is_label = (first, last) == tokens and (start, end) in labelled
                if is_label or corrected_edges(question.context, *span) == (start, end):
                    best[span] = max(best.get(span, -np.inf), logits[first, 0] + logits[last, 1])
    return list(best.values())


def _labelled_places(question: Question) -> Iterator[Range]:
    for gold in set(question.answers or ()):
        found = next(placements(question._replace(answers=(gold,))), None)
        if found:
            yield found.start, found.end


def _occurrences(question: Question) -> Iterator[Range]:
    for text in {gold.text.strip() for gold in question.answers or () if gold not in VERDICTS}:
        start = question.context.find(text) if text else -1
        while start >= 0:
            yield start, start + len(text)
            start = question.context.find(text, start + 1)

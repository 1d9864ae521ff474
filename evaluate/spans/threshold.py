"""Fit on labelled questions how far the tag O must lead for a word to be in no span.

Nearly all words are outside the answers, so a tagger that has seen little data finds too few spans.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from evaluate.spans.scoring import Credit, credit, rates_of
from evaluate.spans.tagging import Words
from preprocess.reading.examples import Question
from preprocess.windows.parts import normalize_text

_THRESHOLDS = sorted(np.arange(-3, 8.5, 0.5).tolist(), key=abs)  # the nearest to 0 wins a tie
_MOST_PER_GOLD_SPAN = 10  # more spans than this cannot score well, and are slow to score


class Fitted(NamedTuple):
    threshold: float  # the best on all the questions
    from_other_passages: dict[str, float]  # by id: the best without that question's passage


def fit_threshold(questions: Sequence[Question], words: Sequence[Words]) -> Fitted:
    """Find the threshold with the highest sum of exact and overlap F1."""
    most = _MOST_PER_GOLD_SPAN * sum(len(each.answers or ()) or 1 for each in questions)
    tried = [x for x in _THRESHOLDS if not x or sum(len(own.runs(x)) for own in words) <= most]
    numbers: dict[str, int] = {}
    number_of = {
        context: numbers.setdefault(normalize_text(context), len(numbers))
        for context in dict.fromkeys(each.context for each in questions)
    }
    sums = np.zeros((len(numbers), len(tried), len(Credit._fields)))
    for question, own in zip(questions, words):
        sums[number_of[question.context]] += _credits(question, own, tried)
    total = sums.sum(axis=0)
    without = _best(total - sums)
    return Fitted(
        tried[int(_best(total))], {x.id: tried[without[number_of[x.context]]] for x in questions}
    )


def _credits(question: Question, words: Words, thresholds: Sequence[float]) -> list[Credit]:
    found = [tuple(words.places(words.runs(each))) for each in thresholds]
    credits = {
        places: credit(question, [question.context[start:end] for start, end in places])
        for places in set(found)
    }
    return [credits[places] for places in found]


def _best(sums: np.ndarray) -> np.ndarray:
    """Choose along the axis of thresholds. Rounding keeps a tie a tie, in any order of adding."""
    rates = rates_of(sums)
    return np.round(rates["exact_f1"] + rates["overlap_f1"], 6).argmax(axis=-1)

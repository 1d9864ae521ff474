"""EM and F1 of one answer, by the rules of SQuAD 2.0, which extend those of 1.1."""

from __future__ import annotations

from collections import Counter
from typing import Sequence

from preprocess.reading.answers import scored_words


def grade(prediction: str, golds: Sequence[str]) -> tuple[float, float]:
    """Return EM and F1, from 0 to 1. No `golds` means that the question is unanswerable."""
    predicted = scored_words(prediction)
    # A gold answer such as "." has no words, and counts only where there is no other.
    references = [words for words in map(scored_words, set(golds)) if words] or [()]
    if predicted in references:
        return 1.0, 1.0
    return 0.0, max(_f1(predicted, reference) for reference in references)


def _f1(predicted: Sequence[str], reference: Sequence[str]) -> float:
    shared = sum((Counter(predicted) & Counter(reference)).values())
    return 2 * shared / (len(predicted) + len(reference))

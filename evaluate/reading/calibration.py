"""Fit the temperature at which a prediction's probability is its chance of being an exact match."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from evaluate.reading.scorers import Scorer, labelled
from evaluate.reading.spans import CANDIDATES, Decoded
from preprocess.reading.examples import Question

BINS = 10
_TEMPERATURES = 2.0 ** (np.arange(-48, 81) / 16)  # from 1/8 to 32, about 4% apart
_SURE = 1e-6  # no answer counts as nearer than this to certain, so one bad label costs little


def calibrate(
    questions: Sequence[Question], decoded: Decoded, scorer: Scorer, threshold: float = 0.0
) -> tuple[float, dict[str, float]]:
    """The temperature, and `ece_before` and `ece_after` it if there are two passages or more.

    For `ece_after`, each passage's questions get the temperature that fits all the others.
    """
    questions = labelled(questions)
    lists = [decoded.ranked(question.id, threshold)[:CANDIDATES] for question in questions]
    right = np.array(
        [scorer.grade(each, spans[0].text).em for each, spans in zip(questions, lists)]
    )
    gaps = np.full((len(lists), max(map(len, lists))), -np.inf)
    for row, spans in zip(gaps, lists):
        row[: len(spans)] = [span.score - spans[0].score for span in spans]

    confidences = np.column_stack([_confidence(gaps, each) for each in _TEMPERATURES])
    of_outcome = np.where(right[:, None], confidences, 1 - confidences)
    numbers: dict[str, int] = {}
    passages = [numbers.setdefault(question.context, len(numbers)) for question in questions]
    losses = np.zeros((len(numbers), len(_TEMPERATURES)))
    np.add.at(losses, passages, -np.log(np.maximum(of_outcome, _SURE)))
    # A standard normal prior on its logarithm keeps the temperature of a few questions near 1.
    total = losses.sum(axis=0) + np.log(_TEMPERATURES) ** 2 / 2

    temperature = float(_TEMPERATURES[total.argmin()])
    if len(numbers) < 2:
        return temperature, {}
    from_the_others = (total - losses).argmin(axis=1)[passages]
    return temperature, {
        "ece_before": calibration_error(_confidence(gaps, 1.0), right),
        "ece_after": calibration_error(confidences[np.arange(len(right)), from_the_others], right),
    }


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width, from 0 to 1."""
    bins = np.minimum((confidences * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(right))


def _confidence(gaps: np.ndarray, temperature: float) -> np.ndarray:
    """The first answer's probability, from how far each answer's score is below its own."""
    return 1 / np.exp(gaps / temperature).sum(axis=1)

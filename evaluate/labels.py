"""Accuracy, F1 and Matthews correlation of predicted labels."""

from __future__ import annotations

from functools import partial
from typing import Sequence

import numpy as np

from evaluate.tally import Tally, ratio


def softmax(logits: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Turn [rows, labels] of logits into probabilities."""
    rows = np.array(logits, np.float64)
    weights = np.exp(rows - rows.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def tally_labels(golds: Sequence[str], predicted: Sequence[str | None]) -> Tally:
    """Count how often each label is gold, predicted, and both. None counts as wrong."""
    labels = _labels_among(golds, predicted)
    numbers: dict[str | None, int] = {label: number for number, label in enumerate(labels)}
    pairs = list(zip(golds, predicted))
    return Tally(
        np.array([(1, given is not None, given == gold) for gold, given in pairs], float),
        partial(_rates, binary=labels == ["0", "1"]),
        {"total": len(pairs), "unanswered": predicted.count(None)},
        np.array([(numbers[gold], numbers.get(given, 0), numbers[gold]) for gold, given in pairs]),
        len(labels),
    )


def scores_by_label(
    golds: Sequence[str], predicted: Sequence[str | None]
) -> list[tuple[str, int, float, float, float]]:
    """List each label with its count in gold, and its precision, recall and F1."""
    gold, given, right = np.split(tally_labels(golds, predicted).sums(), 3)
    shares = [ratio(right, given), ratio(right, gold), ratio(2 * right, gold + given)]
    columns = [(100 * share).tolist() for share in shares]
    return list(zip(_labels_among(golds, predicted), gold.astype(int).tolist(), *columns))


def _labels_among(golds: Sequence[str], predicted: Sequence[str | None]) -> list[str]:
    return sorted({*golds, *(label for label in predicted if label is not None)})


def _rates(sums: np.ndarray, binary: bool) -> dict[str, np.ndarray]:
    gold, given, right = np.split(sums, 3, axis=-1)
    total, hits = gold.sum(-1), right.sum(-1)
    f1 = ratio(2 * right, gold + given)
    macro = ratio(f1.sum(-1), np.count_nonzero(gold + given, axis=-1))
    missing = total - given.sum(-1)
    spreads = (total**2 - (gold**2).sum(-1)) * (total**2 - (given**2).sum(-1) - missing**2)
    shares = {
        "accuracy": ratio(hits, total),
        "f1": f1[..., 1] if binary else macro,  # as GLUE reports it
        "mcc": ratio(hits * total - (gold * given).sum(-1), np.sqrt(spreads)),
        "macro_f1": macro,
    }
    return {name: 100 * share for name, share in shares.items()}

"""Accuracy, F1 and Matthews correlation, from counts that add up over examples."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np


class LabelCounts:
    """For each label that is gold or predicted: how often it is gold, predicted, and both.

    A prediction of None is missing, and so wrong.
    """

    def __init__(self, golds: Sequence[str], predicted: Sequence[str | None]) -> None:
        self.labels = sorted({*golds, *(label for label in predicted if label is not None)})
        numbers: dict[str | None, int] = {label: n for n, label in enumerate(self.labels)}
        gold, given = (np.array([numbers.get(x, -1) for x in xs], int) for xs in (golds, predicted))
        self._marks = [gold, given, np.where(gold == given, gold, -1)]

    def by_example(self) -> np.ndarray:
        """[examples, 3 * labels]."""
        marks = [each[:, None] == np.arange(len(self.labels)) for each in self._marks]
        return np.concatenate(marks, axis=1).astype(float)

    def sums(self) -> np.ndarray:
        """[3 * labels]."""
        counts = [np.bincount(each + 1, minlength=len(self.labels) + 1) for each in self._marks]
        return np.concatenate([each[1:] for each in counts]).astype(float)

    def scores(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        """From [..., 3 * labels], as percentages."""
        gold, given, right = np.split(sums, 3, axis=-1)
        total, hits = gold.sum(-1), right.sum(-1)
        f1 = _ratio(2 * right, gold + given)
        macro = _ratio(f1.sum(-1), np.count_nonzero(gold + given, axis=-1))
        missing = total - given.sum(-1)
        spreads = (total**2 - (gold**2).sum(-1)) * (total**2 - (given**2).sum(-1) - missing**2)
        shares = {
            "accuracy": _ratio(hits, total),
            "f1": f1[..., 1] if self.labels == ["0", "1"] else macro,  # as GLUE reports it
            "mcc": _ratio(hits * total - (gold * given).sum(-1), np.sqrt(spreads)),
            "macro_f1": macro,
        }
        return {name: 100 * share for name, share in shares.items()}

    def by_label(self) -> list[tuple[str, int, float, float, float]]:
        """Each label's count in gold, and its precision, recall and F1."""
        gold, given, right = np.split(self.sums(), 3)
        shares = [_ratio(right, given), _ratio(right, gold), _ratio(2 * right, gold + given)]
        columns = [(100 * share).tolist() for share in shares]
        return list(zip(self.labels, gold.astype(int).tolist(), *columns))


def score_labels(golds: Mapping[str, str], predictions: Mapping[str, str]) -> dict[str, float]:
    """Both are by id."""
    predicted = [predictions.get(key) for key in golds]
    counts = LabelCounts(list(golds.values()), predicted)
    scores = {name: float(value) for name, value in counts.scores(counts.sums()).items()}
    return {**scores, "total": len(golds), "unanswered": predicted.count(None)}


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 where `below` is: `above` is 0 there too."""
    return above / np.where(below > 0, below, 1)

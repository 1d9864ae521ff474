"""Turn windows' logits into the probabilities of a question's options, and score the choices."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np

from evaluate.labels import softmax
from evaluate.tally import Tally, ratio
from preprocess.choice.examples import ChoiceQuestion
from preprocess.choice.store import ChoiceStore


def option_probabilities(store: ChoiceStore, outputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Take a softmax over each question's windows, and add up those of each option."""
    logits, bounds = np.array(list(outputs)), store.item_bounds.tolist()
    return [
        np.bincount(store.option_index[first:end], softmax(logits[None, first:end])[0])
        for first, end in zip(bounds, bounds[1:])
    ]


def tally_choices(questions: Sequence[ChoiceQuestion], predictions: Mapping[str, str]) -> Tally:
    """Count the right choices. A question without a prediction is wrong."""
    rows = [(predictions.get(each.id) == each.label, 1) for each in questions]
    facts = {"total": len(rows), "unanswered": sum(x.id not in predictions for x in questions)}
    return Tally(np.array(rows, float).reshape(-1, 2), _rates, facts)


def accuracy_by_chance(questions: Sequence[ChoiceQuestion]) -> float:
    return 100 * float(np.mean([x.options.count(x.label) / len(x.options) for x in questions]))


def _rates(sums: np.ndarray) -> dict[str, np.ndarray]:
    return {"accuracy": ratio(100 * sums[..., 0], sums[..., 1])}

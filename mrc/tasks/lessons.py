"""What teachers think of some training examples, in the terms of the student's own windows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Sequence

import numpy as np

from mrc.tasks.task import Voter
from mrc_base.errors import UserError


class Lessons(ABC):
    chances: np.ndarray  # it begins at 0, and each teacher adds to it

    @abstractmethod
    def learn(self, teacher: Voter, examples: Sequence[Any], temperature: float) -> None:
        """Add the teacher's probabilities for those of the examples that the student has."""

    @abstractmethod
    def targets(self, windows: np.ndarray, length: int) -> np.ndarray:
        """Shaped as the network's `choices`. A choice sums to 1, or to 0 where none is taught."""


def probabilities(logits: np.ndarray, example: Any) -> np.ndarray:
    """Of a teacher's logits for one example, over the first axis."""
    if not np.isfinite(logits.max(axis=0)).all():
        raise UserError(f"{example.source}: the teacher's logits hold NaN or infinity")
    weights = np.exp(logits - logits.max(axis=0))
    return weights / weights.sum(axis=0)

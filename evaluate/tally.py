"""Scores as rates of sums over examples, which can be bootstrapped without scoring again."""

from __future__ import annotations

import math
from typing import Callable, Mapping, NamedTuple

import numpy as np


class Tally(NamedTuple):
    """Each example has n amounts, and each of those is added to the sum of one of G groups.

    The sums lie side by side: the G of the first amount, then those of the second, and so on.
    """

    amounts: np.ndarray  # [examples, n]
    rates: Callable[[np.ndarray], Mapping[str, np.ndarray]]  # from [..., n * G] to each score [...]
    facts: Mapping[str, int] = {}  # counts that are shown beside the scores
    groups: np.ndarray | int = 0  # each amount's, broadcast to [examples, n]
    group_count: int = 1

    def scores(self) -> dict[str, float]:
        rates = self.rates(self.sums())
        return {**{name: float(rate) for name, rate in rates.items()}, **self.facts}

    def sums(self) -> np.ndarray:
        """Add up the amounts exactly, so that no score depends on the order of the examples."""
        places = self._places().ravel()
        ends = np.cumsum(np.bincount(places, minlength=self._width()))
        parts = np.split(self.amounts.ravel()[np.argsort(places)], ends[:-1])
        return np.array([math.fsum(part) for part in parts])

    def by_example(self) -> np.ndarray:
        """Return [examples, n * G]: what each example adds to the sums."""
        rows = np.zeros((len(self.amounts), self._width()))
        np.put_along_axis(rows, self._places(), self.amounts, axis=1)
        return rows

    def _places(self) -> np.ndarray:
        firsts = np.arange(self.amounts.shape[1]) * self.group_count
        return np.broadcast_to(firsts + self.groups, self.amounts.shape)

    def _width(self) -> int:
        return self.amounts.shape[1] * self.group_count


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Divide, with 0 for 0 / 0."""
    return above / np.where(below > 0, below, 1)

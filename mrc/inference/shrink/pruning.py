"""The arithmetic of structured pruning: which units to remove, how many, and how to refit.

A block computes N units for each of T tokens, and projects them to the hidden size H. A unit is a
feed-forward neuron, or one column of an attention head.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

_RIDGE = 1e-3  # as a share of the units' mean variance
_RIDGE_PER_UNIT = 0.1  # a refit's ridge is this many tokens for each unit, so few cannot overfit
_NEURONS_AT_ONCE = 32  # widths stay multiples of this, which suits matrix kernels


class Moments:
    """The weighted means and covariances of some units, and of targets, summed over batches."""

    def __init__(self, centred: bool) -> None:
        """A projection without a bias cannot shift its output, so its units are not `centred`."""
        self.tokens = 0
        self._centred, self._weight = centred, 0.0
        self._sums: dict[str, np.ndarray] = {}
        self._origins: dict[str, np.ndarray] = {}

    def add(
        self, weights: np.ndarray, units: np.ndarray, targets: np.ndarray | None = None
    ) -> None:
        """Add [T, N] units and [T, H] targets, with a weight for each token."""
        root = np.sqrt(weights)
        scaled = self._from_origin("units", units, root)
        terms = {"units": root @ scaled, "squares": scaled.T @ scaled}
        if targets is not None:
            wanted = self._from_origin("targets", targets, root)
            terms.update(targets=root @ wanted, products=scaled.T @ wanted)
        for name, term in terms.items():
            self._sums[name] = np.add(term, self._sums.get(name, 0), out=term)
        self.tokens += int(np.count_nonzero(weights))
        self._weight += float(weights.sum())

    def mean(self, name: str) -> np.ndarray:
        return self._origins[name] + self._offset(name)

    def covariance(self) -> np.ndarray:
        return self._average("squares") - np.outer(self._offset("units"), self._offset("units"))

    def covariance_with_targets(self) -> np.ndarray:
        return self._average("products") - np.outer(self._offset("units"), self._offset("targets"))

    def _from_origin(self, name: str, x: np.ndarray, root: np.ndarray) -> np.ndarray:
        """Measure from the first batch's mean, or float32 would lose a small variance."""
        if name not in self._origins:
            self._origins[name] = x.mean(axis=0) * self._centred
        shifted = x - self._origins[name]
        return np.multiply(shifted, root[:, None], out=shifted)

    def _offset(self, name: str) -> np.ndarray:
        return self._average(name) * self._centred

    def _average(self, name: str) -> np.ndarray:
        return self._sums[name].astype(np.float64) / (self._weight or 1.0)


class Ranking(NamedTuple):
    """A block's units in the order of their removal, with the sizes that it passes through."""

    order: np.ndarray
    sizes: np.ndarray  # descending, from all the units to a few
    losses: np.ndarray  # at each size, the estimated divergence from the model's predictions

    def kept(self, size: int) -> np.ndarray:
        return np.sort(self.order[-size:])


def rank_units(
    covariance: np.ndarray, kernel: np.ndarray, fisher: np.ndarray, head_size: int | None
) -> Ranking:
    """Remove units by Optimal Brain Surgeon: those first that the others can best stand in for.

    `fisher`, [H, H], says how much an error in each direction of the block's output changes the
    predictions. It puts the losses of all blocks on one scale. With a `head_size`, whole heads go.
    """
    count = len(kernel)
    scales, directions = np.linalg.eigh(fisher.astype(np.float64))
    effect = kernel @ (directions * np.sqrt(np.maximum(scales, 0)))
    inverse = np.linalg.inv(covariance + _ridge(covariance, _RIDGE) * np.eye(count))
    sizes = sizes_of(count, head_size)
    left, removed, losses = np.arange(count), [], [0.0]
    for size in sizes[1:]:
        if head_size:
            heads = np.arange(len(left)).reshape(-1, head_size)
            drop = heads[np.argmin([_loss(inverse, effect, head) for head in heads])]
        else:
            drop = _cheapest_neurons(inverse, effect, len(left) - size)
        losses.append(losses[-1] + _loss(inverse, effect, drop))
        stay = np.delete(np.arange(len(left)), drop)
        coupling = inverse[np.ix_(drop, stay)]
        shares = np.linalg.solve(inverse[np.ix_(drop, drop)], coupling).T
        effect = effect[stay] - shares @ effect[drop]
        inverse = inverse[np.ix_(stay, stay)]
        inverse -= shares @ coupling
        removed.append(left[drop])
        left = left[stay]
    return Ranking(np.concatenate([*removed, left]), sizes, np.array(losses))


def _cheapest_neurons(inverse: np.ndarray, effect: np.ndarray, count: int) -> np.ndarray:
    """Choose from a shortlist one by one, since two that stand in for each other cannot both go."""
    saliency = np.square(effect).sum(axis=1) / np.diag(inverse)
    listed = np.argsort(saliency, kind="stable")[: 3 * count]
    inverse, overlaps = inverse[np.ix_(listed, listed)], effect[listed] @ effect[listed].T
    left = np.ones(len(listed), bool)
    for _ in range(count):
        best = np.flatnonzero(left)[np.argmin(np.diag(overlaps)[left] / np.diag(inverse)[left])]
        left[best], shares = False, inverse[best] / inverse[best, best]
        inverse -= np.outer(shares, inverse[best])
        overlaps -= np.outer(shares, overlaps[best])
        overlaps -= np.outer(overlaps[:, best], shares)
    return listed[~left]


def sizes_of(count: int, head_size: int | None) -> np.ndarray:
    """List the sizes that a block of `count` units can be pruned to, from the largest down."""
    if head_size:
        return np.arange(count, 0, -head_size)
    step = min(_NEURONS_AT_ONCE, max(count // 16, 1))
    # The first half goes in larger steps, to save time.
    smaller = [
        size for size in range(step, count, step) if 2 * size <= count or not size % (4 * step)
    ]
    return np.array([count, *reversed(smaller)])


def _loss(inverse: np.ndarray, effect: np.ndarray, drop: np.ndarray) -> float:
    solved = np.linalg.solve(inverse[np.ix_(drop, drop)], effect[drop])
    return float(np.sum(effect[drop] * solved))


def _ridge(covariance: np.ndarray, share: float) -> float:
    return share * max(float(np.diag(covariance).mean()), 1e-12)


def allocate(rankings: Sequence[Ranking], unit_costs: np.ndarray, budget: float) -> list[int]:
    """Choose a size for each block, so that the cost is within `budget` and the loss is small.

    Each round makes the cut that loses least for what it saves. The smallest sizes must fit.
    """
    places = [0] * len(rankings)
    while True:
        sizes = [int(ranking.sizes[place]) for ranking, place in zip(rankings, places)]
        excess = unit_costs @ sizes - budget
        if excess <= 0:
            return sizes
        cuts = [
            ((ranking.losses[end] - ranking.losses[place]) / min(saved, excess), block, end)
            for block, (ranking, place) in enumerate(zip(rankings, places))
            for end in range(place + 1, len(ranking.sizes))
            for saved in [unit_costs[block] * (sizes[block] - ranking.sizes[end])]
        ]
        _, block, end = min(cuts)
        places[block] = end


def refit(moments: Moments, kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the kernel and bias that best give the targets, by ridge regression towards `kernel`."""
    covariance = moments.covariance()
    ridge = _ridge(covariance, max(_RIDGE, _RIDGE_PER_UNIT * len(kernel) / max(moments.tokens, 1)))
    fitted = np.linalg.solve(
        covariance + ridge * np.eye(len(kernel)), moments.covariance_with_targets() + ridge * kernel
    )
    bias = moments.mean("targets") - moments.mean("units") @ fitted
    return fitted.astype(np.float32), bias.astype(np.float32)

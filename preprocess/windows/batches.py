"""Choose the windows of each step and micro-batch, as a pure function of (seed, step)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mrc_base.errors import UserError
from preprocess.windows.features import Features

ALIGNMENT = 8  # tensor cores want sizes that are multiples of this
# XLA compiles each shape anew. With `few_shapes` every batch has the same number of windows, one of
# so many lengths, and all of its positions computed.
FEW_LENGTHS = 8
MOST_STEPS_BY_EPOCHS = 10**7  # they are counted one by one before the first is made


@dataclass(frozen=True)
class BatchSizes:
    """The global batch climbs from `first` to `full` over the share `ramp` of training."""

    full: int
    first: int | None = None
    ramp: float = 0.0

    def at(self, share_done: float) -> int:
        if self.first is None or share_done >= self.ramp:
            return self.full
        return round(self.first + (self.full - self.first) * share_done / self.ramp)


class BatchPlan:
    """The order of training batches. Each epoch is reshuffled, and may end in a short batch.

    Training lasts `max_steps` if that is given, else `epochs`. Batches go on past that end.
    """

    def __init__(
        self, features: Features, seed: int, sizes: BatchSizes, epochs: float, max_steps: int | None
    ) -> None:
        self._features, self.seed, self._sizes = features, seed, sizes
        self._windows = windows = features.epoch_size
        self._goal, self._max_steps = epochs * windows, max_steps
        if max_steps is None and epochs * math.ceil(windows / sizes.full) > MOST_STEPS_BY_EPOCHS:
            raise UserError(
                f"--train_epochs {epochs:g} of {windows:,} windows makes more than "
                f"{MOST_STEPS_BY_EPOCHS:,} steps. If so many are meant, give them as --max_steps."
            )
        self._seen = [0]
        self._epoch, self._order = -1, np.empty(0, int)
        self.steps = max_steps or 0
        while max_steps is None and self._seen_after(self.steps) < self._goal:
            self.steps += 1

    def batch(self, index: int) -> np.ndarray:
        """Return the windows of batch `index`, counted from 0."""
        epoch, start = divmod(self._seen_after(index), self._windows)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self._features.order(self.seed, epoch)
        return self._order[start : start + self._seen_after(index + 1) - self._seen_after(index)]

    def epochs_after(self, steps: int) -> float:
        return self._seen_after(steps) / self._windows

    def _seen_after(self, steps: int) -> int:
        while len(self._seen) <= steps:
            step, seen = len(self._seen) - 1, self._seen[-1]
            share_done = step / self._max_steps if self._max_steps else seen / self._goal
            left_in_epoch = self._windows - seen % self._windows
            self._seen.append(seen + min(self._sizes.at(share_done), left_in_epoch))
        return self._seen[steps]


def micro_batches(
    batch: np.ndarray, lengths: np.ndarray, size: int, few_shapes: bool = False
) -> list[np.ndarray]:
    """Cut `batch` into runs of similar length, which hold `size` windows on average.

    The runs have about equal tokens, so that ranks finish together, unless the attention of one
    would then take more memory than that of `size` of the longest windows. With `few_shapes`
    they have equal windows, and none more than `size`.
    """
    ordered = _longest_first(batch, lengths)
    tokens = lengths[ordered].astype(np.int64)
    count = math.ceil(len(batch) / size)
    run_of_window = (2 * np.cumsum(tokens) - tokens) * count // (2 * tokens.sum())
    runs = np.split(ordered, np.flatnonzero(np.diff(run_of_window)) + 1)
    if few_shapes or any(len(r) * int(lengths[r[0]]) ** 2 > size * tokens[0] ** 2 for r in runs):
        return np.array_split(ordered, count)
    return runs


def filled(windows: np.ndarray, size: int) -> np.ndarray:
    """Repeat `windows` until there are at least `size`."""
    return np.resize(windows, max(size, len(windows)))


def prediction_batches(
    lengths: np.ndarray, size: int, few_shapes: bool = False
) -> list[np.ndarray]:
    """Group all windows by length, with at most the tokens of `size` longest windows."""
    ordered = _longest_first(np.arange(len(lengths)), lengths)
    runs, start = [], 0
    while start < len(ordered):
        count = (
            size if few_shapes else size * int(lengths[ordered[0]]) // int(lengths[ordered[start]])
        )
        runs.append(ordered[start : start + count])
        start += count
    return runs


def padded_lengths(lengths: np.ndarray, limit: int, few_shapes: bool = False) -> np.ndarray:
    """Round each window's length up to the positions that it needs in a batch."""
    step = ALIGNMENT * (math.ceil(limit / FEW_LENGTHS / ALIGNMENT) if few_shapes else 1)
    return np.minimum(lengths + -lengths % step, limit)


def rows_to_compute(mask: np.ndarray, few_shapes: bool = False) -> np.ndarray:
    """List the flat positions of real tokens, and enough padding to align their count."""
    real, padding = np.flatnonzero(mask), np.flatnonzero(mask == 0)
    added = len(padding) if few_shapes else -len(real) % ALIGNMENT
    return np.concatenate([real, padding[:added]]).astype(np.int32)


def _longest_first(windows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return windows[np.argsort(-lengths[windows].astype(np.int64), kind="stable")]

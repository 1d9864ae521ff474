"""Choose the windows of each step and micro-batch, as a pure function of (seed, step)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple, Sequence

import numpy as np

from mrc_base.errors import UserError
from preprocess.windows.features import Features
from tokenizations.ragged import ragged_range, row_splits

ALIGNMENT = 8  # tensor cores want sizes that are multiples of this
# XLA compiles once per shape. So a compiled batch has a fixed number of windows, one of so many
# lengths, and in training one of so many token counts for that length.
FEW_LENGTHS = 4
FEW_TOKEN_COUNTS = 8
_WINDOW_STEPS = 4  # where items differ in size, the windows grow by quarters of the usual number
_MOST_WINDOWS_SAMPLED = 100_000  # shards of pre-training hold far more than is worth measuring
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
        size = self._seen_after(index + 1) - self._seen_after(index)
        return self._features.windows_of(self._order[start : start + size])

    def epochs_after(self, steps: int) -> float:
        return self._seen_after(steps) / self._windows

    def _seen_after(self, steps: int) -> int:
        while len(self._seen) <= steps:
            step, seen = len(self._seen) - 1, self._seen[-1]
            share_done = step / self._max_steps if self._max_steps else seen / self._goal
            left_in_epoch = self._windows - seen % self._windows
            self._seen.append(seen + min(self._sizes.at(share_done), left_in_epoch))
        return self._seen[steps]


class _Items:
    """The items of a batch: runs of `sizes` windows, whose `lengths` are given."""

    def __init__(self, lengths: np.ndarray, sizes: np.ndarray) -> None:
        self.sizes, self._firsts = sizes, row_splits(sizes)[:-1]
        self.tokens = np.add.reduceat(lengths.astype(np.int64), self._firsts)
        self.longest = np.maximum.reduceat(lengths.astype(np.int64), self._firsts)

    def places(self, items: np.ndarray) -> np.ndarray:
        """Return the places of these items' windows in the batch."""
        return np.repeat(self._firsts[items], self.sizes[items]) + ragged_range(self.sizes[items])


def micro_batches(
    batch: np.ndarray, lengths: np.ndarray, size: int, item_sizes: np.ndarray | None = None
) -> list[np.ndarray]:
    """Cut `batch` into runs of similar length, which hold `size` whole items on average.

    The runs have about equal tokens, so that ranks finish together, unless the attention of one
    would then take more memory than that of `size` of the largest items.
    """
    items = _Items(lengths[batch], np.ones_like(batch) if item_sizes is None else item_sizes)
    ordered = np.argsort(-items.longest, kind="stable")
    tokens, count = items.tokens[ordered], math.ceil(len(ordered) / size)
    run_of_item = (2 * np.cumsum(tokens) - tokens) * count // (2 * tokens.sum())
    runs = np.split(ordered, np.flatnonzero(np.diff(run_of_item)) + 1)
    most = size * (items.sizes * items.longest**2).max()
    if any(items.sizes[run].sum() * items.longest[run[0]] ** 2 > most for run in runs):
        runs = np.array_split(ordered, count)
    return [batch[items.places(run)] for run in runs]


class Shape(NamedTuple):
    """The sizes that XLA compiles a micro-batch for."""

    windows: int
    length: int
    tokens: int  # the rows that dense layers compute


class FewShapes:
    """Cuts batches for a compiled step, into micro-batches that all have one shape.

    No shape is smaller than that of an average batch, so a short one compiles nothing new.
    """

    def __init__(self, features: Features, limit: int, batch: int, size: int, ranks: int) -> None:
        self._features, self._limit, self._size, self._ranks = features, limit, size, ranks
        sampled = sample_windows(features)
        items = _Items(features.lengths[sampled], features.item_sizes(sampled))
        # Half of all batches have a window that is longer than this.
        self._usual_length = int(np.quantile(items.longest, 0.5 ** (1 / batch)))
        self._usual_tokens = int(items.tokens.mean() * size)
        self._usual_windows = math.ceil(items.sizes.mean() * size)

    def cut(self, batch: np.ndarray) -> tuple[list[np.ndarray], Shape]:
        """Return each micro-batch's places in `batch`, longest window first, and their shape."""
        lengths = self._features.lengths[batch].astype(np.int64)
        items = _Items(lengths, self._features.item_sizes(batch))
        ordered = np.argsort(-items.tokens, kind="stable")
        count = self._ranks * math.ceil(len(ordered) / (self._ranks * self._size))
        # Dealing back and forth gives them about equal tokens.
        laps, seats = np.divmod(np.arange(len(ordered)), count)
        owners = np.where(laps % 2, count - 1 - seats, seats)
        dealt = (ordered[owners == owner] for owner in range(min(count, len(ordered))))
        parts = [_longest_first(items.places(own), lengths) for own in dealt]
        return parts, self._shape([lengths[part] for part in parts])

    def _shape(self, parts: Sequence[np.ndarray]) -> Shape:
        extra = max(max(map(len, parts)) - self._usual_windows, 0)
        growth = math.ceil(self._usual_windows / _WINDOW_STEPS)
        windows = self._usual_windows + extra + -extra % growth
        longest = max(self._usual_length, *(part.max() for part in parts))
        length = int(padded_lengths(np.array(longest), self._limit, few_shapes=True))
        tokens = max(self._usual_tokens, *(int(filled(part, windows).sum()) for part in parts))
        step = ALIGNMENT * math.ceil(windows * length / FEW_TOKEN_COUNTS / ALIGNMENT)
        return Shape(windows, length, min(tokens + -tokens % step, windows * length))


def even_micro_batch(batch: int, most: int, ranks: int) -> int:
    """Return the smallest size that gives each rank no more micro-batches than `most` would."""
    share = math.ceil(batch / ranks)
    return math.ceil(share / math.ceil(share / most))


def sample_windows(features: Features) -> np.ndarray:
    """Return the windows of all items, or of evenly spaced ones if there are very many."""
    count = min(features.item_count, _MOST_WINDOWS_SAMPLED)
    return features.windows_of(np.arange(count) * features.item_count // count)


def longest_windows(features: Features, count: int) -> np.ndarray:
    """Return the batch of predictions that takes most memory, among `sample_windows`."""
    return _longest_first(sample_windows(features), features.lengths)[:count]


def largest_items(features: Features, count: int) -> np.ndarray:
    """Return the windows of the training batch that takes most memory, among `sample_windows`."""
    sampled = sample_windows(features)
    items = _Items(features.lengths[sampled], features.item_sizes(sampled))
    return sampled[items.places(np.argsort(-items.sizes * items.longest, kind="stable")[:count])]


def filled(windows: np.ndarray, size: int) -> np.ndarray:
    """Repeat the last of `windows` until there are `size`."""
    return np.pad(windows, (0, max(size - len(windows), 0)), "edge")


def prediction_batches(
    lengths: np.ndarray, size: int, few_shapes: bool = False
) -> list[np.ndarray]:
    """Cut all windows into runs of similar length, none larger than `size` of the longest."""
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
    """Return the positions that each window needs in a batch."""
    step = ALIGNMENT * (math.ceil(limit / FEW_LENGTHS / ALIGNMENT) if few_shapes else 1)
    return np.minimum(lengths + -lengths % step, limit)


def rows_to_compute(mask: np.ndarray, count: int | None = None) -> np.ndarray:
    """Return the flat positions of a batch's real tokens, and then those of some padding.

    There are `count` in all, or by default the next aligned number.
    """
    real, padding = np.flatnonzero(mask), np.flatnonzero(mask == 0)
    added = -len(real) % ALIGNMENT if count is None else count - len(real)
    return np.concatenate([real, padding[:added]]).astype(np.int32)


def _longest_first(windows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return windows[np.argsort(-lengths[windows].astype(np.int64), kind="stable")]

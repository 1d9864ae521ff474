"""`Features`: the windows of tokens that a task makes of its examples."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Sequence, TypeVar

import numpy as np

from tokenizations.ragged import ragged_range

T = TypeVar("T")

INPUTS = ("input_ids", "input_mask", "segment_ids")  # of every network, each int32 [B, L]


class Draw(NamedTuple):
    """A batch's place in a run. What is random in a window depends on this and the window alone."""

    seed: int
    batch: int


class Features(ABC):
    """Numbered windows of tokens.

    Training shuffles items, and --n_batch and --micro_batch count them. An item is one window,
    unless `item_bounds` joins those that the loss compares: they then share a micro-batch.
    """

    lengths: np.ndarray  # each window's tokens; training indexes it only with arrays of windows
    example_index: np.ndarray  # the number of each window's example, in ascending order
    per_position: tuple[str, ...] = INPUTS  # those of `fields` that have padding
    labels: tuple[str, ...] = ()  # the classes that its label ids stand for, if it has any
    left_out: Sequence[str] = ()  # the ids of training examples that are in dev or test too
    item_bounds: np.ndarray | None = None  # each item's first window, and then the count of all

    def __len__(self) -> int:
        return len(self.lengths)

    @abstractmethod
    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        """Make a batch: input_ids, input_mask and segment_ids, padded to `length`, and the labels.

        Only training gives a `draw`.
        """

    def fields(self, windows: np.ndarray, length: int) -> dict[str, np.ndarray]:
        """Make the fields of a dump, with a row for each window."""
        return self.batch(windows, length)

    def ids(self) -> list[str]:
        """List each window's id, which is that of its example where it has one."""
        return list(map(str, range(len(self))))

    @property
    def examples(self) -> Sequence[Any]:
        """The task's examples that the windows were made of, where they are kept."""
        return ()

    def example_ids(self) -> list[str]:
        """List the id of the user's example that each window was made for."""
        return self.ids()

    def loss_counts(self, windows: np.ndarray) -> Sequence[float]:
        """Count what each term of the loss is averaged over, in a batch of these windows."""
        return [len(self.item_sizes(windows))]

    @property
    def epoch_size(self) -> int:
        """The number of items in an epoch, which need not use all."""
        return self.item_count

    def order(self, seed: int, epoch: int) -> np.ndarray:
        """Shuffle the items for an epoch. Training only takes slices of the result."""
        # RandomState, unlike Generator, promises the same stream in every numpy release.
        return np.random.RandomState([seed, epoch]).permutation(self.item_count)

    @property
    def item_count(self) -> int:
        return len(self) if self.item_bounds is None else len(self.item_bounds) - 1

    @property
    def windows_per_item(self) -> float:
        return 1.0 if self.item_bounds is None else len(self) / self.item_count

    def windows_of(self, items: np.ndarray) -> np.ndarray:
        """List the windows of these items, one item after another."""
        if self.item_bounds is None:
            return items
        firsts = self.item_bounds[items]
        sizes = self.item_bounds[items + 1] - firsts
        return np.repeat(firsts, sizes) + ragged_range(sizes)

    def item_sizes(self, windows: np.ndarray) -> np.ndarray:
        """Count the windows of each item in a batch that `windows_of` gave."""
        if self.item_bounds is None:
            return np.ones(len(windows), np.int64)
        is_first = self.item_bounds[np.searchsorted(self.item_bounds, windows)] == windows
        return np.diff([*np.flatnonzero(is_first), len(windows)])


def at_most(limit: int | None, examples: Sequence[T]) -> Sequence[T]:
    """Take at most `limit` examples, evenly spaced, since files are sorted by topic or label."""
    if limit is None or limit >= len(examples):
        return examples
    return [examples[index * len(examples) // limit] for index in range(limit)]

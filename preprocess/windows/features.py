"""`Features`: the windows of tokens that a task makes of its examples."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Sequence, TypeVar

import numpy as np

T = TypeVar("T")

INPUTS = ("input_ids", "input_mask", "segment_ids")  # of every network, each int32 [B, L]


class Draw(NamedTuple):
    """A batch's place in a run. What is random in a window depends on this and the window alone."""

    seed: int
    batch: int


class Features(ABC):
    """Numbered windows of tokens."""

    lengths: np.ndarray  # each window's tokens; training indexes it only with arrays of windows
    example_index: np.ndarray  # the number of each window's example, in ascending order
    per_position: tuple[str, ...] = INPUTS  # those of `fields` that have padding
    labels: tuple[str, ...] = ()  # the classes that its label ids stand for, if it has any
    left_out: Sequence[str] = ()  # the ids of training examples that are in dev or test too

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
        return [len(windows)]

    @property
    def epoch_size(self) -> int:
        """The number of windows in an epoch, which need not use all."""
        return len(self)

    def order(self, seed: int, epoch: int) -> np.ndarray:
        """Shuffle the windows for an epoch. Training only takes slices of the result."""
        # RandomState, unlike Generator, promises the same stream in every numpy release.
        return np.random.RandomState([seed, epoch]).permutation(len(self))


def at_most(limit: int | None, examples: Sequence[T]) -> Sequence[T]:
    """Take at most `limit` examples, evenly spaced, since files are sorted by topic or label."""
    if limit is None or limit >= len(examples):
        return examples
    return [examples[index * len(examples) // limit] for index in range(limit)]

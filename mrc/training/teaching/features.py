"""Training windows that carry what the teachers think of them."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from mrc.tasks.lessons import Lessons
from preprocess.windows.features import INPUTS, Draw, Features


class Course(NamedTuple):
    store: Features
    lessons: Lessons
    teacher_share: float  # of the loss


class TaughtFeatures(Features):
    """The windows of each course in turn. Only the first has labels."""

    def __init__(self, courses: Sequence[Course]) -> None:
        self._courses = courses
        self._firsts = np.cumsum([0, *(len(course.store) for course in courses)])
        self.lengths = np.concatenate([course.store.lengths for course in courses])

    @property
    def epoch_size(self) -> int:
        return sum(course.store.epoch_size for course in self._courses)

    def order(self, seed: int, epoch: int) -> np.ndarray:
        """The labelled windows keep the order that they have without a teacher."""
        orders = [
            first + x.store.order(seed, epoch) for first, x in zip(self._firsts, self._courses)
        ]
        evenly = np.concatenate([(np.arange(len(each)) + 0.5) / len(each) for each in orders])
        return np.concatenate(orders)[np.argsort(evenly, kind="stable")]

    def batch(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
        batch: dict[str, np.ndarray] = {}
        for course, first, stop in zip(self._courses, self._firsts, self._firsts[1:]):
            own = (first <= windows) & (windows < stop)
            fields = course.store.batch(windows[own] - first, length, draw)
            targets = course.lessons.targets(windows[own] - first, length)
            fields = {
                **{name: fields[name] for name in (INPUTS if first else fields)},
                "teacher_targets": targets,
                "teacher_share": np.where(targets.any(axis=(1, 2)), course.teacher_share, 0.0),
            }
            for name, rows in fields.items():
                empty = np.zeros((len(windows), *rows.shape[1:]), rows.dtype)
                batch.setdefault(name, empty)[own] = rows
        return batch

"""A teacher's probability for each label of each text."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from mrc.tasks.lessons import Lessons, probabilities
from mrc.tasks.task import Voter
from preprocess.classify.examples import Text
from preprocess.classify.store import TextStore


class LabelLessons(Lessons):
    def __init__(self, store: TextStore) -> None:
        self._labels = store.labels
        self._window_of = {key: window for window, key in enumerate(store.ids())}
        self.chances = np.zeros((len(store), len(store.labels)), np.float32)

    def learn(self, teacher: Voter, examples: Sequence[Text], temperature: float) -> None:
        columns = [teacher.task.labels.index(label) for label in self._labels]
        _, outputs = teacher.read(examples)
        for text, logits in zip(examples, outputs["logits"]):
            if text.id in self._window_of:
                chances = probabilities(logits[columns] / temperature, text)
                self.chances[self._window_of[text.id]] += chances

    def targets(self, windows: np.ndarray, length: int) -> np.ndarray:
        return self.chances[windows, None]

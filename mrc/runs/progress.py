"""Where a seed's training stands. With the variables, this is all that a checkpoint needs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping, Sequence

from mrc.runs.results import highest_scoring
from mrc_base.files import JsonObject


@dataclass
class Progress:
    """The same on every rank, apart from the time, so that all decide alike.

    The fields' names are the keys of a checkpoint's progress.json.
    """

    step: int = 0
    skipped_batches: int = 0
    tokens: int = 0
    train_seconds: float = 0.0
    unlogged_losses: list[float] = field(default_factory=list)
    last_update: dict[str, float] = field(default_factory=dict)  # what is logged beside its loss
    records: list[dict[str, float]] = field(default_factory=list)  # the lines of metrics.jsonl
    evaluated_step: int | None = None
    evaluations_since_best: int = 0
    best: dict[str, float] = field(default_factory=dict)  # the best evaluation's step and scores
    highest: dict[str, float] = field(default_factory=dict)  # each metric's peak, at any step
    start: dict[str, float] = field(default_factory=dict)  # a trained starting model's scores
    tuned: dict[str, float] = field(default_factory=dict)  # the best evaluation's calibration

    def is_best(self, scores: Mapping[str, float], metrics: Sequence[str]) -> bool:
        """Whether these beat the best so far. A tie does not; with no dev data, every step does."""
        if not scores or not self.best:
            return True
        return highest_scoring([self.best, scores], metrics) is scores

    def record_evaluation(
        self, scores: Mapping[str, float], calibration: Mapping[str, float], metrics: Sequence[str]
    ) -> None:
        self.evaluated_step = self.step
        self.evaluations_since_best += 1
        if self.is_best(scores, metrics):
            self.best, self.tuned = {"step": self.step, **scores}, dict(calibration)
            self.evaluations_since_best = 0
        for name in metrics if scores else ():
            self.highest[name] = max(scores[name], self.highest.get(name, scores[name]))

    def result(self, seed: int) -> JsonObject:
        """Make what result.json holds."""
        return {
            "seed": seed,
            **self.best,
            **{f"max_{name}": value for name, value in self.highest.items()},
            **({"start": self.start} if self.start else {}),
            "tuned": self.tuned,
            "steps_trained": self.step,
            "train_seconds": self.train_seconds,
            "tokens_per_second": self.tokens / self.train_seconds if self.tokens else 0.0,
        }

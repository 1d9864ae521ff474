"""What became of each trial, and the ranking."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Sequence

FINISHED, STOPPED, UNFINISHED, FAILED = "finished", "stopped early", "unfinished", "failed"


@dataclass
class TrialRecord:
    """What the study keeps of a trial, so that any machine can rank and draw it."""

    place: str = ""  # where it trains, as host:folder
    curve: list[list[float]] = field(default_factory=list)  # [step, score] at each evaluation
    scores: dict[str, float] = field(default_factory=dict)  # of the run's best step
    score: float | None = None  # the sweep's metric at that step
    steps: int = 0
    planned_steps: int = 0
    too_weak: bool = False  # the pruner has said to stop it
    error: str | None = None
    kept_start: bool = False  # no step beat the starting model, so the scores are that model's


@dataclass(frozen=True)
class TrialOutcome:
    number: int
    state: str
    point: dict[str, Any]
    record: TrialRecord


def ranked(outcomes: Sequence[TrialOutcome]) -> list[TrialOutcome]:
    """Finished trials first, since only their scores are final. Of equals, the earlier wins."""

    def order(outcome: TrialOutcome) -> tuple[int, bool, float, float, int]:
        group = (FINISHED, STOPPED, UNFINISHED, FAILED).index(outcome.state)
        record, score = outcome.record, outcome.record.score
        # Trials that kept their start all have its score. The one that came nearest to it leads.
        trained = max(y for _, y in record.curve) if record.kept_start else score
        return group, score is None, -(score or 0.0), -(trained or 0.0), outcome.number

    return sorted(outcomes, key=order)


def best_of(outcomes: Sequence[TrialOutcome]) -> TrialOutcome | None:
    return next((each for each in ranked(outcomes) if each.state == FINISHED), None)


def steps_saved(outcomes: Sequence[TrialOutcome]) -> tuple[int, int]:
    """The steps that early stopping saved, and all that there would have been without it."""
    stopped = [each.record for each in outcomes if each.state == STOPPED]
    saved = sum(max(0, record.planned_steps - record.steps) for record in stopped)
    trained = sum(each.record.steps for each in outcomes if each.state in (FINISHED, STOPPED))
    return saved, saved + trained

"""What became of each trial, and the ranking."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Sequence

FINISHED, STOPPED, UNFINISHED, FAILED = "finished", "stopped early", "unfinished", "failed"


@dataclass
class Record:
    """What the study keeps of a trial, so that any machine can rank and draw it."""

    place: str = ""  # host:folder
    curve: list[list[float]] = field(default_factory=list)  # [step, score] at each evaluation
    scores: dict[str, float] = field(default_factory=dict)  # at the step that the run keeps
    score: float | None = None
    steps: int = 0
    planned_steps: int = 0
    too_weak: bool = False
    error: str | None = None


@dataclass(frozen=True)
class Outcome:
    number: int
    state: str
    point: dict[str, Any]
    record: Record


def ranked(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Finished trials first, since only their scores are final. Of equals, the earlier wins."""

    def order(outcome: Outcome) -> tuple[int, bool, float, int]:
        group = (FINISHED, STOPPED, UNFINISHED, FAILED).index(outcome.state)
        score = outcome.record.score
        return group, score is None, -(score or 0.0), outcome.number

    return sorted(outcomes, key=order)


def best_of(outcomes: Sequence[Outcome]) -> Outcome | None:
    return next((each for each in ranked(outcomes) if each.state == FINISHED), None)


def steps_saved(outcomes: Sequence[Outcome]) -> tuple[int, int]:
    """The steps that early stopping saved, and all that there would have been without it."""
    stopped = [each.record for each in outcomes if each.state == STOPPED]
    saved = sum(max(0, record.planned_steps - record.steps) for record in stopped)
    trained = sum(each.record.steps for each in outcomes if each.state in (FINISHED, STOPPED))
    return saved, saved + trained

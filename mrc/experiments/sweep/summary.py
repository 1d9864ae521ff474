"""What a sweep says at its end, in the terminal and on its page, and its best settings."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

from mrc.experiments.html.axes import short_number
from mrc.experiments.sweep.outcome import TrialOutcome, ranked, steps_saved
from mrc.experiments.sweep.plan import Plan
from mrc.experiments.text_table import as_lines
from mrc.runs.names import FORMAT
from mrc_base.files import write_json


def shown(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return short_number(value) if isinstance(value, float) else str(value)


def describe(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={shown(value)}" for name, value in point.items())


def trial_rows(plan: Plan, outcomes: Sequence[TrialOutcome]) -> list[list[str]]:
    """A header, then the trials from best to worst."""
    names = [plan.metric, *(name for name in plan.metrics if name != plan.metric)]
    rows = [["rank", "trial", *plan.space, *map(str.upper, names), "steps", "state"]]
    for rank, outcome in enumerate(ranked(outcomes), start=1):
        record = outcome.record
        scores = [{**record.scores, plan.metric: record.score}.get(name) for name in names]
        rows.append(
            [
                str(rank),
                str(outcome.number),
                *(shown(outcome.point.get(name, "")) for name in plan.space),
                *("" if score is None else f"{score:.2f}" for score in scores),
                f"{record.steps}/{record.planned_steps}" if record.planned_steps else "",
                outcome.state + (", does not beat its start" if record.kept_start else ""),
            ]
        )
    return rows


def trial_table(plan: Plan, outcomes: Sequence[TrialOutcome]) -> str:
    rows = trial_rows(plan, outcomes)
    return as_lines(rows, on_right=rows[0][:-1])


def savings(outcomes: Sequence[TrialOutcome]) -> str:
    saved, total = steps_saved(outcomes)
    return f"Early stopping saved {saved:,} of {total:,} steps ({saved / max(total, 1):.1%})."


def write_best_settings(path: Path, plan: Plan, best: TrialOutcome) -> None:
    origin = {"trial": best.number, "metric": plan.metric, "score": best.record.score}
    write_json(path, {"format": FORMAT, **plan.settings_at(best.point), "sweep": origin})

"""Summarise a sweep: a table for the terminal, an HTML page, and the best settings."""

from __future__ import annotations

import math
from itertools import accumulate
from pathlib import Path
from typing import Mapping, Sequence

from mrc.experiments.cells import as_lines
from mrc.experiments.html.charts import (
    Axis,
    Line,
    bar,
    legend,
    line_chart,
    linear_axis,
    short_number,
)
from mrc.experiments.html.page import (
    Html,
    Section,
    card,
    columns,
    headlines,
    join,
    notice,
    page,
    remark,
    table,
)
from mrc.experiments.sweep.plan import Plan
from mrc.experiments.sweep.study import (
    FINISHED,
    STOPPED,
    UNFINISHED,
    TrialOutcome,
    best_of,
    ranked,
    steps_saved,
)
from mrc.runs.files import FORMAT
from mrc_base.files import write_json

_COLOURS = {"best": 2, FINISHED: 0, STOPPED: 1, UNFINISHED: 4}
_SIZE = (480, 260)


def _format_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return short_number(value) if isinstance(value, float) else str(value)


def describe(point: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={_format_value(value)}" for name, value in point.items())


def trial_rows(plan: Plan, outcomes: Sequence[TrialOutcome]) -> list[list[str]]:
    """Make a header, then a row for each trial from best to worst."""
    names = [plan.metric, *(name for name in plan.metrics if name != plan.metric)]
    rows = [["rank", "trial", *plan.space, *map(str.upper, names), "steps", "state"]]
    for rank, outcome in enumerate(ranked(outcomes), start=1):
        record = outcome.record
        scores = [{**record.scores, plan.metric: record.score}.get(name) for name in names]
        rows.append(
            [
                str(rank),
                str(outcome.number),
                *(_format_value(outcome.point.get(name, "")) for name in plan.space),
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


def sweep_page(title: str, plan: Plan, outcomes: Sequence[TrialOutcome]) -> str:
    header, *rows = trial_rows(plan, outcomes)
    sections = [Section("Trials", card(None, table(header, rows)))]
    scored = [each for each in outcomes if each.state in _COLOURS and each.record.curve]
    if scored:
        plots = _Plots(plan, scored)
        progress = columns([plots.curves(), plots.history()])
        by_setting = columns([plots.against(name) for name in plan.space])
        sections.append(Section("Progress", [plots.key(), progress]))
        sections.append(Section("Settings", [plots.key(), by_setting]))
    failures = [
        notice(f"Trial {each.number}, in {each.record.place}: {each.record.error}")
        for each in outcomes
        if each.record.error
    ]
    if failures:
        sections.append(Section("Failures", failures))
    return page(title, _lead(plan, outcomes), sections)


def _lead(plan: Plan, outcomes: Sequence[TrialOutcome]) -> Html:
    best = best_of(outcomes)
    figures = {"Trials": str(len(outcomes))}
    if best:
        figures[f"Best dev {plan.metric.upper()}"] = f"{best.record.score:.2f}"
        figures.update({f"Best {name}": _format_value(value) for name, value in best.point.items()})
    return join(
        remark(" · ".join(f"{name} = {each}" for name, each in plan.space.items())),
        remark(savings(outcomes)) if plan.halving else None,
        notice("This is a small made-up sample, not real data.") if plan.settings.sample else None,
        None if best else notice("No trial has finished."),
        headlines(figures),
    )


class _Plots:
    def __init__(self, plan: Plan, scored: Sequence[TrialOutcome]) -> None:
        self._plan, self._scored, self._best = plan, scored, best_of(scored)
        self._metric = f"Dev {plan.metric.upper()}"

    def key(self) -> Html:
        present = {self._kind(each) for each in self._scored}
        return legend([Line(kind, (), _COLOURS[kind]) for kind in _COLOURS if kind in present])

    def curves(self) -> Html:
        lines = [self._line(each, each.record.curve) for each in self._scored]
        steps = [x for line in lines for x, _ in line.points]
        axis = linear_axis(steps, from_zero=True, whole=True)
        return self._chart(f"{self._metric} during training", lines, "step", axis)

    def history(self) -> Html:
        numbers = [each.number for each in self._scored]
        so_far = Line(
            "highest so far", list(zip(numbers, accumulate(map(_score, self._scored), max)))
        )
        dots = [self._line(each, [(each.number, _score(each))]) for each in self._scored]
        axis = linear_axis(numbers, whole=True)
        return self._chart(f"{self._metric} by trial", [so_far, *dots], "trial", axis)

    def against(self, name: str) -> Html:
        kind, values, _ = self._plan.space[name]
        title = f"{self._metric} by {name}"
        if kind == "choice":
            return card(title, self._choices(name))
        dots = [self._line(each, [(each.point[name], _score(each))]) for each in self._scored]
        axis = (
            _decades(*values) if kind == "loguniform" else linear_axis(values, whole=kind == "int")
        )
        return self._chart(title, dots, name, axis)

    def _choices(self, name: str) -> Html:
        top, rows = max(1.0, *map(_score, self._scored)), []
        for value in self._plan.space[name].values:
            scores = [_score(each) for each in self._scored if each.point[name] == value]
            highest = bar(max(0.0, *scores) / top, f"{max(scores):.2f}") if scores else ""
            rows.append([_format_value(value), len(scores), highest])
        return table([name, "scored trials", "highest"], rows)

    def _chart(self, title: str, lines: Sequence[Line], x_name: str, axis: Axis) -> Html:
        return card(title, line_chart(title, lines, x_name, x_axis=axis, size=_SIZE))

    def _line(self, outcome: TrialOutcome, points: Sequence[Sequence[float]]) -> Line:
        name = f"trial {outcome.number} ({describe(outcome.point)})"
        return Line(name, [(x, y) for x, y in points], _COLOURS[self._kind(outcome)])

    def _kind(self, outcome: TrialOutcome) -> str:
        return "best" if outcome is self._best else outcome.state


def _score(outcome: TrialOutcome) -> float:
    return outcome.record.score or 0.0


def _decades(low: float, high: float) -> Axis:
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    return Axis([10.0**power for power in range(first, last + 1)], logarithmic=True)

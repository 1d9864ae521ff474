"""Accuracy against confidence, and what fitting a temperature did for it."""

from __future__ import annotations

from statistics import mean
from typing import Any, Mapping, Sequence

from evaluate.reading.calibration import BINS
from mrc.experiments.html.axes import Axis
from mrc.experiments.html.charts import Line, bar, line_chart
from mrc.experiments.html.markup import Html, table
from mrc.experiments.html.page import Section, card, columns, notice, remark

_PERCENT = Axis(range(0, 101, 20))


def confidence_section(
    confidences: Sequence[tuple[float, float]], seeds: Mapping[int, Mapping[str, Any]], noun: str
) -> Section:
    """Each answer's confidence comes with 1 if it was right or else 0."""
    bins: dict[int, list[tuple[float, float]]] = {}
    for answer in sorted(confidences):
        bins.setdefault(min(int(answer[0] * BINS), BINS - 1), []).append(answer)
    points = [
        (100 * mean(sure for sure, _ in members), 100 * mean(right for _, right in members))
        for members in bins.values()
    ]
    rows = [
        [
            f"{index / BINS:.0%} to {(index + 1) / BINS:.0%}",
            bar(len(members) / len(confidences), f"{len(members):,}"),
            f"{sure:.1f}%",
            f"{right:.1f}%",
        ]
        for (index, members), (sure, right) in zip(bins.items(), points)
    ]
    by_bin = card("By confidence", table(["confidence", f"{noun}s", "mean", "right"], rows))
    cards = [_chart(points), by_bin] if confidences else []
    missing = None if confidences else notice("There is no nbest.json, which has the confidences.")
    return Section("Confidence", [missing, columns(cards), calibration_card(seeds)])


def _chart(points: Sequence[tuple[float, float]]) -> Html:
    title = "Accuracy against confidence"
    notes = [f"{sure:.1f}% sure, {right:.1f}% right" for sure, right in points]
    lines = [Line("as sure as it is right", [(0, 0), (100, 100)]), Line(title, points, 0, notes)]
    return card(
        title,
        line_chart(
            title,
            lines,
            "confidence, %",
            x_axis=_PERCENT,
            y_axis=lambda _: _PERCENT,
            size=(500, 250),
        ),
        remark("The share of exact matches. Below the dashed line, the model is too sure."),
    )


def calibration_card(seeds: Mapping[int, Mapping[str, Any]]) -> Html | None:
    figures = {
        seed: [
            result["tuned"].get("temperature"),
            result.get("ece_before"),
            result.get("ece_after"),
        ]
        for seed, result in seeds.items()
    }
    rows = [
        [seed, *("" if figure is None else f"{figure:.4f}" for figure in found)]
        for seed, found in figures.items()
        if found.count(None) < len(found)
    ]
    if not rows:
        return None
    return card(
        "Calibration",
        table(["seed", "temperature", "ECE before", "ECE after"], rows),
        remark(
            "ECE is the expected calibration error, the mean gap between confidence and accuracy, "
            "on questions that the temperature was not fitted on. The confidences on this page are "
            "after the temperature that was fitted on all of dev."
        ),
    )

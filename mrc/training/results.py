"""The seeds' results, summed up as results.json holds them."""

from __future__ import annotations

import statistics
from typing import Any, Mapping, Sequence

from mrc.layout import FORMAT
from mrc.settings import Settings


def summarise(
    settings: Settings, metrics: Sequence[str], seeds: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """With no dev file there are no scores, and `mean`, `std` and `best` are empty."""
    summary = {
        "format": FORMAT,
        "task": settings.task,
        "metric": "+".join(metrics),
        "sample": settings.sample,
        "seeds": list(seeds),
        **_spread(seeds, metrics),
        "best": {},
    }
    if summary["mean"]:
        best = max(seeds, key=lambda seed: sum(seed[name] for name in metrics))
        summary["best"] = {name: best[name] for name in ("seed", *metrics)}
    tests = [seed["test"] for seed in seeds if "test" in seed]
    if tests:
        summary["test"] = _spread(tests, metrics)
    return summary


def _spread(scores: Sequence[Mapping[str, Any]], metrics: Sequence[str]) -> dict[str, Any]:
    columns = {name: [each[name] for each in scores] for name in metrics if name in scores[0]}
    return {
        "mean": {name: statistics.mean(column) for name, column in columns.items()},
        "std": {
            name: statistics.stdev(column) if len(column) > 1 else 0.0
            for name, column in columns.items()
        },
    }

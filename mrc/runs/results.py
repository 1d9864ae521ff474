"""The seeds' results, summed up as results.json holds them."""

from __future__ import annotations

import statistics
from typing import Any, Iterable, Mapping, Sequence

from mrc.runs.names import FORMAT
from mrc.settings import Settings
from mrc.registry import task_for
from mrc_base.log import log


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
    scorer = task_for(settings).scorer
    if scorer:
        summary["scorer"] = scorer
    if settings.folds:
        summary["folds"] = settings.folds
    best = highest_scoring(seeds, metrics)
    if best:
        summary["best"] = {name: best[name] for name in ("seed", *metrics)}
    tested = [seed for seed in seeds if "test" in seed]
    if any(test_data_of(seed) != test_data_of(tested[0]) for seed in tested):
        log.warning(
            "the seeds answered different test files, so their test scores have no mean. "
            "Give --test_file to have them answer the same."
        )
    elif tested:
        summary["test"] = _spread([seed["test"] for seed in tested], metrics)
    return summary


def test_data_of(result: Mapping[str, Any]) -> dict[str, Any]:
    """What tells which test examples a seed has answered."""
    return {name: result[name] for name in ("test_sha256", "max_test_examples") if name in result}


def with_scores(records: Iterable[Mapping[str, Any]], metrics: Sequence[str]) -> list[Any]:
    return [record for record in records if all(name in record for name in metrics)]


def highest_scoring(records: Iterable[Mapping[str, Any]], metrics: Sequence[str]) -> Any:
    """The best is the first with the highest sum of the metrics. None if none has scores."""
    scored = with_scores(records, metrics)
    return max(scored, key=lambda record: sum(record[name] for name in metrics), default=None)


def _spread(scores: Sequence[Mapping[str, Any]], metrics: Sequence[str]) -> dict[str, Any]:
    columns = {name: [each[name] for each in scores] for name in metrics if name in scores[0]}
    return {
        "mean": {name: statistics.mean(column) for name, column in columns.items()},
        "std": {
            name: statistics.stdev(column) if len(column) > 1 else 0.0
            for name, column in columns.items()
        },
    }

"""The seeds' table, which the terminal and the report both show."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from mrc.experiments.text_table import as_lines


def results_table(results: Mapping[str, Any], metrics: Sequence[str]) -> str:
    rows = seed_rows(results, metrics)
    return as_lines(rows, on_right=rows[0][1:])


def seed_rows(results: Mapping[str, Any], metrics: Sequence[str]) -> list[list[str]]:
    """A header and a row a seed, then the mean, the spread and the best, if there are scores."""
    seeds, test = results["seeds"], results.get("test", {})
    dev_metrics, test_metrics = (metrics if part else () for part in (results["mean"], test))

    def row(label: object, step: object, dev: Mapping[str, Any], on_test: Any) -> list[str]:
        scores = [dev[name] for name in dev_metrics]
        scores += [(on_test or {}).get(name) for name in test_metrics]
        return [str(label), str(step), *("" if x is None else f"{x:.2f}" for x in scores)]

    names = [*map(str.upper, dev_metrics), *(f"test {name.upper()}" for name in test_metrics)]
    rows = [["seed", "step", *names]]
    rows += [row(seed["seed"], seed["step"], seed, seed.get("test")) for seed in seeds]
    if names:
        rows += [row(name, "", results[name], test.get(name)) for name in ("mean", "std")]
    for seed in seeds:
        if seed["seed"] == results["best"].get("seed"):
            rows.append(row(f"best ({seed['seed']})", seed["step"], seed, seed.get("test")))
    return rows

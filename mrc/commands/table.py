"""The table that ends a run."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from mrc.experiments.seed_table import seed_rows


def results_table(results: Mapping[str, Any], metrics: Sequence[str]) -> str:
    rows = seed_rows(results, metrics)
    first, *widths = (max(map(len, column)) for column in zip(*rows))
    return "\n".join(
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in rows
    )
